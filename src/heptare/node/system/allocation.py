"""What the batch job around this process, if there is one, was given."""

from __future__ import annotations

import os
from dataclasses import dataclass

from heptare.node.system.files import read_fields

MIB = 1 << 20


@dataclass(frozen=True)
class Allocation:
    node: str | None = None  # as the scheduler names it
    cpus: int | None = None
    memory_bytes: int | None = None


def _number(text: str | None) -> int | None:
    return int(text) or None if text and text.isdecimal() else None


def allocation() -> Allocation:
    """HTCondor's comes first, since its pilots run inside Slurm's jobs."""
    if slot := read_fields(os.environ.get("_CONDOR_MACHINE_AD", ""), "="):
        memory_mib = _number(slot.get("Memory"))
        node = slot.get("Machine", "").strip('"')
        return Allocation(node or None, _number(slot.get("Cpus")), memory_mib and memory_mib * MIB)
    if "SLURMD_NODENAME" not in os.environ:  # salloc's shell on a login node has the other ones
        return Allocation()
    cpus = _number(os.environ.get("SLURM_CPUS_ON_NODE"))
    per_cpu_mib = _number(os.environ.get("SLURM_MEM_PER_CPU"))
    memory_mib = _number(os.environ.get("SLURM_MEM_PER_NODE")) or (per_cpu_mib or 0) * (cpus or 0)
    return Allocation(os.environ["SLURMD_NODENAME"], cpus, memory_mib * MIB or None)
