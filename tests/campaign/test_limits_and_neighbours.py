"""A real campaign sees its job's memory limit and the other work on its CPUs."""

import os
import subprocess

import pytest

from heptare.node.system.counters import read_counters, since
from support import cgroups
from support.services import need
from support.site import shell_workload, wrapper_arm
from support.tables import analyzed, saved, texts

LIMIT_BYTES = 400 << 20
TOP = 'rounds = 1\ncontrol = false\npairing = "whole"\n'


@pytest.mark.full
def test_a_trial_at_the_jobs_memory_limit_is_seen_and_a_kill_is_named(site):
    greedy = 'GREEDY=1 exec "$@"'
    is_warm_up = f"mkdir {site.folder}/warm"
    workload = shell_workload(
        f'[ -z "$GREEDY" ] || {is_warm_up} || head -c 1G /dev/zero | tail -n 1 >/dev/null'
    )
    with cgroups.job_cgroup(site, cgroups.with_memory_controller()) as group:
        limits = {"max": LIMIT_BYTES, "swap.max": 0}
        limits |= {"limit_in_bytes": LIMIT_BYTES, "memsw.limit_in_bytes": 2 * LIMIT_BYTES}
        for name, limit in limits.items():
            if (path := group / f"memory.{name}").exists():
                path.write_text(str(limit))
        site.run(f"{TOP}{workload}[arms.native]\n{wrapper_arm('greedy', greedy)}", status=1)
    trials = {trial["arm"]: trial for trial in site.records("trial")}
    assert trials["native"]["counters"]["oom_kills"] == 0
    assert trials["greedy"]["counters"]["memory_limit_events"] > 0
    assert trials["greedy"]["failure"].endswith("when the job ran out of memory")
    assert "The kernel killed a process in 1" in texts(analyzed(site.out).warnings)["memory-limit"]


def test_another_jobs_memory_events_are_not_counted_in_cgroup_v2(tmp_path):
    def events(group, name, at_limit, kills):
        text = f"low 0\nhigh 0\nmax {at_limit}\noom {kills}\noom_kill {kills}\noom_group_kill 0\n"
        saved(tmp_path / "sys/fs/cgroup" / group, text, name)

    def so_far(times):
        events("slurm", "memory.events", 100 * times, 10 * times)
        events("slurm", "memory.events.local", 0, 0)
        events("slurm/job", "memory.events.local", 7 * times, 0)
        events("slurm/job/task", "memory.events", 0, times)

    saved(tmp_path, "0::/slurm/job/task\n", "proc/self/cgroup")
    for group, limit in {"slurm": 1 << 38, "slurm/job": 1 << 30, "slurm/job/task": "max"}.items():
        saved(tmp_path / "sys/fs/cgroup" / group, f"{limit}\n", "memory.max")
    so_far(1)
    before = read_counters(tmp_path)
    so_far(2)
    seen = since(before, tmp_path)
    assert (seen["memory_limit_events"], seen["oom_kills"]) == (7, 1)


def test_a_neighbour_on_the_jobs_cpu_is_seen_and_so_is_the_arm_that_left_the_cgroup(docker, site):
    one_cpu = [need("taskset"), "-c", str(max(os.sched_getaffinity(0)))]
    site.program, site.env = [*one_cpu, *site.program], dict(os.environ)
    # Only the baseline's timed run needs to last. Docker does not see the site's folder.
    runs = site.folder / "runs"
    script = f"[ -e {runs} ] && timeout 2.1 yes >/dev/null; touch {runs}; true"
    with subprocess.Popen([*one_cpu, "sh", "-c", "while :; do :; done"]) as neighbour:
        try:
            site.run(f"{TOP}{shell_workload(script)}[arms.native]\n[arms.docker]\n")
        finally:
            neighbour.kill()
    notes = texts(analyzed(site.out).remarks)
    assert {"other-load", "contended"} <= set(notes)
    assert notes["left-cgroup"].startswith("docker ran outside")
