"""Where each missing block stands. Records say what is done; the scheduler, what is queued."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from heptare.batch import ledger
from heptare.batch.ledger import Group
from heptare.batch.scheduler import Queued
from heptare.node.records import LOGS_FOLDER
from heptare.node.spec import Block

State = Literal["running", "waiting", "unsent", "failed"]

CANCELLED_FILE = ".cancelled"  # also keeps a waiting heptare from submitting more
TIME_LIMIT = "it reached its time limit"
# What a job's log or hold reason can say, the most telling first.
CAUSES = {
    r"DUE TO TIME LIMIT|exceeded allowed execute duration": TIME_LIMIT,
    r"(?i)oom[-_ ]kill|exceeded .*memory limit|over .*memory limit": "it ran out of memory",
    r"exec: .*: (not found|Permission denied)": "the node lacks that Python; see the key python",
    r"DUE TO NODE FAILURE": "its node failed",
    r"DUE TO PREEMPTION": "it was preempted",
    r"CANCELLED AT|stopped by SIG": "it was cancelled or evicted",
}
LOG_TAIL_BYTES = 4096


@dataclass(frozen=True)
class Standing:
    """Of one job, and its missing blocks."""

    group: Group
    index: int
    state: State
    queued: Queued | None
    blocks: list[Block] = field(default_factory=list)

    @property
    def job(self) -> str:
        return self.group.job(self.index)


def survey(
    folder: Path, missing: Iterable[Block], queue: dict[str, Queued], *, whole_groups: bool
) -> tuple[list[Standing], list[Block]]:
    """The jobs that answer for the missing blocks, and the blocks that no job has yet."""
    sent = {f"{each.group}-{index}" for each in ledger.receipts(folder) for index in each.indices}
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


def failure_cause(folder: Path, standing: Standing) -> str:
    if standing.queued:
        reason = standing.queued.reason
        known = (cause for pattern, cause in CAUSES.items() if re.search(pattern, reason))
        if re.search("TimeLimit|WallDuration", reason):
            reason += f", as it asks for {standing.group.minutes} min; see max_job_hours"
        return next(known, f"it cannot start: {reason}")
    try:
        with ledger.log_of(folder, standing.job).open("rb") as log:
            log.seek(max(0, log.seek(0, 2) - LOG_TAIL_BYTES))
            tail = log.read().decode(errors="replace")
    except OSError:
        tail = ""
    cancelled = (folder / CANCELLED_FILE).exists()
    if cancelled and not re.search(r"^error: |DUE TO", tail, re.M):
        return "it was ended by `heptare cancel`"
    if not tail.strip():
        return "it left no log: it was cancelled before it began, or its node could not write one"
    if ours := re.findall(r"^error: (.*)\n  (fix: .*)", tail, re.M):
        return "; ".join(ours[-1])
    known = (cause for pattern, cause in CAUSES.items() if re.search(pattern, tail))
    return next(
        known, f'it was killed, or its node went down, after "{tail.splitlines()[-1].strip()}"'
    )
