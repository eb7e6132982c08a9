"""The metrics that a workload leaves in its slot."""

import json
import statistics
from dataclasses import replace

import pytest

from heptare.core.spec import Workload
from heptare.node.trial.outputs import InvalidTrialError
from heptare.node.trial.reported import read_reported
from heptare.node.trial.slot import Slot
from support.tables import saved, shared

RATE = {"unit": "1/s", "better": "higher"}
OWN = Workload("job", ["job"], metrics={"rate": RATE})
HEPSCORE = Workload("hepscore", ["job"], metrics={"score": RATE}, reads="hepscore")
SIX = "hepscore-1.0rc12-six-workloads.json"


@pytest.fixture
def slot(tmp_path):
    made = Slot(tmp_path / "0")
    made.make()
    return made


def real(name):
    return shared(f"real-files/hepscore/{name}").read_text()


@pytest.mark.parametrize(
    "text", ["rate 1.5", "rate=1.5\n", "\ufeff rate: 15e-1\r\n", "rate 9\n\nother x\nrate\t1.5\n"]
)
def test_a_metric_is_read_as_people_write_it(slot, text):
    slot.metrics.write_text(text)
    assert read_reported(slot, OWN).values == {"rate": 1.5}


@pytest.mark.parametrize("value", ["1,5", "1.5 kHz", "-1", "nan", "inf"])
def test_a_value_that_is_no_plain_number_is_refused_and_not_guessed(slot, value):
    slot.metrics.write_text(f"rate {value}\n")
    with pytest.raises(InvalidTrialError, match=f"its rate is not a plain number.*{value}"):
        read_reported(slot, OWN)


def test_a_missing_metric_is_named(slot):
    with pytest.raises(InvalidTrialError, match="it reported no rate"):
        read_reported(slot, OWN)


@pytest.mark.parametrize("name", [SIX, "HEPscore_02Mar2021_155319/HEPscore2X.json"])
def test_hepscores_own_score_is_taken(slot, name):
    saved(slot.work, real(SIX), name)
    saved(slot.work, '{"hepscore_benchmark": {}}', "hepscore-settings.json")
    assert read_reported(slot, HEPSCORE).values == {"score": 872.266}


def test_a_success_without_a_score_is_no_score_of_zero(slot):
    saved(slot.work, real("hepscore-empty-but-success.json"), "HEPscore20EMPTY.json")
    with pytest.raises(InvalidTrialError, match="has no score"):
        read_reported(slot, HEPSCORE)


def test_of_two_different_scores_neither_is_picked(slot):
    other = json.loads(real("suite-2.0-report.json"))["profiles"]["hepscore"]
    saved(slot.work, real(SIX), "HEPscore2X.json")
    saved(slot.work, json.dumps(other), "HEPscore19.json")
    with pytest.raises(InvalidTrialError, match="2 different scores"):
        read_reported(slot, HEPSCORE)


def test_the_scores_of_single_workloads_combine_to_hepscores_own(slot):
    report, scores = json.loads(real(SIX)), []
    for name, benchmark in report["benchmarks"].items():
        given = report["wl-scores"][name]
        references = {key[:-4]: each for key, each in given.items() if key.endswith("_ref")}
        workload = replace(HEPSCORE, reference_scores=references, scaling=355)
        runs = []
        for run in ("run0", "run1", "run2"):
            saved(slot.work, json.dumps(benchmark[run]), "results/one_summary.json")
            runs.append(read_reported(slot, workload).values["score"])
        scores.append(statistics.median(runs))
    assert statistics.geometric_mean(scores) == pytest.approx(report["score"], rel=1e-4)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"report": {"wl-scores": {"gen": 3}, "log": "ERROR"}}', "says that it failed"),
        ('{"report": {"wl-scores": {"sim": 3}}}', "no score gen, of sim"),
        ('{"report": {"wl-scores": {"gen": 0}}}', "no score gen"),
        ('{"report": {"wl-sc', "cannot be read"),
        ("{}", "0 of \\*_summary.json"),
    ],
)
def test_a_summary_without_the_score_says_what_it_lacks(slot, text, cause):
    saved(slot.work, text, "gen_summary.json")
    with pytest.raises(InvalidTrialError, match=cause):
        read_reported(slot, replace(HEPSCORE, reference_scores={"gen": 1.5}))
