"""Starts a campaign on a scheduler."""

import shlex
from dataclasses import dataclass, replace
from pathlib import Path

from heptare.batch import ledger, scheduler_of
from heptare.batch.jobs import UNKNOWN_RUN_S, cut_into_jobs
from heptare.batch.scheduler import NoAnswerError, RefusedError
from heptare.campaign import folder as campaign_folder
from heptare.campaign.dispatch import dispatch, make_groups
from heptare.campaign.software import provide_for_workers
from heptare.core.errors import HeptareError, from_os_error
from heptare.core.messages import say
from heptare.core.spec import Campaign
from heptare.core.whole_files import discard
from heptare.node.system.packs import PACK_LINK
from heptare.plan.blocks import all_blocks
from heptare.plan.resolve import ResolvedPlan


@dataclass(frozen=True, kw_only=True)
class Prepared:
    campaign: Campaign
    blocks: int
    jobs: int
    expected_hours: float  # These are hours of nodes, or of the shares that the jobs get.
    requested_hours: float
    commands: list[str]
    new_folder: bool


def prepare(
    plan: ResolvedPlan, folder: Path, mirror: str | None, *, by_node: bool = False
) -> Prepared:
    """Make the campaign's folder with all that its jobs need. Nothing is probed on this machine."""
    campaign_folder.check_unused(folder)
    scheduler_of(folder, plan.campaign).check()
    blocks = all_blocks(plan.campaign)
    # This refuses before any download.
    demands = cut_into_jobs(plan.campaign, blocks, by_node=by_node)
    for workload in plan.campaign.workloads:
        if not workload.expected_s and not workload.timeout_s:
            say(f"Taking {workload.name} to last {UNKNOWN_RUN_S} s; set its expected_s if not.")
    for kernel in plan.campaign.kernels:
        route = kernel.feature if plan.campaign.scheduler == "slurm" else kernel.requirements
        say(f'The kernel "{kernel.name}" goes to nodes with {route}')
    campaign = provide_for_workers(plan.campaign, mirror)
    new_folder = campaign_folder.create(folder, replace(plan, campaign=campaign))
    try:
        if campaign.pack:
            (folder / PACK_LINK).symlink_to(campaign.pack)
        groups = make_groups(folder, campaign, blocks, by_node=by_node)
        campaign_folder.keep_private(folder)
    except BaseException as error:
        if isinstance(error, OSError):
            error.filename = error.filename or str(folder)
        discard(folder, itself=new_folder)
        raise
    scheduler = scheduler_of(folder, campaign)
    return Prepared(
        campaign=campaign,
        blocks=len(blocks),
        jobs=len(demands),
        expected_hours=sum(demand.expected_s for demand in demands) / 3600,
        requested_hours=sum(group.minutes * len(group.blocks) for group in groups) / 60,
        commands=[shlex.join(scheduler.command(group)) for group in groups],
        new_folder=new_folder,
    )


def submit(folder: Path, prepared: Prepared) -> int:
    """Return the number of jobs submitted. A campaign that is refused outright leaves nothing."""
    try:
        return dispatch(folder, prepared.campaign, retry=False)
    except (HeptareError, OSError) as caught:
        error = from_os_error(caught) if isinstance(caught, OSError) else caught
        # A full disk may have taken the receipt of jobs that are in the queue.
        if isinstance(caught, NoAnswerError | OSError) or ledger.receipts(folder):
            then = f"{error.fix}; then run `{campaign_folder.resume_command(folder)}`"
            if isinstance(caught, RefusedError):
                then += ". A changed plan needs `heptare cancel` and a new campaign"
            raise HeptareError(error.cause, then) from caught
        discard(folder, itself=prepared.new_folder)
        raise
