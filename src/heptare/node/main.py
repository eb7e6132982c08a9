"""The worker's command line: python3 worker.pyz CAMPAIGN JOB."""

from __future__ import annotations

import argparse
import contextlib
import resource
from pathlib import Path

from heptare.core.errors import HeptareError, from_os_error
from heptare.core.messages import say
from heptare.core.spec import read_campaign
from heptare.node.assignment import read_assignment
from heptare.node.context import make_context
from heptare.node.system import processes
from heptare.node.system.scratch import Scratch, remove_leftovers
from heptare.node.trial.executor import Executor
from heptare.node.unfit import blaming_node
from heptare.node.worker import Worker


def main() -> int:
    parser = argparse.ArgumentParser(prog="worker.pyz", description="Run a job's blocks here.")
    parser.add_argument("campaign", type=Path, help="the campaign's folder")
    parser.add_argument(
        "assignment", metavar="job", type=Path, help="the file that lists the blocks"
    )
    parser.add_argument("--skip-unavailable", action="store_true")
    parser.add_argument("--parent", type=int, help="stop when this process ends")
    parser.add_argument("--scheduler", help="the one that started this job")
    parser.add_argument("--stream", action="store_true", help="write records to standard output")
    arguments = parser.parse_args()
    try:
        processes.stop_on_signals()
        processes.adopt_orphans()
        if arguments.parent:
            processes.stop_with_parent(arguments.parent)
        _work(arguments)
    except processes.Stopped as stopped:
        if arguments.scheduler:
            say(f"stopped by {stopped}")
        return stopped.exit_status
    except (HeptareError, OSError) as caught:
        error = from_os_error(caught) if isinstance(caught, OSError) else caught
        say(f"error: {error}")
        return error.exit_status
    return 0


def _work(arguments: argparse.Namespace) -> None:
    folder = arguments.campaign.absolute()
    campaign = read_campaign(folder)
    assignment = read_assignment(
        folder,
        arguments.assignment,
        arguments.scheduler,
        streams_records=arguments.stream,
        skip_unavailable=arguments.skip_unavailable or campaign.skip_unavailable,
    )
    if not assignment.blocks:
        return
    _allow_descriptors_for_many_slots()
    remove_leftovers(campaign.id, campaign.scratch)
    with blaming_node(arguments.scheduler):
        scratch = Scratch(campaign.id, campaign.scratch)
    try:
        with blaming_node(arguments.scheduler):
            context = make_context(campaign, folder, scratch)
        Worker(Executor(context), assignment).run()
    finally:
        scratch.clean_up()


def _allow_descriptors_for_many_slots() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with contextlib.suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 32768)), hard))
