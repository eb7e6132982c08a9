"""A trial with a pause in it never counts, and its block is run again."""

import contextlib
import os
import signal
from pathlib import Path

import pytest

from heptare.core.errors import HeptareError
from heptare.inputs.campaign.reader import read_measurements
from heptare.node.runtimes import RUNTIMES, Runtime
from heptare.node.system.files import read_fields, stat_fields
from heptare.node.system.suspension import SuspendedError
from support import cgroups, fake_runtime
from support.fake_runtime import FakeNode, fake_arm
from support.schedulers import on
from support.site import processes_with, shell_workload, wait_until

REPEATED = "suspended during block 1, so that is run again"


def plan_with_a_gate(site, pairing):
    """After two warm-ups and the first trial, the workload goes on until `go` exists."""
    folder = site.folder
    waiting = f"touch {folder}/reached; until [ -e {folder}/go ]; do :; done"
    script = f"echo >>{folder}/runs; [ $(wc -l <{folder}/runs) -lt 4 ] || {{ {waiting}; }}"
    top = f'rounds = 1\ncontrol = false\npairing = "{pairing}"\n'
    return f'{top}{shell_workload(script)}[arms.native]\n[arms.other]\nruntime = "native"\n'


def start_at_gate(site, pairing):
    plan = site.write("plan.toml", plan_with_a_gate(site, pairing))
    process = site.start("run", plan, "--out", site.out)
    wait_until((site.folder / "reached").exists)
    (worker,) = processes_with(f"{site.out}/worker.pyz")
    return process, worker


def assert_only_the_second_run_counts(site, pairing):
    (suspended,) = site.records("suspended")
    trials = read_measurements(site.out).trials
    assert sorted(trials["arm"]) == ["native", "other"]
    assert (set(trials["failure"]), set(trials["pairing"])) == ({""}, {pairing})
    later = [trial for trial in site.records("trial") if trial["time"] > suspended["time"]]
    assert list(trials["wall_s"]) == [trial["metrics"]["wall_s"]["values"][0] for trial in later]


def signal_family(pid, number):
    with contextlib.suppress(OSError):  # It may have just ended.
        os.kill(pid, number)
        for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
            signal_family(int(child), number)


@pytest.mark.full
def test_a_block_in_turns_that_was_stopped_and_continued_is_run_again(site):
    process, worker = start_at_gate(site, "turns")
    signal_family(worker, signal.SIGSTOP)
    wait_until(lambda: stat_fields(worker)[0] == "T")
    signal_family(worker, signal.SIGCONT)
    (site.folder / "go").touch()
    assert REPEATED in process.communicate()[1]
    assert_only_the_second_run_counts(site, "turns")


@pytest.mark.full
def test_a_block_that_was_frozen_is_run_again_although_no_signal_came(site):
    with cgroups.job_cgroup(site, cgroups.version_2()) as group:
        process, _ = start_at_gate(site, "whole")
        (group / "cgroup.freeze").write_text("1")
        try:
            wait_until(lambda: read_fields(group / "cgroup.events", " ")["frozen"] == "1")
        finally:
            (group / "cgroup.freeze").write_text("0")
        (site.folder / "go").touch()
        assert REPEATED in process.communicate()[1]
    assert len(site.records("trial")) == 3
    assert_only_the_second_run_counts(site, "whole")


@on("slurm-newer")
def test_a_block_that_slurm_suspended_is_run_again(login):
    login.submit(plan_with_a_gate(login, "whole"))
    wait_until((login.folder / "reached").exists)
    job = login.call("squeue", "--noheader", "--array", "--format=%i").strip()
    workers = processes_with("worker.pyz --scheduler slurm")
    (worker,) = (pid for pid in workers if Path(f"/proc/{pid}/cwd").resolve() == login.out)
    login.call("scontrol", "suspend", job)
    wait_until(lambda: stat_fields(worker)[0] == "T")
    (login.folder / "go").touch()
    login.call("scontrol", "resume", job)
    wait_until(lambda: login.records("finished"))
    assert_only_the_second_run_counts(login, "whole")


@pytest.fixture
def node(tmp_path, monkeypatch):
    monkeypatch.setitem(RUNTIMES, "fake", Runtime(fake_runtime.prepare))
    return FakeNode(tmp_path, [fake_arm("base"), fake_arm("box")], rounds=1)


def test_a_suspended_warm_up_is_run_again_and_is_not_held_against_the_arm(node):
    node.work(box=[SuspendedError()])
    assert (node.records("unavailable"), len(node.records("finished"))) == ([], 1)


def test_the_arms_are_warmed_again_after_a_suspension(node):
    node.work(base=[1, 2, 3, 4], box=[1, SuspendedError(), 5, 6])
    assert list(read_measurements(node.folder).trials["wall_s"]) == [4, 6]


def test_a_block_that_is_always_suspended_is_left_for_resume(node):
    with pytest.raises(HeptareError, match="block 1, 4 times in a row"):
        node.work(box=[1, *[SuspendedError()] * 4])
    assert not node.records("finished")
