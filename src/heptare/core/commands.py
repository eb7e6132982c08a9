"""Which command an arm runs, now that it may have one of its own."""

from __future__ import annotations

from heptare.core.spec import Arm, Workload


def is_replaceable(workload: Workload) -> bool:
    """Whether the plan gave its command. Built-in ones are the same in every arm."""
    return not workload.built_in or workload.reads == "hepscore"


def command_in(arm: Arm, workload: Workload) -> list[str]:
    """`workload` is one of a plan's."""
    return arm.command if arm.command and is_replaceable(workload) else workload.command
