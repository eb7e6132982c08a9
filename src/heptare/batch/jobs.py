"""Cuts rounds into jobs, and works out what each must ask for."""

import math
import re
from dataclasses import dataclass
from itertools import groupby

from heptare.core.errors import InputError
from heptare.core.messages import duration
from heptare.core.spec import FULL, Arm, Block, Campaign, Kernel, Workload
from heptare.core.turn_rules import why_never_turns
from heptare.node.runtimes import RUNTIMES
from heptare.node.runtimes.mitigating import why_whole_trials
from heptare.node.system.capacity import MEMORY_SHARE
from heptare.node.trial.turns import turn_length_s
from heptare.node.vm.size import vm_memory_mb

UNKNOWN_RUN_S = 60  # for a command with neither expected_s nor timeout_s
LAUNCH_S = 1
TRY_ARM_S = 5  # for a worker to make its image, start it, and try what it allows
CHANGEOVER_S = 0.0005  # after each turn
SLOWER_NODE = 2  # a full, or older, node may take this much longer than expected
SET_UP_S = 600  # to unpack software and convert images
UNKNOWN_MB_PER_CPU = 2000  # what grid jobs get
RUNTIME_MB_PER_SLOT = 100
WORKER_MB = 300
WORK_MB_PER_SLOT = 100
SOFTWARE_CACHE_MB = 1000  # The page cache of software and images counts against a job's memory.
MB_PER_MIB = 1.05


@dataclass(frozen=True)
class Demand:
    """A job that is yet to be named."""

    blocks: list[Block]
    expected_s: float
    minutes: int
    node: str | None
    node_type: str | None
    arm: str | None  # the arm that the scheduler starts for it
    kernel: Kernel | None = None


@dataclass(frozen=True)
class Resources:
    cpus: int | None  # None for a whole node
    memory_mb: int | None  # None for all that is allowed


def run_s(workload: Workload) -> float:
    return LAUNCH_S + (workload.expected_s or workload.timeout_s or UNKNOWN_RUN_S)


def warm_up_s(workload: Workload) -> float:
    return workload.warmup_s or run_s(workload)


def start_up_s(campaign: Campaign, arms: int) -> float:
    """What each worker spends before its first trial."""
    return arms * (TRY_ARM_S + sum(map(warm_up_s, campaign.workloads)))


def _trials_in(
    campaign: Campaign, block: Block, workload: Workload, slot_mb: float
) -> tuple[int, int]:
    """Count the trials in turns, and the whole ones.

    The baseline runs beside the whole ones, and again with each set of arms that memory holds.
    """
    arms = len(block.arms)
    alone = {arm.name for arm in campaign.arms if is_vm(arm) or why_whole_trials(arm)}
    whole = len(alone.intersection(block.arms))
    partners = arms - whole - 1
    beside_baseline = partners
    if workload.memory_mb:
        beside_baseline = int(slot_mb // (workload.memory_mb + RUNTIME_MB_PER_SLOT)) - 1
    if why_never_turns(campaign, workload) or campaign.baseline in alone:
        return 0, arms
    if min(partners, beside_baseline) < 1:
        return 0, arms
    return partners + math.ceil(partners / beside_baseline), whole + 1 if whole else 0


def _usual_slot_mb(campaign: Campaign, block: Block, workload: Workload) -> float:
    """A job has the memory of its fullest load, so a lighter load has more for each slot."""
    slot_mb = UNKNOWN_MB_PER_CPU * workload.cpus_per_slot
    if block.slots == FULL:
        return slot_mb
    return slot_mb * max(int(load) for load in campaign.slots if load != FULL) / int(block.slots)


def block_s(campaign: Campaign, block: Block, slot_mb: float | None = None) -> float:
    """`slot_mb` is the node's memory for one slot, if that is known."""
    workload = {workload.name: workload for workload in campaign.workloads}[block.workload]
    # After a cold workload, a warm one is warmed up again.
    again = not workload.cold and any(other.cold for other in campaign.workloads)
    warmup_s = len(block.arms) * warm_up_s(workload) if again else 0
    slot_mb = slot_mb or _usual_slot_mb(campaign, block, workload)
    in_turns, whole = _trials_in(campaign, block, workload, slot_mb)
    trial_s = run_s(workload)
    turn_s = campaign.turn_ms / 1000 if campaign.turn_ms else turn_length_s(trial_s)
    return trial_s * (in_turns * (1 + CHANGEOVER_S / turn_s) + whole) + warmup_s


def cut_into_jobs(
    campaign: Campaign, blocks: list[Block], patience: float = 1, *, by_node: bool = False
) -> list[Demand]:
    """One job per round, or several where its time request would pass `max_job_hours`.

    With `by_node`, the rounds of each named node share a job, so that it is waited for only once.
    """

    def key(block: Block) -> tuple[str, int, str]:
        number = (block.round - 1) % len(campaign.request.nodes) + 1 if by_node else block.round
        return block.arms[0] if block.apart else "", number, block.kernel

    limit_s = campaign.request.max_job_hours * 3600
    demands = []
    for (arm, number, name), group in groupby(sorted(blocks, key=key), key):
        members, kernel = list(group), campaign.kernel(name) if name else None
        warmup_s = start_up_s(campaign, len(members[0].arms))
        parts: list[tuple[list[Block], float]] = []
        for block in members:
            cost_s = block_s(campaign, block)
            _check_fits(block, warmup_s + cost_s, limit_s)
            if parts and _request_s(parts[-1][1] + cost_s, patience) <= limit_s:
                parts[-1][0].append(block)
                parts[-1] = (parts[-1][0], parts[-1][1] + cost_s)
            else:
                parts.append(([block], warmup_s + cost_s))
        for part, expected_s in parts:
            minutes = min(math.ceil(_request_s(expected_s, patience) / 60), int(limit_s / 60) or 1)
            node, node_type = place_of(campaign, number)
            demands.append(Demand(part, expected_s, minutes, node, node_type, arm or None, kernel))
    return demands


def _request_s(expected_s: float, patience: float) -> float:
    return patience * (SLOWER_NODE * expected_s + SET_UP_S)


def _check_fits(block: Block, need_s: float, limit_s: float) -> None:
    if need_s > limit_s:
        raise InputError(
            f"one block of {block.workload} takes about {duration(need_s)} with its warm-up, "
            f"and max_job_hours allows {duration(limit_s)}",
            "raise max_job_hours, or use fewer arms or a shorter workload (expected_s)",
        )


def place_of(campaign: Campaign, number: int) -> tuple[str | None, str | None]:
    """The node or the node type that the plan gives this round."""
    places: list[tuple[str | None, str | None]] = [(node, None) for node in campaign.request.nodes]
    places += [(None, kind) for kind in campaign.request.node_types]
    return places[(number - 1) % len(places)] if places else (None, None)


def work_mb(workload: Workload) -> float:
    """What one copy writes."""
    size = re.fullmatch(r"(\d+)([kmg])i?b?", workload.env.get("FILEIO_SIZE", "").lower())
    file_mb = int(size[1]) * {"k": 1 / 1024, "m": 1, "g": 1024}[size[2]] if size else 0
    return WORK_MB_PER_SLOT + file_mb


def is_vm(arm: Arm) -> bool:
    """Whether each of its copies has a fixed memory, which counts against the job's."""
    return "memory_mb" in RUNTIMES[arm.runtime].keys


def resources(campaign: Campaign) -> Resources:
    """A whole node's job asks for all the memory, since it gets only what it asks for."""
    if campaign.request.exclusive or FULL in campaign.slots:
        return Resources(None, None)
    workloads, slots = campaign.workloads, max(map(int, campaign.slots))
    cpus = slots * max(workload.cpus_per_slot for workload in workloads)
    copy_mb = max(w.memory_mb or UNKNOWN_MB_PER_CPU * w.cpus_per_slot for w in workloads)
    arm_mb = slots * (copy_mb + RUNTIME_MB_PER_SLOT)
    # Arms that take turns are alive at once: as many as an ordinary job's memory would hold.
    in_turns = not all(why_never_turns(campaign, workload) for workload in workloads)
    alive = min(len(campaign.arms), int(cpus * UNKNOWN_MB_PER_CPU // arm_mb)) if in_turns else 1
    vms_mb = [
        slots * (vm_memory_mb(arm, workloads) * MB_PER_MIB + RUNTIME_MB_PER_SLOT)
        for arm in filter(is_vm, campaign.arms)
    ]
    used_mb = max([max(alive, 1) * arm_mb, *vms_mb])
    cache_mb = SOFTWARE_CACHE_MB + slots * max(map(work_mb, workloads))
    return Resources(cpus, math.ceil(used_mb / MEMORY_SHARE + cache_mb) + WORKER_MB)
