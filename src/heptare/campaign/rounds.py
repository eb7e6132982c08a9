"""Further rounds, for a plan with `rounds = { min, max }`."""

import json
from collections.abc import Container
from pathlib import Path

from heptare.node.messages import count, say
from heptare.node.spec import Block, Campaign
from heptare.plan.blocks import FURTHER_FILE, planned_blocks, undecided


def missing_blocks(folder: Path, campaign: Campaign, finished: Container[str]) -> list[Block]:
    """Once the first stage is finished, this decides on further rounds, once and for all."""
    if undecided(folder, campaign) and all(
        block.id in finished for block in planned_blocks(folder, campaign)
    ):
        _decide(folder, campaign)
    return [block for block in planned_blocks(folder, campaign) if block.id not in finished]


def _decide(folder: Path, campaign: Campaign) -> None:
    from heptare.analysis.adaptive import total_rounds  # pandas, which most campaigns do without
    from heptare.inputs.campaign import read_measurements

    totals = total_rounds(read_measurements(folder))
    partial = folder / f".{FURTHER_FILE}"
    partial.write_text(json.dumps(totals, indent=1) + "\n")
    partial.rename(folder / FURTHER_FILE)
    more = [
        f"{count(total - campaign.rounds, 'more round')} of {workload} at slots = {slots}"
        for workload, by_slots in totals.items()
        for slots, total in by_slots.items()
        if total > campaign.rounds
    ]
    say(f"For intervals of +/-{campaign.precision_pct:g}%: {'; '.join(more) or 'no more rounds'}.")
