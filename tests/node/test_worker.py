"""The worker's logic, with a fake runtime."""

import msgspec
import pytest

from heptare.core.errors import HeptareError
from heptare.core.record_types import ArmRecord, FinishedRecord, NodeRecord, TrialRecord
from heptare.core.spec import AUTO, Arm, Kernel, Workload
from heptare.inputs.campaign.reader import read_measurements
from heptare.node.context import make_context
from heptare.node.runtimes import RUNTIMES, Runtime
from heptare.node.runtimes.launcher import Launcher
from heptare.node.trial.executor import Executor
from heptare.node.worker import Worker
from support import fake_runtime
from support.fake_runtime import FAILURE, NOT_INSTALLED, FakeNode, fake_arm

ARMS = [fake_arm("base"), fake_arm("box")]


@pytest.fixture(autouse=True)
def fake(monkeypatch):
    monkeypatch.setitem(RUNTIMES, "fake", Runtime(fake_runtime.prepare))


def outline(node):
    return [f"{record['kind']} {record.get('arm', '')}".strip() for record in node.records()]


def test_records_come_in_the_order_of_the_node_the_arms_and_each_block(tmp_path):
    node = FakeNode(tmp_path, ARMS)
    node.work()
    assert outline(node) == [
        *("node", "arm base", "arm box"),
        *("trial base", "trial box", "finished"),
        *("trial box", "trial base", "finished"),
    ]
    places = [(trial["position"], trial["previous_arm"]) for trial in node.records("trial")]
    assert places == [(0, "box"), (1, "base"), (0, "box"), (1, "box")]


def test_a_warm_up_is_never_recorded_as_a_trial(tmp_path):
    node = FakeNode(tmp_path, ARMS)
    node.work(box=[9.0, 2.0, 3.0])
    trials = read_measurements(tmp_path).trials
    assert list(trials.loc[trials["arm"] == "box", "wall_s"]) == [2, 3]


def test_arms_that_can_take_turns_share_a_group(tmp_path):
    node = FakeNode(tmp_path, ARMS, rounds=1, pairing=AUTO)
    node.work()
    assert [(t["pairing"], t["turn_group"]) for t in node.records("trial")] == [("turns", 1)] * 2


def test_an_arm_that_cannot_start_stops_the_worker_before_any_trial(tmp_path):
    node = FakeNode(tmp_path, [*ARMS, fake_arm("absent", NOT_INSTALLED)])
    with pytest.raises(HeptareError, match=r'(?s)arm "absent" cannot run.*--skip-unavailable'):
        node.work()
    assert outline(node) == ["node", "unavailable absent"]


def test_arms_that_fail_are_left_out_if_the_plan_allows_it(tmp_path):
    arms = [*ARMS, fake_arm("absent", NOT_INSTALLED)]
    node = FakeNode(tmp_path, arms, skip_unavailable=True)
    node.work(box=[FAILURE])
    started = {record["arm"]: record["started"] for record in node.records("unavailable")}
    assert started == {"absent": False, "box": True}
    assert [trial["arm"] for trial in node.records("trial")] == ["base", "base"]


def test_a_baseline_that_fails_is_never_left_out(tmp_path):
    node = FakeNode(tmp_path, ARMS, skip_unavailable=True)
    with pytest.raises(HeptareError, match='arm "base" starts, but the workload fails'):
        node.work(base=[FAILURE])
    assert outline(node) == ["node", "unavailable base"]


def test_an_invalid_trial_keeps_its_log_and_the_worker_goes_on(tmp_path):
    node = FakeNode(tmp_path, ARMS)
    node.work(box=[1.0, FAILURE])
    (invalid,) = (trial for trial in node.records("trial") if trial["failure"])
    assert (invalid["arm"], invalid["round"], invalid["metrics"]) == ("box", 1, {})
    assert "out of luck" in (tmp_path / invalid["log"]).read_text()
    assert [record["trials"] for record in node.records("finished")] == [2, 2]


def test_a_requeued_assignment_runs_only_its_unfinished_blocks(tmp_path):
    node = FakeNode(tmp_path, ARMS, rounds=3)
    with pytest.raises(KeyboardInterrupt):
        node.work("slurm", base=[1.0, 1.0, KeyboardInterrupt()])
    node.work("slurm")
    assert [trial["round"] for trial in node.records("trial")] == [1, 1, 2, 2, 2, 3, 3]
    assert list(read_measurements(tmp_path).trials["round"]) == list("112233")
    assert node.assignment("slurm").blocks == []


@pytest.mark.parametrize("pairing", ["whole", "turns"])
def test_the_worker_writes_the_declared_keys_and_no_others(tmp_path, pairing):
    node = FakeNode(tmp_path, ARMS, pairing=pairing)
    node.work()
    declared = {
        "node": NodeRecord,
        "arm": ArmRecord,
        "trial": TrialRecord,
        "finished": FinishedRecord,
    }
    for record in node.records():
        assert msgspec.convert(record, declared[record["kind"]]) == record


def test_a_new_runtime_takes_one_file_and_one_line(tmp_path, monkeypatch):
    """Unlike the others, this test starts the real stopwatch."""

    def prepare(arm, context):  # This is the file.
        return Launcher(arm, ["/usr/bin/env", "TINY=yes"])

    monkeypatch.setitem(RUNTIMES, "tiny", Runtime(prepare))  # This is the line.

    says = Workload(name="says", command=["sh", "-c", 'echo "$TINY"'], outputs=["-"])
    arms = [Arm(name="native", runtime="native"), Arm(name="tiny", runtime="tiny")]
    node = FakeNode(tmp_path, arms, rounds=1, workload=says)
    context = make_context(node.campaign, tmp_path, node.new_scratch())
    Worker(Executor(context), node.assignment()).run()
    native, tiny = node.records("trial")
    assert (native["failure"], tiny["failure"]) == (None, None)
    assert native["checksums"] != tiny["checksums"]
    assert tiny["metrics"]["launch_s"]["values"][0] > 0


def test_every_record_but_the_end_of_a_block_names_its_kernel(tmp_path):
    node = FakeNode(tmp_path, ARMS, rounds=1, kernels=[Kernel(name="stock", settings=[])])
    node.work()
    kernels = {(record["kind"], record.get("kernel")) for record in node.records()}
    assert kernels == {("node", "stock"), ("arm", "stock"), ("trial", "stock"), ("finished", None)}


@pytest.mark.parametrize("side_run", [False, True])
def test_nothing_is_tried_in_the_arms_of_a_side_run(tmp_path, side_run):
    node = FakeNode(tmp_path, ARMS, rounds=1, side_run=side_run)
    node.work()
    assert ["attempts" in record for record in node.records("arm")] == [not side_run] * 2
