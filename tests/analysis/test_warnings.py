import numpy as np
import pytest

from heptare.analysis.checks.kinds import ADVICE
from heptare.core.spec import Workload
from support.made_up import MadeUp, trial
from support.tables import analyzed, grid, noise, only, saved, texts

ARMS = ["native", "docker", "podman", "control"]
QUIET = {"elapsed_s": 100, "busy_s": 100, "steal_s": 0, "swapped_pages": 0, "throttle_events": 0}


def campaign(
    folder,
    seed=1,
    slots=1,
    rounds=12,
    factor=lambda **_: 1,
    counters=None,
    failure=None,
    facts=None,
    fio_bytes=0,
):
    rng = np.random.default_rng(seed)
    workload = Workload("job", ["job"], reads="fio" if fio_bytes else "")
    made = MadeUp(folder, ARMS, [workload], slots=[slots], rounds=rounds)
    blocks, previous = [], None
    for number in range(rounds):
        blocks.append({})
        for arm in map(str, rng.permutation(ARMS)):
            time_s = 100 * rng.normal(1, 0.003) * factor(arm=arm, number=number, previous=previous)
            own = trial(time_s, previous_arm=previous, counters=QUIET | (counters or {}))
            own["metrics"]["cpu_s"] = {"unit": "s", "values": [100]}
            own["usage"] = {"read_bytes": [fio_bytes]}
            own["failure"] = failure if (arm, number) == ("docker", 0) else None
            own["time"] = f"2026-01-01T10:{number:02}:{len(blocks[-1]):02}+00:00"
            blocks[-1][arm], previous = own, arm
    made.attempt(blocks, slots=slots)
    for number in range(1, 6) if facts else ():
        blocks = [{arm: 100 * rng.normal(1, 0.003) for arm in ARMS}]
        made.attempt(blocks, host=f"other{number}", first_round=1 + number * rounds, facts=facts)
    return made.result()


CAUSES = {
    "control-differs": {"factor": lambda arm, **_: 1.01 if arm == "control" else 1},
    "drift": {"factor": lambda number, **_: 1 + 0.004 * number},
    "carry-over": {
        "factor": lambda previous, **_: 1.02 if previous == "docker" else 1,
        "rounds": 30,
    },
    "outliers": {"factor": lambda arm, number, **_: 1.5 if (arm, number) == ("podman", 5) else 1},
    "steal-time": {"counters": {"steal_s": 5}},
    "throttling": {"counters": {"throttle_events": 3}},
    "swapping": {"counters": {"swapped_pages": 800}},
    "memory-limit": {"counters": {"memory_limit_events": 800}},
    "other-load": {"counters": {"busy_s": 180}},
    "more-slots-than-cpus": {"slots": 9},
    "page-cache": {"fio_bytes": 1000, "counters": {"disk_read_bytes": 700}},
    "failed-trials": {"failure": "timed out"},
    "too-few-rounds": {"rounds": 3},
    "mixed-hardware": {"facts": {"cpu": "Another CPU"}},
}


def test_every_warning_has_a_cause_here():
    assert set(ADVICE) == {*CAUSES, "too-few-nodes", "too-few-boots"}


@pytest.mark.parametrize("unit", ["node", "boot"])
def test_what_is_too_few_is_called_by_its_name(tmp_path, unit):
    rows = grid(kernel=["stock", "other"], **{unit: range(3)}, round=range(6), arm=["native"])
    (warning,) = analyzed(saved(tmp_path, rows.assign(wall_s=noise(rows)))).warnings
    assert (warning.kind, "rounds or more" in warning.advice) == (f"too-few-{unit}s", False)


@pytest.mark.parametrize("kind", CAUSES)
@pytest.mark.full
def test_a_warning_withholds_within_if_it_could_explain_the_result(tmp_path, kind):
    withholding = {"control-differs", "carry-over", "throttling", "swapping", "page-cache"}
    withholding.add("memory-limit")
    result = campaign(tmp_path, **CAUSES[kind])
    verdicts = set(result.headlines.query("arm == 'docker'").verdict)
    assert verdicts == {"undecided" if kind in {*withholding, "failed-trials"} else "within"}


def test_a_few_swapped_pages_cannot_explain_anything(tmp_path):
    assert not campaign(tmp_path, counters={"swapped_pages": 2}).warnings


@pytest.mark.parametrize("kind", CAUSES)
def test_each_cause_raises_its_own_warning_and_no_other(tmp_path, kind):
    (warning,) = campaign(tmp_path, **CAUSES[kind]).warnings
    assert (warning.kind, warning.advice) == (kind, ADVICE[kind])


@pytest.mark.full  # It simulates many campaigns.
def test_a_quiet_campaign_seldom_raises_one(tmp_path):
    assert sum(bool(campaign(tmp_path / str(seed), seed).warnings) for seed in range(30)) <= 2


def test_carry_over_names_the_predecessor_and_withholds_within(tmp_path):
    result = campaign(tmp_path, **CAUSES["carry-over"])
    assert "came after docker" in result.warnings[0].text
    row = only(result.headlines, arm="podman")
    assert (row.ci_high_pct < 2, row.verdict, row.withheld) == (True, "undecided", "carry-over")


def test_an_outlier_stays_in_the_mean(tmp_path):
    result = campaign(tmp_path, **CAUSES["outliers"])
    assert only(result.headlines, arm="podman").overhead_pct == pytest.approx(50 / 12, abs=0.3)
    assert "fewer than 22% of trials" in texts(result.notes)["rare-runs"]


@pytest.mark.parametrize("slow_arms", [[], ["docker"], ["native", "docker"]])
def test_a_node_that_disagrees_with_its_kind_is_named(tmp_path, slow_arms):
    rows = grid(node=[f"wn{n}" for n in range(6)], round=range(6), arm=["native", "docker"])
    slow = (rows.node == "wn4") & rows.arm.isin(slow_arms)
    notes = analyzed(saved(tmp_path, rows.assign(wall_s=(100 + 10 * slow) * noise(rows)))).notes
    assert [note.text.split()[0] for note in notes if note.kind == "odd-node"] == ["wn4"] * bool(
        slow_arms
    )


def test_whole_seconds_cannot_show_that_a_short_job_is_within(tmp_path):
    rows = grid(round=range(6), arm=["native", "docker"]).assign(wall_s=10)
    row = only(analyzed(saved(tmp_path, rows)).table, arm="docker")
    assert (row.verdict, row.withheld) == ("undecided", "the times are rounded too much")
