"""The overhead table: one row per workload, metric, kernel, arm and slot count."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from heptare.analysis import verdicts
from heptare.analysis.cells import Cell, Group, groups_of
from heptare.analysis.comparison import PROJECTED, Comparison
from heptare.analysis.estimate import Samples
from heptare.analysis.evidence import Examiner, Question
from heptare.analysis.own_load import comparable_values
from heptare.analysis.pairs import Units, by_unit
from heptare.analysis.rows import POOLED, Gap, Row, RowKey, column_for, row_key
from heptare.analysis.sides import Codes, Side, means_by, valid_values
from heptare.core.spec import WHOLE
from heptare.inputs.campaign.protections import joined
from heptare.inputs.doubts import Doubt
from heptare.inputs.metrics import WALL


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
        self._failed = _Marked(trials["failure"] != "")
        self._emulated = _Marked(trials["emulated"])
        self._reasons = trials["pairing_reason"].array
        self._without = trials["without"].array
        self._unprotected = _Marked(trials["without"] != "")
        self._own_slots = trials["own_slots"].to_numpy()
        self._at_own_load = _Marked(trials["own_slots"] > 0)
        self._values: dict[str, Samples] = {}

    def rows(self, group: Group) -> Iterator[Row]:
        drafts = [
            by_pairing
            for metric in self._comparison.metrics[group.labels["workload"]]
            for cell in group.cells
            for by_pairing in self._drafts(cell, group.labels | {"metric": metric})
        ]
        # An arm that did less work is in doubt in all its metrics, and at all its slot counts.
        too_fast = {
            draft.row[self._varied]
            for by_pairing in drafts
            for draft in by_pairing
            if self._is_too_fast(draft)
        }
        # A benchmark of a set length has the same time in every arm, and does less in a slow one.
        does_less = {
            (draft.row[self._varied], draft.row["slots"])
            for by_pairing in drafts
            for draft in by_pairing
            if self._is_over_in_all_its_work(draft)
        }
        controls = {
            _case(draft.row): draft
            for by_pairing in drafts
            for draft in by_pairing
            if self._varied == "arm" and draft.row["arm"] == self._comparison.design.control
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
            rows = [
                self._judged(draft, known, controls.get(_case(draft.row))) for draft in by_pairing
            ]
            if any(row.get("verdict") == "over" for row in rows):
                over.add((name, first["metric"]))
            yield from _with_one_headline(rows)

    def _drafts(self, cell: Cell, labels: Row) -> Iterator[list[_Draft]]:
        """Yields a list for each arm, kernel or campaign, with one draft per pairing."""
        comparison, workload, metric = self._comparison, labels["workload"], labels["metric"]
        if metric not in self._values:
            self._values[metric] = comparable_values(self._trials, metric, comparison)
        versus, kind = comparison.references[workload], comparison.metrics[workload][metric]
        answers = cell.fullest and metric in comparison.headlines[workload]
        common = labels | {"unit": kind.unit, "slots": cell.slots, "versus": versus}
        sides = {name: side.measuring(self._values[metric]) for name, side in cell.sides.items()}
        references = sides[versus].by_pairing() if versus in sides else {}
        for name, side in sides.items():
            drafts, pairings = [], side.by_pairing()
            for pairing, subject in pairings.items():
                if len(pairings) > 1 and len(np.unique(subject.load)) < cell.loads:
                    continue  # The pooled row would need the other pairing's slot counts.
                row = common | self._described(subject, pairing, cell.loads)
                own = self._of_own_load(subject, metric, cell.loads)
                row[self._varied] = name
                is_control = row["arm"] == comparison.design.control
                row["headline"] = answers and name != versus and not is_control
                if name == versus or not references:
                    drafts.append(_Draft(row | own))
                    continue
                question = Question(
                    workload=workload,
                    metric_name=metric,
                    metric=kind,
                    names=(name, versus),
                    subject=subject,
                    reference=references.get(pairing, sides[versus]),
                    loads=cell.loads,
                )
                units = self._examiner.units(question)
                drafts.append(_Draft(row | self._figures(question, units) | own, question, units))
            if drafts:
                yield drafts
        for name in (name for name in comparison.order if name not in sides):
            row = common | {"n": 0, "invalid": 0, "headline": answers and name != versus}
            row[self._varied] = name
            if why := comparison.design.cannot_run.get(row["kernel"], {}).get(row["arm"]):
                yield [_Draft(row | {"withheld": why, "withheld_by": Gap.CANNOT_RUN})]

    def _described(self, subject: Side, pairing: str, loads: int) -> Row:
        valid = subject.valid
        reason = self._reasons[subject.row[-1]] if pairing == WHOLE else ""
        return {
            "n": len(valid),
            "mean": _mean(valid, loads),
            "invalid": len(self._failed.among(subject)),
            "emulated": len(self._emulated.among(subject)) > 0,
            "pairing": pairing,
            "pairing_reason": reason or None,
            "without": joined(self._without[self._unprotected.among(subject)].unique()) or None,
        }

    def _of_own_load(self, subject: Side, metric: str, loads: int) -> Row:
        """The mean is what a job really took, though the overhead is about the node's output."""
        if not len(rows := self._at_own_load.among(subject)):
            return {}
        measured = subject.measuring(valid_values(self._trials, metric))
        own_slots = int(self._own_slots[rows].min()) if loads == 1 else None
        return {"mean": _mean(measured.valid, loads), "own_slots": own_slots}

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
            figures["mean"] = float(units.subject.mean())
        return figures

    def _is_too_fast(self, draft: _Draft) -> bool:
        question, units = draft.question, draft.units
        if not question or not units:
            return False
        if not self._comparison.measures_work(question.workload, question.metric_name):
            return False
        return self._examiner.lacks_proof_of_work(question, units.overhead_pct(question.metric))

    def _is_over_in_all_its_work(self, draft: _Draft) -> bool:
        if not (question := draft.question):
            return False
        is_whole = question.metric.better == "higher" or question.metric_name == "total_s"
        return is_whole and bool(draft.row["ci_low_pct"] > self._comparison.budget_pct)

    def _judged(self, draft: _Draft, known: list[Doubt], control: _Draft | None) -> Row:
        if not draft.question or not draft.units or np.isnan(draft.row["overhead_pct"]):
            return draft.row
        if control and control.units:
            overhead = draft.units.overhead_pct(draft.question.metric)
            noise = control.units.overhead_pct(draft.question.metric)
            if verdicts.is_lucky(overhead, noise, self._comparison.budget_pct):
                known = [*known, Doubt.LUCKY]
        evidence = self._examiner.evidence(draft.question, draft.units, known)
        row = draft.row | verdicts.judged(evidence, self._comparison.budget_pct)
        row["doubts"] = frozenset(evidence.doubts)
        if row["arm"] == self._comparison.design.control:
            row["more_needed"] = None
        return row


class _Marked:
    """Some of the trials. Mostly there are none, and then no side has to be searched."""

    def __init__(self, marked: "pd.Series[bool]") -> None:
        self._marked = marked.to_numpy() if marked.any() else None

    def among(self, side: Side) -> Codes:
        return side.row[:0] if self._marked is None else side.row[self._marked[side.row]]


def _case(row: Row) -> tuple[str, int | str, str | None]:
    """What the rows of a group's arms share if they were measured side by side."""
    return row["metric"], row["slots"], row.get("pairing")


def answering_rows(by_pairing: list[Row]) -> list[Row]:
    """Chooses among the rows of an arm's pairings.

    It is the row that is not flattered and has more pairs. A row that is over answers too.
    """

    def merit(row: Row) -> tuple[bool, int]:
        return Doubt.FLATTERED not in (row.get("doubts") or ()), row.get("pairs") or 0

    best = max(by_pairing, key=merit, default=None)
    return [row for row in by_pairing if row is best or row.get("verdict") == "over"]


def _with_one_headline(by_pairing: list[Row]) -> list[Row]:
    answering = [row.get("pairing") for row in answering_rows(by_pairing)]
    return [
        row | {"headline": row["headline"] and row.get("pairing") in answering}
        for row in by_pairing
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
    """Compares the trials, which must come from `with_codes`.

    `unsettled` names the rows that pool a node type which is not within the budget.
    """
    tabulator = _Tabulator(trials, comparison, unsettled)
    return [row for group in groups_of(trials, comparison) for row in tabulator.rows(group)]
