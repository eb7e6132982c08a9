"""One trial: an arm's copies run, are read and judged, and leave the node as it was."""

from __future__ import annotations

import errno
import os
import re
import shutil
from dataclasses import dataclass, field, replace
from statistics import mean
from typing import cast

from heptare.core.record_types import Metric, MetricKind, TrialExtras, TrialResult
from heptare.node.context import Context
from heptare.node.runtimes import mitigating
from heptare.node.runtimes.launcher import Launcher
from heptare.node.system.counters import Counters, during_work, read_counters, since
from heptare.node.system.cvmfs import Usage
from heptare.node.system.energy import EnergyMeter
from heptare.node.system.processes import end_orphans
from heptare.node.trial import isolation, payload
from heptare.node.trial.census import Helpers
from heptare.node.trial.copies import Copy
from heptare.node.trial.cpu_count import check_cpus, check_pinned
from heptare.node.trial.crew import Crew, Entry
from heptare.node.trial.outputs import InvalidTrialError, checksum
from heptare.node.trial.page_cache import empty_page_cache
from heptare.node.trial.readings import UNITS, Fault, Reading, read_report
from heptare.node.trial.reported import read_reported
from heptare.node.trial.slot import STDOUT_LOG
from heptare.node.trial.unseen import TurnReport
from heptare.node.trial.work_files import open_plain

FULL_DISK_BYTES = 1 << 20
MAX_PRINTED_BYTES = 16 << 20
PANIC = r"Kernel panic - not syncing: (.*)"


@dataclass(frozen=True)
class Trial:
    failure: str | None
    readings: list[Reading]
    checksums: list[str]
    evidence: list[str]  # that every copy saw
    logs: dict[str, str]  # of the copy that failed
    counters: Counters = field(default_factory=dict)  # of the whole node, over the trial
    cvmfs: Usage = field(default_factory=dict)
    declared: dict[str, dict[str, str]] = field(default_factory=dict)  # the workload's metrics
    notes: list[str] = field(default_factory=list)
    together: bool = True  # whether its copies could be held until all had launched
    folder_bytes: int = 0  # that a copy had on the disk at its end; known only with turns
    turns: TurnReport | None = None
    fix: str | None = None  # for a failure that heptare itself has found
    lost: dict[str, str] = field(default_factory=dict)  # metrics whose operation failed, and why
    trimming_s: float = 0  # that the worker spent on logs beside the running copies
    left_cgroup: bool = False
    printed: bytes = field(default=b"", repr=False)  # by a probe

    def mean(self, metric: str, otherwise: str = "") -> float:
        """Average over the copies. One that lacks the metric gives the other metric, or else 0."""
        values = [r.metrics.get(metric, r.metrics.get(otherwise, 0)) for r in self.readings]
        return sum(values) / len(values)

    def result(self) -> TrialResult:
        """What the trial's record says of it. One failed copy leaves it without any values."""
        timed = [] if any(reading.failure for reading in self.readings) else self.readings
        first = self.readings[0]
        kinds: dict[str, MetricKind] = {
            name: {"unit": unit, "better": "lower"} for name, unit in UNITS.items()
        }
        for name, declared in self.declared.items():
            kinds[name] = cast(MetricKind, {**declared, "reported": True})
        extras: TrialExtras = {}
        if self.cvmfs:
            extras["cvmfs"] = self.cvmfs
        if self.notes:
            extras["notes"] = self.notes
        if self.lost:
            extras["lost_metrics"] = self.lost
        if self.left_cgroup:
            extras["left_cgroup"] = True
        if events := min((reading.marked_events for reading in timed), default=0):
            extras["marked_events"] = events
        metrics: dict[str, Metric] = {
            name: {**kind, "values": [r.metrics[name] for r in timed]}
            for name, kind in kinds.items()
            if timed and all(name in reading.metrics for reading in timed)
        }
        return {
            "slots": len(self.readings),
            "failure": self.failure,
            "means": {name: sum(metric["values"]) / len(timed) for name, metric in metrics.items()},
            "metrics": metrics,
            "usage": {
                name: [r.usage[name] for r in timed]
                for name in first.usage
                if timed and all(name in reading.usage for reading in timed)
            },
            "counters": self.counters,
            **extras,
            "together": self.together,
            "clock": first.clock,
            "checksums": self.checksums,
            "isolation": self.evidence,
            "inside": {key: first.seen[key] for key in isolation.KEPT if key in first.seen},
        }


def run_trial(context: Context, entry: Entry) -> Trial:
    """Run a whole trial, with the node to one arm. This process sleeps while it runs."""
    meter = EnergyMeter()
    crew = Crew(context, entry, meter)
    crew.make_folders()
    notes = empty_page_cache(context, entry.launcher) if entry.workload.cold else []
    with context.cvmfs.during_trial() as usage, crew.at_barrier():
        meter.restart()
        before = read_counters()
        crew.launch()
        launches_j = meter.joules()
        with during_work(context.capacity.cpus) as of_work:
            crew.run_whole()
        work_j = meter.joules() - launches_j
        crew.take_census("end")
        crew.take_down()
        counters, joules = {**since(before), **of_work}, meter.joules()
        if meter.complete:
            counters.update(energy_j=joules, work_energy_j=work_j)
    trial = judged(context, crew, counters, usage)
    return replace(trial, notes=list(dict.fromkeys([*notes, *trial.notes])))


def judged(context: Context, crew: Crew, counters: Counters, usage: Usage) -> Trial:
    """Read what the crew has left, and then remove it. Nothing may be running any more."""
    entry, slots = crew.entry, [copy.slot for copy in crew.copies]
    if shutil.disk_usage(context.scratch.path).free < FULL_DISK_BYTES:  # That is no arm's fault.
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(context.scratch.path.parent))
    if entry.launcher.gather:
        for slot in slots:
            entry.launcher.gather(slot.path)
    helpers = crew.helpers.get("end") or [None] * len(slots)
    readings = [
        _read(context, entry, copy, found, counters) for copy, found in zip(crew.copies, helpers)
    ]
    readings = _without_queue(readings, crew.timed_alone)
    trial = _judge(context, crew, readings)
    folder_bytes = slots[0].size_bytes() if entry.in_turns else 0
    if trial.failure and counters.get("oom_kills"):
        trial = replace(trial, failure=f"{trial.failure}, when the job ran out of memory")
    if trial.failure:
        end_orphans()
        context.scratch.sweep()
    elif entry.is_probe:
        with open_plain(slots[0].path / STDOUT_LOG) as file:
            trial = replace(trial, printed=file.read(MAX_PRINTED_BYTES))
    crew.remove_folders()
    return replace(
        trial,
        counters=counters,
        cvmfs=usage,
        declared=entry.workload.metrics,
        together=len(slots) == 1 or not any(copy.unreachable for copy in crew.copies),
        folder_bytes=folder_bytes,
        trimming_s=crew.watch.trimming_s,
        left_cgroup=crew.left_cgroup(),
    )


def _read(
    context: Context, entry: Entry, copy: Copy, helpers: Helpers | None, counters: Counters
) -> Reading:
    launcher = entry.launcher
    reading = read_report(
        copy.report, context.outside.get("boot_id"), None if copy.unreachable else helpers
    )
    if copy.timed_out:
        return Reading(f"timed out after {entry.limit_s:g} s", reading.seen, fault=Fault.TIMED_OUT)
    metrics = dict(reading.metrics)
    if "energy_j" in counters:
        metrics["energy_j"] = counters["energy_j"] / entry.copies
    hidden = helpers is not None and not helpers.inner_seen
    if launcher.only_a_client or (hidden and launcher.has_daemon):
        for name in ("runtime_cpu_s", "runtime_pss_bytes"):  # they are only the client's
            metrics.pop(name, None)
    if "kernel" in isolation.evidence(reading.seen, context.outside):
        # What another kernel says of its own use is not what the node paid. gVisor's is made up.
        metrics = {name: v for name, v in metrics.items() if name not in ("cpu_s", "max_rss_bytes")}
        return replace(reading, metrics=metrics, usage={})
    return replace(reading, metrics=metrics)


def _without_queue(readings: list[Reading], timed_alone: int) -> list[Reading]:
    """The copies that launched in a crowd get the launch and teardown of those that did alone."""
    if not timed_alone or any(reading.failure for reading in readings):
        return readings
    alone, crowd = readings[:timed_alone], readings[timed_alone:]
    once = {name: mean(r.metrics[name] for r in alone) for name in ("launch_s", "teardown_s")}
    corrected = []
    for reading in crowd:
        wall_s = reading.metrics.get("init_s", 0) + reading.metrics["loop_s"] + sum(once.values())
        corrected.append(replace(reading, metrics={**reading.metrics, **once, "wall_s": wall_s}))
    return [*alone, *corrected]


def _judge(context: Context, crew: Crew, readings: list[Reading]) -> Trial:
    """Whether the arms' checksums agree is left to the analysis, which sees all of them."""
    launcher, workload = crew.entry.launcher, crew.entry.workload
    seen = [[*launcher.surrounding, *isolation.evidence(r.seen, context.outside)] for r in readings]
    evidence = [kind for kind in seen[0] if all(kind in of_copy for of_copy in seen)]
    checksums: list[str] = []
    notes: list[str] = []
    lost: dict[str, str] = {}
    helpers = crew.helpers.get("end") or [None] * len(readings)
    for number, (reading, logs) in enumerate(zip(readings, crew.logs)):
        slot, inputs = crew.copies[number].slot, crew.inputs[number] if crew.inputs else None
        if reading.failure:
            return _crashed(reading, readings, evidence, logs.tails())
        try:
            _check_isolation(launcher, reading, seen[number])
            if workload.payload_image:
                payload.check_contained(slot, reading.seen)
            check_cpus(reading.seen, workload, context.capacity)
            if crew.pinned:
                own_kernel = "kernel" in seen[number]
                wanted = crew.pinned[number]
                check_pinned(wanted, reading.seen, helpers[number], own_kernel=own_kernel)
            if workload.outputs and inputs:
                checksums.append(checksum(slot, workload.outputs, inputs, logs))
            if workload.metrics:
                reported = read_reported(slot, workload, inputs)
                reading.metrics.update(reported.values)
                reading.usage.update(reported.usage)
                notes += reported.notes
                lost.update(reported.lost)
        except InvalidTrialError as error:
            return Trial(error.cause, readings, [], evidence, logs.tails(), fix=error.fix)
    notes += [f"{name} was not measured, because {reason}" for name, reason in lost.items()]
    return Trial(None, readings, checksums, evidence, {}, notes=notes, lost=lost)


def _crashed(
    reading: Reading, readings: list[Reading], evidence: list[str], logs: dict[str, str]
) -> Trial:
    failure = reading.failure
    if panic := re.search(PANIC, logs["runtime.log"]):
        failure = f"the guest's kernel panicked: {panic[1].strip()}"
    return Trial(failure, readings, [], evidence, logs)


def _check_isolation(launcher: Launcher, reading: Reading, found: list[str]) -> None:
    arm = launcher.arm
    lacking = [kind for kind in launcher.expected if kind not in found]
    missing = [isolation.EVIDENCE[kind] for kind in lacking]
    missing += isolation.unconfined(arm.confinement, reading.seen)
    missing += mitigating.lacking(arm, reading.seen)
    if not missing:
        return
    if set(lacking) & set(arm.expect):
        fix = "make the arm give that isolation, or correct its expect"
    else:
        fix = f"see that neither the arm's options nor the setup of {arm.runtime} turns that off"
    cause = f"the isolation was not active: the workload lacked {', '.join(missing)}"
    raise InvalidTrialError(cause, fix)
