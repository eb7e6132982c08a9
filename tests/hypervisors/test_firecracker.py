"""Firecracker itself, wherever it is installed and KVM works: `make test-hypervisors`."""

import os
import signal

import pytest

from heptare.node.runtimes.firecracker import KVM, STARTS, kvm_boots
from heptare.node.system import facts, store
from heptare.software import guest_kernel
from support.clones import assert_unlike, telling_workload
from support.images import small_root
from support.services import need, need_root
from support.site import Site, processes_with, shell_workload, wait_until

ONCE = "rounds = 1\ncontrol = false\n"


def vm(start):
    return f'[arms.{start}]\nruntime = "firecracker"\nimage = "root"\nstart = "{start}"\n'


@pytest.fixture(scope="module", autouse=True)
def firecracker(tmp_path_factory):
    program = need("firecracker")
    if not os.access(KVM, os.R_OK | os.W_OK):
        pytest.skip(f"{KVM} cannot be opened")
    kernel = guest_kernel.provide("", store.chosen_prefix(None))
    scratch = tmp_path_factory.mktemp("probe")
    if not kvm_boots(program, kernel, scratch, emulated=facts.cpu_is_named_emulated()):
        pytest.skip(f"no guest boots on {KVM}")


@pytest.fixture(scope="module")
def both(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("firecracker"))
    site.run(f"slots = 2\n{ONCE}{telling_workload(site)}" + "".join(map(vm, STARTS)))
    return site


@pytest.mark.parametrize("start", STARTS)
def test_vms_differ_in_identity_and_randomness_know_the_time_and_share_no_writes(both, start):
    assert_unlike([trial for trial in both.records("trial") if trial["arm"] == start])


def test_figures_come_from_the_host_and_a_clone_starts_sooner_in_less_memory(both):
    trials = {trial["arm"]: trial for trial in both.records("trial")}
    node_is_emulated = both.records("node")[0]["emulated"]
    for trial in trials.values():
        assert "kernel" in trial["isolation"]
        assert (trial["clock"], trial["emulated"]) == ("arrival", node_is_emulated)
    for name in ("launch_s", "runtime_pss_bytes"):
        boot, clone = (trials[start]["metrics"][name]["values"] for start in ("boot", "clone"))
        assert 0 < max(clone) < min(boot), name


def test_a_panic_is_a_failure_although_firecracker_exits_with_0(site):
    need_root("crash its guest")
    small_root(site.folder / "root", "sh")
    workload = shell_workload("echo c >/proc/sysrq-trigger", memory_mb=50)
    said = site.run(ONCE + workload + vm("clone"), status=1).stderr
    assert "the guest's kernel panicked: sysrq triggered crash" in said


def test_no_vm_outlives_a_killed_worker(site):
    small_root(site.folder / "root", "sh", "sleep")
    workload = shell_workload("echo sleeping >/dev/console; sleep 86400", memory_mb=50)
    need_root("write to its guest's console")
    site.env["TMPDIR"] = str(site.folder)
    cli = site.start("run", site.write("plan.toml", ONCE + workload + vm("clone")), "--out", "out")
    logs = "heptare-*/trial-*/0/runtime.log"
    wait_until(lambda: any("sleeping" in text for text in texts_of(site.folder.glob(logs))), 900)
    ours = f"--id heptare-{site.campaign_id}"
    assert processes_with(ours)
    (worker,) = processes_with(f"{site.out}/worker.pyz")
    os.kill(cli.pid, signal.SIGSTOP)  # the VM must end with nobody left to end it
    try:
        os.kill(worker, signal.SIGKILL)
        wait_until(lambda: not processes_with(ours))
    finally:
        os.kill(cli.pid, signal.SIGCONT)


def texts_of(paths):
    try:
        return [path.read_text() for path in paths]
    except FileNotFoundError:  # that trial is over
        return []
