"""Chooses each slot's CPUs.

The slots are spread as the kernel would spread them: over the NUMA nodes, then over the last-level
caches, and over all cores before any core has two. The CPUs of one slot stay as close as they can.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Hashable, Sequence

from heptare.core.spec import PIN_CORE, PIN_NUMA
from heptare.node.system.topology import Cpu

Group = list[Cpu]
Domain = Callable[[Cpu], Hashable]  # It names what a CPU shares with others.
DOMAINS: list[Domain] = [lambda cpu: cpu.numa_node, lambda cpu: cpu.last_cache]


def places(pin: str, cpus: list[Cpu], cpus_per_slot: int) -> list[list[int]]:
    """The CPUs of each slot of a full node, in the order in which the slots are taken."""
    threads = _by_rank_in_core(cpus)
    groups: list[Group] = []
    left: Group = []
    for of_one_rank in threads[:1] if pin == PIN_CORE else threads:
        found, left = _spread([*left, *of_one_rank], cpus_per_slot, DOMAINS)
        groups += found
    if pin == PIN_CORE:
        groups = [_widened(group, cpus, lambda cpu: cpu.core) for group in groups]
    elif pin == PIN_NUMA:
        groups = [_widened(group, cpus, lambda cpu: cpu.numa_node) for group in groups]
    # A slot that is wider than the node gets all of it.
    return [sorted(cpu.number for cpu in group) for group in groups or [cpus]]


def cpus_of_slots(pin: str, cpus: list[Cpu], cpus_per_slot: int, slots: int) -> list[list[int]]:
    """Beyond a full node, the places are taken again from the first."""
    return list(itertools.islice(itertools.cycle(places(pin, cpus, cpus_per_slot)), slots))


def _split(cpus: list[Cpu], domain: Domain) -> list[Group]:
    parts: dict[Hashable, Group] = {}
    for cpu in cpus:
        parts.setdefault(domain(cpu), []).append(cpu)
    return list(parts.values())


def _by_rank_in_core(cpus: list[Cpu]) -> list[Group]:
    """The first thread of each core, then the second of each that has one, and so on."""
    cores = _split(cpus, lambda cpu: cpu.core)
    return [list(filter(None, threads)) for threads in itertools.zip_longest(*cores)]


def _spread(cpus: Group, width: int, domains: Sequence[Domain]) -> tuple[list[Group], Group]:
    """Return groups of `width` CPUs from each domain in turn, and the CPUs that are left over.

    A group spans two domains only if it is made of what they have left over.
    """
    groups: list[Group] = []
    if domains:
        parts = [_spread(part, width, domains[1:]) for part in _split(cpus, domains[0])]
        rounds = itertools.zip_longest(*(found for found, _ in parts))
        groups = [group for one_of_each in rounds for group in one_of_each if group]
        cpus = [cpu for _, left in parts for cpu in left]
    used = len(cpus) - len(cpus) % width
    return [*groups, *(cpus[at : at + width] for at in range(0, used, width))], cpus[used:]


def _widened(group: Group, cpus: list[Cpu], domain: Domain) -> Group:
    touched = set(map(domain, group))
    return [cpu for cpu in cpus if domain(cpu) in touched]
