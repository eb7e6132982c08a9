"""Replays a history, and says where each node stands."""

import enum
import itertools
import math
from dataclasses import dataclass, field, replace
from datetime import datetime

import numpy as np

from heptare.watch.chart import MIN_LOOKS, Chart, Readings
from heptare.watch.history import History, Look, Measure, Visit
from heptare.watch.normal import Numbers

RECENT_LOOKS = 10  # A slowdown's size is the median of so many at most.


class State(enum.StrEnum):
    """Where a node's measures differ, the first of these holds."""

    DRAINED = "drained"
    SLOW = "slow"
    FAILED = "failed"
    UNMEASURED = "unmeasured"
    SUSPECT = "suspect"
    LEARNING = "learning"
    STEADY = "steady"


@dataclass(frozen=True)
class Change:
    what: str
    before: str
    after: str
    time: datetime = field(compare=False)  # when it was first seen

    @property
    def name(self) -> str:
        """For a sentence: "docker version", where the fact is "docker: version"."""
        return self.what.replace(": ", " ")


@dataclass(frozen=True, kw_only=True)
class Finding:
    """A node, by the measure in which it does worst. NaN is a figure that is not known."""

    node: str
    kind: str
    state: State
    measure: Measure | None = None
    slowdown_pct: float = math.nan
    latest_pct: float = math.nan  # in its last look alone
    limit_pct: float = math.nan  # A slowdown must last, and be over this, to be found.
    behind_kind: bool = False  # The slowdown is against its kind, and not against its own past.
    since: datetime | None = None
    changes: tuple[Change, ...] = ()
    disturbance: str = ""
    reason: str = ""  # why it failed, or was not measured
    measured: datetime | None = None

    @property
    def needs_attention(self) -> bool:
        return self.state in (State.SLOW, State.FAILED)


def percent(logarithm: float) -> float:
    return 100 * math.expm1(logarithm)


class Replay:
    """The chart's rows are `measures`, and its columns are `nodes`."""

    def __init__(self, history: History) -> None:
        self.looks = looks = history.looks
        self.measures = list(dict.fromkeys(m for look in looks for m in look.measures))
        self.plan = next((look.plan for look in reversed(looks) if look.measures), "")
        self._kinds = {n: v.kind for look in looks for n, v in look.nodes.items() if v.readings}
        self.nodes = list(self._kinds)
        self._rows = {measure: row for row, measure in enumerate(self.measures)}
        self._columns = {node: column for column, node in enumerate(self.nodes)}
        self._last: dict[str, Visit] = {}  # of the nodes that are still watched
        budget = math.log1p(looks[-1].budget_pct / 100)
        self.chart = Chart(len(self.measures), list(self._kinds.values()), budget)

        accepted = sorted(history.accepted, key=lambda acceptance: acceptance.after)
        for look in looks:
            while accepted and accepted[0].after < look.time:
                self._accept(accepted.pop(0).nodes)
            self._last = dict(look.nodes) if look.whole_fleet else self._last | look.nodes
            self.chart.add(self._readings(look), len(self._last) * len(look.measures))
        for acceptance in accepted:
            self._accept(acceptance.nodes)
        self._behind_kind = self.chart.behind_kind()
        # By look, measure and node, against today's normal.
        self.slowdowns: Numbers = np.array(self.chart.values) - self.chart.level.median

    def _accept(self, nodes: list[str]) -> None:
        self.chart.accept(np.array([node in nodes for node in self.nodes], bool))

    def _readings(self, look: Look) -> Readings:
        shape = len(self.measures), len(self.nodes)
        readings = Readings(np.full(shape, np.nan), np.zeros(shape), np.zeros(shape, bool))
        rows = [self._rows[measure] for measure in look.measures]
        for node, visit in look.nodes.items():
            for reading in visit.readings:
                cell = rows[reading.measure], self._columns[node]
                readings.values[cell], readings.errors[cell] = reading.value, reading.error
                readings.disturbed[cell] = bool(visit.disturbance)
        return readings

    def findings(self) -> list[Finding]:
        return [self._of_node(node, self._last[node]) for node in sorted(self._last)]

    def _of_node(self, node: str, last: Visit) -> Finding:
        found = [
            finding
            for row, measure in enumerate(self.measures if node in self._columns else ())
            if (finding := self._of_series(row, self._columns[node]))
            # Editing the plan is no way to accept a slowdown.
            and (measure.plan == self.plan or (finding.state == State.SLOW and finding.since))
        ]
        unknown = Finding(node=node, kind=self._kinds.get(node, ""), state=State.LEARNING)
        worst = min(found, key=_rank, default=unknown)
        states = [worst.state]
        if last.absence or last.failure:
            states.append(State(last.absence or State.FAILED))
        state = min(states, key=list(State).index)
        if state == State.STEADY:  # That says nothing of a slowdown below the widest limit.
            worst = replace(worst, limit_pct=max(finding.limit_pct for finding in found))
        return replace(worst, state=state, reason=last.failure or last.reason)

    def _of_series(self, row: int, column: int) -> Finding | None:
        chart, cell, node = self.chart, (row, column), self.nodes[column]
        numbers = np.flatnonzero(~np.isnan(self.slowdowns[:, row, column]))
        if not len(numbers):
            return None
        slowdowns, last = self.slowdowns[numbers, row, column], self.looks[numbers[-1]].nodes[node]
        has_learned = chart.level.looks[cell] >= MIN_LOOKS
        finding = Finding(
            node=node,
            kind=self._kinds[node],
            state=State.STEADY if has_learned else State.LEARNING,
            measure=self.measures[row],
            slowdown_pct=percent(np.median(slowdowns[-MIN_LOOKS:])) if has_learned else math.nan,
            latest_pct=percent(slowdowns[-1]) if len(numbers) > 1 else math.nan,
            limit_pct=percent(chart.limit[cell]) if has_learned else math.nan,
            disturbance=last.disturbance,
            measured=last.time,
        )
        behind = self._behind_kind[cell]
        is_behind = not np.isnan(behind)
        if chart.alarm[cell] or (chart.suspect[cell] and not (is_behind and has_learned)):
            found_at = chart.raised[cell] if chart.alarm[cell] else numbers[-1]
            first, end = np.searchsorted(numbers, [chart.hints.since[cell], found_at + 1])
            onset = first + _onset(slowdowns[first:end], chart.limit[cell])
            return replace(
                finding,
                state=State.SLOW if chart.alarm[cell] else State.SUSPECT,
                slowdown_pct=percent(np.median(slowdowns[onset:][-RECENT_LOOKS:])),
                since=self.looks[numbers[onset]].nodes[node].time,
                # Noise may have hidden the first slow look.
                changes=_changes([self.looks[n] for n in numbers[max(onset - 2, 0) : end]], node),
            )
        if is_behind:
            state = State.SLOW if has_learned else State.SUSPECT
            return replace(finding, state=state, slowdown_pct=percent(behind), behind_kind=True)
        return finding


def _rank(finding: Finding) -> tuple[int, float]:
    return list(State).index(finding.state), -np.nan_to_num(finding.slowdown_pct)


def _onset(slowdowns: Numbers, limit: float) -> int:
    """The place of the single step up that fits best, by least squares.

    A bad night before the step can draw it forward, so it is put after any clearly normal look.
    """
    sums = np.cumsum(slowdowns[::-1])[::-1]
    step = int(np.argmax(sums / np.sqrt(np.arange(len(sums), 0, -1))))
    normal = slowdowns[:-1] < min(limit, float(np.median(slowdowns[step:])) - limit)
    return int(np.max(np.flatnonzero(normal) + 1, initial=step))


def _changes(looks: list[Look], node: str) -> tuple[Change, ...]:
    visits = [(look, look.nodes[node]) for look in looks]
    states = [(look.facts[v.facts], v.time) for look, v in visits if v.facts is not None]
    return tuple(
        Change(what, old.get(what) or "none", after or "none", time)
        for (old, _), (new, time) in itertools.pairwise(states)
        for what, after in new.items()
        # An arm that could not run has no facts. A kernel may know of a new vulnerability.
        if old.get(what) != after and (what in old or what.startswith("mitigation"))
    )
