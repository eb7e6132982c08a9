"""How often `heptare watch` raises a false alarm, and how soon it finds a slowdown.

Usage: python tools/watch_study.py [YEARS]

Each simulated fleet gets one look a night, from an empty history on.
"""

import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from heptare.watch.chart import MIN_LOOKS, Chart, Readings
from heptare.watch.normal import Mask, Numbers

NIGHTS = 365
WAIT_NIGHTS = 30
ROUNDS = 3


@dataclass(frozen=True, kw_only=True)
class Fleet:
    """Figures are standard deviations of the logarithm of a time, unless they say otherwise."""

    nodes: int = 100
    kinds: int = 1
    measures: int = 1
    noise: float = 0.01  # of a usual node, from night to night
    lasting_share: float = 0.5  # of that variance: the part that wanders
    correlation: float = 0.7  # of that part, from one night to the next
    shared_share: float = 0.3  # of both parts: what all nodes have in common
    freedom: float = 3  # of Student's t, for the part that does not last
    bad_nights: float = 0.01  # the chance of one, for each node and for the whole fleet
    bad_night: float = 0.05  # the mean of its exponential distribution
    season: float = 0.005  # the amplitude of a sine over the year
    unequal_noise: float = 0.25  # of the logarithm of each node's noise
    unequal_speed: float = 0.015
    budget: float = 0.02
    missed: float = 0.05  # the share of nodes that a look does not get


USUAL = Fleet()
FLEETS = {
    "0.3% of noise": replace(USUAL, noise=0.003),
    "1% of noise": USUAL,
    "2% of noise": replace(USUAL, noise=0.02),
    "5% of noise": replace(USUAL, noise=0.05),
    "1%, with 4 measures a node": replace(USUAL, measures=4),
    "1%, in 20 kinds": replace(USUAL, kinds=20),
    "1%, all of it shared": replace(USUAL, shared_share=1),
    "1%, on a single node": replace(USUAL, nodes=1),
}
HARD_FLEETS = {
    "1%, nearly all lasting for weeks": replace(USUAL, lasting_share=0.9, correlation=0.95),
    "the same, with a budget of 6%": replace(
        USUAL, lasting_share=0.9, correlation=0.95, budget=0.06
    ),
    "1%, with five times the bad nights": replace(USUAL, bad_nights=0.05),
}


def nights(fleet: Fleet, fleets: int, seed: int) -> Iterator[Readings]:
    """Without end. Each fleet has as many rows as it has measures."""
    random = np.random.default_rng(seed)
    shape = fleets * fleet.measures, fleet.nodes
    with_shared = shape[0], fleet.nodes + 1  # The last column is what all nodes have in common.
    speed = random.normal(0, fleet.unequal_speed, shape)
    noise = fleet.noise * random.lognormal(0, fleet.unequal_noise, shape)
    phase = random.uniform(0, 2 * np.pi, (shape[0], 1))
    lasting = random.normal(size=with_shared)
    for night in range(sys.maxsize):
        renewed = np.sqrt(1 - fleet.correlation**2) * random.normal(size=with_shared)
        lasting = fleet.correlation * lasting + renewed
        passing = random.standard_t(fleet.freedom, with_shared) * np.sqrt(1 - 2 / fleet.freedom)
        both = np.sqrt(fleet.lasting_share) * lasting + np.sqrt(1 - fleet.lasting_share) * passing
        values = speed + noise * np.sqrt(1 - fleet.shared_share) * both[:, :-1]
        values += fleet.noise * np.sqrt(fleet.shared_share) * both[:, -1:]
        bad = np.zeros(with_shared)
        is_bad = random.random(with_shared) < fleet.bad_nights
        bad[is_bad] = random.exponential(fleet.bad_night, is_bad.sum())
        values += bad[:, :-1] + bad[:, -1:] + fleet.season * np.sin(phase + 2 * np.pi * night / 365)
        values[random.random(shape) < fleet.missed] = np.nan
        # The rounds of one campaign show only half of the noise, and no bad night is explained.
        yield Readings(values, noise / 2 / np.sqrt(ROUNDS), np.zeros(shape, bool))


def _chart(fleet: Fleet, fleets: int) -> Chart:
    return Chart(
        fleets * fleet.measures,
        [str(n % fleet.kinds) for n in range(fleet.nodes)],
        np.log1p(fleet.budget),
    )


def false_alarms(fleet: Fleet, years: int, seed: int = 1) -> float:
    """Return the share of first years in which any node was ever called slow."""
    chart = _chart(fleet, years)
    called: Mask = np.zeros(chart.alarm.shape, bool)
    for night, readings in zip(range(NIGHTS), nights(fleet, years, seed), strict=False):
        chart.add(readings, fleet.nodes * fleet.measures)
        called |= chart.alarm
        if (
            night in (5, 6, 7, 10, 15) or night % 30 == 0
        ):  # Normals hardly move after their first looks.
            called |= ~np.isnan(chart.behind_kind()) & (chart.level.looks >= MIN_LOOKS)
    return float(called.reshape(years, -1).any(axis=1).mean())


def looks_to_find(
    fleet: Fleet, slowdown: float, *, slowed: int, history: int, fleets: int, seed: int = 2
) -> Numbers:
    """For each fleet, the nights until a slowed node is named. It is inf after WAIT_NIGHTS."""
    chart, found = _chart(fleet, fleets), np.full(fleets, np.inf)
    counted = range(1 - history, WAIT_NIGHTS + 1)
    for night, readings in zip(counted, nights(fleet, fleets, seed), strict=False):
        if night > 0:
            readings.values[:: fleet.measures, :slowed] += np.log(1 + slowdown)
        chart.add(readings, fleet.nodes * fleet.measures)
        if night > 0:
            named = chart.alarm[:: fleet.measures, :slowed].any(axis=1)
            found = np.minimum(found, np.where(named, night, np.inf))
    return found


def _delay(found: Numbers) -> str:
    """The median, and the night by which nine in ten are found."""
    nights = np.quantile(found, [0.5, 0.9], method="higher")
    return "{} ({})".format(*(f"{n:.0f}" if n <= WAIT_NIGHTS else "-" for n in nights))


def main(years: int) -> None:
    print("| fleet | years with a false alarm | 5% | 5%, after a week | 5%, all nodes | 10% |")
    for name, fleet in (FLEETS | HARD_FLEETS).items():
        cases = [(0.05, 1, 60), (0.05, 1, 7), (0.05, fleet.nodes, 60), (0.1, 1, 60)]
        delays = [
            _delay(looks_to_find(fleet, size, slowed=slowed, history=history, fleets=years // 5))
            for size, slowed, history in cases
        ]
        print(f"| {name} | {false_alarms(fleet, years):.1%} | {' | '.join(delays)} |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 200)
