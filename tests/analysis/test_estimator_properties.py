"""What must hold of the estimators for any samples."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from heptare.analysis import estimate
from heptare.analysis.pairs import Units, arm_units
from heptare.analysis.sides import Side
from heptare.inputs.metrics import Metric

quick = settings(derandomize=True, database=None, deadline=None, max_examples=40)

OVERHEADS = [estimate.paired_overhead_pct, estimate.unpaired_overhead_pct]
DIFFERENCES = [estimate.paired_difference, estimate.unpaired_difference]
TIME, RATE = Metric("s"), Metric("1/s", better="higher")

# Whole milliseconds keep the samples clear of the limits of floating point.
times_s = st.integers(1, 100_000).map(lambda ms: ms / 1000)
samples = st.lists(times_s, min_size=2, max_size=20, unique=True).map(np.array)
pairs = st.lists(
    st.tuples(times_s, times_s), min_size=2, max_size=20, unique_by=lambda p: round(p[0] - p[1], 3)
).map(lambda rows: tuple(np.array(rows).T))
factors = st.floats(1e-3, 1e6)


def figures(found):
    return np.array([found.value, found.low, found.high])


def close_to(expected):
    return pytest.approx(expected, rel=1e-6, abs=1e-6, nan_ok=True)


def side(values, nodes=1):
    """One trial in each round. The rounds are dealt to the nodes in turn."""
    rounds, zeros = np.arange(len(values)), np.zeros(len(values), int)
    never = zeros.astype(bool)
    return Side(
        row=rounds,
        block=rounds,
        round=rounds,
        load=zeros,
        node=rounds % nodes,
        boot=zeros,
        later_stage=never,
        sequential=never,
        in_turns=never,
        value=values,
    )


@quick
@given(st.sampled_from(OVERHEADS), pairs, factors)
def test_an_overhead_does_not_depend_on_the_unit(estimator, sides, factor):
    arm, baseline = sides
    scaled = estimator(factor * arm, factor * baseline)
    assert figures(scaled) == close_to(figures(estimator(arm, baseline)))


@quick
@given(st.sampled_from(DIFFERENCES), pairs, times_s)
def test_a_time_that_both_sides_pay_leaves_the_difference_alone(estimator, sides, extra_s):
    arm, baseline = sides
    longer = estimator(arm + extra_s, baseline + extra_s)
    assert figures(longer) == close_to(figures(estimator(arm, baseline)))


@quick
@given(st.sampled_from(OVERHEADS + DIFFERENCES), pairs, st.data())
def test_the_order_of_the_units_does_not_matter(estimator, sides, data):
    arm, baseline = sides
    order = data.draw(st.permutations(range(len(arm))))
    shuffled = estimator(arm[order], baseline[order])
    assert figures(shuffled) == close_to(figures(estimator(arm, baseline)))


@quick
@given(pairs, st.booleans())
def test_the_interval_holds_the_value_and_no_negative_time(sides, paired):
    found = Units(*sides, "round", len(sides[0]) if paired else None).overhead_pct(TIME)
    assert -100 <= found.low <= found.value <= found.high


@quick
@given(st.sampled_from(OVERHEADS), pairs)
def test_swapping_the_sides_inverts_the_ratio(estimator, sides):
    forth, back = estimator(*sides), estimator(*reversed(sides))
    assert (1 + forth.value / 100) * (1 + back.value / 100) == close_to(1)


@quick
@given(st.sampled_from(DIFFERENCES), pairs)
def test_swapping_the_sides_mirrors_the_difference(estimator, sides):
    forth, back = estimator(*sides), estimator(*reversed(sides))
    assert figures(back) == close_to([-forth.value, -forth.high, -forth.low])


@quick
@given(samples, st.floats(0.5, 2))
def test_pairing_cancels_all_noise_that_the_sides_share(baseline, ratio):
    found = estimate.paired_overhead_pct(ratio * baseline, baseline)
    assert figures(found) == close_to([100 * (ratio - 1)] * 3)


@quick
@given(pairs)
def test_a_paired_difference_agrees_with_scipys_t_test(sides):
    found, test = estimate.paired_difference(*sides), stats.ttest_rel(*sides)
    assert (found.low, found.high) == close_to(tuple(test.confidence_interval(0.95)))
    assert found.p_value() == close_to(test.pvalue)


@quick
@given(samples, samples)
def test_an_unpaired_difference_agrees_with_welchs_t_test(arm, baseline):
    found = estimate.unpaired_difference(arm, baseline)
    test = stats.ttest_ind(arm, baseline, equal_var=False)
    assert (found.low, found.high) == close_to(tuple(test.confidence_interval(0.95)))


@quick
@given(st.floats(0.5, 5), st.floats(0.1, 5), st.integers(2, 10))
def test_the_forecast_is_the_fewest_further_units_that_clear_the_limit(value, spread, units):
    needed = estimate.Estimate(value, spread, units).units_to_clear(0)
    assert estimate.Estimate(value, spread, needed).low > 0
    assert needed == units + 1 or estimate.Estimate(value, spread, needed - 1).low <= 0


@quick
@given(pairs)
def test_a_rate_has_the_overhead_of_a_time_with_the_sides_swapped(sides):
    of_rate = Units(*sides, "round", len(sides[0])).overhead_pct(RATE)
    assert of_rate == Units(*reversed(sides), "round", len(sides[0])).overhead_pct(TIME)


@quick
@given(pairs)
def test_a_campaign_that_stops_by_itself_gets_a_wider_interval(sides):
    fixed, stopped = (
        Units(*sides, "round", len(sides[0]), sequential=sequential).difference()
        for sequential in (False, True)
    )
    assert stopped.value == fixed.value
    assert stopped.half_width > fixed.half_width


@quick
@given(pairs, st.data())
def test_an_invalid_trial_takes_only_its_partner_with_it(sides, data):
    arm, baseline = sides
    lost = np.arange(len(arm)) == data.draw(st.integers(0, len(arm) - 1))
    units = arm_units(side(np.where(lost, np.nan, arm)), side(baseline), 1, scheduler_started=False)
    assert units.pairs == len(arm) - 1
    assert list(units.subject) == close_to(list(arm[~lost]))
    assert list(units.reference) == close_to(list(baseline[~lost]))


@quick
@given(pairs, st.integers(2, 4), st.booleans())
def test_repeating_the_rounds_of_several_nodes_does_not_narrow_the_interval(
    sides, repeats, scheduler_started
):
    nodes = len(sides[0])
    arm, baseline = (side(np.tile(values, repeats), nodes) for values in sides)
    units = arm_units(arm, baseline, 1, scheduler_started=scheduler_started)
    assert units.kind == "node"
    assert figures(units.difference()) == close_to(figures(estimate.paired_difference(*sides)))
