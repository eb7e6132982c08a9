"""Whether a kernel, or a later campaign, makes an arm more expensive against its baseline."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Literal, TypedDict, cast

import numpy as np
import pandas as pd

from heptare.analysis.cells import groups_of
from heptare.analysis.comparison import Comparison
from heptare.analysis.estimate import Estimate
from heptare.analysis.own_load import comparable_values
from heptare.analysis.pairs import boot_units, in_same_blocks
from heptare.analysis.rows import Row, as_table, column_for
from heptare.analysis.sides import Side, means_by, varies
from heptare.plan.prospects import MIN_BOOTS

Finding = Literal["dearer", "cheaper", "not seen"]


class Shift(TypedDict, total=False):
    """The change of one headline overhead, in percentage points."""

    campaign: str
    node: str
    node_type: str
    workload: str
    metric: str
    kernel: str
    arm: str
    slots: int | str
    versus: str
    change_points: float
    low_points: float
    high_points: float
    replicated_by: str
    replicates: int
    finding: Finding | None  # None if the sides are emulated, too few or unlike


def overhead_shifts(trials: pd.DataFrame, arms: Comparison, across: Comparison) -> pd.DataFrame:
    varied = column_for(across.varied)
    found: dict[tuple[tuple[str, object], ...], dict[str, Side]] = {}
    for labels, side in _overheads(trials, arms):
        fixed = tuple((column, value) for column, value in labels.items() if column != varied)
        found.setdefault(fixed, {})[labels[varied]] = side
    cpu, emulated = trials["node_type"].cat.codes.to_numpy(), trials["emulated"].to_numpy()
    rows = []
    for fixed, sides in found.items():
        common = cast(Shift, dict(fixed))
        versus = across.references[common["workload"]]
        for name in across.order:
            if name == versus or name not in sides or versus not in sides:
                continue
            units = boot_units(sides[name], sides[versus], 1)
            change = units.difference()
            both = np.concatenate([sides[name].row, sides[versus].row])
            unlike = units.pairs is None and varies(cpu[both])
            sound = change.units >= MIN_BOOTS and not unlike and not emulated[both].any()
            row = common | {
                "versus": versus,
                "change_points": change.value,
                "low_points": change.low,
                "high_points": change.high,
                "replicated_by": units.kind,
                "replicates": change.units,
                "finding": _finding(change) if sound else None,
            }
            row[varied] = name
            rows.append(row)
    return as_table(rows, Shift).dropna(subset="change_points")


def _finding(change: Estimate) -> Finding:
    if change.low > 0:
        return "dearer"
    return "cheaper" if change.high < 0 else "not seen"


def _overheads(trials: pd.DataFrame, arms: Comparison) -> Iterator[tuple[Row, Side]]:
    """Yields each arm at the fullest load, with its overhead in each boot."""
    metrics = {metric for names in arms.headlines.values() for metric in names}
    values = {metric: comparable_values(trials, metric, arms) for metric in metrics}
    for group in groups_of(trials, arms):
        workload = group.labels["workload"]
        baseline = arms.references[workload]
        for cell in (cell for cell in group.cells if cell.fullest and baseline in cell.sides):
            for metric in arms.headlines[workload]:
                sides = {arm: side.measuring(values[metric]) for arm, side in cell.sides.items()}
                base = sides.pop(baseline)
                rate = arms.metrics[workload][metric].better == "higher"
                for arm in (name for name in sides if name != arms.design.control):
                    pairing, side = max(sides[arm].by_pairing().items(), key=lambda p: len(p[1]))
                    alike = base.by_pairing().get(pairing, base)
                    subject, other = in_same_blocks(side, alike) or (side.valid, alike.valid)
                    labels = group.labels | {"metric": metric, "arm": arm, "slots": cell.slots}
                    yield labels, _by_boot(other, subject) if rate else _by_boot(subject, other)


def _by_boot(cost: Side, base: Side) -> Side:
    (boots, (costs,)), (others, (bases,)) = (means_by(s.boot, s.value) for s in (cost, base))
    _, at, other_at = np.intersect1d(boots, others, return_indices=True)
    first = np.sort(np.unique(cost.boot, return_index=True)[1])
    ratios = costs[at] / np.where(bases[other_at] > 0, bases[other_at], np.nan)
    return replace(cost[first[at]], value=100 * (ratios - 1))
