"""Sets two sides against each other, and decides what the independent units are."""

from dataclasses import dataclass, replace

import numpy as np

from heptare.analysis import estimate
from heptare.analysis.estimate import Estimate, Samples
from heptare.analysis.sides import NO_BLOCK, Codes, Side, means_by, varies
from heptare.inputs.metrics import Metric
from heptare.plan.prospects import MIN_BOOTS

LOADS = 1 << 20  # No campaign has this many slot counts.


@dataclass(frozen=True)
class Units:
    """One mean for each independent unit of each side."""

    subject: Samples
    reference: Samples
    kind: str  # what a unit is: a round, a node or a boot
    pairs: int | None = None  # None where the sides are not paired
    first: int | None = None  # how many units decided the number of further ones
    sequential: bool = False  # whether the units so far decided, again and again, to go on
    in_blocks: bool = False  # whether the sides ran minutes apart, in shuffled order
    other_nodes: bool = False  # whether a difference between nodes can pass for a cost

    def overhead_pct(self, metric: Metric) -> Estimate:
        """The overhead of a rate is the extra time, so that positive is always worse."""
        sides = (self.subject, self.reference)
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
            return estimate.unpaired_difference(self.subject, self.reference)
        return self._widened(estimate.paired_difference(self.subject, self.reference, self.first))

    def _widened(self, found: Estimate) -> Estimate:
        return replace(found, level=estimate.SEQUENTIAL_LEVEL) if self.sequential else found


def by_unit(units: Codes, side: Side, loads: int, *values: Samples) -> tuple[Codes, list[Samples]]:
    """Returns the units that have all `loads` slot counts, and their means over those."""
    if loads == 1:  # a number and "full" can be the same slot count
        return means_by(units, *values)
    cells, means = means_by(units * LOADS + side.load, *values)
    names, overall = means_by(cells // LOADS, *means)
    complete = np.bincount(cells // LOADS)[names] == loads
    return names[complete], [column[complete] for column in overall]


def in_same_blocks(subject: Side, reference: Side) -> tuple[Side, Side] | None:
    """Returns the valid pairs, or None if the two never shared a block."""
    if not len(reference):
        return None
    if (repeated := np.diff(reference.block) == 0).any():  # a table's round may hold several runs
        means = means_by(reference.block, reference.value)[1][0]
        reference = replace(reference[np.r_[True, ~repeated]], value=means)
    whole = not (np.isnan(subject.value).any() or np.isnan(reference.value).any())
    if whole and np.array_equal(subject.block, reference.block) and subject.block[0] != NO_BLOCK:
        return subject, reference
    at = np.minimum(np.searchsorted(reference.block, subject.block), len(reference) - 1)
    shared = (reference.block[at] == subject.block) & (subject.block != NO_BLOCK)
    if not shared.any():
        return None
    valid = shared & ~np.isnan(subject.value) & ~np.isnan(reference.value[at])
    return subject[valid], reference[at[valid]]


def arm_units(subject: Side, baseline: Side, loads: int, *, scheduler_started: bool) -> Units:
    """Blocks on one node share that node's quirks, so with several nodes the node is the unit."""
    if not scheduler_started and (pairs := in_same_blocks(subject, baseline)):
        return replace(_paired(*pairs, loads), in_blocks=True)
    subject, baseline = subject.valid, baseline.valid
    if len(shared := np.intersect1d(subject.node, baseline.node)):
        subject, baseline = (
            subject[np.isin(subject.node, shared)],
            baseline[np.isin(baseline.node, shared)],
        )
    if len(shared) > 1:
        return _unit_by_unit(subject, baseline, "node", loads, 1)
    if varies(subject.node, baseline.node):
        return _unit_by_unit(subject, baseline, "node", loads, None)
    return _unit_by_unit(subject, baseline, "round", loads, None)


def boot_units(subject: Side, reference: Side, loads: int) -> Units:
    """Kernels and campaigns share no block. The trials of one boot are alike, and make a unit."""
    subject, reference = subject.valid, reference.valid
    if varies(subject.node, reference.node):
        return _unit_by_unit(subject, reference, "node", loads, MIN_BOOTS)
    return _unit_by_unit(subject, reference, "boot", loads, None)


def _paired(subject: Side, baseline: Side, loads: int) -> Units:
    kind = "node" if varies(subject.node) else "round"
    units = getattr(subject, kind)
    names, (cost, base) = by_unit(units, subject, loads, subject.value, baseline.value)
    pairs = len(subject) if loads == 1 else int(np.isin(units, names).sum())
    later = np.zeros(len(names))
    if subject.later_stage.any():
        _, (later,) = by_unit(units, subject, loads, subject.later_stage.astype(float))
    if kind == "node" or not later.any():
        sequential = kind == "round" and bool(subject.sequential.any())
        return Units(cost, base, kind, pairs, sequential=sequential)
    order = np.argsort(later > 0, kind="stable")
    return Units(cost[order], base[order], kind, pairs, int((later == 0).sum()))


def _unit_by_unit(subject: Side, other: Side, kind: str, loads: int, enough: int | None) -> Units:
    """Pairs the sides by unit if both have the same units, or `enough` in common."""
    (names, (cost,)), (others, (base,)) = (
        by_unit(getattr(side, kind), side, loads, side.value) for side in (subject, other)
    )
    if enough is not None:
        common, at, other_at = np.intersect1d(names, others, return_indices=True)
        if len(common) >= enough or len(common) == len(names) == len(others):
            return Units(cost[at], base[other_at], kind, len(common))
    return Units(cost, base, kind, other_nodes=kind == "node")
