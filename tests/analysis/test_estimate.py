import math

import numpy as np
import pytest
from scipy import stats

from heptare.analysis.estimate import (
    paired_difference,
    paired_overhead_pct,
    unpaired_difference,
    unpaired_overhead_pct,
)

BASELINE = np.array([100.0, 104.0, 98.0, 110.0])
ARM = np.array([103.0, 109.0, 100.0, 116.0])


def test_the_interval_is_the_one_worked_out_by_hand():
    ratio = 428 / 412
    residuals = ARM - ratio * BASELINE
    half = 3.182446 * math.sqrt((residuals**2).sum() / 3) / (2 * 103)
    estimate = paired_overhead_pct(ARM, BASELINE)
    assert estimate.value == pytest.approx(3.883495)
    assert (estimate.low, estimate.high) == pytest.approx(
        (100 * (ratio - 1 - half), 100 * (ratio - 1 + half))
    )


def test_a_difference_agrees_with_scipys_paired_test():
    reference, estimate = stats.ttest_rel(ARM, BASELINE), paired_difference(ARM, BASELINE)
    assert (estimate.low, estimate.high) == pytest.approx(tuple(reference.confidence_interval()))
    assert estimate.p_value() == pytest.approx(reference.pvalue)


def test_one_value_has_no_interval():
    estimate = paired_overhead_pct(ARM[:1], BASELINE[:1])
    assert estimate.value == pytest.approx(3)
    assert math.isnan(estimate.low)


def test_nothing_is_a_percentage_of_zero():
    assert math.isnan(paired_overhead_pct(ARM, 0 * BASELINE).value)


def test_the_interval_covers_the_truth_95_times_in_100_on_a_drifting_node():
    random = np.random.default_rng(1)
    covered = 0
    for _ in range(4000):
        drift = 60 * np.exp(np.cumsum(random.normal(0, 0.05, 6)))
        noise = random.lognormal(0, 0.02, (2, 6))
        estimate = paired_overhead_pct(1.03 * drift * noise[0], drift * noise[1])
        covered += estimate.low < 3 < estimate.high
    assert 0.93 < covered / 4000 < 0.97


def test_the_forecast_of_rounds_is_the_first_count_that_clears_the_limit():
    estimate = paired_overhead_pct(ARM, BASELINE)
    needed = estimate.units_to_clear(3)

    def half_width(n):
        return stats.t.ppf(0.975, n - 1) * estimate.spread / math.sqrt(n)

    assert half_width(needed) < estimate.value - 3 < half_width(needed - 1)


def test_the_unpaired_form_is_welchs():
    reference = stats.ttest_ind(ARM, BASELINE[:3], equal_var=False).confidence_interval()
    estimate = unpaired_difference(ARM, BASELINE[:3])
    assert (estimate.low, estimate.high) == pytest.approx(tuple(reference))


def test_the_unpaired_overhead_covers_the_truth_under_unequal_variances():
    random = np.random.default_rng(2)
    estimates = (
        unpaired_overhead_pct(random.normal(150, 9, 6), random.normal(100, 2, 12))
        for _ in range(4000)
    )
    assert 0.93 < np.mean([estimate.low < 50 < estimate.high for estimate in estimates]) < 0.97


def test_two_stages_reach_the_precision_and_keep_the_coverage():
    random = np.random.default_rng(3)
    covered = 0
    for _ in range(3000):
        baseline, arm = random.normal([[100], [102]], 2, (2, 400))
        first = paired_overhead_pct(arm[:6], baseline[:6])
        total = max(6, math.ceil(6 * first.half_width**2))
        estimate = paired_overhead_pct(arm[:total], baseline[:total], first=6)
        assert estimate.half_width <= 1
        covered += estimate.low < 2 < estimate.high
    assert 0.93 < covered / 3000 < 0.97
