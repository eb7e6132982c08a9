"""The rules about turns that the worker shares with job requests and with the analysis."""

from __future__ import annotations

from heptare.core.spec import AUTO, WHOLE, Campaign, Workload

# An unseen cost of more than this part of the budget calls for whole trials, or costs the verdict.
MAX_UNSEEN_OF_BUDGET = 0.1
CANNOT_STOP = "its processes cannot be stopped"


def why_never_turns(campaign: Campaign, workload: Workload) -> str | None:
    """What the plan alone says against turns."""
    if campaign.pairing == WHOLE:
        return "the plan asks for whole trials"
    if len(campaign.arms) - len(campaign.scheduler_started) < 2:
        return "there is no arm to take turns with"
    if campaign.pairing == AUTO and _compares_only_slot_counts(campaign):
        return "the plan compares slot counts alone, and those cannot take turns"
    if workload.only_starts:
        return "the workload is launch and teardown alone"
    if workload.metrics or workload.time_boxed:
        return "the workload reads the clock itself"
    if workload.mounts_sif:
        return "a payload that waits for FUSE cannot be stopped together with its driver"
    if workload.cold or campaign.cvmfs.cache == "cold":
        return "each trial needs a cold cache"
    return None


def _compares_only_slot_counts(campaign: Campaign) -> bool:
    """Turns would pin the copies and empty their CPU caches, for no gain."""
    arms = [arm for arm in campaign.arms if arm.name != campaign.control]
    return len(arms) == 1 and len(campaign.slots) > 1
