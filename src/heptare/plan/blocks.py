"""A campaign's blocks, in an order that its seed decides."""

import hashlib
import itertools
import json
from collections.abc import Sequence
from pathlib import Path

from heptare.core.records import records_of
from heptare.core.spec import Block, Campaign
from heptare.core.stored import open_stored, stored
from heptare.core.whole_files import write_whole

FURTHER_FILE = "rounds.json"
OPEN_FILE = "rounds.open"  # there while the totals may still grow

Totals = dict[str, dict[str, int]]  # the number of rounds, by workload and slot count


def _rank(seed: int, *labels: object) -> bytes:
    """A random sort key. Unlike `random.shuffle`, it is the same in every release of Python."""
    return hashlib.sha256("\0".join(map(str, (seed, *labels))).encode()).digest()


def round_blocks(campaign: Campaign, number: int) -> list[Block]:
    """The blocks are shuffled too, so that a drifting node does not look like an effect of load."""
    scheduler_started = campaign.scheduler_started
    together = [arm.name for arm in campaign.arms if arm.name not in scheduler_started]
    blocks = []
    kernels = [kernel.name for kernel in campaign.kernels] or [""]
    for kernel, workload, slots in itertools.product(kernels, campaign.workloads, campaign.slots):
        labels = (number, workload.name, slots)
        ranks = {name: _rank(campaign.seed, *labels, name + kernel) for name in together}
        blocks.append(Block(*labels, sorted(ranks, key=ranks.__getitem__), kernel=kernel))
        blocks += [Block(*labels, [name], True, kernel) for name in scheduler_started]
    return sorted(blocks, key=lambda block: _rank(campaign.seed, block.id))


def all_blocks(campaign: Campaign, totals: Totals | None = None) -> list[Block]:
    """With `totals`, the blocks of the further rounds are included."""
    last = max((n for by_slots in (totals or {}).values() for n in by_slots.values()), default=0)
    return [
        block
        for number in range(1, max(campaign.rounds, last) + 1)
        for block in round_blocks(campaign, number)
        if number <= (totals[block.workload][str(block.slots)] if totals else campaign.rounds)
    ]


def _totals(folder: Path) -> Totals | None:
    path = stored(folder / FURTHER_FILE)
    if not path:
        return None
    with open_stored(path) as file:
        totals: Totals = json.load(file)
    return totals


def planned_totals(folder: Path, campaign: Campaign) -> Totals:
    return _totals(folder) or {
        workload.name: {str(slots): campaign.rounds for slots in campaign.slots}
        for workload in campaign.workloads
    }


def store_totals(folder: Path, totals: Totals, *, final: bool) -> None:
    """In an order that leaves the question open wherever it is interrupted."""
    (folder / OPEN_FILE).touch()
    write_whole(folder / FURTHER_FILE, f"{json.dumps(totals, indent=1)}\n".encode())
    if final:
        (folder / OPEN_FILE).unlink()


def undecided(folder: Path, campaign: Campaign) -> bool:
    """Whether further rounds may yet be added."""
    if campaign.precision_pct is None:
        return False
    return not stored(folder / FURTHER_FILE) or bool(stored(folder / OPEN_FILE))


def planned_blocks(folder: Path, campaign: Campaign) -> list[Block]:
    """All that the campaign in `folder` is to run, as far as that has been decided."""
    idle = idle_parts(folder, campaign)
    return [block for block in all_blocks(campaign, _totals(folder)) if block.kernel not in idle]


def first_kernel_has(folder: Path, campaign: Campaign) -> list[str] | None:
    """Which of the plan's settings it had when it first ran."""
    for record in records_of(folder, "node") if campaign.kernels else ():
        if record.get("kernel") == campaign.kernels[0].name:
            return [label for label, active in record["settings"].items() if active]
    return None


def idle_parts(folder: Path, campaign: Campaign) -> set[str]:
    """Of a profile that is taken apart, the settings that the first kernel has anyway."""
    parts = {kernel.name for kernel in campaign.kernels if kernel.part_of}
    return parts and parts.intersection(first_kernel_has(folder, campaign) or ())


def planned_count(folders: Sequence[Path], campaign: Campaign) -> int:
    """How many `planned_blocks` these copies of a campaign have together, without shuffling."""
    totals = [planned_totals(folder, campaign) for folder in folders]
    idle = {name for folder in folders for name in idle_parts(folder, campaign)}
    return sum(
        max(of_copy[block.workload][str(block.slots)] for of_copy in totals)
        for block in round_blocks(campaign, 1)
        if block.kernel not in idle
    )
