"""Gives a campaign's missing blocks to its scheduler, each to one live job at most."""

from collections import defaultdict
from pathlib import Path

from heptare.batch import ledger, scheduler_of
from heptare.batch.jobs import cut_into_jobs
from heptare.batch.ledger import Group
from heptare.batch.scheduler import Queued, Scheduler
from heptare.campaign.folder import exclusively
from heptare.campaign.rounds import missing_blocks
from heptare.campaign.standing import (
    CANCELLED_FILE,
    TIME_LIMIT,
    Standing,
    failure_cause,
    find_standings,
)
from heptare.core.messages import count, say
from heptare.core.spec import Block, Campaign
from heptare.inputs.campaign.finished_blocks import finished_blocks


def make_groups(
    folder: Path,
    campaign: Campaign,
    blocks: list[Block],
    patience: float = 1,
    *,
    by_node: bool = False,
) -> list[Group]:
    """Write the jobs and submit files for these blocks."""
    if not blocks:
        return []
    scheduler = scheduler_of(folder, campaign)
    first = 1 + max((group.number for group in ledger.groups(folder)), default=-1)
    groups = []
    for number, demands in enumerate(
        scheduler.grouped(cut_into_jobs(campaign, blocks, patience, by_node=by_node)), first
    ):
        group = ledger.new_group(folder, number, demands, patience)
        scheduler.write(group, demands)
        ledger.add(folder, group)
        groups.append(group)
    return groups


def dispatch(folder: Path, campaign: Campaign, *, retry: bool) -> int:
    """Submit what no job has, and with `retry` what failed. Return the number of new jobs."""
    scheduler = scheduler_of(folder, campaign)
    with exclusively(folder, wait=True):
        if retry:
            (folder / CANCELLED_FILE).unlink(missing_ok=True)
        elif (folder / CANCELLED_FILE).exists():
            return 0
        queue = scheduler.queue()
        missing = missing_blocks(folder, campaign, finished_blocks(folder, campaign))
        standings, jobless = find_standings(
            folder, missing, queue, whole_groups=scheduler.whole_groups
        )

        by_patience: dict[float, list[Block]] = defaultdict(list, {1: jobless})
        if retry:
            for standing in standings:
                if standing.state == "failed":
                    by_patience[_patience(folder, standing)] += standing.blocks
            if stuck := [job for job in queue.values() if job.state == "stuck"]:
                scheduler.remove(stuck)
        unsent = _unsent(standings)
        for patience, blocks in by_patience.items():
            made = make_groups(folder, campaign, blocks, patience)
            unsent += [(group, list(range(len(group.blocks)))) for group in made]
        return _submit(folder, scheduler, unsent, queue)


def _patience(folder: Path, standing: Standing) -> float:
    return standing.group.patience * (2 if failure_cause(folder, standing) == TIME_LIMIT else 1)


def _unsent(standings: list[Standing]) -> list[tuple[Group, list[int]]]:
    by_group: dict[int, tuple[Group, list[int]]] = {}
    for standing in sorted(standings, key=lambda standing: (standing.group.number, standing.index)):
        if standing.state == "unsent":
            by_group.setdefault(standing.group.number, (standing.group, []))[1].append(
                standing.index
            )
    return list(by_group.values())


def _submit(
    folder: Path,
    scheduler: Scheduler,
    unsent: list[tuple[Group, list[int]]],
    queue: dict[str, Queued],
) -> int:
    live = {job.id.partition("_")[0] for job in queue.values() if job.state != "stuck"}
    earlier, submitted = sorted(live, key=lambda text: (len(text), text)), 0
    for group, indices in unsent:
        receipt = scheduler.submit(group, indices, earlier)
        if receipt:
            ledger.add(folder, receipt)
            earlier.append(receipt.id)
            submitted += len(receipt.indices)
            say(f"Submitted {count(len(receipt.indices), 'job')} as {receipt.id}.")
        if not receipt or len(receipt.indices) < len(indices):
            break  # The user may queue no more jobs.
    return submitted
