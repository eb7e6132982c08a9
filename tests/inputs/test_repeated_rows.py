"""The same run counts once, and two runs that took the same time count twice."""

import numpy as np
import pandas as pd
import pytest

from support.tables import analyzed, grid, noise, only, read, saved

ROWS = grid(round=range(12), arm=["native", "docker"])
ROWS["wall_s"] = (4800 * noise(ROWS)).round(1)
OTHER_FORMS = {
    "grown": ROWS[:15],
    "rounded": ROWS.assign(wall_s=np.floor(ROWS.wall_s + 0.5)),
    "sorted": ROWS.sort_values("wall_s"),
    "a part from the middle": ROWS[6:14],
    "in minutes": ROWS.assign(wall_s=ROWS.wall_s / 60).rename(columns={"wall_s": "time (min)"}),
    "with a column for each arm": ROWS.pivot_table("wall_s", "round", "arm").reset_index(),
}


@pytest.mark.parametrize("form", OTHER_FORMS)
@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.full
def test_a_table_and_its_copy_give_what_the_table_gives(tmp_path, form, order):
    paths = [saved(tmp_path, ROWS, "a.csv"), saved(tmp_path, OTHER_FORMS[form], "b.csv")]
    both, alone = (
        only(analyzed(*given).table, arm="docker") for given in (paths[::order], paths[:1])
    )
    assert (both.n, both.pairs) == (12, 12)
    assert both.ci_high_pct == pytest.approx(alone.ci_high_pct)


def test_two_windows_on_one_history_count_their_overlap_once(tmp_path):
    rows = ROWS.drop(columns="round")
    paths = saved(tmp_path, rows[:16], "a.csv"), saved(tmp_path, rows[10:], "b.csv")
    assert len(read(*paths).trials) == len(rows)


@pytest.mark.parametrize(("files", "runs", "spread"), [(2, 200, 2), (2, 6, 1), (50, 10, 20)])
def test_runs_that_agree_by_chance_all_count(tmp_path, files, runs, spread):
    rng = np.random.default_rng(1)
    rows = grid(run=range(runs), arm=["native", "docker"]).drop(columns="run")
    for number in range(files):
        saved(
            tmp_path,
            rows.assign(wall_s=rng.normal(600, spread, len(rows)).round()),
            f"{number}.csv",
        )
    assert len(read(tmp_path).trials) == files * len(rows)


def test_a_file_like_the_others_that_has_no_timing_may_be_a_failed_run(tmp_path):
    for number, row in ROWS.iterrows():
        saved(tmp_path, f"wall_s\n{row.wall_s}\n", f"{row.arm}/job-{number}.csv")
    saved(tmp_path, "About these runs", "docker/README")
    inputs = [f"{arm}={tmp_path / arm}" for arm in ("native", "docker")]
    assert only(analyzed(*inputs).headlines, arm="docker").verdict == "within"
    saved(tmp_path, "", "docker/job-99.csv")
    assert only(analyzed(*inputs).headlines, arm="docker").withheld == "some runs have no result"


def test_more_files_make_no_more_dataframes(tmp_path, monkeypatch):
    """A DataFrame for each file is what would make a thousand small ones slow."""
    made, usual = [], pd.DataFrame.__init__
    monkeypatch.setattr(
        pd.DataFrame, "__init__", lambda *args, **keys: made.append(1) or usual(*args, **keys)
    )
    counts = []
    for files in (5, 50):
        for number in range(files):
            text = f"arm,wall_s\nnative,{100 + number}.1\ndocker,{200 + number}.2\n"
            saved(tmp_path, text, f"{files}/{number}.csv")
        made.clear()
        assert len(read(tmp_path / str(files)).trials) == 2 * files
        counts.append(len(made))
    assert 0 < counts[0] == counts[1]
