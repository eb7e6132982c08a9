"""The overhead table: one row per workload, metric, kernel, arm and slot count."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from heptare.analysis import verdicts
from heptare.analysis.comparison import PROJECTED, Comparison, main_metrics
from heptare.analysis.estimate import Samples
from heptare.analysis.evidence import Examiner, Question
from heptare.analysis.pairs import Units, by_unit
from heptare.analysis.sides import Codes, Mask, Side, all_of, codes, means_by, valid_values
from heptare.core.spec import FULL, WHOLE
from heptare.inputs.doubts import Doubt
from heptare.inputs.metrics import WALL

POOLED = "all"
PLACES = ("campaign", "node", "node_type")
COLUMNS = [
    *("workload", "metric", "unit", "kernel", "arm", "slots", "versus", "n", "mean"),
    *("overhead_pct", "ci_low_pct", "ci_high_pct", "verdict"),
    *("difference", "difference_low", "difference_high"),
    *("invalid", "pairs", "replicated_by", "more_needed"),
    *("replicates", "withheld", "headline", *PLACES, "emulated", "pairing", "pairing_reason"),
]
COUNTS = dict.fromkeys(["n", "invalid", "pairs", "more_needed", "replicates"], "Int64")
FIGURES = [name for name in COLUMNS if name.endswith("_pct") or name.startswith(("diff", "mean"))]

# What tells a row from the others, whichever nodes it is about.
ROW_KEYS = ("campaign", "workload", "metric", "kernel", "arm", "slots")

Row = dict[Any, Any]
RowKey = tuple[Any, ...]


def column_for(trial_column: str) -> str:
    return "campaign" if trial_column == "input" else trial_column


@dataclass(frozen=True)
class Cell:
    """All that is compared at one slot count, or pooled over all of them."""

    slots: int | str
    loads: int
    fullest: bool
    sides: dict[str, Side]


@dataclass(frozen=True)
class Group:
    labels: dict[str, str]  # by the comparison's fixed columns
    cells: list[Cell]


def groups_of(trials: pd.DataFrame, comparison: Comparison) -> Iterator[Group]:
    everything, slots = all_of(trials), trials["slots"].to_numpy()
    full = _at_full_load(trials, comparison)
    place = {name: at for at, name in enumerate(comparison.order)}
    names = trials[comparison.varied].cat
    varied = np.array([place.get(name, -1) for name in names.categories], int)[names.codes]

    def sides(rows: Codes) -> dict[str, Side]:
        return {comparison.order[at]: everything[own] for at, own in _split(rows, varied)}

    found = trials.groupby(comparison.fixed).indices
    known = [{n: at for at, n in enumerate(trials[c].cat.categories)} for c in comparison.fixed]
    for key in sorted(found, key=lambda key: list(map(dict.get, known, key))):  # type: ignore[call-overload]
        rows = np.asarray(found[key])
        cells = [
            Cell(count, 1, bool(full[own].any()), sides(own)) for count, own in _split(rows, slots)
        ]
        if len(cells) > 1:
            cells.append(Cell(POOLED, len(pd.unique(everything.load[rows])), False, sides(rows)))
        yield Group(dict(zip(comparison.fixed, key, strict=True)), cells)  # type: ignore[call-overload]


def _at_full_load(trials: pd.DataFrame, comparison: Comparison) -> Mask:
    """Each node type has a full load of its own. Only a campaign gives all its nodes one plan."""
    of_campaign = trials["image"] != ""
    node = trials["node"].cat.codes.mask(of_campaign, -1)
    kinds = codes(trials.assign(node=node), *comparison.fixed, "node_type", "node")
    most = trials["slots"].groupby(kinds).transform("max")
    return ((trials["slots"] == most) | (trials["load"] == FULL)).to_numpy()


def _split(rows: Codes, by: Codes) -> Iterator[tuple[int, Codes]]:
    order = np.argsort(by[rows], kind="stable")
    ordered = by[rows][order]
    starts = np.flatnonzero(np.diff(ordered)) + 1
    return zip(ordered[np.r_[0, starts]].tolist(), np.split(rows[order], starts), strict=True)


@dataclass(frozen=True)
class _Draft:
    """A row with its figures, before its verdict."""

    row: Row
    question: Question | None = None  # None for a row that compares nothing
    units: Units | None = None


class _Tabulator:
    def __init__(
        self, trials: pd.DataFrame, comparison: Comparison, unsettled: Collection[RowKey]
    ) -> None:
        self._trials, self._comparison, self._unsettled = trials, comparison, unsettled
        self._varied = column_for(comparison.varied)
        self._examiner = Examiner(trials, comparison)
        self._failed = (trials["failure"] != "").to_numpy()
        self._emulated = trials["emulated"].to_numpy()
        self._reasons = trials["pairing_reason"].array
        self._values: dict[str, Samples] = {}

    def rows(self, group: Group) -> Iterator[Row]:
        labels = {column_for(name): value for name, value in group.labels.items()}
        workload = labels["workload"]
        drafts = [
            each
            for metric in self._comparison.metrics[workload]
            for cell in group.cells
            for each in self._drafts(cell, labels | {"metric": metric})
        ]
        # An arm that did less work is in doubt in all its metrics, and at all its slot counts.
        too_fast = {
            each[0].row[self._varied] for each in drafts if any(map(self._is_too_fast, each))
        }
        # A benchmark of a set length has the same time in every arm, and does less in a slow one.
        does_less = {
            (draft.row[self._varied], draft.row["slots"])
            for by_pairing in drafts
            for draft in by_pairing
            if self._is_over_in_all_its_work(draft)
        }
        over = set()
        for by_pairing in drafts:
            first = by_pairing[0].row
            name = first[self._varied]
            known = [Doubt.IMPLAUSIBLE] if name in too_fast else []
            if first["slots"] == POOLED and (name, first["metric"]) in over:
                known.append(Doubt.LOAD_OVER)
            if first["metric"] in (WALL, PROJECTED) and (name, first["slots"]) in does_less:
                known.append(Doubt.RATE_OVER)
            if self._unsettled and row_key(first) in self._unsettled:
                known.append(Doubt.NODE_TYPE)
            rows = [self._judged(draft, known) for draft in by_pairing]
            if any(row.get("verdict") == "over" for row in rows):
                over.add((name, first["metric"]))
            yield from _with_one_headline(rows)

    def _drafts(self, cell: Cell, labels: Row) -> Iterator[list[_Draft]]:
        """For each arm, kernel or campaign, one draft for each of its pairings."""
        comparison, workload, metric = self._comparison, labels["workload"], labels["metric"]
        if metric not in self._values:
            self._values[metric] = valid_values(self._trials, metric)
        versus, kind = comparison.references[workload], comparison.metrics[workload][metric]
        answers = cell.fullest and metric in comparison.headlines[workload]
        common = labels | {"unit": kind.unit, "slots": cell.slots, "versus": versus}
        sides = {name: side.measuring(self._values[metric]) for name, side in cell.sides.items()}
        references = sides[versus].by_pairing() if versus in sides else {}
        for name, side in sides.items():
            drafts = []
            for pairing, own in (pairings := side.by_pairing()).items():
                if len(pairings) > 1 and len(np.unique(own.load)) < cell.loads:
                    continue  # The pooled row would need the other pairing's slot counts.
                row: Row = common | {self._varied: name}
                row |= self._described(own, pairing, cell.loads)
                is_control = row["arm"] == comparison.design.control
                row["headline"] = answers and name != versus and not is_control
                if name == versus or not references:
                    drafts.append(_Draft(row))
                    continue
                question = Question(
                    workload=workload,
                    metric_name=metric,
                    metric=kind,
                    names=(name, versus),
                    own=own,
                    reference=references.get(pairing, sides[versus]),
                    loads=cell.loads,
                )
                units = self._examiner.units(question)
                drafts.append(_Draft(row | self._figures(question, units), question, units))
            if drafts:
                yield drafts
        for name in (name for name in comparison.order if name not in sides):
            row = common | {self._varied: name, "n": 0, "invalid": 0}
            if why := comparison.design.cannot_run.get(row["kernel"], {}).get(row["arm"]):
                yield [_Draft(row | {"withheld": why, "headline": answers and name != versus})]

    def _described(self, own: Side, pairing: str, loads: int) -> Row:
        valid = own.valid
        reason = self._reasons[own.row[-1]] if pairing == WHOLE else ""
        return {
            "n": len(valid),
            "mean": _mean(valid, loads),
            "invalid": int(self._failed[own.row].sum()),
            "emulated": self._emulated[own.row].any(),
            "pairing": pairing,
            "pairing_reason": reason or None,
        }

    def _figures(self, question: Question, units: Units) -> Row:
        overhead, difference = units.overhead_pct(question.metric), units.difference()
        figures: Row = {
            "overhead_pct": overhead.value,
            "ci_low_pct": overhead.low,
            "ci_high_pct": overhead.high,
            "difference": difference.value,
            "difference_low": difference.low,
            "difference_high": difference.high,
            "pairs": units.pairs,
            "replicated_by": units.kind,
            "replicates": difference.units,
        }
        if self._varied != "arm" and units.pairs:  # The mean is that of the nodes that ran both.
            figures["mean"] = float(units.own.mean())
        return figures

    def _is_too_fast(self, draft: _Draft) -> bool:
        question, units = draft.question, draft.units
        if not question or not units:
            return False
        main = main_metrics(self._comparison.metrics[question.workload])
        if question.metric_name not in (*main, PROJECTED):
            return False
        return self._examiner.lacks_proof_of_work(question, units.overhead_pct(question.metric))

    def _is_over_in_all_its_work(self, draft: _Draft) -> bool:
        if not (question := draft.question):
            return False
        is_whole = question.metric.better == "higher" or question.metric_name == "total_s"
        return is_whole and bool(draft.row["ci_low_pct"] > self._comparison.budget_pct)

    def _judged(self, draft: _Draft, known: list[Doubt]) -> Row:
        if not draft.question or not draft.units or np.isnan(draft.row["overhead_pct"]):
            return draft.row
        evidence = self._examiner.evidence(draft.question, draft.units, known)
        row = draft.row | verdicts.judged(evidence, self._comparison.budget_pct)
        row["doubts"] = frozenset(evidence.doubts)
        if row["arm"] == self._comparison.design.control:
            row["more_needed"] = None
        return row


def row_key(row: Row) -> RowKey:
    return tuple(row.get(name) or "" for name in ROW_KEYS)


def _with_one_headline(rows: list[Row]) -> list[Row]:
    """Of an arm's two pairings the sound one with more trials answers, and any that is over."""

    def standing(row: Row) -> tuple[bool, int]:
        return Doubt.FLATTERED not in row.get("doubts", ()), row.get("pairs") or 0

    best = max(rows, key=standing, default=None)
    return [
        row | {"headline": row["headline"] and (row is best or row.get("verdict") == "over")}
        for row in rows
    ]


def _mean(valid: Side, loads: int) -> float:
    """Nodes weigh the same, and so do slot counts."""
    if not len(valid):
        return np.nan
    means = by_unit(valid.node, valid, loads, valid.value)[1][0]
    return float((means if len(means) else means_by(valid.load, valid.value)[1][0]).mean())


def overhead_rows(
    trials: pd.DataFrame, comparison: Comparison, unsettled: Collection[RowKey] = ()
) -> list[Row]:
    """`trials` are `with_codes`. `unsettled` are the rows that pool a type which is not within.

    Beside the table's columns, a row that compares something has its `doubts`.
    """
    tabulator = _Tabulator(trials, comparison, unsettled)
    return [row for group in groups_of(trials, comparison) for row in tabulator.rows(group)]


def as_table(rows: list[Row]) -> pd.DataFrame:
    table = pd.DataFrame(rows, columns=COLUMNS)
    table["emulated"] = table["emulated"].eq(True)
    texts = dict.fromkeys(
        ["verdict", "replicated_by", "withheld", "pairing", "pairing_reason"], "str"
    )
    table = table.astype(COUNTS | texts | dict.fromkeys(FIGURES, "float") | {"headline": "bool"})
    return table.assign(**{n: table[n].astype("str").fillna("") for n in PLACES})
