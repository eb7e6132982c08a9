"""One failed operation of a microbenchmark costs that metric alone."""

import json
import math

import pandas as pd
import pytest

from heptare.core.spec import Arm, Workload
from heptare.explain.prediction import Traced, _priced
from heptare.node.trial.outputs import InvalidTrialError
from heptare.node.trial.reported import read_reported
from heptare.node.trial.slot import Slot
from support.services import need
from support.tables import analyzed, saved, texts

RATE = {"unit": "bytes/s", "better": "higher"}


def plan_denying(site, workload, calls, action="SCMP_ACT_ERRNO", **keys):
    rules = [{"names": calls, "action": action, **keys}]
    site.write("own.json", json.dumps({"defaultAction": "SCMP_ACT_ALLOW", "syscalls": rules}))
    arms = '[arms.native]\n[arms.denied]\nruntime = "native"\nseccomp = "own.json"'
    return f'rounds = 2\ncontrol = false\n[workload]\nname = "{workload}"\nsize = "smoke"\n{arms}'


def trials_of(site, arm):
    return [trial for trial in site.records("trial") if trial["arm"] == arm]


@pytest.mark.parametrize(
    ("workload", "calls", "action", "lost", "reason"),
    [
        (
            "syscalls",
            ["listen"],
            "SCMP_ACT_ERRNO",
            {"select_tcp_ns", "tcp_round_trip_ns", "tcp_bytes_per_s"},
            "listen failed: Operation not permitted",
        ),
        (
            "unit-costs",
            ["fchmodat"],
            "SCMP_ACT_KILL_PROCESS",
            {"first_change_ns"},
            "it was killed: Bad system call",
        ),
    ],
)
@pytest.mark.full
def test_the_other_metrics_are_kept_and_a_note_says_why(
    site, workload, calls, action, lost, reason
):
    site.run(plan_denying(site, workload, calls, action))
    whole = trials_of(site, "native")[0]["metrics"].keys()
    for trial in trials_of(site, "denied"):
        assert trial["failure"] is None
        assert whole - trial["metrics"].keys() == lost
        assert trial["lost_metrics"] == dict.fromkeys(lost, reason)
    rows = {metric: row for (arm, metric, _), row in site.rows().items() if arm == "denied"}
    assert rows["stat_ns"]["overhead_pct"] is not None
    assert all(rows[name]["overhead_pct"] is None for name in lost & rows.keys())
    assert f"was not measured, because {reason}" in texts(analyzed(site.out).notes)["workload"]


def test_one_failed_test_of_fio_costs_its_own_rate(site):
    need("fio")
    # Reads of one block size fail. The size is the third argument.
    large = [{"index": 2, "op": "SCMP_CMP_EQ", "value": 1 << 20}]
    plan = plan_denying(site, "fileio", ["pread64"], args=large)
    site.run(plan.replace("rounds = 2", "rounds = 1").replace("[arms.native]\n", ""))
    (trial,) = trials_of(site, "denied")
    assert trial["lost_metrics"].keys() == {"read_1m_bytes_per_s", "randread_1m_bytes_per_s"}
    assert trial["metrics"]["randwrite_1m_bytes_per_s"]["values"][0] > 0


def test_a_command_of_the_users_own_cannot_excuse_a_metric(tmp_path):
    slot = Slot(tmp_path / "0")
    slot.make()
    saved(slot.path, "a 1\nlost: b it was hard\n", "metrics")
    with pytest.raises(InvalidTrialError, match="it reported no b"):
        read_reported(slot, Workload("job", ["job"], metrics={"a": RATE, "b": RATE}))


def test_a_prediction_does_not_take_a_missing_unit_cost_for_none():
    rounds = pd.DataFrame({"null_call_ns": [3e9], "baseline_null_call_ns": [1e9]})
    job = Traced("job", 1, 2, {"calls": 1, "messages": 1, "faults": 0}, {})
    added = {part.cause: part.added_s[0] for part in _priced(job, Arm("box", "runc"), rounds)}
    assert (added["other system calls"], added["page faults"]) == (2, 0)
    assert math.isnan(added["sockets"])
