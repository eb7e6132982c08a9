"""Turns one stopwatch's report into phases and usage, or into the reason why there are none."""

from __future__ import annotations

import enum
import os
import signal
from dataclasses import dataclass, field

from heptare.node.trial.census import Helpers

INNER_MARKS = ("enter", "start", "ready", "end", "hold", "leave")
COUNTERS = (
    *("minor_faults", "major_faults", "voluntary_switches", "forced_switches"),
    *("blocks_in", "blocks_out"),
)
UNITS = {
    "wall_s": "s",
    "launch_s": "s",
    "init_s": "s",
    "loop_s": "s",
    "steady_s": "s",
    "teardown_s": "s",
    "cpu_s": "s",
    "max_rss_bytes": "bytes",
    "runtime_cpu_s": "s",
    "runtime_pss_bytes": "bytes",
    "energy_j": "J",
}


class Fault(enum.Enum):
    """Why a copy has no timings."""

    TIMED_OUT = enum.auto()
    STOPPED = enum.auto()  # by a signal from elsewhere
    UNPREPARED = enum.auto()  # The stopwatch could not open its files, or run the command.
    WORKLOAD = enum.auto()
    LAUNCHER = enum.auto()
    CONTRACT = enum.auto()  # The launcher saw no error, and yet did not run it properly.


@dataclass(frozen=True)
class Totals:
    """What a copy that takes turns has had, up to some moment."""

    turns_s: float
    cpu_s: float
    queued_s: float  # ready to run, and waiting for a CPU
    prolonged_s: float  # the part of its turns that was added because it waited
    parallel_s: float  # what it wanted of CPUs beyond one
    peak_bytes: int  # of all its processes together
    refused: bool  # whether one of those could not be stopped


@dataclass(frozen=True)
class Reading:
    """One copy of the workload."""

    failure: str | None
    seen: dict[str, str]
    metrics: dict[str, float] = field(default_factory=dict)
    usage: dict[str, float] = field(default_factory=dict)
    clock: str | None = None
    totals: dict[str, Totals] = field(default_factory=dict)  # at start, ready and end
    fault: Fault | None = None
    killed_by: int | None = None  # the signal that ended the workload
    launcher_killed_by: int | None = None
    marked_events: int = 0


@dataclass(frozen=True)
class Mark:
    arrival_ns: int
    text: str

    @property
    def numbers(self) -> list[int]:
        return [int(word) for word in self.text.split()]


def _marks(report: str) -> list[tuple[str, Mark]]:
    words = (line.split(" ", 2) for line in report.splitlines())
    return [(line[1], Mark(int(line[0]), line[2])) for line in words if len(line) == 3]


def seen_in(report: str) -> dict[str, str]:
    return {key[4:]: mark.text for key, mark in _marks(report) if key.startswith("see.")}


def read_report(report: str, boot_id: str | None, helpers: Helpers | None = None) -> Reading:
    listed = _marks(report)
    marks, seen = dict(listed), seen_in(report)
    if sum(key == "enter" for key, _ in listed) > 1:
        return Reading("the launcher ran the workload more than once", seen, fault=Fault.CONTRACT)
    try:
        if failed := _failed(marks, seen):
            return failed
        return _timed(marks, seen, helpers, shared_kernel=seen.get("boot_id", boot_id) == boot_id)
    except (ValueError, KeyError, IndexError):
        garbled = "the launcher garbled the stopwatch's standard output"
        return Reading(garbled, seen, fault=Fault.CONTRACT)


def _ending(status: int) -> str:
    if os.WIFSIGNALED(status):
        return (
            f"was killed by signal {os.WTERMSIG(status)} ({signal.strsignal(os.WTERMSIG(status))})"
        )
    return f"exited with status {os.WEXITSTATUS(status)}"


def _failed(marks: dict[str, Mark], seen: dict[str, str]) -> Reading | None:
    endings = {marks[key].text for key in ("runtime", "workload") if key in marks}
    if "error" in marks:
        return Reading(marks["error"].text, seen, fault=Fault.UNPREPARED)
    if "called-off" in endings or not endings:
        return Reading("the stopwatch was stopped by a signal", seen, fault=Fault.STOPPED)
    if "usage" in marks and (status := marks["usage"].numbers[0]):
        killed_by = os.WTERMSIG(status) if os.WIFSIGNALED(status) else None
        failure = f"the workload {_ending(status)}"
        return Reading(failure, seen, fault=Fault.WORKLOAD, killed_by=killed_by)
    status = marks["exit"].numbers[1] if "exit" in marks else 0
    if "usage" in marks and not status:
        return None
    if "usage" in marks:
        when = "after the workload"
    else:
        when = "before the workload ended" if "start" in marks else "and never ran the workload"
    fault = Fault.LAUNCHER if status else Fault.CONTRACT
    killed_by = os.WTERMSIG(status) if os.WIFSIGNALED(status) else None
    failure = f"the launcher {_ending(status)} {when}"
    return Reading(failure, seen, fault=fault, launcher_killed_by=killed_by)


def _timed(
    marks: dict[str, Mark], seen: dict[str, str], helpers: Helpers | None, *, shared_kernel: bool
) -> Reading:
    inner = {key: marks[key] for key in INNER_MARKS if key in marks}
    launched = marks.get("launch", marks["start"]).numbers[0]
    # On our own kernel the inner stamps are exact, where a mark's way through a daemon takes
    # milliseconds. A sandbox, a VM or a time namespace has a clock of its own.
    shared = shared_kernel and all(
        launched <= mark.numbers[0] <= mark.arrival_ns for mark in inner.values()
    )
    at = {key: mark.numbers[0] if shared else mark.arrival_ns for key, mark in inner.items()}
    if "at.end" in marks:  # the workload's time is the sum of its turns, which only it knows
        work_ns = marks["at.end"].numbers[0]
        init_ns = marks.get("ready", marks["start"]).numbers[0] - marks["start"].numbers[0]
    else:
        work_ns, init_ns = at["end"] - at["start"], at.get("ready", at["start"]) - at["start"]
    phases_ns = {"launch_s": 0, "loop_s": work_ns - init_ns, "teardown_s": 0}
    if "ready" in at:
        phases_ns["init_s"] = init_ns
    if "launch" in marks:  # from "enter" to "start" the stopwatch looks around: not counted
        phases_ns["launch_s"] = at["enter"] - launched
        held = at["leave"] - at["hold"] if "leave" in at else 0
        phases_ns["teardown_s"] = max(0, marks["exit"].numbers[0] - at["end"] - held)
    phases_ns["wall_s"] = sum(phases_ns.values())
    events = 0
    if "steady" in marks:
        phases_ns["steady_s"], events = marks["steady"].numbers

    _, user_us, system_us, max_rss_kib, *counters = marks["usage"].numbers
    metrics = {name: ns / 1e9 for name, ns in phases_ns.items()}
    metrics.update(cpu_s=(user_us + system_us) / 1e6, max_rss_bytes=max_rss_kib * 1024)
    metrics.update(_runtime_usage(marks, helpers, user_us + system_us))
    usage = {"user_s": user_us / 1e6, "system_s": system_us / 1e6, **dict(zip(COUNTERS, counters))}
    totals = {key[3:]: _totals(mark) for key, mark in marks.items() if key.startswith("at.")}
    clock = "shared" if shared else "arrival"
    return Reading(None, seen, metrics, usage, clock, totals, marked_events=events)


def _totals(mark: Mark) -> Totals:
    turns_s, cpu_s, queued_s, prolonged_s, parallel_s = (ns / 1e9 for ns in mark.numbers[:5])
    peak_bytes, refused = mark.numbers[5:]
    return Totals(turns_s, cpu_s, queued_s, prolonged_s, parallel_s, peak_bytes, bool(refused))


def _runtime_usage(
    marks: dict[str, Mark], helpers: Helpers | None, workloads_us: int
) -> dict[str, float]:
    """A sandbox's processes run the workload, so its time is part of theirs."""
    if "launch" not in marks:
        return {"runtime_cpu_s": 0, "runtime_pss_bytes": 0}
    if not helpers or "all_cpu" not in marks:
        return {}
    cpu_s = marks["all_cpu"].numbers[0] / 1e6 + helpers.daemon_cpu_s
    if helpers.inner_is_descendant:
        cpu_s -= workloads_us / 1e6
    # Below zero, the runtime did not wait for its child, whose time is then lost to us.
    cpu = {"runtime_cpu_s": round(cpu_s, 6)} if cpu_s >= 0 else {}
    return {**cpu, "runtime_pss_bytes": helpers.pss_bytes}
