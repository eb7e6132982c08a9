"""Runs a campaign on this machine: a new one, or what an old one lacks."""

from dataclasses import replace
from pathlib import Path

from heptare.batch.local import run_here
from heptare.campaign import boots
from heptare.campaign import folder as campaign_folder
from heptare.campaign.guests import with_guest_kernels
from heptare.campaign.rounds import missing_blocks
from heptare.campaign.software import install_missing, with_software
from heptare.core.errors import HeptareError, from_os_error
from heptare.core.messages import count, say
from heptare.core.records import records_of
from heptare.core.spec import Block, Campaign, read_campaign
from heptare.core.whole_files import discard
from heptare.inputs.campaign.finished_blocks import finished_blocks
from heptare.node.schedule import check_memory
from heptare.node.system.capacity import measure_capacity
from heptare.node.system.processes import Stopped
from heptare.node.system.scratch import remove_leftovers
from heptare.plan.blocks import round_blocks, undecided
from heptare.plan.resolve import ResolvedPlan


def start(plan: ResolvedPlan, folder: Path, mirror: str | None) -> int:
    """Return the worker's exit status. A campaign refused before any trial leaves nothing."""
    campaign_folder.check_unused(folder)
    campaign = replace(with_software(plan.campaign), pack=None)
    check_memory(round_blocks(campaign, 1), campaign.workloads, measure_capacity())
    campaign = with_guest_kernels(campaign)
    install_missing(campaign, mirror)
    new_folder = campaign_folder.create(folder, replace(plan, campaign=campaign))
    say(f"Campaign folder: {folder}")
    try:
        status = _finish(folder, skip_unavailable=False)
    except (HeptareError, OSError) as caught:
        error = from_os_error(caught) if isinstance(caught, OSError) else caught
        say(f"error: {error}")
        status = error.exit_status
    if status in (1, 2) and not _has_trials(folder):
        discard(folder, itself=new_folder)
    elif status:
        _say_how_to_resume(folder)
    return status


def resume(folder: Path, mirror: str | None, *, skip_unavailable: bool) -> int:
    status = _finish(folder, skip_unavailable=skip_unavailable, mirror=mirror)
    if status:
        _say_how_to_resume(folder)
    return status


def _finish(folder: Path, *, skip_unavailable: bool, mirror: str | None = None) -> int:
    campaign = read_campaign(folder)
    with campaign_folder.exclusively(folder):
        try:
            return _run_missing(folder, campaign, mirror, skip_unavailable=skip_unavailable)
        except Stopped as stopped:
            return stopped.exit_status


def _run_missing(
    folder: Path, campaign: Campaign, mirror: str | None, *, skip_unavailable: bool
) -> int:
    def missing() -> list[Block]:
        finished = finished_blocks(folder, campaign)
        blocks = missing_blocks(folder, campaign, finished)
        if finished and not campaign.guest:
            say(f"Blocks: {len(finished)} finished, {len(blocks) or 'none'} missing.")
        return blocks

    if campaign.kernels:
        install_missing(campaign, mirror)
        run = boots.run_in_guests if campaign.guest else boots.run_this_boot
        return run(folder, campaign, missing, skip_unavailable=skip_unavailable)
    while blocks := missing():
        install_missing(campaign, mirror)
        if status := run_here(folder, campaign, blocks, skip_unavailable=skip_unavailable):
            return status
        if not undecided(folder, campaign):
            return 0
    remove_leftovers(campaign.id, campaign.scratch)
    return 0


def _has_trials(folder: Path) -> bool:
    return any(records_of(folder, "trial"))


def _say_how_to_resume(folder: Path) -> None:
    finished = len(finished_blocks(folder, read_campaign(folder)))
    say(
        f"Stopped with {count(finished, 'block')} finished and saved. "
        f"To run the rest: {campaign_folder.resume_command(folder)}"
    )
