"""The overhead table: one row per workload, metric, kernel, arm and slot count."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from heptare.analysis import verdicts
from heptare.analysis.comparison import PROJECTED, Comparison
from heptare.analysis.estimate import Samples
from heptare.analysis.pairs import Units, arm_units, boot_units, by_unit
from heptare.analysis.sides import Codes, Side, all_of, means_by, valid_values, varies
from heptare.inputs.metrics import Metric
from heptare.node.spec import FULL, WHOLE
from heptare.node.turn_rules import MAX_UNSEEN_OF_BUDGET
from heptare.plan.prospects import LEAST_BOOTS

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

UNSEEN = ("unseen_share", "unseen_loop_share")
OF_THE_LOOP = ("loop_s", "steady_s", PROJECTED)

Row = dict[Any, Any]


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
    full = (trials["load"] == FULL).to_numpy()
    place = {name: at for at, name in enumerate(comparison.order)}
    names = trials[comparison.varied].cat
    varied = np.array([place.get(name, -1) for name in names.categories], int)[names.codes]

    def sides(rows: Codes) -> dict[str, Side]:
        return {comparison.order[at]: everything[own] for at, own in _split(rows, varied)}

    found = trials.groupby(comparison.fixed).indices
    known = [{n: at for at, n in enumerate(trials[c].cat.categories)} for c in comparison.fixed]
    for key in sorted(found, key=lambda key: list(map(dict.get, known, key))):  # type: ignore[call-overload]
        rows = np.asarray(found[key])
        most = slots[rows].max()
        cells = [
            Cell(count, 1, bool(count == most or full[own].any()), sides(own))
            for count, own in _split(rows, slots)
        ]
        if len(cells) > 1:
            cells.append(Cell(POOLED, len(pd.unique(everything.load[rows])), False, sides(rows)))
        yield Group(dict(zip(comparison.fixed, key, strict=True)), cells)  # type: ignore[call-overload]


def _split(rows: Codes, by: Codes) -> Iterator[tuple[int, Codes]]:
    order = np.argsort(by[rows], kind="stable")
    ordered = by[rows][order]
    starts = np.flatnonzero(np.diff(ordered)) + 1
    return zip(ordered[np.r_[0, starts]].tolist(), np.split(rows[order], starts), strict=True)


@dataclass
class _Tabulator:
    trials: pd.DataFrame
    comparison: Comparison
    _values: dict[str, Samples] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._failed = (self.trials["failure"] != "").to_numpy()
        self._emulated = self.trials["emulated"].to_numpy()
        self._reasons = self.trials["pairing_reason"].array
        self._unseen = {name: self.trials[name].to_numpy() for name in UNSEEN}
        self._cpu, self._release = (
            self.trials[name].cat.codes.to_numpy() for name in ("node_type", "release")
        )

    def rows(self, group: Group) -> Iterator[Row]:
        labels = {column_for(name): value for name, value in group.labels.items()}
        workload = labels["workload"]
        failing = {
            name: verdicts.INVALID
            for name, side in group.cells[-1].sides.items()
            if self._failed[side.row].any()
        }
        for name, metric in self.comparison.metrics[workload].items():
            if name not in self._values:
                self._values[name] = valid_values(self.trials, name)
            over: dict[str, str] = {}
            for cell in group.cells:
                common = {**labels, "metric": name, "unit": metric.unit, "slots": cell.slots}
                common["headline"] = cell.fullest and name in self.comparison.headlines[workload]
                never = (over if cell.slots == POOLED else {}) | failing
                for varied, row in self._cell_rows(cell, common, metric, never):
                    over |= {varied: verdicts.LOAD_OVER} if row.get("verdict") == "over" else {}
                    yield row

    def _cell_rows(
        self, cell: Cell, common: Row, metric: Metric, never_within: dict[str, str]
    ) -> Iterator[tuple[str, Row]]:
        comparison = self.comparison
        versus = comparison.references[common["workload"]]
        sides = {
            n: side.measuring(self._values[common["metric"]]) for n, side in cell.sides.items()
        }
        references = sides[versus].by_pairing() if versus in sides else {}
        for name, side in sides.items():
            rows = []
            for pairing, own in (pairings := side.by_pairing()).items():
                if len(pairings) > 1 and len(np.unique(own.load)) < cell.loads:
                    continue  # the pooled row would need the other pairing's slot counts
                row: Row = common | {column_for(comparison.varied): name, "versus": versus}
                row |= self._described(own, pairing, cell.loads)
                control = row["arm"] == comparison.design.control
                row["headline"] &= name != versus and not control
                if name != versus and references:
                    never = comparison.never_within.get((row["workload"], row["arm"]))
                    never = never_within.get(name, never)
                    reference = references.get(pairing, sides[versus])
                    row |= self._compared(row, own, reference, cell.loads, metric, never)
                    row |= {"more_needed": None} if control else {}
                rows.append(row)
            yield from ((name, row) for row in _with_one_headline(rows))
        for name in (each for each in comparison.order if each not in sides):
            row = common | {column_for(comparison.varied): name, "versus": versus, "n": 0}
            if why := comparison.design.cannot_run.get(row["kernel"], {}).get(row["arm"]):
                headline = row["headline"] and name != versus
                yield name, row | {"invalid": 0, "withheld": why, "headline": headline}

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

    def _compared(
        self, row: Row, own: Side, reference: Side, loads: int, metric: Metric, never: str | None
    ) -> Row:
        comparison = self.comparison
        if comparison.varied == "arm":
            apart = not {row["arm"], row["versus"]}.isdisjoint(comparison.design.apart)
            units = arm_units(own, reference, loads, apart=apart)
        else:
            units = boot_units(own, reference, loads)
        overhead, difference = units.overhead_pct(metric), units.difference()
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
        if comparison.varied != "arm" and units.pairs:  # of the nodes that ran both
            figures["mean"] = float(units.own.mean())
        if np.isnan(overhead.value):
            return figures
        if reason := self._no_verdict(row, own, reference, units):
            return figures | {"withheld": reason}
        if comparison.guessed and overhead.value < -comparison.budget_pct:  # over, the other way
            never = never or verdicts.GUESSED
        blur_pct = verdicts.rounding_pct(own.valid.value, reference.valid.value)
        return figures | verdicts.judged(overhead, comparison.budget_pct, never, blur_pct)

    def _no_verdict(self, row: Row, own: Side, reference: Side, units: Units) -> str | None:
        if row["metric"] == PROJECTED and row["workload"] in self.comparison.unprojected:
            return self.comparison.unprojected[row["workload"]]
        if own.in_turns.any() != reference.in_turns.any():
            return verdicts.OTHER_PAIRING
        if cause := self._flattering(row["metric"], own) or self._flattering(
            row["metric"], reference
        ):
            return f"{verdicts.FLATTERED}: {cause}"
        if self._emulated[own.row].any() or self._emulated[reference.row].any():
            return verdicts.EMULATED
        if units.pairs is None and varies(self._cpu[own.row], self._cpu[reference.row]):
            return verdicts.OTHER_CPUS
        if self.comparison.varied == "arm":  # a budget is a share of a job's time
            return verdicts.NO_JOB if row["workload"] in self.comparison.design.starting else None
        if sorted([row["kernel"], row["versus"]]) in self.comparison.design.same_kernels:
            return verdicts.SAME_KERNEL
        if varies(self._release[own.row]) or varies(self._release[reference.row]):
            return verdicts.MIXED_RELEASES
        few = min(len(units.own), len(units.reference)) < LEAST_BOOTS
        return verdicts.FEW_BOOTS if few else None

    def _flattering(self, metric: str, side: Side) -> str | None:
        """The cause, if the pairing may have left out a part of the side's time that matters."""
        shares = self._unseen[UNSEEN[metric in OF_THE_LOOP]][side.row]
        if np.isnan(shares).all():
            return None
        if 100 * np.nanmean(shares) <= MAX_UNSEEN_OF_BUDGET * self.comparison.budget_pct:
            return None
        return str(self.trials["unseen_cause"].iloc[side.row[np.nanargmax(shares)]])


def _with_one_headline(rows: list[Row]) -> list[Row]:
    """Of an arm's two pairings the sound one with more trials answers, and any that is over."""

    def standing(row: Row) -> tuple[bool, int]:
        return not str(row.get("withheld")).startswith(verdicts.FLATTERED), row.get("pairs") or 0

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


def overhead_table(trials: pd.DataFrame, comparison: Comparison) -> pd.DataFrame:
    """`trials` are `with_codes`."""
    tabulator = _Tabulator(trials, comparison)
    return as_table(
        [row for group in groups_of(trials, comparison) for row in tabulator.rows(group)]
    )


def as_table(rows: list[Row]) -> pd.DataFrame:
    table = pd.DataFrame(rows, columns=COLUMNS)
    table["emulated"] = table["emulated"].eq(True)
    texts = dict.fromkeys(
        ["verdict", "replicated_by", "withheld", "pairing", "pairing_reason"], "str"
    )
    table = table.astype(COUNTS | texts | dict.fromkeys(FIGURES, "float") | {"headline": "bool"})
    return table.assign(**{n: table[n].astype("str").fillna("") for n in PLACES})
