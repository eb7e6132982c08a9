"""Makes a watch's next campaign, here or with one job on each node, and stores its look."""

import contextlib
import fcntl
import os
import time
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from heptare.batch import ledger, scheduler_of
from heptare.batch.jobs import place_of
from heptare.batch.scheduler import NoAnswerError
from heptare.campaign import follow, run, submit
from heptare.campaign.standing import Outcome
from heptare.campaign.status import Status, campaign_status
from heptare.campaign.status_text import Progress
from heptare.core import privacy
from heptare.core.errors import HeptareError, InputError
from heptare.core.messages import count, duration, say
from heptare.core.redaction import REDACTOR
from heptare.core.spec import CAMPAIGN_FILE, Campaign, read_campaign
from heptare.node.system.processes import Stopped, uninterrupted
from heptare.plan.blocks import all_blocks
from heptare.plan.resolve import ResolvedPlan
from heptare.watch.history import CAMPAIGNS_FOLDER, History, Look, Visit, add_look, stamp
from heptare.watch.look import look_of

POLLS_PER_NODE_QUERY = 10


class OutOfTime(Exception):
    """The plan's max_wait_hours are over."""


def take_look(plan: ResolvedPlan, folder: Path, history: History, mirror: str | None) -> None:
    """`folder` is the history's."""
    if plan.campaign.kernels:
        raise InputError(
            "a watch times the kernel that each node runs, and this plan names kernels",
            "remove its [kernels.NAME] tables",
        )
    if (folder / CAMPAIGN_FILE).exists():
        raise InputError(f"{folder} is a campaign", "give --history a folder of its own")
    campaign = replace(plan.campaign, max_rounds=None, precision_pct=None)
    name = f"{stamp(datetime.fromisoformat(campaign.created))}-{campaign.id}"
    with _alone(folder, campaign.scheduler or os.uname().nodename) as note:
        if interrupted := note.read_text():
            _settle(folder / CAMPAIGNS_FOLDER / interrupted, folder)
        note.write_text(name)
        out, plan = folder / CAMPAIGNS_FOLDER / name, replace(plan, campaign=campaign)
        look = (
            _on_nodes(plan, out, history, mirror)
            if campaign.scheduler
            else _here(plan, out, mirror)
        )
        add_look(folder, look, privacy.closed_by(plan.path, folder))
        note.write_text("")


@contextlib.contextmanager
def _alone(folder: Path, where: str) -> Iterator[Path]:
    """Yield the locked file, which names the campaign until its look is stored.

    Nodes that each watch themselves may share a folder, so each has a lock of its own.
    """
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / f".lock-{where}").open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            raise HeptareError(
                f"the last watch of {folder} is still running",
                "watch less often, or lower the plan's max_wait_hours",
            ) from error
        yield Path(lock.name)


def _settle(out: Path, folder: Path) -> None:
    """End the jobs of a watch that was killed, and keep what they have measured."""
    if not (out / CAMPAIGN_FILE).exists():
        return
    campaign = read_campaign(out)
    if campaign.scheduler:
        _end_jobs(out, campaign)
    if (look := look_of(out, {})).measures:
        add_look(folder, look, privacy.closed_in(out))


def _here(plan: ResolvedPlan, out: Path, mirror: str | None) -> Look:
    status = run.start(plan, out, mirror)
    if status > 128:
        raise Stopped(status - 128)
    if status == InputError.exit_status:
        raise InputError("the plan cannot be watched as it is", "see the error above")
    failure = "the campaign broke off; the watch's own output says why" if status else ""
    visits = {os.uname().nodename: Visit(_began(plan.campaign), failure=failure)}
    return look_of(out, visits) if out.exists() else _empty_look(plan.campaign, visits)


def _on_nodes(plan: ResolvedPlan, out: Path, history: History, mirror: str | None) -> Look:
    campaign = plan.campaign
    closed = scheduler_of(out, campaign).nodes()
    if not closed:
        raise HeptareError(
            f"{campaign.scheduler} shows no node that meets the plan",
            f"see its [{campaign.scheduler}] table, or name the nodes with `nodes`",
        )
    began = _began(campaign)
    if all(closed.values()):
        return _empty_look(campaign, _drained(closed, began))
    usable = _longest_unseen_first([name for name, why in closed.items() if not why], history)
    prepared = submit.prepare(
        replace(plan, campaign=_on(usable, campaign)), out, mirror, by_node=True
    )
    campaign = prepared.campaign
    say(f"Campaign folder: {out}")
    try:
        submit.submit(out, prepared)
        status = _wait(out, campaign, closed)
    finally:
        if out.exists():
            with uninterrupted():
                _end_jobs(out, campaign)

    reason = f"no job ran there within {duration(campaign.request.max_wait_hours * 3600)}"
    visits = {name: Visit(began, absence="unmeasured", reason=reason) for name in usable}
    nodes = _nodes_of_jobs(out, campaign)
    for failure in status.failures:
        text = REDACTOR.text(failure.cause.text)
        if failure.cause.outcome == Outcome.FAILED:
            visits[nodes[failure.job]] = Visit(began, failure=text)
        else:
            visits[nodes[failure.job]].reason = text
    return look_of(out, visits | _drained(closed, began))


def _began(campaign: Campaign) -> datetime:
    return datetime.fromisoformat(campaign.created)


def _drained(closed: dict[str, str], began: datetime) -> dict[str, Visit]:
    return {n: Visit(began, absence="drained", reason=why) for n, why in closed.items() if why}


def _empty_look(campaign: Campaign, visits: dict[str, Visit]) -> Look:
    return Look(
        time=_began(campaign),
        campaign=campaign.id,
        plan="",
        budget_pct=campaign.budget_pct,
        whole_fleet=campaign.scheduler is not None,
        measures=[],
        facts=[],
        nodes=visits,
    )


def _longest_unseen_first(names: list[str], history: History) -> list[str]:
    """Under max_nodes the time may run out, and it must not always be the same nodes that miss."""
    tried = {
        name: visit.time.timestamp()
        for look in history.looks
        for name, visit in look.nodes.items()
        if not visit.absence
    }
    return sorted(names, key=lambda name: tried.get(name, 0))


def _on(nodes: list[str], campaign: Campaign) -> Campaign:
    """Give each of these nodes all of the plan's rounds."""
    request = campaign.request
    rounds = campaign.rounds // max(len(request.nodes) + len(request.node_types), 1)
    pinned = {str(campaign.scheduler): replace(request, nodes=nodes, node_types=[])}
    return replace(campaign, rounds=rounds * len(nodes), batch=campaign.batch | pinned)


def _nodes_of_jobs(out: Path, campaign: Campaign) -> dict[str, str]:
    rounds = {block.id: block.round for block in all_blocks(campaign)}
    return {
        group.job(index): str(place_of(campaign, rounds[blocks[0]])[0])
        for group in ledger.groups(out)
        for index, blocks in enumerate(group.blocks)
    }


def _wait(out: Path, campaign: Campaign, closed: dict[str, str]) -> Status:
    """Nodes that are drained meanwhile lose their jobs, and are added to `closed`."""
    deadline = time.monotonic() + campaign.request.max_wait_hours * 3600
    progress, polls = Progress(), 0

    def on_poll(status: Status) -> None:
        nonlocal polls
        progress.show(status)
        if time.monotonic() > deadline:
            raise OutOfTime
        polls += 1
        if status.waiting and polls % POLLS_PER_NODE_QUERY == 0:
            with contextlib.suppress(NoAnswerError):
                closed.update(_leave_drained(out, campaign))

    try:
        return follow.wait(out, campaign, on_poll)
    except OutOfTime:
        return campaign_status(out, campaign)


def _leave_drained(out: Path, campaign: Campaign) -> dict[str, str]:
    scheduler, nodes = scheduler_of(out, campaign), _nodes_of_jobs(out, campaign)
    closed, queue = scheduler.nodes(), scheduler.queue()
    lost = {
        job: queued
        for job, queued in queue.items()
        if queued.state == "waiting" and closed.get(nodes[job]) and not queued.unmade
    }
    if lost:
        scheduler.remove(list(lost.values()))
        say(f"Passing over {count(len(lost), 'job')} for nodes that take none any more.")
    return {nodes[job]: closed[nodes[job]] for job in lost}


def _end_jobs(out: Path, campaign: Campaign) -> None:
    """A job that has done its blocks is left to clean up."""
    status = campaign_status(out, campaign)
    if status.queued or status.no_answer or any(f.still_queued for f in status.failures):
        follow.cancel(out, campaign)
