"""Runs blocks on this machine, in a worker process that ends when this one does."""

import os
import subprocess
import sys
from pathlib import Path

from heptare.batch.ledger import write_job
from heptare.batch.zipapp import WORKER_FILE
from heptare.node import processes
from heptare.node.messages import say
from heptare.node.scratch import remove_leftovers
from heptare.node.spec import Block, Campaign

STOPWATCH_GRACE_S = 7  # an abandoned stopwatch takes up to six to bring its container down


def run_here(
    folder: Path, campaign: Campaign, blocks: list[Block], *, skip_unavailable: bool
) -> int:
    """The worker's exit status. It has printed its own progress, and any error."""
    job = write_job(folder, "local", blocks)
    argv = [sys.executable, "-I", "-S", str(folder.absolute() / WORKER_FILE)]
    argv += ["--parent", str(os.getpid()), *(["--skip-unavailable"] if skip_unavailable else [])]
    processes.adopt_orphans()
    # In a session of its own, the worker outlives a kill of our process group, and cleans up.
    worker = subprocess.Popen(
        [*argv, str(folder.absolute()), str(job.absolute())],
        stdin=subprocess.DEVNULL,
        start_new_session=True,
    )
    try:
        worker.wait()
    finally:
        with processes.uninterrupted():
            worker.terminate()
            if worker.wait() < 0:
                processes.end_orphans(STOPWATCH_GRACE_S)
                remove_leftovers(campaign.id, campaign.scratch)
                processes.end_orphans()
    if worker.returncode < 0:
        say(
            f"error: the worker was killed by signal {-worker.returncode}\n"
            "  fix: if nobody sent that, look for the out-of-memory killer in `dmesg`"
        )
        return 1
    return worker.returncode
