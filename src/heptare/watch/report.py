"""The findings for people, and as rows."""

import math
import shlex
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from datetime import datetime
from pathlib import Path

import pandas as pd

from heptare.core.messages import count, listed
from heptare.inputs.metrics import WALL
from heptare.report.document import Bullets, Cells, Command, Paragraph, Part, Table, table
from heptare.report.summary import Summary
from heptare.watch.chart import MIN_LOOKS
from heptare.watch.findings import Change, Finding, Replay, State
from heptare.watch.history import Measure

MAX_NAMES = 40
MAX_CHANGES = 6
MAX_ACCEPTED_NAMES = 6


def summary(replay: Replay, findings: list[Finding], folder: Path) -> Summary:
    return Summary(
        list(_parts(replay, findings, folder)),
        pd.DataFrame(map(_row, findings)),
        [],
        [str(folder)],
        {
            "looks": len(replay.looks),
            "last_look": _iso(replay.looks[-1].time),
            "changes": [
                {"node": finding.node, **vars(change), "time": _iso(change.time)}
                for finding in findings
                for change in finding.changes
            ],
        },
    )


def day(time: datetime) -> str:
    return f"{time.astimezone():%Y-%m-%d}"


def subject(measure: Measure) -> str:
    """What a measure is of, in a reader's words."""
    what = measure.workload if measure.metric == WALL else f"{measure.metric} of {measure.workload}"
    load = count(int(measure.load), "slot") if measure.load.isdecimal() else "full load"
    against = f" against {measure.versus}" if measure.versus else ""
    return f"{what} in {measure.arm}{against}, at {load}"


def _parts(replay: Replay, findings: list[Finding], folder: Path) -> Iterator[Part]:
    by_state = _grouped(findings, lambda finding: finding.state)
    slow = [finding for finding in findings if finding.state == State.SLOW]
    is_alarm = any(finding.needs_attention for finding in findings)
    yield Paragraph(_headline(findings), "alarm" if is_alarm else "answer")
    by_state.sort(key=lambda alike: not alike[0].needs_attention)
    items = [item for alike in by_state for item in _items(alike, replay.plan)]
    if items := [*items, *_edit(replay)]:
        yield Bullets(items)
    yield _by_kind(findings)
    first, last = replay.looks[0].time, replay.looks[-1].time.astimezone()
    yield Paragraph(
        f"{count(len(replay.looks), 'look')} since {day(first)}, the last on {last:%F %R}. "
        "A slowdown is found when it stays over the limit, which follows from each node's noise."
    )
    if slow:
        names = ",".join(f.node for f in slow) if len(slow) <= MAX_ACCEPTED_NAMES else "all"
        command = shlex.join(["heptare", "watch", "--history", str(folder), "--accept", names])
        yield Paragraph("If that is to be the new normal:")
        yield Command(command, command, to_paste=True)


def _headline(findings: list[Finding]) -> str:
    states = Counter(finding.state for finding in findings)
    of_all = f"of {count(len(findings), 'node')}"
    if slow := states[State.SLOW]:
        text = f"{slow} {of_all} {'is' if slow == 1 else 'are'} slow."
    elif states[State.STEADY] == len(findings):
        text = f"No slowdown on {count(len(findings), 'node')}."
    elif states[State.STEADY]:
        text = f"No slowdown on {states[State.STEADY]} {of_all}."
    elif states[State.LEARNING]:
        text = f"No verdict yet: a node's normal needs {MIN_LOOKS} looks."
    else:
        text = "No verdict."
    if suspects := states[State.SUSPECT]:
        text += f" {suspects} may be slow, but that is not yet certain."
    if failed := states[State.FAILED]:
        text += f" The trials failed on {failed}."
    return text


def _grouped(findings: list[Finding], key: Callable[[Finding], Hashable]) -> list[list[Finding]]:
    groups = defaultdict(list)
    for finding in findings:
        groups[key(finding)].append(finding)
    return list(groups.values())


def _names(findings: list[Finding]) -> str:
    return listed((finding.node for finding in findings), MAX_NAMES)


def _items(findings: list[Finding], plan: str) -> Iterator[str]:
    """These findings all have the same state."""
    state = findings[0].state
    if state in (State.SLOW, State.SUSPECT):
        for alike in _grouped(findings, lambda f: (f.measure, f.behind_kind, f.changes, f.reason)):
            yield f"{state.capitalize()}: {_names(alike)}. {' '.join(_slowdown(alike, plan))}"
    elif state in (State.FAILED, State.DRAINED, State.UNMEASURED):
        lead = {State.FAILED: "Failed", State.DRAINED: "Passed over"}.get(state, "Not measured")
        for alike in _grouped(findings, lambda finding: finding.reason):
            yield f"{lead}: {_names(alike)} ({alike[0].reason})."


def _span(texts: Iterable[str]) -> str:
    """From the first to the last."""
    first, *others = texts
    return f"{first} to {others[-1]}" if others and others[-1] != first else first


def _slowdown(alike: list[Finding], plan: str) -> Iterator[str]:
    first = alike[0]
    assert first.measure
    size = _span(f"{pct:.1f}%" for pct in sorted(finding.slowdown_pct for finding in alike))
    if first.behind_kind:
        yield f"{size} slower than the others of the same kind, for {subject(first.measure)}."
    else:
        days = sorted({day(finding.since) for finding in alike if finding.since})
        since = f"{days[0]} (some since {days[-1]})" if len(days) > 1 else days[0]
        yield f"{size} slower since {since}, for {subject(first.measure)}."
        yield _what_changed(first.changes)
        if all(finding.latest_pct < finding.slowdown_pct / 3 for finding in alike):
            yield "The last look was about normal again."
    if disturbed := [finding for finding in alike if finding.disturbance]:
        yield f"In the last look, {disturbed[0].disturbance} on {disturbed[0].node}."
    if first.measure.plan != plan:
        yield "That was before the plan was edited, so only --accept ends it."
    if first.reason:
        yield f"In the last look: {first.reason}."


def _what_changed(changes: tuple[Change, ...]) -> str:
    if not changes:
        return "Nothing that heptare records has changed."
    texts = [f"{c.name} from {c.before} to {c.after} ({day(c.time)})" for c in changes]
    if len(texts) > MAX_CHANGES:
        texts[MAX_CHANGES:] = [f"and {len(texts) - MAX_CHANGES} more, see --format json"]
    return f"Changed: {'; '.join(texts)}."


def _edit(replay: Replay) -> Iterator[str]:
    measured = [look for look in replay.looks if look.measures]
    under_this = [look for look in measured if look.plan == replay.plan]
    if 0 < len(under_this) < min(MIN_LOOKS, len(measured)):
        yield (
            f"The plan, its inputs or its software changed on {day(under_this[0].time)}, "
            "so earlier times are not compared."
        )


def _by_kind(findings: list[Finding]) -> Table:
    states = [state for state in State if any(finding.state == state for finding in findings)]
    rows: list[Cells] = []
    for alike in _grouped(findings, lambda finding: finding.kind):
        counts = Counter(finding.state for finding in alike)
        limits = sorted(f.limit_pct for f in alike if not math.isnan(f.limit_pct))
        limit = _span(f"{pct:.1f}%" for pct in limits) if limits else "-"
        rows.append([alike[0].kind or "not known", *(str(counts[s]) for s in states), limit])
    return table(["kind of node"], [*states, "limit"], [], rows)


def _iso(time: datetime | None) -> str:
    return time.isoformat(timespec="seconds") if time else ""


def _row(finding: Finding) -> dict[str, object]:
    names = ("workload", "load", "metric", "arm", "versus")
    return {
        "node": finding.node,
        "node_type": finding.kind,
        "state": str(finding.state),
        "slowdown_pct": round(finding.slowdown_pct, 2),
        "latest_pct": round(finding.latest_pct, 2),
        "limit_pct": round(finding.limit_pct, 2),
        "against": "kind" if finding.behind_kind else "past",
        "since": _iso(finding.since),
        "measured": _iso(finding.measured),
        **{name: getattr(finding.measure, name, "") for name in names},
        "reason": finding.reason,
    }
