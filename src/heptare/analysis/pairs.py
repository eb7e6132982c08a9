"""Sets two sides against each other, and decides what the independent units are."""

from dataclasses import dataclass, replace

import numpy as np

from heptare.analysis import estimate
from heptare.analysis.estimate import Estimate, Samples
from heptare.analysis.sides import NO_BLOCK, Codes, Side, means_by, varies
from heptare.inputs.metrics import Metric
from heptare.plan.prospects import MIN_BOOTS

LOADS = 1 << 20  # more than there can be


@dataclass(frozen=True)
class Units:
    """One mean for each independent unit of each side."""

    own: Samples
    reference: Samples
    kind: str
    pairs: int | None = None  # None where the sides are not paired
    first: int | None = None  # so many decided how many more there would be
    sequential: bool = False  # whether the units so far decided, again and again, to go on
    in_blocks: bool = False  # whether the sides ran minutes apart, in shuffled order
    other_nodes: bool = False  # whether a difference between nodes can pass for a cost

    def overhead_pct(self, metric: Metric) -> Estimate:
        """For a rate it is the extra time, so that positive is always worse."""
        sides = (self.own, self.reference)
        cost, base = sides if metric.better == "lower" else sides[::-1]
        if not metric.better or (len(cost) and cost.mean() < 0):
            return estimate.NO_ESTIMATE
        if self.pairs is None:
            found = estimate.unpaired_overhead_pct(cost, base)
        else:
            found = estimate.paired_overhead_pct(cost, base, self.first)
        return replace(self._widened(found), floor=-100)  # no job takes less than no time

    def difference(self) -> Estimate:
        if self.pairs is None:
            return estimate.unpaired_difference(self.own, self.reference)
        return self._widened(estimate.paired_difference(self.own, self.reference, self.first))

    def _widened(self, found: Estimate) -> Estimate:
        return replace(found, level=estimate.SEQUENTIAL_LEVEL) if self.sequential else found


def by_unit(units: Codes, side: Side, loads: int, *values: Samples) -> tuple[Codes, list[Samples]]:
    """The units that have all `loads` slot counts, and their means over those."""
    if loads == 1:  # a number and "full" can be the same slot count
        return means_by(units, *values)
    cells, means = means_by(units * LOADS + side.load, *values)
    names, overall = means_by(cells // LOADS, *means)
    complete = np.bincount(cells // LOADS)[names] == loads
    return names[complete], [each[complete] for each in overall]


def in_same_blocks(own: Side, reference: Side) -> tuple[Side, Side] | None:
    """The valid pairs, or None if the two never shared a block."""
    if not len(reference):
        return None
    if (repeated := np.diff(reference.block) == 0).any():  # a table's round may hold several runs
        means = means_by(reference.block, reference.value)[1][0]
        reference = replace(reference[np.r_[True, ~repeated]], value=means)
    whole = not (np.isnan(own.value).any() or np.isnan(reference.value).any())
    if whole and np.array_equal(own.block, reference.block) and own.block[0] != NO_BLOCK:
        return own, reference
    at = np.minimum(np.searchsorted(reference.block, own.block), len(reference) - 1)
    shared = (reference.block[at] == own.block) & (own.block != NO_BLOCK)
    if not shared.any():
        return None
    valid = shared & ~np.isnan(own.value) & ~np.isnan(reference.value[at])
    return own[valid], reference[at[valid]]


def arm_units(own: Side, baseline: Side, loads: int, *, apart: bool) -> Units:
    """Blocks on one node share that node's quirks, so with several nodes the node is the unit."""
    if not apart and (pairs := in_same_blocks(own, baseline)):
        return replace(_paired(*pairs, loads), in_blocks=True)
    own, baseline = own.valid, baseline.valid
    if len(shared := np.intersect1d(own.node, baseline.node)):
        own, baseline = own[np.isin(own.node, shared)], baseline[np.isin(baseline.node, shared)]
    if len(shared) > 1:
        return _unit_by_unit(own, baseline, "node", loads, 1)
    if varies(own.node, baseline.node):
        return _unit_by_unit(own, baseline, "node", loads, None)
    return _unit_by_unit(own, baseline, "round", loads, None)


def boot_units(own: Side, reference: Side, loads: int) -> Units:
    """For kernels and campaigns, which share no block: all trials of one boot share its luck."""
    own, reference = own.valid, reference.valid
    if varies(own.node, reference.node):
        return _unit_by_unit(own, reference, "node", loads, MIN_BOOTS)
    return _unit_by_unit(own, reference, "boot", loads, None)


def _paired(own: Side, baseline: Side, loads: int) -> Units:
    kind = "node" if varies(own.node) else "round"
    units = getattr(own, kind)
    values = own.value, baseline.value, own.later_stage.astype(float)
    names, (cost, base, later) = by_unit(units, own, loads, *values)
    pairs = len(own) if loads == 1 else int(np.isin(units, names).sum())
    if kind == "node" or not later.any():
        sequential = kind == "round" and bool(own.sequential.any())
        return Units(cost, base, kind, pairs, sequential=sequential)
    order = np.argsort(later > 0, kind="stable")
    return Units(cost[order], base[order], kind, pairs, int((later == 0).sum()))


def _unit_by_unit(own: Side, other: Side, kind: str, loads: int, enough: int | None) -> Units:
    """Paired by unit if both sides have the same units, or `enough` in common."""
    (names, (cost,)), (others, (base,)) = (
        by_unit(getattr(side, kind), side, loads, side.value) for side in (own, other)
    )
    if enough is not None:
        common, at, other_at = np.intersect1d(names, others, return_indices=True)
        if len(common) >= enough or len(common) == len(names) == len(others):
            return Units(cost[at], base[other_at], kind, len(common))
    return Units(cost, base, kind, other_nodes=kind == "node")
