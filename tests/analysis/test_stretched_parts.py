"""A projection is within only if it stretches the same part of the job on both sides."""

from dataclasses import replace

import pytest

from heptare.analysis.result import analyze
from heptare.inputs.campaign.reader import read_measurements
from heptare.inputs.doubts import Doubt
from support.made_up import MadeUp
from support.site import shell_workload
from support.tables import only

JITTER_S = [0.004, -0.004, 0.002, -0.002, 0.001, -0.001]


def trial(by_s, steady_s=None, events=0):
    values = {"wall_s": 4 + by_s, "loop_s": 4 + by_s}
    if steady_s:
        values["steady_s"] = steady_s * (1 + by_s / 4)
    metrics = {name: {"unit": "s", "values": [value]} for name, value in values.items()}
    return {"metrics": metrics, "together": True, "marked_events": events}


def answers(folder, marks, **changed_arms):
    """`marks` has each arm's marked span and number of events."""
    made = MadeUp(folder, list(marks), rounds=6, job_hours=6)
    made.attempt(
        [
            {arm: trial(0 if arm == "native" else by_s, *marked) for arm, marked in marks.items()}
            for by_s in JITTER_S
        ]
    )
    measurements = read_measurements(made.folder)
    (origin,) = measurements.origins
    arms = [replace(arm, **changed_arms.get(arm.name, {})) for arm in origin.campaign.arms]
    origins = [replace(origin, campaign=replace(origin.campaign, arms=arms))]
    headlines = analyze(replace(measurements, origins=origins)).headlines
    rows = {arm: only(headlines, arm=arm) for arm in marks if arm != "native"}
    return {
        arm: row.verdict if row.verdict in ("within", "over") else row.withheld
        for arm, row in rows.items()
    }


@pytest.mark.parametrize(
    ("native", "box", "marked", "expected"),
    [
        ({}, {"image": "/el9.sif"}, (), "within"),
        ({}, {"command": ["reco"]}, (), Doubt.STRETCHED_START.reason),
        ({}, {"command": ["reco"]}, (3, 8), "within"),
        ({"image": "/el9.sif"}, {}, (), Doubt.STRETCHED_START.reason),
        ({"image": "/el9.sif"}, {}, (3, 8), "within"),
        ({"delivery": "sif-fuse"}, {}, (), Doubt.STRETCHED_START.reason),
        ({"software_from": "/nfs"}, {}, (), Doubt.STRETCHED_START.reason),
    ],
)
def test_without_marks_a_start_that_only_the_baseline_may_pay_withholds_within(
    tmp_path, native, box, marked, expected
):
    marks = {"native": marked, "box": marked}
    assert answers(tmp_path, marks, native=native, box=box) == {"box": expected}


def test_an_arm_that_marks_fewer_events_is_not_within(tmp_path):
    marks = {"native": (3.5, 8), "batches": (3, 2)}
    assert answers(tmp_path, marks) == {"batches": Doubt.OTHER_MARKS.reason}


def test_an_arm_without_marks_does_not_change_the_verdict_of_another(tmp_path):
    found = answers(tmp_path, {"native": (0.5, 8), "slow": (0.7, 8), "unmarked": ()})
    assert found["slow"] == "over"
    assert found["unmarked"] != "within"


def test_events_that_are_over_at_once_give_no_verdict_from_the_init_around_them(tmp_path):
    marks = {"native": (0.03, 8), "slow": (0.06, 8)}
    assert answers(tmp_path, marks) == {"slow": Doubt.SHORT_LOOP.reason}


def test_the_record_has_the_number_of_marked_events(site):
    job = shell_workload("for n in 1 2 3; do sleep 0.02; echo >&$HEPTARE_EVENT_FD; done")
    site.run(f"rounds = 1\ncontrol = false\n{job}[arms.native]")
    assert [record["marked_events"] for record in site.records("trial")] == [3]
