"""site-config/full-study.toml, with guests for its kernels: `make test-study`.

Emulated, the simulation takes minutes a copy, and one round of the study has 550 copies. So its
design is run with a small job, and the simulation itself in every arm and kernel at one slot.
"""

import itertools
import re
import subprocess

import pytest

from heptare.core.shipped import shipped
from support.services import need
from support.site import shell_workload
from support.tables import analyzed

STUDY = shipped("site-config/full-study.toml").read_text()
ARMS, KERNELS = ["native", "apptainer", "docker", "podman"], ["stock", "hardened"]
SMALL_JOB = """echo >&$HEPTARE_READY_FD
for event in 1 2 3 4; do
    for step in $(seq 500); do sum=$((sum + step * event)); done
    echo >&$HEPTARE_EVENT_FD
done
echo $sum > sum.txt"""


def changed(plan, pattern, new):
    plan, found = re.subn(f"(?m)^{pattern}", lambda _: new, plan)
    assert found == 1, pattern
    return plan


def one_round_in_guests(site, plan):
    """Return the report. The run has no time limit, and prints as it would for an admin."""
    need("dockerd")
    plan = site.write("plan.toml", changed(plan, r"rounds = .*", "rounds = 1") + "[guest]\n")
    subprocess.run([*site.program, "run", plan, "--out", site.out], check=True)
    report = site.heptare("analyze", site.out).stdout
    assert not site.records("unavailable")
    lines = {node["kernel"]: node["facts"]["kernel_command_line"] for node in site.records("node")}
    assert ["lockdown=integrity" in lines[name] for name in KERNELS] == [False, True]
    return " ".join(report.split())


def valid_cells(site):
    trials = analyzed(site.out).trials.query("failure == ''")
    return set(zip(trials["kernel"], trials["arm"], trials["slots"], strict=True))


@pytest.mark.usefixtures("guest_image", "apptainer", "podman")
def test_with_a_small_job_every_arm_runs_at_every_slot_count_under_both_kernels(site):
    job = shell_workload(SMALL_JOB, output="sum.txt", memory_mb=20, timeout_s=3600)
    report = one_round_in_guests(site, changed(STUDY, r"\[workload\]\n(.+\n)+", job))
    assert valid_cells(site) == set(itertools.product(KERNELS, [*ARMS, "control"], range(1, 11)))
    assert "The kernel hardened against stock" in report


@pytest.mark.usefixtures("guest_image", "stack", "podman")
def test_the_simulation_gives_one_output_in_every_arm_under_both_kernels(site):
    plan = changed(STUDY, r"slots = .*", "slots = 1\ncontrol = false")
    plan = changed(plan, r"job_hours = .*", 'pairing = "whole"')  # one event, and not four
    one_round_in_guests(site, plan)
    assert valid_cells(site) == set(itertools.product(KERNELS, ARMS, [1]))
    assert len({trial["checksums"][0] for trial in site.records("trial")}) == 1
