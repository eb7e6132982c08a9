"""Starts every arm before anything is timed, and warms it up with each workload."""

from __future__ import annotations

import os
from dataclasses import dataclass, replace

from heptare.core.errors import ArmError
from heptare.core.record_types import ArmRecord, Header, Tried
from heptare.core.spec import Arm, Workload
from heptare.core.turn_rules import CANNOT_STOP, why_never_turns
from heptare.node.advice import FailedWarmUp, start_error
from heptare.node.delivery import placing
from heptare.node.delivery.verifying import NO_TURNS, verified
from heptare.node.image_env import with_image_env
from heptare.node.runtimes import RUNTIMES, selinux
from heptare.node.runtimes.apptainer import seen_privilege
from heptare.node.runtimes.confinement import check_enforceable
from heptare.node.runtimes.launcher import Launcher
from heptare.node.runtimes.mitigating import why_whole_trials
from heptare.node.system.mitigations import check_switchable
from heptare.node.trial.cpu_count import check_pinnable
from heptare.node.trial.crew import Entry
from heptare.node.trial.executor import Executor
from heptare.node.trial.readings import Fault
from heptare.node.trial.run import Trial
from heptare.node.trial.unseen import WAITING_NOISE

START_LIMIT_S = 120.0
EMULATED_START_LIMIT_S = 600.0
FIRST_RUN_LIMIT_S = 48 * 3600.0  # nothing is known yet about how long the workload takes
LIMIT_OVER_EXPECTED = 10
EMULATION = 50  # times as long as on hardware
OF_EMPTY_START = ("launch_s", "teardown_s", "runtime_cpu_s")


@dataclass(frozen=True)
class ReadyArm:
    launcher: Launcher
    warmups: dict[str, Trial]  # by workload
    no_turns: dict[str, str]  # why it cannot take turns, by workload

    def record(self, header: Header, tried: Tried) -> ArmRecord:
        launcher = self.launcher
        return {
            **header,
            "kind": "arm",
            "arm": launcher.arm.name,
            "runtime": launcher.arm.runtime,
            "image": launcher.arm.image,
            "command": launcher.command(),
            "expect": launcher.expected,
            "remedies": [
                {
                    "cause": symptom.advice,
                    "options": list(symptom.remedy),
                    "without": symptom.without,
                }
                for symptom in launcher.remedied
            ],
            "facts": launcher.facts,
            "empty_start": launcher.empty_start,
            **tried,
        }


def time_limit_s(workload: Workload, expected_s: float | None) -> float:
    if workload.timeout_s:
        return workload.timeout_s
    if expected_s is None:
        return FIRST_RUN_LIMIT_S
    return float(round(START_LIMIT_S + LIMIT_OVER_EXPECTED * expected_s))


def start_arm(executor: Executor, arm: Arm) -> Launcher:
    """Return a launcher that has really started a program and shown its isolation."""
    context = executor.context
    runtime = RUNTIMES[arm.runtime]
    check_switchable(arm.mitigations)
    if arm.confinement:
        check_enforceable(arm.confinement)
        if arm.confinement.selinux:
            selinux.label_own_files(context)
    launcher = placing.prepare(arm, context)
    check_pinnable(launcher)
    nothing = Workload("nothing", [str(context.stopwatch), "look"])
    may_be_slow = launcher.emulated or arm.holds_software  # It may unpack gigabytes.
    most_s = EMULATED_START_LIMIT_S if may_be_slow else START_LIMIT_S
    limit_s = max(workload.timeout_s or most_s for workload in context.campaign.workloads)
    limit_s = min(limit_s, most_s)
    while (trial := executor.whole(Entry(launcher, nothing, 1, limit_s))).failure:
        remedied = launcher.remedied_for(trial.logs["runtime.log"])
        if not remedied or _was_cut_short(trial):
            raise start_error(trial, launcher)
        launcher = remedied
    launcher = with_image_env(executor, launcher, limit_s)
    metrics = trial.readings[0].metrics
    launcher = replace(
        launcher,
        facts=seen_privilege(launcher.facts, trial.evidence),
        empty_start={name: metrics[name] for name in OF_EMPTY_START if name in metrics},
    )
    if "kernel" in trial.evidence and (release := trial.readings[0].seen.get("kernel_release")):
        launcher = replace(launcher, facts={**launcher.facts, "guest_kernel": release})
    if arm.delivery:
        return verified(context, Entry(launcher, nothing, 1, limit_s))
    if runtime.describe:
        with context.cvmfs.during_trial():  # It may start the arm, which binds a cold cache.
            described = runtime.describe(launcher, context)
        return replace(launcher, facts={**launcher.facts, **described})
    return launcher


def _was_cut_short(trial: Trial) -> bool:
    return trial.readings[0].fault in (Fault.TIMED_OUT, Fault.STOPPED)


def warm_up(executor: Executor, launcher: Launcher, baseline: ReadyArm | None) -> ReadyArm:
    """Run each workload once, at its smallest size. `baseline` is None for the baseline."""
    context = executor.context
    warmups, no_turns = {}, {}
    for workload in context.campaign.workloads:
        expected_s = baseline.warmups[workload.name].mean("wall_s") if baseline else None
        if workload.node_inputs and not os.path.isdir(workload.node_inputs):
            raise ArmError(f"there is no folder {workload.node_inputs}", "see that CVMFS has it")
        if expected_s and launcher.emulated:
            expected_s *= EMULATION
        trial, reason = _rehearse(executor, launcher, workload, expected_s)
        if reason:
            no_turns[workload.name] = reason
        if trial.failure:
            failed = FailedWarmUp(context, launcher, workload, trial, baseline is not None)
            return warm_up(executor, _cured(executor, failed, expected_s), baseline)
        warmups[workload.name] = trial
    return ReadyArm(launcher, warmups, no_turns)


def _cured(executor: Executor, failed: FailedWarmUp, expected_s: float | None) -> Launcher:
    """The launcher with its last resort, if that is what makes the workload pass."""
    remedied = failed.launcher.with_last_resort()
    if not remedied or _was_cut_short(failed.trial):
        raise failed.error()
    trial = run_smallest(executor, remedied, failed.workload, expected_s)
    if trial.failure:  # This is the failure that is left for the user to fix.
        raise replace(failed, launcher=remedied, trial=trial).error()
    # A workload that fails only now and then is no reason to give up a protection.
    if not run_smallest(executor, failed.launcher, failed.workload, expected_s).failure:
        raise failed.error()
    return remedied


def _rehearse(
    executor: Executor, launcher: Launcher, workload: Workload, expected_s: float | None
) -> tuple[Trial, str | None]:
    """Return the warm-up, and any reason why the arm cannot take turns.

    The arm takes its turns alone. That shows whether it bears being stopped, and how much it waits
    when nothing can go on behind its back.
    """
    context = executor.context
    reason = (
        why_never_turns(context.campaign, workload)
        or why_whole_trials(launcher.arm)
        or launcher.facts.get(NO_TURNS)
    )
    if not reason and (launcher.emulated or "guest_kernel" in launcher.facts):
        reason = "it has a kernel of its own, which goes on while the workload is stopped"
    if not reason and launcher.arm.name in context.campaign.scheduler_started:
        reason = "the scheduler starts it in a job of its own"
    if reason:
        return run_smallest(executor, launcher, workload, expected_s), reason

    limit_s = time_limit_s(workload, expected_s)
    entry = Entry(launcher, smallest(workload), 1, limit_s, in_turns=True)
    (trial,) = executor.in_turns([entry])
    if trial.failure:
        return run_smallest(executor, launcher, workload, expected_s), "it fails when it is stopped"
    if not trial.turns or trial.turns.refused:
        return replace(trial, turns=None), CANNOT_STOP
    from_disk = trial.readings[0].usage["major_faults"] or trial.readings[0].usage["blocks_in"]
    if from_disk and trial.turns.run.waiting_share(1) > WAITING_NOISE:  # the caches were cold
        (again,) = executor.in_turns([entry])
        return (again, None) if again.turns or again.failure else (trial, None)
    return trial, None


def smallest(workload: Workload) -> Workload:
    return replace(workload, env={**workload.env, **workload.warmup_env})


def run_smallest(
    executor: Executor, launcher: Launcher, workload: Workload, expected_s: float | None
) -> Trial:
    limit_s = time_limit_s(workload, expected_s)
    return executor.whole(Entry(launcher, smallest(workload), 1, limit_s))
