"""A new campaign with the plan, the software and the nodes of an old one."""

import secrets
from dataclasses import replace
from pathlib import Path

from heptare import __version__
from heptare.campaign.folder import PLAN_COPY
from heptare.node.errors import InputError
from heptare.node.messages import say
from heptare.node.records import finished_blocks, utc_now
from heptare.node.spec import CAMPAIGN_FORMAT, Batch, read_campaign
from heptare.plan.blocks import all_blocks
from heptare.plan.resolve import ResolvedPlan


def plan_of(folder: Path) -> ResolvedPlan:
    campaign = read_campaign(folder)
    inputs = {
        each.inputs: {".": folder / each.inputs} for each in campaign.workloads if each.inputs
    }
    return ResolvedPlan(campaign, inputs, (folder / PLAN_COPY).read_bytes())


def plan_like(old_folder: Path, scheduler: str | None) -> ResolvedPlan:
    """Each round goes to the node that it ran on."""
    old = read_campaign(old_folder)
    scheduler = scheduler or old.scheduler
    if not scheduler:
        raise InputError(f"{old_folder} was not run by a scheduler", "name one with --to")
    if old.guest:
        raise InputError(f"{old_folder} ran in guests, which no scheduler starts", "run its plan")
    finished = finished_blocks(old_folder, old.id)
    ran_on = {
        block.round: finished[block.id]["host"]
        for block in all_blocks(old)
        if block.id in finished and not block.apart
    }
    if not ran_on:
        raise InputError(f"{old_folder} has no finished block, and so no nodes", "submit its plan")
    hosts = sorted(set(ran_on.values()))
    nodes = [ran_on.get(number, hosts[number % len(hosts)]) for number in range(1, old.rounds + 1)]
    request = replace(old.batch.get(scheduler, Batch()), nodes=nodes, node_types=[])
    moved = (b for b in all_blocks(old) if b.kernel and b.id in finished and not b.apart)
    if any(finished[block.id]["host"] != ran_on[block.round] for block in moved):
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
    return replace(plan_of(old_folder), campaign=campaign)
