"""One trial: a stopwatch per slot, all released together."""

from __future__ import annotations

import errno
import os
import re
import shutil
import subprocess
from dataclasses import dataclass, field, replace
from pathlib import Path

from heptare.node import isolation
from heptare.node.context import Context
from heptare.node.counters import Counters, read_counters, since
from heptare.node.cvmfs import Usage
from heptare.node.energy import joules_since, read_meters
from heptare.node.page_cache import empty_page_cache
from heptare.node.processes import end_orphans, uninterrupted
from heptare.node.readings import UNITS, Reading, read_report
from heptare.node.records import Record
from heptare.node.reported import UnreportedError, read_reported
from heptare.node.runtimes.launcher import Launcher, Start
from heptare.node.scratch import remove_folder
from heptare.node.slot import Slot
from heptare.node.spec import STOPWATCH, Workload

FULL_DISK_BYTES = 1 << 20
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

    def mean(self, metric: str, otherwise: str = "") -> float:
        """Of the other metric where the first is absent, and 0 where both are."""
        values = [r.metrics.get(metric, r.metrics.get(otherwise, 0)) for r in self.readings]
        return sum(values) / len(values)

    def record(self) -> Record:
        timed = [] if any(reading.failure for reading in self.readings) else self.readings
        first = self.readings[0]
        kinds: dict[str, Record] = {n: {"unit": u, "better": "lower"} for n, u in UNITS.items()}
        kinds.update({name: {**each, "reported": True} for name, each in self.declared.items()})
        return {
            "slots": len(self.readings),
            "failure": self.failure,
            "metrics": {
                name: {**kind, "values": [r.metrics[name] for r in timed]}
                for name, kind in kinds.items()
                if timed and all(name in reading.metrics for reading in timed)
            },
            "usage": {
                name: [r.usage[name] for r in timed]
                for name in first.usage
                if timed and all(name in reading.usage for reading in timed)
            },
            "counters": self.counters,
            **({"cvmfs": self.cvmfs} if self.cvmfs else {}),
            **({"notes": self.notes} if self.notes else {}),
            "clock": first.clock,
            "checksums": self.checksums,
            "isolation": self.evidence,
            "inside": {key: first.seen[key] for key in isolation.KEPT if key in first.seen},
        }


def run_trial(
    context: Context, launcher: Launcher, workload: Workload, copies: int, limit_s: float
) -> Trial:
    """Make the slots' folders, time the copies, judge them, and leave the node as it was."""
    folder = context.scratch.path / f"trial-{os.urandom(4).hex()}"
    folder.mkdir()
    slots = [Slot(folder / str(number)) for number in range(copies)]
    for slot in slots:
        slot.make(workload.node_inputs, workload.inputs and context.folder / workload.inputs)
    notes = empty_page_cache(context, launcher) if workload.cold else []
    with context.cvmfs.during_trial() as usage:
        reports, counters = _race(context, launcher, workload, slots, limit_s)
    if shutil.disk_usage(folder).free < FULL_DISK_BYTES:  # whatever happened is not the arm's fault
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(context.scratch.path.parent))
    if launcher.gather:
        for slot in slots:
            launcher.gather(slot.path)
    boot_id = context.outside.get("boot_id")
    readings = [read_report(report, boot_id, limit_s) for report in reports]
    readings = [_completed(each, context, launcher, counters, copies) for each in readings]
    trial = _judge(context, launcher, workload, slots, readings)
    if trial.failure:
        end_orphans()
        context.scratch.sweep()
    remove_folder(folder)
    notes = list(dict.fromkeys([*notes, *trial.notes]))
    return replace(trial, counters=counters, cvmfs=usage, declared=workload.metrics, notes=notes)


def _completed(
    reading: Reading, context: Context, launcher: Launcher, counters: Counters, copies: int
) -> Reading:
    metrics = dict(reading.metrics)
    if "energy_j" in counters:
        metrics["energy_j"] = counters["energy_j"] / copies
    by_daemon = not reading.inner_seen and "daemon" in launcher.facts.get("privilege", "")
    if by_daemon or launcher.only_a_client:
        for name in ("runtime_cpu_s", "runtime_pss_bytes"):  # they are only the client's
            metrics.pop(name, None)
    if "kernel" in isolation.evidence(reading.seen, context.outside):
        # What another kernel says of its own use is not what the node paid. gVisor's is made up.
        metrics = {name: v for name, v in metrics.items() if name not in ("cpu_s", "max_rss_bytes")}
        return replace(reading, metrics=metrics, usage={})
    return replace(reading, metrics=metrics)


def _race(
    context: Context, launcher: Launcher, workload: Workload, slots: list[Slot], limit_s: float
) -> tuple[list[str], Counters]:
    """The stopwatches' reports and the node's counters. This process sleeps while they run."""
    barrier, release = os.pipe()
    lifeline, holder = os.pipe()  # closes however this process ends, and the stopwatches act on it
    stopwatches: list[subprocess.Popen[bytes]] = []
    with open(barrier, "rb"), open(lifeline, "rb"), open(release, "wb") as gate:
        try:
            for slot in slots:
                argv, env = _stopwatch(context, launcher, workload, slot, barrier, limit_s)
                stopwatches.append(_start(argv, env, slot.work, lifeline, barrier))
            outputs = [stopwatch.stdout for stopwatch in stopwatches if stopwatch.stdout]
            heads = [output.readline() for output in outputs]  # each says that it is set
            before, meters = read_counters(), read_meters()
            gate.close()
            for stopwatch in stopwatches:
                stopwatch.wait()
            counters = since(before)
            if (joules := joules_since(meters, counters["elapsed_s"])) is not None:
                counters["energy_j"] = joules
            reports = [head + output.read() for head, output in zip(heads, outputs)]
            return [report.decode(errors="replace") for report in reports], counters
        finally:
            with uninterrupted():
                os.close(holder)
                gate.close()
                for stopwatch in stopwatches:
                    with stopwatch:  # waits for it, and closes its pipe
                        pass


def _start(
    argv: list[str], env: dict[str, str], folder: Path, lifeline: int, barrier: int
) -> subprocess.Popen[bytes]:
    # In a session of its own, a stopwatch survives a kill of our process group, and cleans up.
    return subprocess.Popen(
        argv,
        env=env,
        cwd=folder,
        stdin=lifeline,
        stdout=subprocess.PIPE,
        pass_fds=[barrier],
        start_new_session=True,
    )


def _stopwatch(
    context: Context,
    launcher: Launcher,
    workload: Workload,
    slot: Slot,
    barrier: int,
    limit_s: float,
) -> tuple[list[str], dict[str, str]]:
    """Write the slot's job file, and return the outer stopwatch's arguments and environment."""
    env = slot.environment(context, workload, launcher.arm)
    # A wrapper is handed the environment, so that its changes count. A container gets it inside.
    set_inside = {} if launcher.env is None else env
    program, *words = workload.command
    ours = workload.built_in and program == STOPWATCH
    command = [str(context.stopwatch) if ours else program, *words]
    cpus = [] if "kernel" in launcher.evidence else context.capacity.cpus  # which numbers its own
    slot.write_job(command, set_inside, cpus, lifeline=launcher.stdin)
    stopwatch, settings = str(context.stopwatch), [str(barrier), repr(limit_s)]
    if not launcher.argv:
        return [stopwatch, "native", *settings, str(slot.job)], env
    name = f"{context.scratch.name}-{slot.path.parent.name}-{slot.path.name}"
    runtime = launcher.words_for(Start(slot.path, name, [stopwatch, "inside", str(slot.job)]))
    files = [str(slot.job), str(slot.path / "runtime.log")]
    return [stopwatch, "outside", *settings, *files, *runtime], launcher.env or env


def _judge(
    context: Context,
    launcher: Launcher,
    workload: Workload,
    slots: list[Slot],
    readings: list[Reading],
) -> Trial:
    """Whether the arms' checksums agree is left to the analysis, which sees all of them."""
    seen = [[*launcher.surrounding, *isolation.evidence(r.seen, context.outside)] for r in readings]
    evidence = [kind for kind in seen[0] if all(kind in each for each in seen)]
    checksums, notes = [], []
    for slot, reading, found in zip(slots, readings, seen):
        failure = reading.failure
        missing = [isolation.EVIDENCE[kind] for kind in launcher.expected if kind not in found]
        missing += isolation.unconfined(launcher.arm.confinement, reading.seen)
        if missing and not failure:
            failure = f"the isolation was not active: the workload lacked {', '.join(missing)}"
        if workload.outputs and not failure:
            try:
                checksums.append(slot.checksum(workload.outputs))
            except OSError as error:
                failure = f"cannot read the output {Path(error.filename).name}: {error.strerror}"
        if workload.metrics and not failure:
            try:
                reported = read_reported(slot, workload)
            except UnreportedError as error:
                failure = f"the workload ran, but {error}"
            else:
                reading.metrics.update(reported.values)
                reading.usage.update(reported.usage)
                notes += reported.notes
        if failure:
            logs = slot.log_tails()
            if reading.failure and (panic := re.search(PANIC, logs["runtime.log"])):
                failure = f"the guest's kernel panicked: {panic[1].strip()}"
            return Trial(failure, readings, [], evidence, logs)
    return Trial(None, readings, checksums, evidence, {}, notes=notes)
