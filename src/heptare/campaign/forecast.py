"""Says how long a plan should take, from the plan alone: on this machine, or in node-hours."""

import math

from heptare.batch.jobs import UNKNOWN_RUN_S, block_s, start_up_s
from heptare.campaign.precision import expected_precision
from heptare.campaign.submit import Prepared
from heptare.core.messages import count, duration, listed
from heptare.core.spec import Campaign
from heptare.node.system.capacity import Capacity, fit_slots, measure_capacity
from heptare.plan.blocks import round_blocks
from heptare.plan.resolve import ResolvedPlan

REBOOT_S = 300  # of a server, from the end of one job to the start of the next


def forecast(plan: ResolvedPlan) -> str:
    """For `heptare run`."""
    campaign, capacity = plan.campaign, measure_capacity()
    round_s, crowded_s = _round_here_s(campaign, capacity)
    reboots_here = len(campaign.kernels) > 1 and not campaign.guest

    def boots(rounds: int) -> int:
        if not campaign.kernels:
            return 1
        return len(campaign.kernels) * math.ceil(rounds * campaign.boots / campaign.rounds)

    def total(rounds: int) -> str:
        boot_s = start_up_s(campaign, len(campaign.arms)) + (REBOOT_S if reboots_here else 0)
        return duration(boots(rounds) * boot_s + rounds * round_s)

    blocks = len(round_blocks(campaign, 1))
    sentences = [
        f"{count(campaign.rounds, 'round')} of {count(blocks, 'block')}, with "
        f"{count(len(campaign.arms), 'arm')}: about {total(campaign.rounds)}"
        + (f", with {_reboots(boots(campaign.rounds))}." if reboots_here else ".")
    ]
    if campaign.max_rounds:
        most = campaign.max_rounds
        sentences.append(f"If it takes all {most} rounds: {total(most)}.")
    if crowded_s:
        sentences.append(
            f"This machine has {count(capacity.usable_cpus, 'CPU')}, fewer than the slots need. "
            f"That accounts for {duration(campaign.rounds * crowded_s)} of the "
            f"{total(campaign.rounds)}."
        )
    if unknown := [w.name for w in campaign.workloads if not w.expected_s and not w.timeout_s]:
        sentences.append(
            f"That takes {listed(unknown)} to last {UNKNOWN_RUN_S} s; set expected_s if not."
        )
    if campaign.guest:
        sentences.append("Emulated guests take 30 to 50 times as long.")
    sentences += expected_precision(campaign, plan.noise_pct)
    return "\n".join([*sentences, "Downloads come on top. Nothing was run."])


def _round_here_s(campaign: Campaign, capacity: Capacity) -> tuple[float, float]:
    """A round's time, and the part of it in which copies wait for a CPU."""
    workloads = {workload.name: workload for workload in campaign.workloads}
    round_s = crowded_s = 0.0
    for block in round_blocks(campaign, 1):
        workload = workloads[block.workload]
        copies = fit_slots(block.slots, workload, (workload.memory_mb or 0) * 1e6, capacity)
        crowding = copies * workload.cpus_per_slot / capacity.usable_cpus
        roomy_s = block_s(campaign, block, capacity.memory_bytes / 1e6 / copies)
        round_s += roomy_s * max(crowding, 1)
        crowded_s += roomy_s * max(crowding - 1, 0)
    return round_s, crowded_s


def _reboots(number: int) -> str:
    return f"{count(number, 'reboot')} of {duration(REBOOT_S)}"


def cost_on_scheduler(prepared: Prepared, noise_pct: float | None) -> list[str]:
    """For `heptare submit`. The first sentence has the node-hours."""
    campaign = prepared.campaign
    reboots = _reboots_by_slurm(campaign)
    hours = prepared.expected_hours + reboots * REBOOT_S / 3600
    text = (
        f"{count(prepared.blocks, 'block')} in {count(prepared.jobs, 'job')}: "
        f"about {hours:.2f} node-hours"
        + ("" if campaign.request.exclusive else " on shared nodes")
        + (f", with {_reboots(reboots)}" if reboots else "")
    )
    if most := campaign.max_rounds:
        most_hours = prepared.expected_hours * most / campaign.rounds
        most_hours += reboots * _most_stages(campaign.rounds, most) * REBOOT_S / 3600
        text += f", for the first {campaign.rounds} rounds; {most_hours:.2f} if it takes all {most}"
    sentences = [f"{text}. The jobs' time limits add up to {prepared.requested_hours:.2f} hours."]
    if len(campaign.kernels) > 1 and not reboots:
        sentences.append("No node is rebooted, so each kernel needs nodes that run it already.")
    return [*sentences, *expected_precision(campaign, noise_pct)]


def _reboots_by_slurm(campaign: Campaign) -> int:
    """Each named node goes into every kernel but its own, and back again."""
    if campaign.scheduler != "slurm" or not campaign.kernels:
        return 0
    return 2 * (len(campaign.kernels) - 1) * len(set(campaign.request.nodes))


def _most_stages(rounds: int, max_rounds: int) -> int:
    """A range adds rounds in stages, and each stage needs its reboots."""
    from heptare.analysis.adaptive import MIN_STEP  # This imports pandas.

    stages = 1
    while rounds < max_rounds:
        stages, rounds = stages + 1, math.ceil(rounds * MIN_STEP)
    return stages
