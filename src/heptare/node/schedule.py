"""Works out from the warm-ups how many copies each block runs, and how long that should take."""

from __future__ import annotations

from dataclasses import dataclass

from heptare.core.messages import count, say
from heptare.core.spec import Block, Campaign, Workload
from heptare.node.readiness import ReadyArm
from heptare.node.system.capacity import Capacity, fit_slots


@dataclass(frozen=True)
class Scheduled:
    block: Block
    workload: Workload
    copies: int  # of the campaign's baseline
    own_copies: dict[str, int]  # by arm; they differ where a `pin` gives it another full load
    slot_bytes: float  # the memory of one copy
    expected_s: dict[str, float]  # by arm, in the order of their trials


def check_memory(blocks: list[Block], workloads: list[Workload], capacity: Capacity) -> None:
    """Refuse at once what the workloads' declared sizes rule out."""
    for workload in workloads:
        for slots in {block.slots for block in blocks if block.workload == workload.name}:
            fit_slots(slots, workload, (workload.memory_mb or 0) * 1e6, capacity)


def schedule(
    blocks: list[Block], campaign: Campaign, arms: dict[str, ReadyArm], capacity: Capacity
) -> list[Scheduled]:
    by_name = {workload.name: workload for workload in campaign.workloads}
    pins = {arm.name: arm.pin for arm in campaign.arms}
    scheduled = []
    for block in blocks:
        workload = by_name[block.workload]
        warmups = {name: arms[name].warmups[workload.name] for name in block.arms if name in arms}
        peaks = [trial.mean("max_rss_bytes", "runtime_pss_bytes") for trial in warmups.values()]
        peaks += [arms[name].launcher.memory_mb << 20 for name in warmups]
        slot_bytes = max((workload.memory_mb or 0) * 1e6, *peaks)
        copies = fit_slots(block.slots, workload, slot_bytes, capacity, pins[campaign.baseline])
        own_copies = {
            name: fit_slots(block.slots, workload, slot_bytes, capacity, pins[name])
            for name in warmups
        }
        expected_s = {}
        for name, trial in warmups.items():
            alone_s = trial.mean("wall_s") + trial.mean("loop_s") * (workload.loop_over_warmup - 1)
            busy_cpus = trial.mean("cpu_s", "runtime_cpu_s") / max(trial.mean("wall_s"), 1e-9)
            crowding = own_copies[name] * max(busy_cpus, 0.5) / capacity.usable_cpus
            expected_s[name] = alone_s * max(1, crowding)
        scheduled.append(Scheduled(block, workload, copies, own_copies, slot_bytes, expected_s))
    return scheduled


def warn_of_crowding(scheduled: list[Scheduled], capacity: Capacity) -> None:
    needed = max(item.copies * item.workload.cpus_per_slot for item in scheduled)
    if needed > capacity.usable_cpus:
        say(
            f"warning: the fullest load needs {needed} CPUs, and heptare may use "
            f"{count(capacity.usable_cpus, 'CPU')} here, so its copies will wait for each other"
        )
