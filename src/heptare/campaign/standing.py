"""Where each missing block stands. Records say what is done; the scheduler, what is queued."""

import enum
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from heptare.batch import ledger
from heptare.batch.ledger import Group
from heptare.batch.scheduler import Queued
from heptare.core.records import LOGS_FOLDER
from heptare.core.spec import Block
from heptare.node.system.files import read_text

State = Literal["running", "waiting", "unsent", "failed"]

CANCELLED_FILE = ".cancelled"  # It also keeps a waiting heptare from submitting more.


class Outcome(enum.StrEnum):
    """Why a block is missing after its job has ended."""

    FAILED = "failed"
    CANCELLED = "cancelled"
    DAMAGED = "damaged"
    UNEXPLAINED = "ended without a log"


@dataclass(frozen=True)
class Cause:
    text: str
    outcome: Outcome = Outcome.FAILED


TIME_LIMIT = Cause("it reached its time limit")
DAMAGED = Cause("it was finished, and its records are damaged or gone", Outcome.DAMAGED)
# A job's log or hold reason is searched for these, and the first that matches counts.
CAUSES = {
    r"DUE TO TIME LIMIT|exceeded allowed execute duration": TIME_LIMIT,
    r"(?i)oom[-_ ]kill|exceeded .*memory limit|over .*memory limit": Cause("it ran out of memory"),
    r"exec: .*: (not found|Permission denied)": Cause(
        "the node lacks that Python; see the key python"
    ),
    r"DUE TO NODE FAILURE": Cause("its node failed"),
    r"DUE TO PREEMPTION": Cause("it was preempted"),
    # A job that is requeued or evicted stays in the queue, so one that has left it was removed.
    r"CANCELLED AT|stopped by SIG": Cause("it was cancelled", Outcome.CANCELLED),
}
LOG_TAIL_BYTES = 4096
NEW_START = r"(?m)^(?=--- \S+$)"  # worker.sbatch begins each start with this line and the node


@dataclass(frozen=True)
class Standing:
    """Where one job stands, and which of its blocks are missing."""

    group: Group
    index: int
    state: State
    queued: Queued | None
    blocks: list[Block] = field(default_factory=list)

    @property
    def job(self) -> str:
        return self.group.job(self.index)


def find_standings(
    folder: Path, missing: Iterable[Block], queue: dict[str, Queued], *, whole_groups: bool
) -> tuple[list[Standing], list[Block]]:
    """Return the jobs that hold missing blocks, and the missing blocks that no job has yet."""
    sent = {
        f"{receipt.group}-{index}"
        for receipt in ledger.receipts(folder)
        for index in receipt.indices
    }
    # A job that was submitted by hand has no receipt.
    sent |= {path.stem.removeprefix("job-") for path in (folder / LOGS_FOLDER).glob("job-*.log")}
    sent |= queue.keys()
    holder: dict[str, Standing] = {}
    for group in ledger.groups(folder):
        jobs = [group.job(index) for index in range(len(group.blocks))]
        group_sent = whole_groups and not sent.isdisjoint(jobs)
        for index, job in enumerate(jobs):
            state = _state(queue.get(job), sent=group_sent or job in sent)
            standing = Standing(group, index, state, queue.get(job))
            for block_id in group.blocks[index]:
                earlier = holder.get(block_id)
                if not earlier or earlier.state not in ("running", "waiting"):
                    holder[block_id] = standing
    standings, jobless = {}, []
    for block in missing:
        if held := holder.get(block.id):
            held.blocks.append(block)
            standings[held.job] = held
        else:
            jobless.append(block)
    return list(standings.values()), jobless


def _state(queued: Queued | None, *, sent: bool) -> State:
    if queued:
        return "failed" if queued.state == "stuck" else queued.state
    return "failed" if sent else "unsent"


def finished_by(folder: Path, job: str) -> set[str]:
    """Return the blocks that the job itself has noted as finished."""
    return set(read_text(folder / LOGS_FOLDER / f"job-{job}.done").splitlines())


def _log_tail(folder: Path, job: str) -> str:
    """The end of what the job's last start wrote."""
    try:
        with ledger.log_of(folder, job).open("rb") as log:
            log.seek(max(0, log.seek(0, 2) - LOG_TAIL_BYTES))
            tail = log.read().decode(errors="replace")
    except OSError:
        return ""
    return re.split(NEW_START, tail)[-1]


def _workers_error(tail: str) -> Cause | None:
    errors = re.findall(r"^error: (.*)\n  (fix: .*)", tail, re.M)
    return Cause("; ".join(errors[-1])) if errors else None


def why_waiting(folder: Path, standing: Standing, queued: Queued) -> str:
    """The scheduler's reason, and the worker's where the job has left a node for another."""
    reason = queued.reason or "not yet matched to a node"
    error = _workers_error(_log_tail(folder, standing.job))
    return f"{reason}, after: {error.text}" if error else reason


def _why_stuck(standing: Standing, reason: str, tail: str) -> Cause:
    for pattern, cause in CAUSES.items():
        if re.search(pattern, reason):
            return cause
    if error := _workers_error(tail):  # It has left the nodes on which it could not start.
        return error
    if re.search("TimeLimit|WallDuration", reason):
        reason += f", as it asks for {standing.group.minutes} min; see max_job_hours"
    elif re.search("MaxMem", reason):
        reason += '; ask for less, with options = ["--mem=SIZE"] in [slurm]'
    return Cause(f"it cannot start: {reason}")


def failure_cause(folder: Path, standing: Standing) -> Cause:
    tail = _log_tail(folder, standing.job)
    if standing.queued:
        return _why_stuck(standing, standing.queued.reason, tail)
    cancelled = (folder / CANCELLED_FILE).exists()
    if cancelled and not re.search(r"^error: |DUE TO", tail, re.M):
        return Cause("it was ended by `heptare cancel`", Outcome.CANCELLED)
    if not tail.strip():
        text = "it was cancelled before it began, or no node that it got could write one"
        return Cause(text, Outcome.UNEXPLAINED)
    if error := _workers_error(tail):
        return error
    known = (cause for pattern, cause in CAUSES.items() if re.search(pattern, tail))
    last_line = tail.splitlines()[-1].strip()
    return next(known, Cause(f'it was killed, or its node went down, after "{last_line}"'))
