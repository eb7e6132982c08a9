"""HTCondor's job event logs. A job's time is that of its last attempt."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime

from heptare.inputs.durations import clock_s
from heptare.inputs.source import Run, Source
from heptare.node.messages import count

EVENT = re.compile(
    r"^[ \t]*(\d{3}) \((\d+)\.(-?\d+)\.\d+\) +"
    r"(?:(\d{4}-\d\d-\d\d)|(\d\d)/(\d\d)(?:/\d+)?)[ T]+(\d\d:\d\d:\d\d\S*)",
    re.MULTILINE,
)
SUBMITTED, EXECUTING, TERMINATED, SUSPENDED = "000", "001", "005", "010"
INTERRUPTIONS = {
    "002": "it could not be started",
    "004": "it was evicted",
    "007": "its shadow failed",
    "009": "it was aborted",
    "012": "it was held",
    "024": "its node was lost",
}
COMMON_YEAR, LEAP_YEAR = 2001, 2004
CLOCK_STEP_S = 1800


@dataclass(frozen=True)
class Event:
    code: str
    head: re.Match[str]
    text: str

    def at(self, year: int) -> datetime:
        """`year` is for a log that gives none."""
        date = self.head[4] or f"{year}-{self.head[5]}-{self.head[6]}"
        moment = datetime.fromisoformat(f"{date}T{self.head[7]}")
        return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


@dataclass
class Job:
    id: str
    events: list[Event] = field(default_factory=list)


def read(source: Source) -> list[Run] | None:
    if "\n..." not in source.text or not (heads := list(EVENT.finditer(source.text))):
        return None
    jobs = list(_jobs(source.text, heads))
    leap = any(head.group(5, 6) == ("02", "29") for head in heads)
    runs = [_run(source, job, LEAP_YEAR if leap else COMMON_YEAR) for job in jobs]
    if again := sum(sum(event.code == EXECUTING for event in job.events) > 1 for job in jobs):
        source.note("rerun", f"{count(again, 'job')} ran more than once: the last attempt counts")
    return runs


def _jobs(text: str, heads: list[re.Match[str]]) -> Iterator[Job]:
    current: dict[str, Job] = {}
    for head, end in zip(heads, [*(each.start() for each in heads[1:]), len(text)], strict=True):
        if int(head[3]) < 0:  # of a whole cluster
            continue
        job_id = f"{int(head[2])}.{int(head[3])}"
        if head[1] == SUBMITTED and job_id in current:  # logs of two schedds, joined
            yield current.pop(job_id)
        event = Event(head[1], head, text[head.end() : end])
        current.setdefault(job_id, Job(job_id)).events.append(event)
    # The global event log's header has the form of an event.
    yield from (job for job in current.values() if {e.code for e in job.events} != {"008"})


def _run(source: Source, job: Job, year: int) -> Run:
    name = re.search(
        r'^\s*JobBatchName = "(.*)"', "".join(e.text for e in job.events), re.MULTILINE
    )
    run: Run = {"arm": name and name[1], "wall_s": None}
    starts = [at for at, event in enumerate(job.events) if event.code == EXECUTING]
    attempt = job.events[starts[-1] if starts else 0 :]
    codes = [event.code for event in attempt]
    if starts:
        run |= {"node": _node(attempt[0].text), "order": attempt[0].at(year).timestamp()}
    if TERMINATED not in codes:
        causes = [INTERRUPTIONS[code] for code in codes if code in INTERRUPTIONS]
        return run | {"failure": causes[-1] if causes else "it had not finished"}
    if not starts:
        return run | {"failure": "the log lacks its start"}
    end = attempt[codes.index(TERMINATED)]
    wall_s = _wall_s(source, attempt[0], end, year)
    usage = re.search(r"Usr ([\d :]+), Sys ([\d :]+?) +- +Run Remote", end.text)
    failure = _failure(end.text) or "it was suspended for a while" * (SUSPENDED in codes)
    return run | {
        "id": ("htcondor", job.id, end.head[7]),
        "wall_s": max(wall_s, 0),
        "cpu_s": usage and clock_s(usage[1]) + clock_s(usage[2]),
        "failure": failure
        or "it ended before it started, as when the clock is set back" * (wall_s < 0),
    }


def _node(text: str) -> str:
    for pattern in (r"SlotName: \S*@(\S+)", r"[?&]alias=([^&>]+)", r"<\[?([\w.:]+?)\]?:\d+[?>]"):
        if found := re.search(pattern, text):
            return found[1]
    return ""


def _wall_s(source: Source, start: Event, end: Event, year: int) -> float:
    new_year = not end.head[4] and end.head[5] < start.head[5]
    first = start.at(year - new_year)
    wall_s = (end.at(year) - first).total_seconds()
    # The log has local time, which summer time shifts. The job's own count is not shifted.
    own = re.search(r"TimeExecute \(s\)\s*:\s*(\d+)", end.text)
    if own:
        return float(own[1]) if abs(int(own[1]) - wall_s) >= CLOCK_STEP_S else wall_s
    if not end.head[4] and year == COMMON_YEAR and first.month <= 2 < end.at(year).month:
        text = "it gives no year, so February is taken to have had 28 days"
        source.note("assumed", text, "In a leap year a job that ran into March lasted a day more.")
    return wall_s


def _failure(text: str) -> str:
    found = re.search(r"termination \((?:return value (\d+)|signal (\d+))\)", text)
    if not found:
        return "the log does not say how it ended"
    if found[2]:
        return f"it was killed by signal {found[2]}"
    return f"it exited with status {found[1]}" if int(found[1]) else ""
