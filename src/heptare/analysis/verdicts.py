"""Judges an interval against the budget."""

import math
from typing import Any

import numpy as np

from heptare.analysis.estimate import Estimate, Samples

# Why a row has no verdict.
EMULATED = "emulated"
EXTRAPOLATED = "an extrapolation"
NO_JOB = "start-up alone"
OTHER_CPUS = "the CPU models differ"
MIXED_RELEASES = "a side mixes kernel releases"
FEW_BOOTS = "fewer than 3 nodes or boots a side"
SAME_KERNEL = "the kernels are the same"
SHORT_LOOP = "the loop is too short to project"
CLOSE_SIZES = "the sizes are too close"
FLATTERED = "it may be flattered"
OTHER_PAIRING = "the pairings differ"
# Why it is only undecided.
INVALID = "invalid trials"
CARRY_OVER = "carry-over"
TEARDOWN_GROWS = "its launch or teardown may grow with the job"
CACHED = "served by a cache"
LOAD_OVER = "a slot count is over"
GUESSED = "the baseline is a guess"
ROUNDED = "the times are rounded too much"


def judged(
    overhead: Estimate, budget_pct: float, never_within: str | None, blur_pct: float
) -> dict[str, Any]:
    """The columns verdict, withheld and more_needed."""
    if math.isnan(overhead.low):
        return {}
    margin_pct = max(overhead.low - budget_pct, budget_pct - overhead.high)
    within = overhead.value < budget_pct
    if within and never_within:
        return {"verdict": "undecided", "withheld": never_within if margin_pct > 0 else None}
    if margin_pct <= 0:
        more = overhead.units_to_clear(budget_pct) - overhead.units
        return {"verdict": "undecided", "more_needed": more}
    if margin_pct < blur_pct:
        return {"verdict": "undecided", "withheld": ROUNDED}
    return {"verdict": "within" if within else "over"}


def rounding_pct(own: Samples, reference: Samples) -> float:
    """How far rounding may have moved an overhead without widening its interval.

    Runs of 10.1 s and of 10.4 s all read 10 in a scheduler's log. Noise above half a step
    averages that out.
    """
    for step in (1, 0.1, 0.01, 0.001):
        if all(_multiples(side[:8], step) and _multiples(side, step) for side in (own, reference)):
            steady = min(own.std(), reference.std()) < step / 2
            return 100 * step / float(max(own.mean(), reference.mean())) if steady else 0
    return 0


def _multiples(values: Samples, step: float) -> bool:
    return bool(np.abs(values / step - np.round(values / step)).max() < 1e-6)
