"""An arm that gives a job fewer CPUs than it needs would show that lack as a cost of isolation."""

from __future__ import annotations

from collections.abc import Mapping

from heptare.core.messages import count
from heptare.core.spec import Workload
from heptare.node.system.capacity import Capacity
from heptare.node.trial.outputs import InvalidTrialError


def check_cpus(seen: Mapping[str, str], workload: Workload, capacity: Capacity) -> None:
    """A node that has too few itself is short of them in every arm."""
    if not seen.get("cpus"):
        return
    ranges = (part.split("-") for part in seen["cpus"].split(","))
    cpus = sum(int(ends[-1]) - int(ends[0]) + 1 for ends in ranges)
    if cpus < min(workload.cpus_per_slot, len(capacity.cpus)):
        raise InvalidTrialError(
            f"the workload had {count(cpus, 'CPU')}, and cpus_per_slot is {workload.cpus_per_slot}",
            "give the arm that many, by its cpus or its options, or lower cpus_per_slot",
        )
