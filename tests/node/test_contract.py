"""The contract of every runtime, against the real ones."""

import hashlib
import os
import signal
from pathlib import Path

import pytest

from heptare.node.runtimes import RUNTIMES
from heptare.node.runtimes.qemu import STARTS
from support.events import event_workload
from support.services import output_of
from support.site import processes_with, toml, wait_until

AWKWARD = "a b,c:'\"$HOME `id` %s {slot} \\"
JOB = """#!/bin/sh
[ -z "$FAIL" ] || { echo "no such detector" >&2; exit 3; }
[ ! -e "$2/hang" ] || { touch hanging; sleep 86400; }
printf '%s\\n' "$1" "$AWKWARD" "$LC_ALL" "$OMP_NUM_THREADS" "${LEAK-unset}"
cat input.txt "$2/file" /etc/os-release
touch "$2/written" 2>/dev/null || echo read-only
nproc="env -u OMP_NUM_THREADS nproc"; [ -n "$OWN_KERNEL" ] || $nproc
dd if=/dev/zero of=/dev/null bs=100M count=2 2>/dev/null
"""
OWN_KERNEL = {"rootfs", "kernel"}
SANDBOX = {"rootfs", "mnt", "pid"}
ARMS = {  # the arm's keys, and the isolation that it must show
    "apptainer": ({}, {"rootfs", "mnt"}),
    **dict.fromkeys(["docker", "podman", "bubblewrap", "runc", "crun"], ({}, SANDBOX)),
    **dict.fromkeys(["nspawn", "lxc"], ({}, SANDBOX)),
    "lxd": ({}, {*SANDBOX, "user", "net"}),
    "gvisor on systrap": ({"platform": "systrap"}, OWN_KERNEL),
    "gvisor on ptrace": ({"platform": "ptrace"}, OWN_KERNEL),
    "gvisor under podman": ({"engine": "podman"}, OWN_KERNEL),
    "gvisor under docker": ({"engine": "docker"}, OWN_KERNEL),
    "apptainer inside podman": ({"engine": "podman"}, {*SANDBOX, "user"}),
    "apptainer inside docker": ({"engine": "docker"}, {*SANDBOX, "user"}),
    **{f"qemu by {start}": ({"start": start, "emulated": True}, OWN_KERNEL) for start in STARTS},
}


def test_no_runtime_is_left_out():
    with_tests_of_their_own = {"native", "command", "htcondor", "firecracker", "kata", "xen"}
    assert {name.split()[0] for name in ARMS} == RUNTIMES.keys() - with_tests_of_their_own


def arm_keys(request, name):
    runtime, (keys, _) = name.split()[0], ARMS[name]
    program = request.getfixturevalue(runtime)
    if "engine" in keys:
        request.getfixturevalue(keys["engine"])
    keys = {"runtime": runtime, **keys, **({"executable": program} if runtime == "gvisor" else {})}
    return "".join(f"{key} = {toml(value)}\n" for key, value in keys.items())


def plan_for(request, name, data):
    arm, shown = arm_keys(request, name), ARMS[name][1]
    return (
        "rounds = 1000\ncontrol = false\n"
        f"[workload]\ncommand = {toml(['./job.sh', AWKWARD, str(data)])}\n"
        f'inputs = "input.txt"\nbinds = [{toml(str(data))}]\noutput = "-"\n'
        f'env = {{ AWKWARD = {toml(AWKWARD)}, OWN_KERNEL = "{"yes" * ("kernel" in shown)}" }}\n'
        f'[arms.sound]\n{arm}[arms.failing]\n{arm}env = {{ FAIL = "1" }}'
    )


@pytest.mark.parametrize("name", ARMS)
def test_a_runtime_runs_the_job_as_given_shows_its_isolation_and_leaves_nothing(
    request, site, name
):
    data, shown = site.write("shared data, $x/file", "bound\n").parent, ARMS[name][1]
    data.chmod(0o777)
    site.write("input.txt", "copied\n")
    site.write("job.sh", JOB, 0o755)
    scratch = site.folder / "long, 'odd' $scratch"
    scratch.mkdir()
    plan = site.write("plan.toml", plan_for(request, name, data))
    site.env = {**os.environ, "LEAK": "1", "APPTAINERENV_LEAK": "1", "LC_ALL": "de_DE.UTF-8"}
    site.env |= {"OMP_NUM_THREADS": "64", "TMPDIR": str(scratch)}
    site.program = ["taskset", "-c", str(max(os.sched_getaffinity(0))), *site.program]
    cli = site.start("run", plan, "--out", site.out, "--skip-unavailable")
    site.await_block(cli)

    printed = f"{AWKWARD}\n{AWKWARD}\nC\n1\nunset\ncopied\nbound\n"
    printed += f"{Path('/etc/os-release').read_text()}read-only\n" + "1\n" * ("kernel" not in shown)
    trial = site.records("trial")[0]
    assert trial["checksums"] == [hashlib.sha256(printed.encode()).hexdigest()]
    assert shown <= set(trial["isolation"])
    assert ("kernel" in shown) == ("kernel" in trial["isolation"])
    (failing,) = site.records("unavailable")
    assert failing["cause"] == "the workload exited with status 3: no such detector"
    measured = {name: metric["values"][0] for name, metric in trial["metrics"].items()}
    assert measured["launch_s"] > 0
    if "kernel" in shown:
        assert not {"cpu_s", "max_rss_bytes"} & measured.keys()
    else:  # the workload's, and not the client's
        assert 100e6 < measured["max_rss_bytes"] < 120e6
        assert 0.005 < measured["cpu_s"] < 1.05 * measured["loop_s"]

    (data / "hang").touch()
    wait_until(lambda: list(scratch.glob("*/trial-*/0/work/hanging")), 120)
    ours = f"heptare-{site.campaign_id}"
    (worker,) = processes_with(f"{site.out}/worker.pyz")
    os.kill(cli.pid, signal.SIGSTOP)  # the processes must end with nobody left to end them
    try:
        os.kill(worker, signal.SIGKILL)
        wait_until(lambda: not processes_with(ours) | processes_with(str(data)))
    finally:
        os.kill(cli.pid, signal.SIGCONT)
    assert "could not" not in cli.communicate(timeout=60)[1]
    assert os.listdir(scratch) == []
    assert not [*Path("/tmp").glob(f"{ours}*"), *Path("/sys/fs/cgroup").glob(f"*/*{ours}*")]
    assert ours not in Path("/proc/mounts").read_text()
    if name == "lxd":
        assert ours not in output_of("lxc", "list") + output_of("lxc", "image", "list")


@pytest.mark.parametrize("name", [name for name in ARMS if not name.startswith("qemu")])
def test_a_container_takes_turns_unless_it_has_a_kernel_of_its_own(request, site, name):
    arms = f"[arms.native]\n[arms.ours]\n{arm_keys(request, name)}"
    site.env = dict(os.environ)  # which now names the daemons
    site.run(f"rounds = 1\nslots = 2\njob_hours = 6\ncontrol = false\n{event_workload(10)}{arms}")
    (trial,) = (each for each in site.records("trial") if each["arm"] == "ours")
    assert trial["together"]
    assert "steady_s" in trial["metrics"]
    if "kernel" in ARMS[name][1]:
        assert "a kernel of its own" in trial["pairing_reason"]
    else:
        assert trial["pairing"] == "turns", trial["pairing_reason"]


def test_a_cpu_quota_calls_for_whole_trials(docker, site):
    arms = '[arms.native]\n[arms.docker]\noptions = ["--cpus=0.3"]\n'
    site.run(f"rounds = 1\ncontrol = false\n{event_workload()}{arms}")
    row = site.rows()["docker", "loop_s", 1]
    assert "CPU quota" in row["pairing_reason"]
    assert row["mean"] > 2 * site.rows()["docker", "cpu_s", 1]["mean"]
