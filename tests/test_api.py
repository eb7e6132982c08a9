import io

import pandas as pd
import pytest

import heptare
from support.site import CHECKOUT
from support.tables import grid, noise, only, saved

SAMPLE = CHECKOUT / "tests/samples/format-1"


def test_paths_and_loaded_trials_give_the_commands_table(site):
    printed = pd.read_csv(io.StringIO(site.heptare("analyze", SAMPLE, "--format", "csv").stdout))
    for given in (SAMPLE, heptare.load(SAMPLE)):
        table = heptare.overhead(given)
        assert list(table) == list(printed)
        for column in ("overhead_pct", "ci_low_pct", "verdict"):
            pd.testing.assert_series_equal(table[column], printed[column])
        assert table.attrs["warnings"][0]["kind"] == "failed-trials"


def test_an_invalid_trial_has_its_reason_and_no_time():
    trials = heptare.load(SAMPLE)
    assert (trials.wall_s.isna() == (trials.failure != "")).all()
    assert set(trials[trials.wall_s.isna()].arm) == {"other-output"}


def test_a_selection_of_trials_keeps_its_pairs():
    trials = heptare.load(SAMPLE).query("slots == 2 and round != '3'")
    assert only(heptare.overhead(trials), arm="namespaces", metric="wall_s").pairs == 2


def test_a_plain_dataframe_is_read_as_its_csv_is(tmp_path):
    rows = grid(round=range(5), arm=["docker", "native"])
    rows["wall_s"] = noise(rows)
    pd.testing.assert_frame_equal(heptare.overhead(rows), heptare.overhead(saved(tmp_path, rows)))
    with pytest.raises(heptare.InputError, match="below zero"):
        heptare.overhead(rows.assign(wall_s=-1.5))


@pytest.mark.parametrize("options", [{"baseline": "natve"}, {"by": "rack"}, {"budget_pct": -1}])
def test_a_wrong_argument_is_named_with_its_fix(options):
    with pytest.raises(heptare.InputError, match="fix: "):
        heptare.overhead(SAMPLE, **options)
