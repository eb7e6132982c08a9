"""The slot counts of all node types, in one sentence."""

from heptare.analysis.result import Result
from heptare.analysis.slot_choice import SlotChoice
from heptare.core.messages import listed
from heptare.report.page.choices import type_name

MAX_COUNTS = 6


def sentence(result: Result) -> str:
    """Several counts leave their jobs per hour and their memory to the full report."""
    main = [choice for choice in result.slots if choice.main]
    if len(main) < 2:
        return main[0].sentence if main else ""
    names_workload = len({choice.workload for choice in main}) > 1
    counts = (_count(choice, result, names_workload=names_workload) for choice in main)
    return f"Slots to run, with their 95% intervals: {listed(counts, MAX_COUNTS)}."


def _count(choice: SlotChoice, result: Result, *, names_workload: bool) -> str:
    place = choice.node or type_name(choice.node_type, result)
    subject = f" for {choice.workload}" if names_workload else ""
    subject += f" on {place}" if place else ""
    if choice.slots is None:
        return f"not known{subject} ({choice.withheld})"
    if choice.low is None:
        return f"{choice.slots}{subject} (no interval from one {choice.replicated_by})"
    fewer = " or fewer" if choice.may_be_fewer else ""
    more = " or more" if choice.may_be_more else ""
    return f"{choice.slots}{subject} ({choice.low}{fewer} to {choice.high}{more})"
