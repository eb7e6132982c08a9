"""Every copy gets its start and its CPUs."""

import os

import pytest

from support.site import shell_workload, wrapper_arm

ONCE = 'rounds = 1\ncontrol = false\npairing = "whole"\n'


def test_an_arm_with_fewer_cpus_than_a_slot_needs_gets_no_figure(site):
    if len(cpus := os.sched_getaffinity(0)) < 2:
        pytest.skip("it takes two CPUs")
    arms = "[arms.native]\n" + wrapper_arm("narrow", f'exec taskset -c {min(cpus)} "$@"')
    stderr = site.run(ONCE + shell_workload("true", cpus_per_slot=2) + arms, status=1).stderr
    assert 'arm "narrow" starts, but' in stderr
    assert "the workload had 1 CPU, and cpus_per_slot is 2" in stderr


def test_a_wide_nodes_copies_launch_in_groups_and_still_begin_together(site):
    log = site.write("launches", "")
    launch = f'echo begun >>{log}; sleep 0.1; echo through >>{log}; exec "$@"'
    workload = shell_workload(f"grep -c through {log}", output="-")
    site.run(f"{ONCE}slots = 40\n{workload}{wrapper_arm('queued', launch)}")
    waiting = longest = 0
    for word in log.read_text().split():
        waiting += 1 if word == "begun" else -1
        longest = max(longest, waiting)
    assert longest <= 32
    (trial,) = site.records("trial")
    assert (len(trial["checksums"]), len(set(trial["checksums"]))) == (40, 1)
