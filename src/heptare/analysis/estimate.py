"""Estimates with their 95% intervals."""

import bisect
import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtr, stdtrit

Samples = NDArray[np.float64]
LEVEL = 0.95
# Stopping at a narrow interval favours the lucky ones. At this level about 95% still hold.
SEQUENTIAL_LEVEL = 0.965
MAX_MORE_UNITS = 1000
# The spread of fewer units than this is often far from the true one.
ENOUGH_UNITS = 5


@dataclass(frozen=True)
class Estimate:
    value: float
    spread: float  # the standard deviation of one unit; NaN for a single unit
    units: int
    freedom: float | None = None  # the spread's degrees of freedom, if not units - 1
    level: float = LEVEL
    floor: float = -math.inf  # The quantity cannot lie below this.

    @property
    def half_width(self) -> float:
        return self._half_width(self.units) if self.units > 1 else math.nan

    def _half_width(self, units: int) -> float:
        freedom = units - 1 if self.freedom is None else self.freedom
        return float(stdtrit(freedom, (1 + self.level) / 2) * self.spread / math.sqrt(units))

    @property
    def low(self) -> float:
        return float(np.maximum(self.value - self.half_width, self.floor))

    @property
    def high(self) -> float:
        return self.value + self.half_width

    def p_value(self) -> float:
        """Student's two-sided test against zero."""
        if not self.spread > 0:
            return math.nan
        t = abs(self.value) * math.sqrt(self.units) / self.spread
        return float(2 * stdtr(self.units - 1, -t))

    def units_to_clear(self, limit: float) -> int:
        """How many units would put `limit` outside the interval, if value and spread stayed.

        The search ends at a thousand more.
        """
        distance = abs(self.value - limit)
        counts = range(self.units + 1, self.units + MAX_MORE_UNITS + 1)
        at = bisect.bisect(counts, False, key=lambda units: self._half_width(units) < distance)
        return counts[min(at, len(counts) - 1)]


NO_ESTIMATE = Estimate(math.nan, math.nan, 0)


def _spread(samples: Samples) -> float:
    return float(np.std(samples, ddof=1)) if len(samples) > 1 else math.nan


def paired_overhead_pct(arm: Samples, baseline: Samples, first: int | None = None) -> Estimate:
    """The ratio of means minus one, with the ratio estimator's linearised variance.

    Where the `first` units decided how many would follow, only they supply the spread (Stein).
    """
    if len(arm) == 0 or not baseline.mean() > 0:
        return NO_ESTIMATE
    value = 100 * (float(arm.mean() / baseline.mean()) - 1)
    if first is not None and first < len(arm):
        spread = paired_overhead_pct(arm[:first], baseline[:first]).spread
        return Estimate(value, spread, len(arm), first - 1)
    residuals = arm - (1 + value / 100) * baseline
    return Estimate(value, 100 * _spread(residuals) / float(baseline.mean()), len(arm))


def paired_difference(arm: Samples, baseline: Samples, first: int | None = None) -> Estimate:
    if len(arm) == 0:
        return NO_ESTIMATE
    differences = arm - baseline
    freedom = first - 1 if first is not None and first < len(arm) else None
    return Estimate(float(differences.mean()), _spread(differences[:first]), len(arm), freedom)


def unpaired_difference(arm: Samples, baseline: Samples) -> Estimate:
    """Welch's form, with Satterthwaite's degrees of freedom."""
    if len(arm) == 0 or len(baseline) == 0:
        return NO_ESTIMATE
    value, units = float(arm.mean() - baseline.mean()), min(len(arm), len(baseline))
    variances = [_spread(side) ** 2 / len(side) for side in (arm, baseline)]
    if not sum(variances) > 0:
        return Estimate(value, sum(variances), units)
    shares = [v**2 / (len(side) - 1) for v, side in zip(variances, (arm, baseline), strict=True)]
    return Estimate(
        value, math.sqrt(units * sum(variances)), units, sum(variances) ** 2 / sum(shares)
    )


def unpaired_overhead_pct(arm: Samples, baseline: Samples) -> Estimate:
    if len(arm) == 0 or len(baseline) == 0 or not baseline.mean() > 0:
        return NO_ESTIMATE
    ratio, scale = float(arm.mean() / baseline.mean()), 100 / float(baseline.mean())
    residual = unpaired_difference(scale * arm, scale * ratio * baseline)
    return replace(residual, value=100 * (ratio - 1))
