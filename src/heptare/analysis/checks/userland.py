"""Tells an arm that differs from the baseline in its image alone from one that differs in more."""

from dataclasses import replace

from heptare.core.spec import Arm
from heptare.inputs.measurements import Origin


def same_isolation(origins: list[Origin], baseline: str) -> set[str]:
    """Name the arms that every campaign starts just as it starts the baseline, in another image."""
    alike: set[str] = set()
    unlike: set[str] = set()
    for origin in origins:
        arms = {arm.name: arm for arm in origin.campaign.arms}
        for name, arm in arms.items():
            is_alike = baseline in arms and _differ_in_image_alone(arm, arms[baseline])
            (alike if is_alike else unlike).add(name)
    return alike - unlike


def _differ_in_image_alone(arm: Arm, other: Arm) -> bool:
    moved = replace(
        arm, name=other.name, image=other.image, output_may_differ=other.output_may_differ
    )
    return arm.image != other.image and moved == other
