"""How much memory a VM gets. The request to a scheduler has to allow for it too."""

from __future__ import annotations

from heptare.core.spec import Arm, Workload

SYSTEM_MB = 256
DEFAULT_MB = 768  # for a workload that does not say


def vm_memory_mb(arm: Arm, workloads: list[Workload]) -> int:
    needed_mb = max(
        1.3 * workload.memory_mb if workload.memory_mb else DEFAULT_MB for workload in workloads
    )
    return arm.memory_mb or SYSTEM_MB + 2 * int(needed_mb / 2)
