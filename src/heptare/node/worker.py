"""Runs an assignment's blocks on this node, and writes the records."""

from __future__ import annotations

import functools
import os
import time
from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

from heptare.core.errors import ArmError, HeptareError, InputError, PilotError
from heptare.core.messages import ProgressLine, count, duration, say
from heptare.core.record_types import CpuSamples, Duration, Finding, Header, Tried
from heptare.core.records import RecordWriter
from heptare.core.spec import Block
from heptare.node import doctor
from heptare.node.abilities.in_campaign import subject_of, tries_of
from heptare.node.assignment import Assignment
from heptare.node.blocks import BlockRunner
from heptare.node.readiness import ReadyArm, run_smallest, start_arm, warm_up
from heptare.node.runtimes.launcher import Launcher
from heptare.node.schedule import Scheduled, check_memory, schedule, warn_of_crowding
from heptare.node.system import facts, kernel_match
from heptare.node.system.allocation import allocation
from heptare.node.system.kernel_state import RunningKernel
from heptare.node.system.suspension import SuspendedError
from heptare.node.trial import isolation, perf
from heptare.node.trial.executor import Executor

OUTSIDER = "outsider"  # the workload with which `heptare confine` shows that a profile denies
MAX_SUSPENSIONS = 4  # of one step. Under gang scheduling it might never end.

Result = TypeVar("Result")


class Worker:
    def __init__(self, executor: Executor, assignment: Assignment) -> None:
        self._executor = executor
        self._context = context = executor.context
        self._assignment = assignment
        self._host = (allocation().node if assignment.scheduler else None) or os.uname().nodename
        self._attempt = f"{int(time.time())}-{context.scratch.name.rpartition('-')[2]}"
        self._records = RecordWriter(
            None if assignment.streams_records else context.folder,
            {
                "campaign": context.campaign.id,
                "attempt": self._attempt,
                "host": self._host,
                "boot_id": facts.boot_id(),
                "emulated": context.emulated,
            },
        )
        wanted = {name for block in assignment.blocks for name in block.arms}
        self._arms = [arm for arm in context.campaign.arms if arm.name in wanted]
        # An arm that the scheduler starts is alone in its assignment, so it is its own baseline.
        self._scheduler_started = scheduler_started = context.campaign.baseline not in wanted
        self._baseline = self._arms[0].name if scheduler_started else context.campaign.baseline
        self._control = None if scheduler_started else context.campaign.control
        name = assignment.blocks[0].kernel  # All blocks of an assignment have the same kernel.
        self._kernel = context.campaign.kernel(name) if name else None
        self._expects_denial = all(w.built_in == OUTSIDER for w in context.campaign.workloads)
        self._still_warm: set[str] = set()  # the workloads that have run since a cold one
        self._was_suspended = False
        self._tries = tries_of(context, enclosed=scheduler_started)
        self._tried: dict[str, Tried] = {}  # by arm

    def run(self) -> None:
        context, blocks = self._context, self._assignment.blocks
        self._check_kernel()
        check_memory(blocks, context.campaign.workloads, context.capacity)
        outside = {key: context.outside[key] for key in isolation.KEPT if key in context.outside}
        node = facts.node_facts(context.capacity, context.scratch.path)
        settings = kernel_match.states(context.campaign.kernels, RunningKernel())
        self._records.write(
            {
                **self._header(),
                "kind": "node",
                "facts": node,
                "outside": outside,
                "job": self._assignment.name,
                "settings": settings,
            }
        )
        if context.campaign.doctor:
            self._examine()
            return
        if (enclosure := node.get("enclosure")) and not self._scheduler_started:
            say(f"warning: heptare itself runs in {enclosure}, so no arm will be within")

        launchers = self._start_arms()
        context.scratch.sweep()  # Killed workers of this campaign may have left containers.
        for launcher in launchers.values():
            self._try_abilities(launcher)
        arms = self._warm_up(launchers)
        scheduled = schedule(blocks, context.campaign, arms, context.capacity)
        warn_of_crowding(scheduled, context.capacity)
        runner = BlockRunner(self._executor, arms, self._baseline, self._attempt, self._records)
        if context.campaign.perf:
            sample = functools.partial(self._sample_cpus, scheduled, arms, runner)
            _until_unsuspended("the CPU profiles", sample)
        context.scratch.flush()
        self._run_blocks(scheduled, arms, runner)

    def _header(self) -> Header:
        return self._records.header(self._kernel.name if self._kernel else "")

    def _finish(self, block: Block, trials: int, took: Duration) -> None:
        header = self._records.header()
        self._records.write(
            {**header, "kind": "finished", "block": block.id, "trials": trials, **took},
            durable=True,
        )

    def _check_kernel(self) -> None:
        """This runs before and after each block too, since a sysctl can change at any time."""
        if self._kernel:
            kernels = self._context.campaign.kernels
            settings = self._assignment.first_kernel_settings
            kernel_match.check_running(self._kernel, kernels, RunningKernel(), settings)

    def _examine(self) -> None:
        checks: list[Finding] = [
            {"name": check.name, "status": check.status, "text": check.text, "fix": check.fix}
            for check in doctor.examine(self._context)
        ]
        self._records.write({**self._header(), "kind": "doctor", "checks": checks})
        for block in self._assignment.blocks:
            self._finish(block, 0, {})

    def _start_arms(self) -> dict[str, Launcher]:
        say(f"Trying every arm on {self._host}")
        launchers, errors = {}, {}
        for arm in self._arms:
            try:
                if arm.name != self._control:
                    start = functools.partial(start_arm, self._executor, arm)
                    launchers[arm.name] = _until_unsuspended(f"the start of {arm.name}", start)
            except ArmError as error:
                errors[arm.name] = error
        self._leave_out(errors)
        return launchers

    def _try_abilities(self, launcher: Launcher) -> None:
        """This comes before the warm-ups, by whose end the kernel has cleared up after it."""
        name = launcher.arm.name
        if not self._context.campaign.side_run and name != self._control:
            run = functools.partial(self._tries.attempts, subject_of(self._executor, launcher))
            self._tried[name] = {"attempts": _until_unsuspended(f"the tries in {name}", run)}

    def _warm_up(self, launchers: dict[str, Launcher]) -> dict[str, ReadyArm]:
        if self._control:
            baseline = launchers[self._baseline]
            twin = replace(baseline, arm=replace(baseline.arm, name=self._control))
            launchers = {**launchers, self._control: twin}
        first = [name for name in (self._baseline, self._control) if name]
        names = list(dict.fromkeys([*first, *launchers]))
        say(f"Warming up {', '.join(names)}: one untimed run each")
        arms: dict[str, ReadyArm] = {}
        for name in names:
            baseline_arm = arms.get(self._baseline)
            run = functools.partial(warm_up, self._executor, launchers[name], baseline_arm)
            try:
                arms[name] = _until_unsuspended(f"the warm-up of {name}", run)
            except ArmError as error:
                self._leave_out({name: error}, started=True)
                continue
            if arms[name].launcher.remedied != launchers[name].remedied:  # It has another command.
                self._try_abilities(arms[name].launcher)
            self._records.write(arms[name].record(self._header(), self._tried.get(name, {})))
            self._compare_output(arms[name], arms[self._baseline])
        return arms

    def _leave_out(self, errors: dict[str, ArmError], *, started: bool = False) -> None:
        """Record the arms that cannot run, and stop unless the campaign may go on without them."""
        needed = self._baseline in errors
        failing = "starts, but the workload fails in it" if started else "cannot run"
        messages = []
        hazards, system = self._context.campaign.hazards, RunningKernel()
        for name, caught in errors.items():
            error, blamed = kernel_match.with_blame(caught, hazards, system)
            self._records.write(
                {
                    **self._header(),
                    "kind": "unavailable",
                    "arm": name,
                    "cause": error.cause,
                    "fix": error.fix,
                    "started": started,
                    "in_pilot": isinstance(caught, PilotError),
                    "blame": blamed,
                    **self._tried.get(name, Tried()),
                }
            )
            if started and name != self._baseline and self._expects_denial:
                say(f'Arm "{name}" denies it, as it should.')
                continue
            messages.append(f'arm "{name}" {failing} on {self._host}: {error}')
        if messages and (needed or not self._assignment.skip_unavailable):
            cause, _, fix = "\nerror: ".join(messages).rpartition("\n  fix: ")
            otherwise = "\n  or: pass --skip-unavailable to measure the other arms"
            raise HeptareError(cause, fix + ("" if needed else otherwise))
        for message in messages:
            say(f"skipped: {message}")

    def _compare_output(self, arm: ReadyArm, baseline: ReadyArm) -> None:
        name = arm.launcher.arm.name
        for workload, trial in arm.warmups.items():
            if trial.checksums == baseline.warmups[workload].checksums:
                continue
            if name == self._control:
                raise InputError(
                    f'workload "{workload}" gave two different outputs in two runs of the baseline',
                    "seed it and keep times and paths out of its output, or remove its output key",
                )
            same_image = arm.launcher.arm.image == baseline.launcher.arm.image
            if same_image and arm.launcher.emulated == baseline.launcher.emulated:
                say(f'warning: arm "{name}" gave other output than the baseline in its warm-up')

    def _sample_cpus(
        self, scheduled: list[Scheduled], arms: dict[str, ReadyArm], runner: BlockRunner
    ) -> None:
        """Run each arm under perf once in a campaign, before the first round's fullest load."""
        fullest = self._context.campaign.slots[-1]
        for item in (s for s in scheduled if (s.block.round, s.block.slots) == (1, fullest)):
            self._warm_again(item, arms, runner)
            for name in (name for name in item.expected_s if name != self._control):
                run = functools.partial(runner.whole_trial, item, name)
                try:
                    samples = perf.cpu_samples(self._context, item.expected_s[name], run)
                except ArmError as error:
                    refusal: CpuSamples = {"cause": error.cause, "fix": error.fix}
                    self._write_samples(item.workload.name, name, refusal)
                    say(f"warning: there will be no CPU profiles of {item.workload.name}: {error}")
                    break
                self._write_samples(item.workload.name, name, samples)
                runner.previous_arm = name

    def _write_samples(self, workload: str, arm: str, samples: CpuSamples) -> None:
        self._records.write(
            {**self._header(), "kind": "profile", "workload": workload, "arm": arm, **samples}
        )

    def _warm_again(self, item: Scheduled, arms: dict[str, ReadyArm], runner: BlockRunner) -> None:
        """A cold workload empties the page cache for the warm ones too.

        So may the job that had the node while ours was suspended.
        """
        workload = item.workload
        if workload.cold:
            self._still_warm.clear()
        elif workload.name not in self._still_warm:
            self._still_warm.add(workload.name)
            if self._was_suspended or any(other.cold for other in self._context.campaign.workloads):
                for name in (name for name in item.expected_s if name != self._control):
                    expected_s = arms[name].warmups[workload.name].mean("wall_s")
                    run_smallest(self._executor, arms[name].launcher, workload, expected_s)
                    runner.previous_arm = name

    def _run_blocks(
        self, scheduled: list[Scheduled], arms: dict[str, ReadyArm], runner: BlockRunner
    ) -> None:
        expected_s = [
            item.expected_s[name] for item in scheduled for name in runner.trial_names(item)
        ]
        say(
            f"Timing {count(len(expected_s), 'trial')} in {count(len(scheduled), 'block')}. "
            f"That should take about {duration(sum(expected_s))}."
        )
        progress, trials = Progress(len(scheduled), sum(expected_s)), 0
        for number, item in enumerate(scheduled, 1):
            self._check_kernel()
            announce = functools.partial(progress.announce, number, item)
            run = functools.partial(self._run_block, item, arms, runner, announce)
            in_block, took_s = _until_unsuspended(f"block {number}", run)
            self._check_kernel()
            self._finish(item.block, in_block, {"took_s": took_s})
            self._assignment.note_finished(item.block)
            trials += in_block
        say(f"Timed {count(trials, 'trial')} in {duration(progress.elapsed_s)}.")

    def _run_block(
        self,
        item: Scheduled,
        arms: dict[str, ReadyArm],
        runner: BlockRunner,
        announce: Callable[[str, list[str]], None],
    ) -> tuple[int, float]:
        """Return the number of its trials, and how long it took."""
        began = time.monotonic()
        try:
            self._warm_again(item, arms, runner)
            return runner.run(item, announce), round(time.monotonic() - began, 3)
        except SuspendedError:
            # The trials before the pause met another node than those after it would.
            self._records.write({**self._header(), "kind": "suspended", "block": item.block.id})
            self._was_suspended = True
            self._still_warm.clear()
            raise


def _until_unsuspended(what: str, step: Callable[[], Result]) -> Result:
    for _ in range(MAX_SUSPENSIONS - 1):
        try:
            return step()
        except SuspendedError:
            say(f"The job was suspended during {what}, so that is run again.")
    try:
        return step()
    except SuspendedError as error:
        raise HeptareError(
            f"the job was suspended during {what}, {MAX_SUSPENSIONS} times in a row",
            "resume the campaign where jobs are neither gang-scheduled nor suspended for others",
        ) from error


class Progress:
    """Says what runs, and how long the rest will take at the pace so far."""

    def __init__(self, blocks: int, expected_s: float) -> None:
        self._blocks = blocks
        self._expected_s = expected_s
        self._done_s = 0.0
        self._began = time.monotonic()
        self._line = ProgressLine()

    @property
    def elapsed_s(self) -> float:
        return time.monotonic() - self._began

    def announce(self, number: int, item: Scheduled, what: str, arms: list[str]) -> None:
        pace = self.elapsed_s / self._done_s if self._done_s else 1
        left_s = pace * max(self._expected_s - self._done_s, 0)
        self._line.show(
            f"  block {number} of {self._blocks}: {what} at "
            f"{count(item.own_copies[arms[0]], 'slot')}, {duration(left_s)} left"
        )
        self._done_s += sum(item.expected_s[name] for name in arms)
