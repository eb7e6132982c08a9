"""Runs blocks on this machine, in a worker process that ends when this one does."""

import os
import signal
import subprocess
import sys
from pathlib import Path

from heptare.batch.ledger import write_assignment
from heptare.batch.zipapp import WORKER_FILE
from heptare.core.messages import say
from heptare.core.spec import Block, Campaign
from heptare.node.system import processes
from heptare.node.system.scratch import remove_leftovers

STOPWATCH_GRACE_S = 7  # An abandoned stopwatch takes up to 6 s to bring its container down.
CRASHES = (signal.SIGSEGV, signal.SIGBUS, signal.SIGILL, signal.SIGABRT)


def worker_command(folder: Path, assignment: Path, *, skip_unavailable: bool) -> list[str]:
    """The arguments with which Python runs the worker."""
    options = ["--skip-unavailable"] if skip_unavailable else []
    return ["-I", "-S", str(folder / WORKER_FILE), *options, str(folder), str(assignment)]


def run_here(
    folder: Path,
    campaign: Campaign,
    blocks: list[Block],
    *,
    skip_unavailable: bool,
    usual: list[str] | None = None,
) -> int:
    """The worker's exit status. It has printed its own progress, and any error."""
    assignment = write_assignment(folder, "local", blocks, usual).absolute()
    argv = worker_command(folder.absolute(), assignment, skip_unavailable=skip_unavailable)
    processes.adopt_orphans()
    # In a session of its own, the worker outlives a kill of our process group, and cleans up.
    worker = subprocess.Popen(
        [sys.executable, *argv, "--parent", str(os.getpid())],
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
        fix = "see whether somebody stopped it, and then resume"
        if worker.returncode == -signal.SIGKILL:
            fix = "if nobody sent that, look for the out-of-memory killer in `dmesg`"
        elif -worker.returncode in CRASHES:
            fix = "Python has crashed: look for the cause in `dmesg`"
        say(f"error: the worker was killed by signal {-worker.returncode}\n  fix: {fix}")
        return 1
    return worker.returncode
