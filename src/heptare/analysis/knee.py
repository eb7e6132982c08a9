"""What a curve's knee falls on: a count of the node's parts, or a rise of its stalls."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from heptare.analysis.estimate import Samples
from heptare.analysis.throughput import STALLS, Curve
from heptare.core.messages import count, listed
from heptare.core.record_types import NodeFacts

Cause = Literal["cpus", "cores", "caches", "numa", "cpu-pressure", "memory-pressure", "io-pressure"]
PRESSURES: dict[str, tuple[Cause, str]] = {
    "cpu_stall_pct": ("cpu-pressure", "a CPU"),
    "memory_stall_pct": ("memory-pressure", "memory"),
    "io_stall_pct": ("io-pressure", "I/O"),
}
MIN_RISE_POINTS = 5
PAST_THE_KNEE = 1.25  # The stalls are compared with those at this many times its slots.
NEARBY = 0.1  # A smooth curve bends over some slot counts.


@dataclass(frozen=True)
class Knee:
    slots: int | None  # None if the curve has none, or is too noisy to show it
    causes: tuple[Cause, ...]
    sentence: str


@dataclass(frozen=True)
class _Boundary:
    """Beyond `slots`, the slots have to share one of the node's parts."""

    slots: int
    cause: Cause
    words: str


def knee_of(curve: Curve, least: Samples, cpus_per_slot: int) -> Knee:
    """`least` has a lower bound for the ratio of each two counts' jobs per hour."""
    at, slots = curve.knee, curve.slots
    if at == len(slots) - 1:
        return Knee(None, (), "Scaling goes on to the last slot count.")
    # The knee could as well be at any count that may reach this line.
    line = 1 + curve.worthwhile_per_slot * (slots - slots[at]) / curve.jobs_per_hour[at]
    first, *_, last = sorted([at, at, *np.flatnonzero(least[at] * line <= 1)])
    if last == len(slots) - 1:
        return Knee(None, (), "The times are too noisy to show whether scaling stops.")

    boundaries = list(_boundaries(curve.nodes[0], cpus_per_slot)) if curve.nodes else []
    before = min(slots[first - 1] if first else 0, (1 - NEARBY) * slots[first])
    after = max(slots[last + 1], (1 + NEARBY) * slots[last])
    met = [b for b in boundaries if slots[first] <= b.slots <= slots[last]]
    met = met or [b for b in boundaries if before < b.slots < after]
    rises = dict(_rising_stalls(curve, at))

    span = f" ({slots[first]} to {slots[last]})" if first < last else ""
    text = f"Scaling stops at {count(int(slots[at]), 'slot')}{span}."
    if met:
        text += f" That falls on {' or '.join(boundary.words for boundary in met)}."
    if rises:
        text += f" Beyond it, the time stalled {listed(rises.values())}."
    if not met and not rises:
        text += f" {_unexplained(curve)}"
    causes = dict.fromkeys([*(boundary.cause for boundary in met), *rises])
    return Knee(int(slots[at]), tuple(causes), text)


def _boundaries(facts: NodeFacts, cpus_per_slot: int) -> Iterator[_Boundary]:
    """The kernel gives each slot a NUMA node, a cache and a core of its own while there are any."""
    cpus = facts["usable_cpus"]
    cores = min(facts.get("allowed_cores", cpus), cpus)
    numa_nodes = sum(map(bool, facts.get("numa_nodes", ())))  # One may have memory and no CPU.
    shared: list[tuple[int, Cause, str]] = [(numa_nodes, "numa", "NUMA node")]
    caches = facts.get("caches", [])
    for level in sorted({kind["level"] for kind in caches}, reverse=True):
        number = sum(kind["count"] for kind in caches if kind["level"] == level)
        shared.append((number, "caches", f"L{level} cache"))
    for number, cause, noun in shared:
        if 1 < number < cores // cpus_per_slot:
            yield _Boundary(number, cause, f"the {count(number, noun)} (further slots share one)")
    if cores < cpus:
        words = f"the {count(cores, 'core')} (further slots share one by SMT)"
        yield _Boundary(cores // cpus_per_slot, "cores", words)
    words = f"the {count(cpus, 'CPU')} (further slots wait for one)"
    yield _Boundary(cpus // cpus_per_slot, "cpus", words)


def _rising_stalls(curve: Curve, at: int) -> Iterator[tuple[Cause, str]]:
    past = min(np.searchsorted(curve.slots, PAST_THE_KNEE * curve.slots[at]), len(curve.slots) - 1)
    for name, (cause, resource) in PRESSURES.items():
        before, after = curve.means[name][[at, past]]
        if after - before >= MIN_RISE_POINTS:
            yield cause, f"for {resource} rises from {before:.0f}% to {after:.0f}%"


def _unexplained(curve: Curve) -> str:
    if not curve.nodes or "caches" not in curve.nodes[0]:
        return "The input says too little about the node to tell why."
    text = "That is no count of the node's cores, caches or NUMA nodes"
    if all(np.isnan(curve.means[name]).all() for name in STALLS):
        return f"{text}, and its kernel counts no stalls: psi=1 turns that on."
    return f"{text}, and no stall rises there. Memory bandwidth or the clock may be the cause."
