"""What can be told before any time is spent: whether a plan can reach a verdict at all."""

from collections import defaultdict
from collections.abc import Iterator

from heptare.core.messages import count, listed
from heptare.core.spec import Campaign, Workload

MIN_GROWTH = 1.5  # sizes that are closer give a slope that is mostly noise
MIN_BOOTS = 3  # or nodes: with two, an interval is three times as wide


def obstacles(campaign: Campaign) -> Iterator[str]:
    """One warning for each, with the change that would help."""
    for cause, fix in (*_of_sizes(campaign), *_of_rounds(campaign), *_of_nodes(campaign)):
        yield f"warning: {cause}\n  fix: {fix}"


def _of_sizes(campaign: Campaign) -> Iterator[tuple[str, str]]:
    if not campaign.job_hours:
        return
    families: dict[str, list[Workload]] = defaultdict(list)
    for workload in campaign.workloads:
        if workload.family:
            families[workload.family].append(workload)
    for members in families.values():
        lengths_s = [member.expected_s for member in members if member.expected_s]
        known = len(members) > 1 and len(lengths_s) == len(members)
        if known and max(lengths_s) < MIN_GROWTH * min(lengths_s):
            yield (
                f"the sizes {listed(member.name for member in members)} are too close for a line "
                "through them, so without marks of their events they will get no verdict",
                f"make one at least {MIN_GROWTH:g} times as long as another, or keep only one",
            )


def _of_rounds(campaign: Campaign) -> Iterator[tuple[str, str]]:
    if (campaign.max_rounds or campaign.rounds) == 1:
        yield "one round gives no interval, and so no verdict", "set rounds = 6"
    if len(campaign.kernels) > 1 and not campaign.scheduler and campaign.boots < MIN_BOOTS:
        yield (
            f"with {count(campaign.boots, 'boot')} each, the kernels will get no verdict",
            f"set boots, and rounds, to {MIN_BOOTS} or more",
        )


def _of_nodes(campaign: Campaign) -> Iterator[tuple[str, str]]:
    request = campaign.request
    if not campaign.scheduler:
        return
    places = len(set(request.nodes)) + len(request.node_types)
    if len(campaign.kernels) > 1 and places == 1 and request.nodes:
        yield (
            "one node boots each kernel once, so the arms will be compared under each, but the "
            "kernels will get no interval",
            f"for that, name {MIN_BOOTS} nodes or more; or use `heptare run` on the node, which "
            "alternates the kernels",
        )
    if (places == 2 and not request.node_types) or (not places and request.max_nodes == 2):
        yield (
            "the interval will rest on two nodes, and be too wide for a verdict "
            "however many rounds they run",
            f"use {MIN_BOOTS} nodes or more; or one, for a verdict about that node",
        )
