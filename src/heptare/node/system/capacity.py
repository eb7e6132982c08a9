"""The CPUs and memory that this process may use, within its cgroup and its allocation."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from heptare.core.errors import InputError
from heptare.core.spec import FULL, PIN_CORE, Workload
from heptare.node.system.allocation import allocation
from heptare.node.system.files import read_fields, read_text
from heptare.node.system.topology import Cpu, cores_of, read_topology

MEMORY_SHARE = 0.9  # of what is free: the rest is for the runtimes and the page cache


@dataclass(frozen=True)
class Capacity:
    cpus: list[int]  # the CPU set
    usable_cpus: int  # fewer than those, under a CPU quota
    memory_bytes: int
    topology: list[Cpu] = field(default_factory=list)  # of the CPU set


def measure_capacity(root: Path = Path("/")) -> Capacity:
    cpus = sorted(os.sched_getaffinity(0))
    free_kb = read_fields(root / "proc/meminfo").get("MemAvailable", "0").split()[0]
    # Not every site enforces an allocation with a CPU set or a cgroup.
    allocated = allocation()
    cpu_limits = [len(cpus), *_cpu_quotas(root), allocated.cpus or len(cpus)]
    memory_limits = [int(free_kb) * 1024, *_memory_left(root), allocated.memory_bytes or math.inf]
    memory_bytes = int(MEMORY_SHARE * min(memory_limits))
    return Capacity(cpus, min(cpu_limits), memory_bytes, read_topology(cpus, root))


def cgroups(root: Path, controller: str, process: str = "self") -> Iterator[Path]:
    """The folder of a process's cgroup, and its ancestors: any of them can set a limit."""
    for line in read_text(root / "proc" / process / "cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            mount = root / "sys/fs/cgroup" / (controller if controllers else "")
            group = Path(path.lstrip("/"))
            yield from (mount / part for part in (group, *group.parents))


def cpu_quota(group: Path) -> float | None:
    """How many CPUs' worth of time the cgroup may use, if it has a limit."""
    words = read_text(group / "cpu.max").split() or [
        read_text(group / "cpu.cfs_quota_us"),
        read_text(group / "cpu.cfs_period_us"),
    ]
    return int(words[0]) / int(words[1]) if words[0].isdigit() else None


def _cpu_quotas(root: Path) -> Iterator[int]:
    for group in cgroups(root, "cpu"):
        if quota := cpu_quota(group):
            yield max(1, int(quota))


def _memory_left(root: Path) -> Iterator[int]:
    for group in cgroups(root, "memory"):
        limit = read_text(group / "memory.max") or read_text(group / "memory.limit_in_bytes")
        if limit.isdigit():
            used = read_fields(group / "memory.stat", " ")  # the page cache would make way
            yield int(limit) - int(used.get("anon") or used.get("total_rss") or 0)


def fit_slots(
    slots: int | str,
    workload: Workload,
    slot_bytes: float,
    capacity: Capacity,
    pin: str | None = None,
) -> int:
    """The number of copies to run, or a refusal if they would not fit in memory."""
    fitting = int(capacity.memory_bytes // max(slot_bytes, 1))
    by_cpus = capacity.usable_cpus // workload.cpus_per_slot
    if pin == PIN_CORE:
        by_cpus = min(by_cpus, len(cores_of(capacity.topology)) // workload.cpus_per_slot)
    wanted = max(1, min(by_cpus, fitting)) if slots == FULL else int(slots)
    if wanted > fitting:
        raise InputError(
            f"slots = {wanted} does not fit in memory: {workload.name} takes "
            f"{slot_bytes / 1e6:.0f} MB a copy, and {capacity.memory_bytes / 1e6:.0f} MB "
            "can be used here",
            f'ask for at most {fitting} slots, or for "full"'
            if fitting
            else "use a node or an allocation with more memory",
        )
    return wanted
