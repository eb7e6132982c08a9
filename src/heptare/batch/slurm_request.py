"""Fits a job's CPUs and memory to the nodes that it may get, and to their limits."""

import re

from heptare.batch.jobs import Resources
from heptare.batch.slurm_cluster import Node, Partition
from heptare.core.errors import InputError
from heptare.core.spec import Batch

# sbatch refuses two options of one of these kinds, so the plan's own replaces heptare's.
MEMORY_OPTION = re.compile(r"--mem(-per-\w+)?(=|$)")
THREADS_OPTION = re.compile(r"--(hint|threads-per-core|ntasks-per-core|extra-node-info)(=|$)|-B")
PARTITION_OPTION = re.compile(r"(?:^| )(?:--partition[= ]|-p ?)(\S+)")

Offer = tuple[Partition, Node]


def partition_names(request: Batch) -> str | None:
    in_options = PARTITION_OPTION.findall(" ".join(request.options))
    return in_options[-1] if in_options else request.settings.get("partition")


def check_partitions(partitions: list[Partition], *, whole_nodes: bool) -> None:
    for partition in partitions:
        if whole_nodes and (jobs := partition.forced_jobs_per_cpu) > 1:
            raise InputError(
                f"partition {partition.name} has OverSubscribe=FORCE:{jobs}, so Slurm would put "
                "other jobs on a node that heptare has asked to have alone",
                "name another partition in [slurm], or set exclusive = false",
            )
    if partitions and all(partition.min_nodes > 1 for partition in partitions):
        raise InputError(
            f"partition {partitions[0].name} has MinNodes={partitions[0].min_nodes}, and "
            "heptare's jobs take one node each",
            "name another partition in [slurm]",
        )


def check_time(partitions: list[Partition], minutes: int) -> None:
    """For a job with several partitions, the queue does not tell whether all are too short."""
    longest = max((partition.max_minutes or minutes for partition in partitions), default=minutes)
    if len(partitions) > 1 and longest < minutes:
        raise InputError(
            f"a job asks for {minutes} min, and its partitions allow {longest} at most",
            "lower max_job_hours, or name a partition in [slurm] that allows longer jobs",
        )


def size_options(
    need: Resources,
    request: Batch,
    partitions: list[Partition],
    node_name: str | None,
    constraints: list[str],
) -> dict[str, int]:
    """sbatch's options for CPUs and memory, without their dashes."""
    offers = [
        (partition, node)
        for partition in partitions
        for node in partition.nodes
        if node_name in (None, node.name) and all(map(node.may_meet, constraints))
    ]
    options = {}
    if need.cpus:
        options["cpus-per-task"] = need.cpus
        # Most sites count a thread as a CPU, and would put two slots on one core.
        enough_cores = not offers or any(node.cores >= need.cpus for _, node in offers)
        if enough_cores and not any(map(THREADS_OPTION.match, request.options)):
            options["threads-per-core"] = 1
    if any(map(MEMORY_OPTION.match, request.options)):
        return options
    if need.memory_mb:
        return options | {"mem": min([need.memory_mb, *_ceilings_mb(partitions, offers)])}
    return options | _all_memory(partitions, offers)


def _ceilings_mb(partitions: list[Partition], offers: list[Offer]) -> list[int]:
    """A job that asked for more would never start. With less, the worker sees what fits."""
    if offers:
        return [max(partition.allowed_mb(node) for partition, node in offers)]
    return [partition.max_mb_per_node for partition in partitions if partition.max_mb_per_node]


def _all_memory(partitions: list[Partition], offers: list[Offer]) -> dict[str, int]:
    """The most that every one of these nodes allows, so that none is left out of the campaign."""
    if not any(map(_limits_memory, partitions)):
        return {"mem": 0}
    if not offers:  # The site hides its nodes.
        per_cpu = [part.max_mb_per_cpu for part in partitions if part.max_mb_per_cpu]
        return (
            {"mem-per-cpu": min(per_cpu)} if per_cpu else {"mem": min(_ceilings_mb(partitions, []))}
        )
    node_mb = min(partition.allowed_mb(node) for partition, node in offers)
    cpu_mb = min(_allowed_mb_per_cpu(partition, node) for partition, node in offers)
    # On nodes of several sizes, an amount for each CPU can give the large ones more.
    if sum(cpu_mb * node.job_cpus for _, node in offers) > node_mb * len(offers):
        return {"mem-per-cpu": cpu_mb}
    return {"mem": node_mb}


def _limits_memory(partition: Partition) -> bool:
    """Slurm checks --mem=0 as the memory of the partition's first node, wherever the job runs.

    Under a limit for each CPU, it then asks for so many CPUs that smaller nodes are left out.
    """
    if partition.max_mb_per_cpu:
        return True
    if not (limit_mb := partition.max_mb_per_node):
        return False
    return not partition.nodes or any(node.memory_mb > limit_mb for node in partition.nodes)


def _allowed_mb_per_cpu(partition: Partition, node: Node) -> int:
    own_mb = node.memory_mb // node.cpus
    if partition.max_mb_per_node:  # Slurm multiplies by the CPUs of the partition's largest node.
        return min(own_mb, partition.max_mb_per_node // max(n.cpus for n in partition.nodes))
    return min(own_mb, partition.max_mb_per_cpu or own_mb)
