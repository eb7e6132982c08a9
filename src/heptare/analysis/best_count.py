"""The best slot count, and its interval.

The best count is the smallest that yields 98% of the most jobs per hour that any count yields. Its
interval holds every count that the data cannot rule out, whether it was run or not. For those
that were not, it assumes that a job never gets faster with more neighbours, and that the curve has
one peak.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from heptare.analysis.estimate import LEVEL, Samples
from heptare.analysis.sides import Codes, Mask

GOOD_ENOUGH = 0.98  # of the most jobs per hour
# A curve has levelled off if it gains next to nothing from this share of its last count onwards.
LEVEL_FROM = 0.8
# Turns begin with cold caches, so their times and those of whole trials may differ by this much.
OTHER_PAIRING_MARGIN = 0.05


@dataclass(frozen=True, kw_only=True)
class BestCount:
    at: int  # its place among the counts that were run
    low: int
    high: int
    may_be_fewer: bool  # than the lowest count that was run
    may_be_more: bool  # than the highest


def least_ratios(node_s: Samples, in_turns: Mask) -> Samples:
    """For each two slot counts, a lower bound of the first's jobs per hour over the second's.

    `node_s` has a row for each unit. Two counts are compared within the units that ran both, by
    Student's t on the logarithms, and the bound is 0 if those are fewer than two. All bounds that
    concern one count hold together (Bonferroni).
    """
    ran = (~np.isnan(node_s)).astype(float)
    logs = np.nan_to_num(-np.log(node_s))
    units = ran.T @ ran
    enough = np.where(units > 1, units, np.nan)
    sums, squares = logs.T @ ran, (logs**2).T @ ran
    means = (sums - sums.T) / enough
    residuals = np.maximum(squares + squares.T - 2 * logs.T @ logs - enough * means**2, 0)
    tail = (1 - LEVEL) / 2 / max(len(units) - 1, 1)
    margins = stdtrit(enough - 1, 1 - tail) * np.sqrt(residuals / (enough - 1) / enough)
    margins += OTHER_PAIRING_MARGIN * (in_turns[:, None] != in_turns)
    return np.asarray(np.nan_to_num(np.exp(means - margins)))


def best_count(slots: Codes, jobs_per_hour: Samples, least: Samples, cpus_full: Mask) -> BestCount:
    """`least` comes from `least_ratios`. Where the CPUs are full, no higher count yields more."""
    last = len(slots) - 1
    beaten = np.asarray(GOOD_ENOUGH * least.max(axis=0) > 1)
    is_as_good = least >= GOOD_ENOUGH
    contenders = [at for at in range(len(slots)) if not beaten[at]] or [last]
    ends_the_search = cpus_full & ~beaten
    top = next(
        (at for at in contenders if ends_the_search[at] or is_as_good[at, at + 1 :].all()),
        contenders[-1],
    )
    bottom = contenders[0]

    low = int(slots[bottom])
    if bottom > 0:
        # No count between the two yields more for each slot than the lower one does.
        needed = slots[bottom - 1] * GOOD_ENOUGH * least[:, bottom - 1].max()
        low = min(low, math.ceil(needed - 1e-9))
    high = int(slots[top]) if top == last or ends_the_search[top] else int(slots[top + 1]) - 1

    has_levelled = is_as_good[slots <= LEVEL_FROM * slots[last], last].any()
    may_be_more = not (ends_the_search.any() or beaten[last] or has_levelled)
    first_good = int(np.argmax(jobs_per_hour >= GOOD_ENOUGH * jobs_per_hour.max()))
    return BestCount(
        at=min(max(first_good, bottom), top),
        low=low,
        high=int(slots[last]) if may_be_more else high,
        may_be_fewer=bottom == 0 and bool(slots[0] > 1),
        may_be_more=may_be_more,
    )
