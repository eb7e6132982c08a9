"""Waits for a campaign's jobs, or ends them."""

import os
import signal
import time
from collections.abc import Callable
from pathlib import Path

from heptare.batch import scheduler_of
from heptare.batch.scheduler import NoAnswerError
from heptare.campaign.dispatch import dispatch
from heptare.campaign.folder import exclusively, working_process
from heptare.campaign.standing import CANCELLED_FILE
from heptare.campaign.status import Status, campaign_status
from heptare.core.errors import HeptareError, InputError
from heptare.core.messages import count, duration, say
from heptare.core.spec import Campaign

DEFAULT_POLL_S = 30.0
CANCEL_LIMIT_S = 180


def poll_s() -> float:
    text = os.environ.get("HEPTARE_POLL_S", str(DEFAULT_POLL_S))
    if not text.replace(".", "", 1).isdecimal() or float(text) == 0:
        raise InputError(f"HEPTARE_POLL_S is {text!r}", "set it to a number of seconds")
    return float(text)


def wait(folder: Path, campaign: Campaign, show: Callable[[Status], None]) -> Status:
    """Wait until no job is left. On the way, submit what the queue now has room for."""
    pause_s, limit_s = poll_s(), campaign.request.max_wait_hours * 3600
    last_life, seemed_over = time.monotonic(), False
    while True:
        status = campaign_status(folder, campaign)
        complete = status.done == status.total
        if complete or status.queued or status.unsent or status.no_answer:
            show(status)
        if complete and not status.undecided:
            return status
        to_send = (status.unsent or complete) and not (folder / CANCELLED_FILE).exists()
        over = not (to_send or status.queued or status.no_answer)
        # It has to seem over twice, since records can lag behind on a network file system.
        if over and seemed_over:
            return status
        seemed_over = over
        if to_send:
            try:
                dispatch(folder, campaign, retry=False)
            except NoAnswerError as error:
                say(f"warning: {error.cause}")
        if status.running:
            last_life = time.monotonic()
        elif time.monotonic() - last_life > limit_s:
            queued = "they are still queued: see why with `heptare status`, or use `heptare cancel`"
            raise HeptareError(
                f"no job was seen running for {duration(limit_s)}, the plan's max_wait_hours",
                status.no_answer.fix if status.no_answer else queued,
            )
        time.sleep(pause_s)


def cancel(folder: Path, campaign: Campaign) -> None:
    """End the jobs, and return when they and their containers are gone."""
    if not campaign.scheduler:
        _stop_here(folder)
        return
    scheduler = scheduler_of(folder, campaign)
    with exclusively(folder, wait=True):
        (folder / CANCELLED_FILE).touch()
        queue = scheduler.queue()
        jobs, pause_s, deadline = len(queue), 1.0, time.monotonic() + CANCEL_LIMIT_S
        while queue:
            if time.monotonic() > deadline:
                raise HeptareError(
                    f"{count(len(queue), 'job')} still in the queue after {CANCEL_LIMIT_S} s",
                    "look at the state of their nodes, and repeat the command",
                )
            scheduler.remove(list(queue.values()))
            time.sleep(pause_s)
            pause_s = min(2 * pause_s, poll_s())
            queue = scheduler.queue()
    say(f"Cancelled {count(jobs, 'job')}. Finished blocks are kept.")


def _stop_here(folder: Path) -> None:
    working = working_process(folder)
    if not working:
        say("Nothing is running.")
        return
    host, pid = working
    if host != os.uname().nodename:
        raise HeptareError(f"{folder} is being run on {host}", "cancel it there")
    os.kill(pid, signal.SIGTERM)
    with exclusively(folder, wait=True):
        say("Stopped. Finished blocks are kept.")
