"""Speculation mitigations that an arm switches on, on whatever CPU and kernel run the tests."""

import errno
import re
from pathlib import Path

import pytest

from heptare.core.errors import ArmError, InputError
from heptare.core.shipped import shipped
from heptare.core.spec import Arm
from heptare.node.context import stopwatch_program
from heptare.node.runtimes.mitigating import lacking
from heptare.node.system.mitigations import MITIGATIONS, check_switchable, obstacle
from heptare.plan.read import read_plan
from heptare.plan.resolve import resolve
from support.events import event_workload
from support.sets import needs_machine
from support.site import shell_workload
from support.tables import analyzed, only

PLAN = shipped("site-config/speculation.toml").read_text()
SHIPPED_ARMS = PLAN[PLAN.index("[arms.") :]
# What /proc/self/status says of a process that can switch it, and of one that has.
STATUS = {
    "store_bypass": ("thread vulnerable", "thread force mitigated"),
    "indirect_branch": ("conditional enabled", "conditional force disabled"),
}


def switchable():
    status = Path("/proc/self/status").read_text()
    return [name for name, (before, _) in STATUS.items() if before in status]


def is_refused(name):
    try:
        check_switchable([name])
    except ArmError:
        return True
    return False


@pytest.mark.parametrize(
    ("name", "state", "smt", "reason"),
    [
        ("store_bypass", 3, True, None),
        ("store_bypass", 0, True, "not affected"),
        ("store_bypass", 2, True, "off for the whole node"),
        ("store_bypass", 4, True, "always on"),
        ("store_bypass", 9, True, "on for heptare itself"),
        ("indirect_branch", 5, True, "on for heptare itself"),
        ("indirect_branch", -errno.ENODEV, True, "cannot switch"),
        ("l1d_flush", 5, False, None),
        ("l1d_flush", 8, False, "l1d_flush=on"),
        ("l1d_flush", 5, True, "second thread"),
        ("l1d_flush", 3, False, "on for heptare itself"),
        ("core_scheduling", 0, True, None),
        ("core_scheduling", -errno.ENODEV, False, "no core has a second thread"),
        ("core_scheduling", -errno.EINVAL, True, "CONFIG_SCHED_CORE"),
        ("core_scheduling", 2**63, True, "on for heptare itself"),
    ],
)
def test_a_mitigation_that_would_fail_or_change_nothing_has_its_reason(name, state, smt, reason):
    found = obstacle(name, state, smt=smt)
    assert reason in " ".join(found) if reason else found is None


def test_the_check_agrees_with_what_the_kernel_shows_in_proc():
    assert [name for name in STATUS if not is_refused(name)] == switchable()


def test_a_trial_that_was_not_seen_to_have_a_mitigation_lacks_it():
    arm = Arm("arm", "native", mitigations=["store_bypass", "l1d_flush"])
    assert lacking(arm, {"mitigations": "store_bypass"}) == ["the mitigation l1d_flush"]
    assert len(lacking(arm, {})) == 2


@pytest.mark.parametrize(
    ("arm", "message"),
    [
        ('[arms.native]\nmitigations = "store-bypas"', 'did you mean "store_bypass"'),
        ('[arms.qemu]\nmitigations = "store_bypass"', "does not apply to qemu"),
    ],
)
def test_a_mistake_about_mitigations_is_explained(site, arm, message):
    with pytest.raises(InputError, match=message):
        resolve(read_plan(site.write("plan.toml", shell_workload("true") + arm)))


@pytest.mark.full
def test_each_arm_of_the_shipped_plan_is_timed_with_its_mitigation_or_named_with_a_reason(site):
    site.run(f"rounds = 2\n{event_workload()}{SHIPPED_ARMS}", "--skip-unavailable")
    causes = {record["arm"]: record["cause"] for record in site.records("unavailable")}
    for name in MITIGATIONS:
        arm = name.replace("_", "-")
        trials = [trial for trial in site.records("trial") if trial["arm"] == arm]
        if is_refused(name):
            assert not trials
            assert name in causes[arm]
            continue
        assert [trial["failure"] for trial in trials] == [None, None]
        assert {trial["pairing"] for trial in trials} == {
            "turns" if name == "store_bypass" else "whole"
        }
        for key in switchable():
            assert trials[0]["inside"][key] == STATUS[key][key == name]
        assert only(analyzed(site.out).table, arm=arm, metric="wall_s").pairs == 2


@pytest.fixture
@needs_machine
def can_switch():
    """The CPU and the host decide this. Where it is false, the tests check the refusal."""
    return "store_bypass" in switchable()


def test_the_workload_has_it_in_containers_too_or_is_not_run(can_switch, apptainer, docker, site):
    names = ("native", "apptainer", "docker")
    arms = "".join(f'[arms.{name}]\nmitigations = "store_bypass"\n' for name in names)
    job = shell_workload("grep -q 'thread force mitigated' /proc/self/status")
    plan = f'rounds = 1\ncontrol = false\npairing = "whole"\n{job}{arms}'
    if can_switch:
        site.run(plan)
        assert [trial["failure"] for trial in site.records("trial")] == [None] * 3
    else:
        done = site.run(plan, status=1)
        for name in names:
            assert re.search(f'arm "{name}" cannot run .* mitigation store_bypass', done.stderr)
        assert not site.records("trial")


def test_an_arm_whose_mitigation_would_change_nothing_is_not_called_free(can_switch, site):
    if can_switch:  # Then the baseline gets it too.
        (stopwatch := site.write("stopwatch", "", 0o755)).write_bytes(stopwatch_program())
        site.program[:0] = [str(stopwatch), "confine", "mitigate", "store_bypass", "--"]
    done = site.run(f"rounds = 2\n{shell_workload('true')}{SHIPPED_ARMS}", "--skip-unavailable")
    reason = "store_bypass is on for heptare itself" if can_switch else "mitigation store_bypass"
    assert reason in done.stderr
    assert "store-bypass" not in {trial["arm"] for trial in site.records("trial")}


def test_a_real_job_never_starts_without_its_protection(can_switch, plugin, user, apptainer):
    runtimes = {"native": "", "apptainer": f'executable = "{apptainer}"\n', "podman": ""}
    if not can_switch:  # Untried, render cannot learn that crun refuses mixed cgroups.
        runtimes["podman"] = 'options = ["--runtime=runc"]\n'
    arms = [
        f'[arms.{name}]\n{keys}mitigations = "store_bypass"\n' for name, keys in runtimes.items()
    ]
    plugin.render("".join(arms), tried=can_switch)
    if not can_switch:
        exposed = "Store_Bypass:\tvulnerable" in Path("/proc/self/status").read_text()
        for name in runtimes:
            job = (plugin.launcher, plugin.arms, name, "echo", "started")
            done = user.run(*job, status=125 if exposed else 0)
            assert ("started" not in done.stdout) == exposed
            assert ("cannot switch on the mitigation store_bypass" in done.stderr) == exposed
        return
    for name in runtimes:
        done = user.run(plugin.launcher, plugin.arms, name, "cat", "/proc/self/status")
        assert "thread force mitigated" in done.stdout
    # An arms file whose command does not switch it on starts no job.
    plugin.arms.write_text(re.sub(r"word mitigate\nword \w+\n", "", plugin.arms.read_text()))
    done = user.run(plugin.launcher, plugin.arms, "native", "true", status=125)
    assert "lacked mitigations store_bypass" in done.stderr
