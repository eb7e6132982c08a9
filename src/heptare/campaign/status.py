"""Finds out how far a campaign is."""

import statistics
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from heptare.batch import ledger, scheduler_of
from heptare.batch.jobs import block_s
from heptare.batch.scheduler import NoAnswerError, Queued
from heptare.campaign.boots import next_boot
from heptare.campaign.folder import working_process
from heptare.campaign.standing import (
    DAMAGED,
    Cause,
    Outcome,
    Standing,
    failure_cause,
    find_standings,
    finished_by,
    why_waiting,
)
from heptare.core.spec import Block, Campaign
from heptare.inputs.campaign.finished_blocks import Finished, read_blocks
from heptare.plan.blocks import planned_blocks, undecided

STARVING_S = 1800


@dataclass(frozen=True)
class Failure:
    """Blocks that are missing though their job has ended, or can never start."""

    job: str  # It is empty if the campaign runs on this machine.
    blocks: int
    cause: Cause
    log: Path | None
    still_queued: bool


@dataclass(kw_only=True)
class Status:
    total: int
    done: int
    undecided: bool  # Further rounds may follow.
    work_left_s: float  # One node would need this long for the rest.
    running: int = 0
    running_jobs: int = 0
    waiting: Counter[str] = field(default_factory=Counter)  # The keys are the scheduler's reasons.
    unsent: int = 0
    failures: list[Failure] = field(default_factory=list)
    advice: str = ""
    doctor: bool = False
    reboot: str = ""
    no_answer: NoAnswerError | None = None

    @property
    def queued(self) -> int:
        return self.running + self.waiting.total()

    def ended(self, outcome: Outcome) -> int:
        return sum(failure.blocks for failure in self.failures if failure.cause.outcome == outcome)


def campaign_status(
    folder: Path, campaign: Campaign, queue: dict[str, Queued] | None = None
) -> Status:
    """The queue is read first, so a job that ends before the records are read has not failed."""
    no_answer = None
    if campaign.scheduler and queue is None:
        try:
            queue = scheduler_of(folder, campaign).queue()
        except NoAnswerError as error:
            no_answer = error
    records = read_blocks(folder, campaign)
    finished = records.finished
    planned = planned_blocks(folder, campaign)
    missing = [block for block in planned if block.id not in finished]
    status = Status(
        total=len(planned),
        done=len(planned) - len(missing),
        undecided=undecided(folder, campaign),
        work_left_s=_work_left_s(campaign, planned, finished),
        doctor=campaign.doctor,
        no_answer=no_answer,
    )
    if queue is not None:
        _add_jobs(status, folder, campaign, missing, queue)
    elif not campaign.scheduler and working_process(folder):
        status.running, status.running_jobs = len(missing), 1
    elif not campaign.scheduler:
        damaged = sum(block.id in records.broken for block in missing)
        if damaged:
            status.failures.append(Failure("", damaged, DAMAGED, None, still_queued=False))
        status.unsent, status.reboot = len(missing) - damaged, next_boot(folder, campaign)
    return status


def _add_jobs(
    status: Status, folder: Path, campaign: Campaign, missing: list[Block], queue: dict[str, Queued]
) -> None:
    scheduler = scheduler_of(folder, campaign)
    standings, jobless = find_standings(folder, missing, queue, whole_groups=scheduler.whole_groups)
    status.unsent = len(jobless)
    for standing in standings:
        blocks = len(standing.blocks)
        if standing.state == "running":
            status.running += blocks
            status.running_jobs += 1
        elif standing.state == "waiting" and standing.queued:
            status.waiting[why_waiting(folder, standing, standing.queued)] += blocks
        elif standing.state == "unsent":
            status.unsent += blocks
        else:
            status.failures += _failures(folder, standing)
    idle = not status.running and any(job.lacks_node for job in queue.values())
    if idle and campaign.request.exclusive and quiet_s(folder) > STARVING_S:
        status.advice = scheduler.starvation_advice


def _failures(folder: Path, standing: Standing) -> Iterator[Failure]:
    noted = finished_by(folder, standing.job)
    damaged = sum(block.id in noted for block in standing.blocks)
    if damaged:
        yield Failure(standing.job, damaged, DAMAGED, None, bool(standing.queued))
    if others := len(standing.blocks) - damaged:
        log = ledger.log_of(folder, standing.job)
        cause = failure_cause(folder, standing)
        yield Failure(
            standing.job, others, cause, log if log.exists() else None, bool(standing.queued)
        )


def quiet_s(folder: Path) -> float:
    """Return the time since a job was last submitted, or began."""
    paths = [*(folder / ledger.JOBS_FOLDER).glob("*.jsonl"), folder / "records"]
    return time.time() - max(path.stat().st_mtime for path in paths if path.exists())


def _work_left_s(campaign: Campaign, planned: list[Block], finished: dict[str, Finished]) -> float:
    """Go by finished blocks of the same kind, else of the same workload, else by the plan."""
    took: dict[tuple[object, ...], list[float]] = defaultdict(list)
    for block in planned:
        if block.id in finished and (seconds := finished[block.id].took_s):
            took[block.workload, block.apart, block.slots].append(seconds)
            took[block.workload, block.apart].append(seconds)
    usual = {kind: statistics.fmean(times) for kind, times in took.items()}
    return sum(
        usual.get((block.workload, block.apart, block.slots))
        or usual.get((block.workload, block.apart))
        or block_s(campaign, block)
        for block in planned
        if block.id not in finished
    )
