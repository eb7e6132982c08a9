"""The events of an HTCondor log, in its usual form or in JSON.

HTCondor's own reader parses what an event says. The times are read here, since that reader drops
the UTC stamp at a job's end, moves each time into this machine's zone and year, and stops without
a word at a line that is no event.
"""

import re
import tempfile
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import IntEnum
from typing import Any

from heptare.inputs.source import Source

HEAD = re.compile(
    r"^[ \t]*(?P<code>\d{3}) \((?P<cluster>\d+)\.(?P<proc>-?\d+)\.-?\d+\) +"
    r"(?:(?P<year>\d{4})-)?(?P<month>\d\d)[-/](?P<day>\d\d)(?:/\d+)?[ T]+"
    r"(?P<time>\d\d:\d\d:\d\d\S*)",
    re.MULTILINE,
)
LIKE_A_HEAD = re.compile(r"^[ \t]*\d{3} \(\d+\.", re.MULTILINE)
END = re.compile(r"^[ \t]*\.\.\.[ \t]*$", re.MULTILINE)
UTC_STAMP = re.compile(r"Job terminated .*?at (\d{4}-\d\d-\d\dT[\d:]+Z)")
USAGE = re.compile(r"\s*Usr \d")
NO_USAGE = "\t\tUsr 0 00:00:00, Sys 0 00:00:00  -  Usage"
COMMON_YEAR, LEAP_YEAR = 2001, 2004
FIX = "name the file as HTCondor wrote it"


class Code(IntEnum):
    SUBMITTED = 0
    EXECUTING = 1
    NOT_EXECUTABLE = 2
    EVICTED = 4
    TERMINATED = 5
    SHADOW_FAILED = 7
    GENERIC = 8
    ABORTED = 9
    SUSPENDED = 10
    HELD = 12
    REMOTE_ERROR = 21
    NODE_LOST = 24
    AD = 28
    TRANSFER = 40


INDENTS: dict[int, str] = {Code.SUBMITTED: "    ", Code.AD: ""}


@dataclass(frozen=True)
class Event:
    code: int
    job: tuple[int, int]  # its cluster, and its place in that
    at: datetime  # without a zone where the log has local time
    attributes: Mapping[str, Any]
    utc: datetime | None = None  # when a job ended, by its worker's clock
    year_is_guess: bool = False


def events_of(source: Source) -> list[Event]:
    if '"EventTypeNumber"' in source.text:
        return [_from_json(given) for given in source.documents(lambda d: "EventTypeNumber" in d)]
    if "..." not in source.text or not (heads := list(HEAD.finditer(source.text))):
        return []
    starts = {head.start() for head in heads}
    for line in LIKE_A_HEAD.finditer(source.text):
        if line.start() not in starts and source.text.find("\n", line.end()) >= 0:
            raise source.error("this event's date is damaged", FIX, source.line_at(line.start()))
    bodies = dict(_bodies(source, heads))
    heads = list(bodies)
    stamps = {
        head: datetime.fromisoformat(found[1])
        for head, body in bodies.items()
        if (found := UTC_STAMP.search(body))
    }
    attributes = dict(_parsed(source, {h: b for h, b in bodies.items() if _is_needed(h, b)}))
    return [
        Event(
            int(head["code"]),
            (int(head["cluster"]), int(head["proc"])),
            _time(source, head, year),
            attributes.get(head, {}),
            stamps.get(head),
            year_is_guess=not head["year"] and not stamps,
        )
        for head, year in zip(heads, _years(heads, stamps), strict=True)
    ]


def _from_json(given: dict[str, Any]) -> Event:
    job = given["Cluster"], given.get("Proc", -1)
    when = given.get("ToE", {}).get("When")
    utc = datetime.fromtimestamp(when, UTC) if when else None
    at = datetime.fromisoformat(given["EventTime"])
    return Event(given["EventTypeNumber"], job, at, _flat(given), utc)


def _bodies(source: Source, heads: list[re.Match[str]]) -> Iterator[tuple[re.Match[str], str]]:
    """The last event may be still being written, and is then left for a later copy to tell."""
    ends = [*(head.start() for head in heads[1:]), len(source.text)]
    for head, end in zip(heads, ends, strict=True):
        body, *rest = END.split(source.text[head.end() : end], maxsplit=1)
        if rest or head is not heads[-1]:
            yield head, body


def _is_needed(head: re.Match[str], body: str) -> bool:
    return int(head["code"]) in (Code.EXECUTING, Code.TERMINATED) or "JobBatchName" in body


def _parsed(
    source: Source, bodies: dict[re.Match[str], str]
) -> Iterator[tuple[re.Match[str], dict[str, Any]]]:
    if not bodies:
        return
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Reading a file needs no configuration.
        import htcondor2

    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as file:
        file.writelines(_as_written(head, body) for head, body in bodies.items())
        file.flush()
        with htcondor2.JobEventLog(file.name) as log:
            events = log.events(stop_after=0)
            for head in bodies:
                try:
                    event = next(events)
                except (StopIteration, htcondor2.HTCondorException) as error:
                    line = source.line_at(head.start())
                    raise source.error("HTCondor cannot read this event", FIX, line) from error
                yield head, _flat(event)


def _as_written(head: re.Match[str], body: str) -> str:
    """HTCondor's reader needs its tabs, and four lines of usage, which an excerpt may lack."""
    title, *rest = body.split("\n")
    indent = INDENTS.get(int(head["code"]), "\t")
    lines = [line if line[0] == "\t" else indent + line.lstrip() for line in rest if line.strip()]
    if int(head["code"]) == Code.TERMINATED:
        before = max((at for at, line in enumerate(lines, 1) if line.lstrip()[0] == "("), default=0)
        usage = sum(bool(USAGE.match(line)) for line in lines)
        lines[before + usage : before + usage] = [NO_USAGE] * (4 - usage)
    first = f"{head['code']} (1.0.0) 2001-01-01 00:00:00 {title.strip()}"
    return "\n".join([first, *lines, "...\n"])


def _flat(event: Mapping[str, Any]) -> dict[str, Any]:
    return {**event.get("StructuredNotes", {}), **event.get("ExecuteProps", {}), **event}


def _years(heads: list[re.Match[str]], stamps: dict[re.Match[str], datetime]) -> list[int]:
    """An old log gives no years. Its UTC stamps or a 29 February may tell them."""
    passed, years = 0, []
    for before, head in zip([*heads[:1], *heads], heads, strict=False):
        passed += round((int(before["month"]) - int(head["month"])) / 12)
        years.append(passed)
    first = COMMON_YEAR
    for head, year in zip(heads, years, strict=True):
        if stamp := stamps.get(head):
            first = stamp.year + round((stamp.month - int(head["month"])) / 12) - year
            break
        if (head["month"], head["day"]) == ("02", "29"):
            first = LEAP_YEAR - year
    return [int(head["year"] or first + year) for head, year in zip(heads, years, strict=True)]


def _time(source: Source, head: re.Match[str], year: int) -> datetime:
    try:
        return datetime.fromisoformat(f"{year}-{head['month']}-{head['day']}T{head['time']}")
    except ValueError as error:
        line = source.line_at(head.start())
        raise source.error(f"there is no such time: {error}", FIX, line) from error
