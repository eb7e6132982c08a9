"""The statistics, on seeded fleets."""

import numpy as np
import pytest

from heptare.watch.chart import Chart, Readings
from watch_study import FLEETS, HARD_FLEETS, USUAL, false_alarms, looks_to_find, nights


def watched(change, looks, fleet=USUAL, fleets=5):
    """Yield the chart after each night. `change` gives what a night adds to each node."""
    chart = Chart(fleets, ["kind"] * fleet.nodes)
    for night, readings in zip(range(looks), nights(fleet, fleets, seed=4), strict=False):
        readings.values[:] += change(night)
        chart.add(readings, fleet.nodes)
        yield chart


def on_first(nodes, size):
    return size * (np.arange(USUAL.nodes) < nodes)


@pytest.mark.full  # It simulates 15,000 years of nodes.
def test_under_5_in_100_years_have_a_false_alarm_among_100_nodes():
    assert false_alarms(USUAL, years=150) < 0.05


def test_the_study_can_tell_when_alarms_are_false():
    assert false_alarms(HARD_FLEETS["1%, nearly all lasting for weeks"], years=5) > 0.5


@pytest.mark.parametrize(
    ("fleet", "slowed", "most_nights"),
    [
        ("0.3% of noise", 1, 4),
        ("1% of noise", 1, 8),
        ("1% of noise", 100, 3),
        ("2% of noise", 100, 8),
    ],
)
def test_a_slowdown_of_5_percent_is_usually_found_in_days(fleet, slowed, most_nights):
    found = looks_to_find(FLEETS[fleet], 0.05, slowed=slowed, history=40, fleets=25)
    assert np.median(found) <= most_nights


def test_a_slow_node_stays_slow_however_long_it_lasts_and_however_short_its_past():
    *_, chart = watched(lambda night: on_first(1, 0.15 * (night >= 4)), 200)
    assert np.array_equal(chart.alarm.nonzero()[1], [0] * 5)


@pytest.mark.parametrize("error", [0.003, 0.02])
@pytest.mark.parametrize("first", [[0, -0.2], [0, 0.15], [0, -0.1, 0], [0, 0.2, 0, 0]])
def test_first_looks_that_differ_much_do_not_hide_a_slowdown_of_40_percent(first, error):
    chart = Chart(1, ["kind"])
    later = np.median(first) + np.log(1.4) + np.random.default_rng(1).normal(0, 0.01, 30)
    for value in (*first, *later):
        chart.add(Readings(np.array([[value]]), np.array([[error]]), np.array([[False]])), 1)
    assert chart.alarm.all()


def test_a_slowdown_that_creeps_up_is_not_followed():
    *_, chart = watched(lambda night: on_first(1, 0.0004 * night), 250)
    assert chart.alarm[:, 0].all()


def test_a_repaired_node_is_cleared_and_has_its_old_normal():
    *_, chart = watched(lambda night: on_first(1, 0.2 * (10 <= night < 50)), 57)
    assert not chart.alarm.any()
    assert abs(chart.values[-1] - chart.level.median)[:, 0].max() < 0.1


def test_when_most_of_a_kind_is_slowed_the_others_are_not_named():
    *_, chart = watched(lambda night: on_first(60, 0.06 * (night >= 40)), 50)
    assert chart.alarm[:, :60].mean() > 0.98
    assert not chart.alarm[:, 60:].any()


def test_a_gain_raises_no_alarm_and_its_loss_does():
    for night, chart in enumerate(watched(lambda night: -0.2 * (20 <= night < 40), 48)):
        assert night >= 40 or not (chart.alarm.any() or (chart.behind_kind() > 0).any())
    assert chart.alarm.all()
