"""The slot counts of all node types, and what they mean for the recommended arms."""

from collections.abc import Iterator

from heptare.analysis.result import Result
from heptare.analysis.slot_choice import SlotChoice
from heptare.core.messages import listed
from heptare.report.page.choices import Choice, type_name

MAX_COUNTS = 6


def sentence(result: Result) -> str:
    """Several counts leave their jobs per hour and their memory to the full report."""
    main = [choice for choice in result.slots if choice.main]
    if len(main) < 2:
        return main[0].sentence if main else ""
    names_workload = len({choice.workload for choice in main}) > 1
    counts = (_count(choice, result, names_workload=names_workload) for choice in main)
    return f"Slots to run, with their 95% intervals: {listed(counts, MAX_COUNTS)}."


def for_arms(arms: list[Choice], result: Result) -> Iterator[str]:
    for arm in arms:
        for own in _own_counts(arm, result):
            yield f"With {arm.name}, the best slot count is {_count(own, result)}."


def _own_counts(arm: Choice, result: Result) -> Iterator[SlotChoice]:
    """The arm's own best counts, where their intervals rule out the baseline's."""

    def case(choice: SlotChoice) -> tuple[str, ...]:
        return choice.campaign, choice.node, choice.node_type, choice.workload, choice.kernel

    usual = {case(choice): choice.slots for choice in result.slots if choice.main}
    for own in (choice for choice in result.slots if choice.arm == arm.worst["arm"]):
        slots = usual.get(case(own))
        if slots and own.low and own.high and not own.low <= slots <= own.high:
            yield own


def _count(choice: SlotChoice, result: Result, *, names_workload: bool = False) -> str:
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
