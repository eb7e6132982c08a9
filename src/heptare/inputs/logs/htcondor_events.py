"""HTCondor's job event logs. A job's time is that of its last attempt."""

import re
from collections.abc import Iterator
from datetime import UTC

from heptare.core.messages import count
from heptare.inputs.durations import clock_s
from heptare.inputs.logs.htcondor_log import Code, Event, events_of
from heptare.inputs.logs.identity import MAX_LAG_S, Identity, Moment, Stage, resources_of
from heptare.inputs.logs.local_clock import LocalClock
from heptare.inputs.logs.run import Run
from heptare.inputs.source import Source

INTERRUPTIONS: dict[int, str] = {
    Code.NOT_EXECUTABLE: "it could not be started",
    Code.EVICTED: "it was evicted",
    Code.SHADOW_FAILED: "its shadow failed",
    Code.ABORTED: "it was aborted",
    Code.HELD: "it was held",
    Code.NODE_LOST: "its node was lost",
}
# A job that was given a node has started, though its container may not have.
ON_A_NODE = {Code.EXECUTING, Code.TERMINATED, Code.NOT_EXECUTABLE, Code.EVICTED}
ON_A_NODE |= {Code.SHADOW_FAILED, Code.REMOTE_ERROR, Code.NODE_LOST}
CLOCK_STEP_S = 1800
EVENTS_PER_TRANSFER = 3  # It may be queued, and then it starts and finishes.

Job = dict[int, Event]  # by their places in the log


def read(source: Source) -> list[Run] | None:
    if not (events := events_of(source)):
        return None
    clock = LocalClock(
        [(at, e.at, e.utc) for at, e in enumerate(events) if e.utc and not e.at.tzinfo]
    )
    jobs = sorted(_jobs(events), key=min)
    runs = [_run(source, job, clock) for job in jobs]
    if again := sum(len(_places(job, Code.EXECUTING)) > 1 for job in jobs):
        source.note("rerun", f"{count(again, 'job')} ran more than once: the last attempt counts")
    return runs


def _jobs(events: list[Event]) -> Iterator[Job]:
    current: dict[tuple[int, int], Job] = {}
    for place, event in enumerate(events):
        # The global event log's header has the form of an event, and a whole cluster has some.
        if event.job[1] < 0 or event.code == Code.GENERIC:
            continue
        job = current.get(event.job, {})
        ran_again = event.code == Code.EXECUTING and _places(job, Code.TERMINATED)
        if job and (event.code == Code.SUBMITTED or ran_again):  # Two logs were joined.
            yield current.pop(event.job)
        current.setdefault(event.job, {})[place] = event
    yield from current.values()


def _places(job: Job, code: Code) -> list[int]:
    return [place for place, event in job.items() if event.code == code]


def _run(source: Source, job: Job, clock: LocalClock) -> Run:
    known = {name: value for event in job.values() for name, value in event.attributes.items()}
    starts = _places(job, Code.EXECUTING)
    attempt = {place: event for place, event in job.items() if not starts or place >= starts[-1]}
    ends = _places(attempt, Code.TERMINATED)
    name, cpus = known.get("JobBatchName"), known.get("Cpus") or known.get("RequestCpus")
    run = Run(id=_identity(job, name, cpus), arm=name or "", metrics={"wall_s": None})
    if starts:
        start = job[starts[-1]]
        run.node = _node(start)
        run.order = _moment(start).seconds - min(_offsets_s(clock, starts[-1], start))
    if not ends:
        causes = [INTERRUPTIONS[e.code] for e in attempt.values() if e.code in INTERRUPTIONS]
        run.failure = causes[-1] if causes else "it had not finished"
    elif not starts:
        run.failure = "the log lacks its start"
    else:
        wall_s = _wall_s(source, clock, job, starts[-1], ends[0])
        usage = re.findall(r"\d+ [\d:]+", job[ends[0]].attributes.get("RunRemoteUsage", ""))
        cpu_s = sum(map(clock_s, usage)) or None
        run.metrics = {"wall_s": wall_s and max(wall_s, 0), "cpu_s": cpu_s}
        run.failure = _failure(attempt, job[ends[0]], wall_s)
    return run


def _identity(job: Job, name: str | None, cpus: float | None) -> Identity:
    events = list(job.values())
    codes = {event.code for event in events}
    stage = Stage.ENDED if codes & {Code.TERMINATED, Code.ABORTED} else Stage.RUNNING
    if not codes & ON_A_NODE and Code.SUBMITTED in codes:
        stage = Stage.WAITING
    first = {event.code: _moment(event) for event in reversed(events) if not event.year_is_guess}
    facts: dict[str, object] = {
        "name": name,
        "submit": first.get(Code.SUBMITTED),
        "end": first.get(Code.TERMINATED),
    }
    for event in reversed(events):  # These tell also where the year is not known.
        if event.code in (Code.SUBMITTED, Code.TERMINATED, Code.ABORTED):
            facts[f"event {event.code}"] = f"{event.at:%m-%d %X}"
        elif event.code == Code.EXECUTING and Code.SUBMITTED in codes:
            facts["first start"] = f"{event.at:%m-%d %X}", event.attributes.get("ExecuteHost")
    keys = (("htcondor", *events[0].job),)
    return Identity(keys, facts, stage, resources=resources_of(int(cpus or 0)))


def _moment(event: Event) -> Moment:
    if event.at.tzinfo:
        return Moment(event.at.timestamp())
    return Moment(event.at.replace(tzinfo=UTC).timestamp(), local=True)


def _offsets_s(clock: LocalClock, place: int, event: Event) -> set[float]:
    offsets = set() if event.at.tzinfo else clock.offsets(place, event.at)
    return {offset.total_seconds() for offset in offsets} or {0}


def _node(start: Event) -> str:
    if host := start.attributes.get("SlotName", "").partition("@")[2]:
        return str(host)
    address = start.attributes.get("ExecuteHost", "")
    for pattern in (r"[?&]alias=([^&>]+)", r"<\[?([\w.:]+?)\]?:\d+[?>]"):
        if found := re.search(pattern, address):
            return found[1]
    return ""


def _output_follows(job: Job, first: int, counted_s: float) -> bool:
    """Whether the job's own count ends where its one transfer of output begins.

    For a job that checkpoints itself, the count is only of the part after the last checkpoint.
    """
    ends_s = _moment(job[first]).seconds + counted_s
    transfers = [job[place] for place in _places(job, Code.TRANSFER) if place > first]
    if not 0 < len(transfers) <= EVENTS_PER_TRANSFER:
        return False
    return abs(_moment(transfers[0]).seconds - ends_s) <= MAX_LAG_S


def _wall_s(source: Source, clock: LocalClock, job: Job, first: int, last: int) -> float | None:
    """None if summer time may have begun or ended in it, and nothing tells whether it did."""
    start, end = job[first], job[last]
    wall_s = _moment(end).seconds - _moment(start).seconds
    if counted_s := end.attributes.get("TimeExecuteUsage"):  # No clock shifts the job's own count.
        clock_was_changed = abs(counted_s - wall_s) >= CLOCK_STEP_S
        if clock_was_changed or _output_follows(job, first, counted_s):
            return float(counted_s)
        return wall_s
    if end.year_is_guess and start.at.month <= 2 < end.at.month and end.at.year % 4:
        text = "it gives no year, so February is taken to have had 28 days"
        source.note("assumed", text, "In a leap year a job that ran into March lasted a day more.")
    shifts_s = {
        after_s - before_s
        for before_s in _offsets_s(clock, first, start)
        for after_s in _offsets_s(clock, last, end)
    }
    return None if len(shifts_s) > 1 else wall_s - shifts_s.pop()


def _failure(attempt: Job, end: Event, wall_s: float | None) -> str:
    if signal := end.attributes.get("TerminatedBySignal"):
        return f"it was killed by signal {signal}"
    if "ReturnValue" not in end.attributes:
        return "the log does not say how it ended"
    if status := end.attributes["ReturnValue"]:
        return f"it exited with status {status}"
    if _places(attempt, Code.SUSPENDED):
        return "it was suspended for a while"
    if wall_s is None:
        return "the log has local time, and the clock may have been changed while it ran"
    if wall_s < 0:
        return "it ended before it started, as when the clock is set back"
    return "" if wall_s else "its time is 0"
