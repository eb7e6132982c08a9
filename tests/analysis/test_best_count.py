"""Simulated campaigns on nodes whose best slot count is known."""

import itertools

import numpy as np
import pytest

from heptare.analysis.best_count import GOOD_ENOUGH, best_count, least_ratios

ALL = np.arange(1, 257)
# Jobs per hour at every count, in units of what one slot yields alone.
NODES = {
    "48 cores": np.minimum(ALL, 48.0),
    "64 cores with SMT": np.interp(ALL, [0, 64, 128], [0, 64, 80]),
    "SMT that does not pay": np.interp(ALL, [0, 64, 128], [0, 64, 65.2]),
    "memory bandwidth": 40 * np.tanh(ALL / 40),
    "swaps beyond 90": np.interp(ALL, [0, 64, 90, 256], [0, 64, 72, 20]),
    "larger than the plan": np.minimum(ALL, 192.0),
}
PLANS = [np.array([1, 2, 4, 8, 16, 32, 64, 128]), np.arange(8, 129, 8), np.array([64, 96, 128])]
CAMPAIGNS = 100


def simulated(rates, slots, rounds, noise, random):
    """A round has a speed of its own, and each trial has noise with long tails, more when full."""
    of_round = random.normal(0, 0.03, (rounds, 1))
    of_trial = noise * (0.5 + slots / 128) * random.standard_t(5, (rounds, len(slots)))
    node_s = np.exp(of_round + of_trial) / rates[slots - 1]
    unknown = np.zeros(len(slots), bool)
    return best_count(slots, 1 / node_s.mean(axis=0), least_ratios(node_s, unknown), unknown)


@pytest.mark.parametrize("name", NODES)
def test_the_interval_covers_the_best_count_even_if_that_was_not_run(name):
    rates, random = NODES[name], np.random.default_rng(1)
    truth = ALL[np.argmax(rates >= GOOD_ENOUGH * rates.max())]
    for slots, rounds, noise in itertools.product(PLANS, (3, 8), (0.003, 0.03)):
        found = [simulated(rates, slots, rounds, noise, random) for _ in range(CAMPAIGNS)]
        covered = sum(
            (best.may_be_fewer or best.low <= truth) and (best.may_be_more or truth <= best.high)
            for best in found
        )
        assert covered >= 0.95 * CAMPAIGNS, (slots, rounds, noise)
        assert all(best.low <= slots[best.at] <= best.high for best in found)


def test_six_quiet_rounds_close_in_on_the_best_count():
    random = np.random.default_rng(2)
    found = [simulated(NODES["48 cores"], PLANS[1], 6, 0.002, random) for _ in range(CAMPAIGNS)]
    narrow = [b for b in found if b.low >= 46 and b.high <= 55 and not b.may_be_more]
    assert len(narrow) >= 0.9 * CAMPAIGNS
    assert {PLANS[1][best.at] for best in found} == {48}


def test_a_curve_that_still_rises_is_open_although_its_last_counts_are_alike():
    best = simulated(
        NODES["larger than the plan"], np.arange(120, 129), 6, 1e-4, np.random.default_rng(3)
    )
    assert best.may_be_more


def test_counts_that_no_two_units_share_are_not_told_apart():
    node_s = np.array([[1, np.nan], [1.01, np.nan], [np.nan, 0.5], [1, 0.5]])
    assert least_ratios(node_s, np.zeros(2, bool))[1, 0] == 0
