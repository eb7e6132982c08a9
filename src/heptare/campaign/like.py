"""Plans a new campaign with the plan, the software and the nodes of an old one."""

import secrets
from dataclasses import replace
from pathlib import Path

from heptare import __version__
from heptare.core.errors import InputError
from heptare.core.messages import say
from heptare.core.records import utc_now
from heptare.core.spec import CAMPAIGN_FILE, CAMPAIGN_FORMAT, Batch, read_campaign
from heptare.core.stored import stored
from heptare.inputs.campaign.finished_blocks import finished_blocks
from heptare.plan.blocks import all_blocks
from heptare.plan.edits import PLAN_COPY, check_unedited, stored_plan
from heptare.plan.resolve import ResolvedPlan
from heptare.plan.text import decoded

LOST_PLAN = "# This repeats a campaign whose plan.toml is gone. campaign.json holds its plan.\n"


def plan_of(folder: Path) -> ResolvedPlan:
    campaign = read_campaign(folder)
    check_unedited(folder, campaign)
    inputs = {
        workload.inputs: {".": folder / workload.inputs}
        for workload in campaign.workloads
        if workload.inputs
    }
    content = stored_plan(folder) or (campaign.plan_text or LOST_PLAN).encode()
    path = stored(folder / PLAN_COPY) or stored(folder / CAMPAIGN_FILE)
    return ResolvedPlan(replace(campaign, plan_text=decoded(content)), inputs, content, path)


def plan_like(old_folder: Path, scheduler: str | None) -> ResolvedPlan:
    """Return the old campaign's plan, with each round sent to the node that it ran on."""
    plan = plan_of(old_folder)
    old = plan.campaign
    scheduler = scheduler or old.scheduler
    if not scheduler:
        raise InputError(f"{old_folder} was not run by a scheduler", "name one with --to")
    if old.guest:
        raise InputError(f"{old_folder} ran in guests, which no scheduler starts", "run its plan")
    finished = finished_blocks(old_folder, old)
    ran_on = {
        block.round: finished[block.id].host
        for block in all_blocks(old)
        if block.id in finished and not block.apart
    }
    if not ran_on:
        raise InputError(f"{old_folder} has no finished block, and so no nodes", "submit its plan")
    hosts = sorted(set(ran_on.values()))
    nodes = [ran_on.get(number, hosts[number % len(hosts)]) for number in range(1, old.rounds + 1)]
    request = replace(old.batch.get(scheduler, Batch()), nodes=nodes, node_types=[])
    moved = (b for b in all_blocks(old) if b.kernel and b.id in finished and not b.apart)
    if any(finished[block.id].host != ran_on[block.round] for block in moved):
        say("Its kernels ran on different nodes, so the scheduler chooses those again.")
        request = old.batch.get(scheduler, Batch())
    campaign = replace(
        old,
        id=secrets.token_hex(4),
        created=utc_now(),
        heptare=__version__,
        format=CAMPAIGN_FORMAT,
        skip_unavailable=True,
        scheduler=scheduler,
        batch={**old.batch, scheduler: request},
    )
    return replace(plan, campaign=campaign)
