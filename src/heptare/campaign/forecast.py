"""Says how long a plan should take on this machine, from the plan alone."""

from heptare.batch.jobs import UNKNOWN_RUN_S, block_s, warm_up_s
from heptare.core.messages import count, duration, listed
from heptare.core.spec import Campaign
from heptare.node.system.capacity import fit_slots, measure_capacity
from heptare.plan.blocks import round_blocks


def forecast(campaign: Campaign) -> str:
    capacity, blocks = measure_capacity(), round_blocks(campaign, 1)
    workloads = {workload.name: workload for workload in campaign.workloads}
    round_s = 0.0
    for block in blocks:
        workload = workloads[block.workload]
        copies = fit_slots(block.slots, workload, (workload.memory_mb or 0) * 1e6, capacity)
        crowding = copies * workload.cpus_per_slot / capacity.usable_cpus
        round_s += block_s(campaign, block, capacity.memory_bytes / 1e6 / copies) * max(crowding, 1)
    warmup_s = len(campaign.arms) * sum(map(warm_up_s, campaign.workloads))

    def total(rounds: int) -> str:
        return duration(warmup_s + rounds * round_s)

    text = (
        f"{count(campaign.rounds, 'round')} of {count(len(blocks), 'block')}, with "
        f"{count(len(campaign.arms), 'arm')}: about {total(campaign.rounds)}."
    )
    if campaign.max_rounds:
        text += f" If it takes all {campaign.max_rounds} rounds: {total(campaign.max_rounds)}."
    if unknown := [w.name for w in campaign.workloads if not w.expected_s and not w.timeout_s]:
        text += f" That takes {listed(unknown)} to last {UNKNOWN_RUN_S} s; set expected_s if not."
    return f"{text} Downloads and reboots come on top. Nothing was run."
