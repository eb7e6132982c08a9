"""Before any timing: every arm is started, and then warmed with each workload."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, replace

from heptare.node.context import Context
from heptare.node.errors import ArmError
from heptare.node.programs import complaint
from heptare.node.records import Record
from heptare.node.runtimes import RUNTIMES
from heptare.node.runtimes.confinement import check_enforceable
from heptare.node.runtimes.launcher import Launcher
from heptare.node.spec import Arm, Workload
from heptare.node.trial import Trial, run_trial

START_LIMIT_S = 120.0
EMULATED_START_LIMIT_S = 600.0
FIRST_RUN_LIMIT_S = 48 * 3600.0  # nothing is known yet about how long the workload takes
LIMIT_OVER_EXPECTED = 10
EMULATION = 50  # times as long as on hardware
CONFINED = "see whether it runs unconfined; `heptare confine` learns the profiles that it needs"

# By the tool whose results are read.
UNREPORTED = {
    "": 'have it write each metric, as in: echo "NAME 1.5" >>"$HEPTARE_METRICS"',
    "fio": "see that fio is version 3 or later, and that the scratch folder has room",
    "hepscore": "have benchmark leave its results in its working folder, and name only scores "
    "of its own in reference_scores",
}


@dataclass(frozen=True)
class ReadyArm:
    launcher: Launcher
    warmups: dict[str, Trial]  # by workload

    def record(self) -> Record:
        launcher = self.launcher
        return {
            "arm": launcher.arm.name,
            "runtime": launcher.arm.runtime,
            "image": launcher.arm.image,
            "command": launcher.command(),
            "expect": launcher.expected,
            "remedies": [{"cause": s.advice, "options": s.remedy} for s in launcher.remedied],
            "facts": launcher.facts,
        }


def time_limit_s(workload: Workload, expected_s: float | None) -> float:
    if workload.timeout_s:
        return workload.timeout_s
    if expected_s is None:
        return FIRST_RUN_LIMIT_S
    return float(round(START_LIMIT_S + LIMIT_OVER_EXPECTED * expected_s))


def start_arm(context: Context, arm: Arm) -> Launcher:
    """A launcher that has really started a program and shown its isolation."""
    runtime = RUNTIMES[arm.runtime]
    if arm.confinement:
        check_enforceable(arm.confinement)
    launcher = runtime.prepare(arm, context)
    nothing = Workload("nothing", [str(context.stopwatch), "look"])
    most_s = EMULATED_START_LIMIT_S if launcher.emulated else START_LIMIT_S
    limit_s = max(workload.timeout_s or most_s for workload in context.campaign.workloads)
    while (trial := run_trial(context, launcher, nothing, 1, min(limit_s, most_s))).failure:
        said = trial.logs["runtime.log"]
        if remedied := launcher.remedied_for(said):
            launcher = remedied
            continue
        if not trial.readings[0].failure:
            raise ArmError(_cause(trial), "make the arm give that isolation, or correct its expect")
        usual = CONFINED if arm.confinement else "check the arm's options and image"
        raise ArmError(_cause(trial), launcher.advice_for(said) or usual)
    if "kernel" in trial.evidence and (release := trial.readings[0].seen.get("kernel_release")):
        launcher = replace(launcher, facts={**launcher.facts, "guest_kernel": release})
    if runtime.describe:
        return replace(launcher, facts={**launcher.facts, **runtime.describe(launcher, context)})
    return launcher


def warm_up(context: Context, launcher: Launcher, baseline: ReadyArm | None) -> ReadyArm:
    """Run each workload once, at its smallest size. The baseline comes first, with None."""
    warmups = {}
    for workload in context.campaign.workloads:
        expected_s = baseline.warmups[workload.name].mean("wall_s") if baseline else None
        if workload.node_inputs and not os.path.isdir(workload.node_inputs):
            raise ArmError(f"there is no folder {workload.node_inputs}", "see that CVMFS has it")
        if expected_s and launcher.emulated:
            expected_s *= EMULATION
        trial = run_smallest(context, launcher, workload, expected_s)
        if trial.failure:
            raise ArmError(_cause(trial), _workload_fix(trial, launcher, workload))
        warmups[workload.name] = trial
    return ReadyArm(launcher, warmups)


def run_smallest(
    context: Context, launcher: Launcher, workload: Workload, expected_s: float | None
) -> Trial:
    smallest = replace(workload, env={**workload.env, **workload.warmup_env})
    return run_trial(context, launcher, smallest, 1, time_limit_s(workload, expected_s))


def _cause(trial: Trial) -> str:
    said = complaint(trial.logs["stderr.log"]) or complaint(trial.logs["runtime.log"])
    if said and not trial.readings[0].failure:
        said = ""  # nothing crashed, so this is chatter
    return f"{trial.failure}: {said}" if said else str(trial.failure)


def _workload_fix(trial: Trial, launcher: Launcher, workload: Workload) -> str:
    if str(trial.failure).startswith("timed out"):
        return "raise the workload's timeout_s"
    if str(trial.failure).startswith("the workload ran"):
        return UNREPORTED[workload.reads]
    if "fio is not installed" in trial.logs["stderr.log"]:
        return "install fio 3 or later on the node, and in any image but host"
    if not trial.readings[0].failure:
        return "set the workload's output to a file that it writes in its working folder"
    if launcher.arm.confinement:
        return CONFINED
    said = f"{trial.failure} {trial.logs['stderr.log']} {trial.logs['runtime.log']}"
    if launcher.memory_mb and re.search(r"(?i)killed|memory|bad_alloc", said):
        return f"raise the arm's memory_mb, which is {launcher.memory_mb}"
    if launcher.env is not None:
        return "list the folders that the workload needs in its binds, or check the arm's image"
    return (
        "the workload runs in an empty folder with a plain PATH: list its files in inputs, and "
        "its variables in env"
    )
