"""Tells an arm that differs from the baseline in its image alone from one that differs in more."""

from dataclasses import replace

from heptare.core.spec import Arm
from heptare.inputs.measurements import Origin


def same_isolation(origins: list[Origin], baseline: str) -> set[str]:
    """Name the arms that every campaign starts just as it starts the baseline."""
    alike, unlike = set(), set()
    for origin in origins:
        arms = {arm.name: _without_image(arm) for arm in origin.campaign.arms}
        alike |= {name for name, arm in arms.items() if arm == arms.get(baseline)}
        unlike |= {name for name, arm in arms.items() if arm != arms.get(baseline)}
    return alike - unlike


def _without_image(arm: Arm) -> Arm:
    return replace(arm, name="", image="", output_may_differ=False)
