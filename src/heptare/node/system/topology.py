"""Which CPUs share a core, a cache and a NUMA node, as sysfs tells it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from heptare.core.record_types import Caches
from heptare.node.system.files import read_text

CPUS = "sys/devices/system/cpu"
NUMA_NODES = "sys/devices/system/node"


@dataclass(frozen=True, order=True)
class Cache:
    level: int
    size_bytes: int
    shared_by: str  # its CPUs, as the kernel lists them


@dataclass(frozen=True)
class Cpu:
    """One hardware thread. Its core and its NUMA node are named by the kernel's list of CPUs."""

    number: int
    core: str
    numa_node: str = ""
    caches: tuple[Cache, ...] = ()  # those for data, from the innermost

    @property
    def last_cache(self) -> Cache | None:
        return self.caches[-1] if self.caches else None


def cpus_in(text: str) -> list[int]:
    """Expand a list such as "0-3,64-67"."""
    ranges = (part.split("-") for part in text.split(",") if part)
    return [cpu for ends in ranges for cpu in range(int(ends[0]), int(ends[-1]) + 1)]


def online_in(text: str, root: Path = Path("/")) -> list[int]:
    """A process's list of allowed CPUs may name ones that are offline, or could be plugged in."""
    online = set(cpus_in(read_text(root / CPUS / "online") or text))
    return [cpu for cpu in cpus_in(text) if cpu in online]


def read_topology(numbers: list[int], root: Path = Path("/")) -> list[Cpu]:
    """Where sysfs is hidden, each CPU is a core of its own, and all are in one NUMA node."""
    lists = map(read_text, (root / NUMA_NODES).glob("node[0-9]*/cpulist"))
    numa_node_of = {number: text for text in lists for number in cpus_in(text)}
    caches_of_core: dict[str, tuple[Cache, ...]] = {}
    cpus = []
    for number in numbers:
        folder = root / CPUS / f"cpu{number}"
        core = read_text(folder / "topology/thread_siblings_list") or str(number)
        if core not in caches_of_core:
            caches_of_core[core] = tuple(sorted(_caches(folder)))
        cpus.append(Cpu(number, core, numa_node_of.get(number, ""), caches_of_core[core]))
    return cpus


def _caches(cpu_folder: Path) -> Iterator[Cache]:
    """The kernel gives a size in KiB, or none where the firmware does not, as on some Arm nodes."""
    for folder in cpu_folder.glob("cache/index[0-9]*"):
        level, size_kib = read_text(folder / "level"), read_text(folder / "size").rstrip("K")
        if level.isdigit() and read_text(folder / "type") != "Instruction":
            size_bytes = 1024 * int(size_kib) if size_kib.isdigit() else 0
            yield Cache(int(level), size_bytes, read_text(folder / "shared_cpu_list"))


def cores_of(cpus: list[Cpu]) -> list[str]:
    return list(dict.fromkeys(cpu.core for cpu in cpus))


def cache_counts(cpus: list[Cpu]) -> list[Caches]:
    """How many caches of each level and size these CPUs have."""
    distinct = {cache for cpu in cpus for cache in cpu.caches}
    counts = Counter((cache.level, cache.size_bytes) for cache in distinct)
    return [
        {"level": level, "size_bytes": size_bytes, "count": number}
        for (level, size_bytes), number in sorted(counts.items())
    ]
