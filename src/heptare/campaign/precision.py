"""Says what intervals to expect of a plan that states its noise."""

import math

from heptare.core.messages import count
from heptare.core.spec import Campaign


def half_width_pct(noise_pct: float, units: int, *, ranged: bool = False) -> float:
    # This imports SciPy, which a plan that states no noise does without.
    from heptare.analysis.estimate import LEVEL, SEQUENTIAL_LEVEL, Estimate

    return Estimate(0, noise_pct, units, level=SEQUENTIAL_LEVEL if ranged else LEVEL).half_width


def expected_precision(campaign: Campaign, noise_pct: float | None) -> list[str]:
    """`noise_pct` is the standard deviation of an arm's overhead from round to round."""
    nodes = len(set(campaign.request.nodes))
    if noise_pct is None or campaign.rounds < 2 * max(nodes, 1):
        return []

    def points(rounds: int) -> str:
        if nodes > 1:
            return f"+/-{half_width_pct(noise_pct / math.sqrt(rounds / nodes), nodes):.2f} points"
        ranged = bool(campaign.max_rounds)
        return f"+/-{half_width_pct(noise_pct, rounds, ranged=ranged):.2f} points"

    text = (
        f"At the plan's noise of {noise_pct:g} points a round, expect {points(campaign.rounds)} "
        "between arms at each slot count"
    )
    if campaign.max_rounds:
        text += f", and {points(campaign.max_rounds)} after all rounds"
    if nodes > 1:
        text += ", if the nodes do not differ"
    elif campaign.scheduler and not nodes:
        text += ", if one node runs all rounds" + (" of a kernel" if campaign.kernels else "")
    sentences = [f"{text}."]
    if len(campaign.kernels) > 1:
        units = "nodes" if campaign.scheduler else f"{count(campaign.boots, 'boot')} of each"
        sentences.append(
            f"That does not hold between kernels, which are compared over {units}, without turns."
        )
    return sentences
