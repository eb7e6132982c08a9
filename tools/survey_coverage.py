"""How often a survey's interval holds a known overhead: the second part of `make coverage`."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from heptare.production.estimate import overhead_in_groups_pct
from heptare.production.survey import MIN_FREEDOM

JOBS = 400


@dataclass(frozen=True)
class Site:
    """Job times are lognormal within a group, and so are the groups' means."""

    groups: int
    share: float  # This share of the jobs is drawn into the arm.
    sigma: float = 0.5
    baseline_sigma: float = 0.5


HOLDS = {
    "one group": Site(1, 0.5),
    "8 groups, a fifth in the arm": Site(8, 0.2),
    "the same with sigma 1": Site(8, 0.2, 1, 1),
    "150 groups": Site(150, 0.5),
}
FAILS = {"8 groups, a tenth in an arm that varies five times as much": Site(8, 0.1, 0.5, 0.1)}


def coverage(site: Site, surveys: int) -> float:
    """Return how often the interval holds, among the surveys that would get a verdict."""
    random, held = np.random.default_rng(1), []
    for _ in range(surveys):
        group, drawn = random.integers(site.groups, size=JOBS), random.random(JOBS) < site.share
        sigma = np.where(drawn, site.sigma, site.baseline_sigma)
        usual = random.lognormal(6, 1, site.groups)[group]
        times = pd.Series(usual * random.lognormal(-(sigma**2) / 2, sigma), group)
        found = overhead_in_groups_pct(1.1 * times[drawn], times[~drawn])
        if (found.freedom or 0) >= MIN_FREEDOM:
            held.append(found.low < 10 < found.high)
    return float(np.mean(held))


if __name__ == "__main__":
    for name, site in (HOLDS | FAILS).items():
        print(f"| {name} | {coverage(site, 4000):.1%} |", flush=True)
