"""Adds the rounds that a plan's range calls for, and those that `resume --rounds` asks for."""

from collections.abc import Container
from pathlib import Path

from heptare.campaign.folder import exclusively
from heptare.core.errors import InputError
from heptare.core.messages import count, say
from heptare.core.spec import Block, Campaign
from heptare.plan.blocks import (
    planned_blocks,
    planned_totals,
    round_blocks,
    store_totals,
    undecided,
)
from heptare.plan.resolve import MAX_BLOCKS


def missing_blocks(folder: Path, campaign: Campaign, finished: Container[str]) -> list[Block]:
    """Return the blocks still to run. If there are none, first decide on further rounds."""
    if undecided(folder, campaign) and all(
        block.id in finished for block in planned_blocks(folder, campaign)
    ):
        _decide(folder, campaign)
    return [block for block in planned_blocks(folder, campaign) if block.id not in finished]


def _decide(folder: Path, campaign: Campaign) -> None:
    # These import pandas, which most campaigns do without.
    from heptare.analysis.adaptive import total_rounds
    from heptare.inputs.campaign.reader import read_measurements

    done = planned_totals(folder, campaign)
    totals = total_rounds(read_measurements(folder), done)
    store_totals(folder, totals, final=totals == done)
    more = [
        f"{count(added, 'more round')} of {workload}"
        for workload, by_load in totals.items()
        if (added := max(total - done[workload][load] for load, total in by_load.items()))
    ]
    aim = f"For verdicts, or intervals of +/-{campaign.precision_pct:g}%"
    most_done = max(total for by_load in done.values() for total in by_load.values())
    at_most = most_done >= (campaign.max_rounds or 0)
    enough = "no more rounds, as this is the range's max" if at_most else "no more rounds"
    say(f"{aim}: {'; '.join(more) or enough}.")


def extend(folder: Path, campaign: Campaign, rounds: int) -> None:
    """Bring every workload and slot count to `rounds`. Those that have more keep them."""
    if campaign.doctor:
        raise InputError(f"{folder} holds a doctor's findings, and no rounds", "leave out --rounds")
    if (blocks := rounds * len(round_blocks(campaign, 1))) > MAX_BLOCKS:
        cause = f"{rounds} rounds are {blocks} blocks, and the limit is {MAX_BLOCKS}"
        raise InputError(cause, "ask for fewer rounds")
    with exclusively(folder, wait=bool(campaign.scheduler)):
        planned = planned_totals(folder, campaign)
        least = min(total for by_load in planned.values() for total in by_load.values())
        if rounds < least:
            raise InputError(
                f"{folder} is planned for {count(least, 'round')} already, and none is dropped",
                f"--rounds is the total: ask for {least} or more",
            )
        totals = {
            workload: {load: max(total, rounds) for load, total in by_load.items()}
            for workload, by_load in planned.items()
        }
        store_totals(folder, totals, final=True)
