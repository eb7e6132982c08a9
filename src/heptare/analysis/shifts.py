"""Whether a kernel, or a later campaign, makes an arm dearer against its baseline."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from heptare.analysis.comparison import Comparison
from heptare.analysis.pairs import boot_units, in_same_blocks
from heptare.analysis.sides import Side, means_by, valid_values, varies
from heptare.analysis.table import Row, column_for, groups_of
from heptare.plan.prospects import MIN_BOOTS

COLUMNS = [
    *("campaign", "node", "node_type", "workload", "metric", "kernel", "arm", "slots", "versus"),
    *("change_points", "low_points", "high_points", "replicated_by", "replicates", "finding"),
]


def overhead_shifts(trials: pd.DataFrame, arms: Comparison, across: Comparison) -> pd.DataFrame:
    """The change of each headline overhead, in percentage points."""
    found: dict[tuple[tuple[str, object], ...], dict[str, Side]] = {}
    for labels, side in _overheads(trials, arms):
        varied = labels.pop(across.varied)
        found.setdefault(tuple(labels.items()), {})[varied] = side
    cpu, emulated = trials["node_type"].cat.codes.to_numpy(), trials["emulated"].to_numpy()
    rows = []
    for key, sides in found.items():
        labels = {column_for(name): value for name, value in key}
        versus = across.references[str(labels["workload"])]
        for name in (
            each for each in across.order if each != versus and {each, versus} <= {*sides}
        ):
            units = boot_units(sides[name], sides[versus], 1)
            change = units.difference()
            both = np.concatenate([sides[name].row, sides[versus].row])
            unlike = units.pairs is None and varies(cpu[both])
            sound = change.units >= MIN_BOOTS and not unlike and not emulated[both].any()
            finding = "dearer" if change.low > 0 else "cheaper" if change.high < 0 else "not seen"
            figures = [change.value, change.low, change.high, units.kind, change.units]
            row = dict(zip(COLUMNS[9:], [*figures, finding if sound else None], strict=True))
            rows.append({**labels, column_for(across.varied): name, "versus": versus, **row})
    return pd.DataFrame(rows, columns=COLUMNS).dropna(subset="change_points")


def _overheads(trials: pd.DataFrame, arms: Comparison) -> Iterator[tuple[Row, Side]]:
    """For each arm at the fullest load, its overhead in each boot."""
    values = {m: valid_values(trials, m) for own in arms.headlines.values() for m in set(own)}
    for group in groups_of(trials, arms):
        workload = group.labels["workload"]
        baseline = arms.references[workload]
        for cell in (each for each in group.cells if each.fullest and baseline in each.sides):
            for metric in arms.headlines[workload]:
                sides = {arm: side.measuring(values[metric]) for arm, side in cell.sides.items()}
                base = sides.pop(baseline)
                rate = arms.metrics[workload][metric].better == "higher"
                for arm in (name for name in sides if name != arms.design.control):
                    pairing, side = max(sides[arm].by_pairing().items(), key=lambda p: len(p[1]))
                    alike = base.by_pairing().get(pairing, base)
                    own, other = in_same_blocks(side, alike) or (side.valid, alike.valid)
                    labels = {**group.labels, "metric": metric, "arm": arm, "slots": cell.slots}
                    yield labels, _by_boot(other, own) if rate else _by_boot(own, other)


def _by_boot(cost: Side, base: Side) -> Side:
    (boots, (costs,)), (others, (bases,)) = (means_by(s.boot, s.value) for s in (cost, base))
    _, at, other_at = np.intersect1d(boots, others, return_indices=True)
    first = np.sort(np.unique(cost.boot, return_index=True)[1])
    ratios = costs[at] / np.where(bases[other_at] > 0, bases[other_at], np.nan)
    return replace(cost[first[at]], value=100 * (ratios - 1))
