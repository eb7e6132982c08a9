"""Logs of lines such as `starttime: this=3:2017-06-12_14:03:59`, written by all slots at once.

The slot count is not written down: it is the number of runs that overlap.
"""

import bisect
import itertools
import re
from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime

from heptare.core.messages import count
from heptare.inputs.logs.identity import Identity
from heptare.inputs.logs.run import Run
from heptare.inputs.source import Source

MARK = re.compile(r"(?:start|end) ?time\s*:\s*this\s*=", re.IGNORECASE)
LINE = re.compile(
    r"\s*(start|end) ?time\s*:\s*this\s*=\s*(\d+)\s*:\s*"
    r"(\d{4})-(\d\d?)-(\d\d?)[_T\s]+(\d\d?):(\d\d):(\d\d)\s*",
    re.IGNORECASE,
)
EARLY = 0.1  # of a trial's length: so long before its other copies, a copy may have started


@dataclass
class Copy:
    slot: int
    start: float
    end: float
    failure: str = ""


def read(source: Source) -> list[Run] | None:
    if "this" not in source.text.lower() or not MARK.search(source.text):
        return None
    named = re.match(r"(.+)_resulttime", source.path.name, re.IGNORECASE)
    arm = named[1] if named else None
    copies = _copies(source)
    last_end = max((copy.end for copy in copies if not copy.failure), default=0)
    return [
        _run(trial, slots, arm, last_end)
        for group in _overlapping(copies)
        for slots in [_most_at_once(group)]
        for trial in _repeats(group)
    ]


def _run(trial: list[Copy], slots: int, arm: str | None, last_end: float) -> Run:
    failure = max(copy.failure for copy in trial)
    start, slot = min((copy.start, copy.slot) for copy in trial)
    ends = sorted(copy.end for copy in trial)
    # A later copy of the log may show how its last trial ended.
    may_go_on = failure and ends[-1] >= last_end
    facts = {"name": arm, "ends": None if may_go_on else ends}
    wall_s = None if failure else sum(copy.end - copy.start for copy in trial) / len(trial)
    return Run(
        id=Identity((("start and end", start, slot),), facts, detail=sum(ends)),
        arm=arm or "",
        slots=slots,
        order=start,
        metrics={"wall_s": wall_s},
        failure=failure,
    )


def _copies(source: Source) -> list[Copy]:
    """A copy that failed ends when it starts."""
    copies, others = [], []
    running: dict[int, Copy] = {}
    for number, line in enumerate(source.text.split("\n"), 1):
        if not (found := LINE.fullmatch(line)):
            if MARK.search(line) and number <= source.text.count("\n"):  # else it is cut short
                fix = "write it as in: starttime: this=3:2017-06-12_14:03:59"
                raise source.error(f"cannot read {line.strip()!r:.80}", fix, number)
            if line.strip():
                others.append(number)
            continue
        slot, year, month, day, hour, minute, second = map(int, found.groups()[1:])
        try:
            at = datetime(year, month, day, hour, minute, second, tzinfo=UTC).timestamp()
        except ValueError as error:
            raise source.error(f"there is no such time: {error}", "correct it", number) from error
        if found[1].lower() == "start":
            running[slot] = Copy(slot, at, at, "a copy started and never ended")
            copies.append(running[slot])
        elif not (copy := running.pop(slot, None)):
            copies.append(Copy(slot, at - 1, at - 1, "a copy ended that had never started"))
        elif at < copy.start:
            copy.failure = "a copy ended before it started, as when the clock is set back"
        else:
            copy.end, copy.failure = at, ""
    if others:
        lines = count(len(others), "other line")
        source.note("skipped", f"skipped {lines}, from line {others[0]} on")
    return copies


def _overlapping(copies: list[Copy]) -> list[list[Copy]]:
    groups: list[list[Copy]] = []
    spans: list[tuple[float, float]] = []
    for copy in sorted((copy for copy in copies if not copy.failure), key=lambda c: c.start):
        if groups and copy.start < spans[-1][1]:
            groups[-1].append(copy)
            spans[-1] = spans[-1][0], max(spans[-1][1], copy.end)
        else:
            groups.append([copy])
            spans.append((copy.start, copy.end))

    lost: list[list[Copy]] = []  # trials in which no copy ended
    for copy in (copy for copy in copies if copy.failure):
        after = bisect.bisect_right(spans, copy.start, key=lambda span: span[0])
        if after and copy.start < spans[after - 1][1]:
            groups[after - 1].append(copy)
        elif after < len(spans) and _started_with(copy, groups[after], *spans[after]):
            groups[after].append(copy)
        elif lost and _started_with(copy, lost[-1], lost[-1][0].start, lost[-1][0].start + 600):
            lost[-1].append(copy)
        else:
            lost.append([copy])
    return groups + lost


def _started_with(copy: Copy, group: list[Copy], start: float, end: float) -> bool:
    near = abs(start - copy.start) <= EARLY * (end - start)
    return near and all(copy.slot != other.slot for other in group)


def _most_at_once(group: list[Copy]) -> int:
    """A copy that failed is taken to have run as long as the others."""
    ended = [copy for copy in group if not copy.failure]
    steps = sorted(step for copy in ended for step in ((copy.start, 1), (copy.end, -1)))
    most = max(itertools.accumulate(step for _, step in steps), default=0)
    return max(1, most + len({copy.slot for copy in group} - {copy.slot for copy in ended}))


def _repeats(group: list[Copy]) -> list[list[Copy]]:
    """Where each slot started again as soon as it could, the n-th run of each is one trial."""
    runs: Counter[int] = Counter()
    trials: dict[int, list[Copy]] = {}
    for copy in sorted(group, key=lambda copy: copy.start):
        runs[copy.slot] += 1
        trials.setdefault(runs[copy.slot], []).append(copy)
    return list(trials.values())
