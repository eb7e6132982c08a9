"""Estimates from jobs that were given their arms at random."""

import math

import numpy as np
import pandas as pd
from scipy.special import ndtri

from heptare.analysis.estimate import LEVEL, NO_ESTIMATE, Estimate

POWER = 0.8


def overhead_in_groups_pct(arm: "pd.Series[float]", baseline: "pd.Series[float]") -> Estimate:
    """The ratio of mean times within like groups, minus one. Each side is indexed by its groups.

    Groups weigh as in Mantel and Haenszel's ratio, n m / (n + m), so long jobs count for more, as
    in node-hours. Each group's variance is the larger of two: Welch's, which is too small when a
    few jobs miss the long tail, and the pooled one, which is too small when an arm varies more.
    """
    sides = [side.groupby(level=0).agg(["count", "mean", "var"]) for side in (arm, baseline)]
    both = sides[0].index.intersection(sides[1].index)
    (n, mean, variance), (m, base, base_variance) = (s.loc[both].to_numpy(float).T for s in sides)
    weight = n * m / (n + m)
    if not (weight @ base > 0 and weight @ mean > 0):
        return NO_ESTIMATE
    ratio, jobs = float(weight @ mean / (weight @ base)), int((n + m).sum())
    mean, variance = mean / ratio, variance / ratio**2
    squares = np.nan_to_num((n - 1) * variance) + np.nan_to_num((m - 1) * base_variance)
    pooled = weight * (squares + weight * (mean - base) ** 2) / (n + m - 1)
    unpooled = weight**2 * (variance / n + base_variance / m) > pooled  # False for NaN
    terms = np.r_[
        (weight**2 * variance / n)[unpooled],
        (weight**2 * base_variance / m)[unpooled],
        pooled[~unpooled],
    ]
    freedoms = np.r_[n[unpooled] - 1, m[unpooled] - 1, (n + m - 1)[~unpooled]]
    if freedoms.sum() < 3 or not terms.sum() > 0:
        return Estimate(100 * (ratio - 1), math.nan, jobs)
    if not unpooled.any():  # the ratio was fitted to these very differences
        terms = terms * freedoms.sum() / (freedoms.sum() - 1)
    error_pct = 100 * ratio * math.sqrt(terms.sum()) / float(weight @ base)
    freedom = float(terms.sum() ** 2 / (terms**2 / freedoms).sum())
    return Estimate(100 * (ratio - 1), error_pct * math.sqrt(jobs), jobs, freedom)


def growth_to_see(overhead: Estimate, budget_pct: float) -> float:
    """How many times these jobs would show, 4 times in 5, that a free arm is within the budget."""
    reach = float(ndtri((1 + LEVEL) / 2) + ndtri(POWER))
    return (reach * overhead.spread / budget_pct) ** 2 / overhead.units


def share_difference_pct(arm: tuple[int, int], baseline: tuple[int, int]) -> tuple[float, ...]:
    """The difference of two shares, each given as (events, jobs), with Newcombe's interval."""
    from scipy.stats import binomtest  # slow to import

    (p, p_low, p_high), (q, q_low, q_high) = (
        (events / jobs, *binomtest(events, jobs).proportion_ci(LEVEL, "wilson"))
        for events, jobs in (arm, baseline)
    )
    below, above = math.hypot(p - p_low, q_high - q), math.hypot(p_high - p, q - q_low)
    return 100 * (p - q), 100 * (p - q - below), 100 * (p - q + above)


def more_often(arm: tuple[int, int], baseline: tuple[int, int]) -> bool:
    """Fisher's exact test of two (events, jobs), one-sided."""
    from scipy.stats import hypergeom

    chance = hypergeom.sf(arm[0] - 1, arm[1] + baseline[1], arm[0] + baseline[0], arm[1])
    return bool(chance < 1 - LEVEL)
