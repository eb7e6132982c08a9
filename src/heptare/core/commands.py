"""Which command an arm runs: the workload's, or one of its own."""

from __future__ import annotations

from heptare.core.spec import PILOT_FOLDER, Arm, Workload

START_PILOT = ("sh", f"../{PILOT_FOLDER}/start")  # The worker writes that script for each slot.


def is_replaceable(workload: Workload) -> bool:
    """Whether the plan gave its command. Built-in ones are the same in every arm."""
    return not workload.built_in or workload.reads == "hepscore"


def command_in(arm: Arm, workload: Workload) -> list[str]:
    """`workload` is one of a plan's. In a pilot, the arm's command is the payload."""
    if not arm.command or not is_replaceable(workload):
        return workload.command
    return [*START_PILOT, *arm.command] if workload.payload_image else arm.command
