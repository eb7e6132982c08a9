"""Checks that a copy had the CPUs that it should. Others would pass for a cost of isolation."""

from __future__ import annotations

from collections.abc import Mapping

from heptare.core.errors import ArmError
from heptare.core.messages import count, listed
from heptare.core.spec import Workload
from heptare.node.runtimes.launcher import Launcher
from heptare.node.system.capacity import Capacity
from heptare.node.system.topology import cpus_in, online_in
from heptare.node.trial.census import Helpers
from heptare.node.trial.outputs import InvalidTrialError


def check_cpus(seen: Mapping[str, str], workload: Workload, capacity: Capacity) -> None:
    """A node that has too few itself is short of them in every arm."""
    if not seen.get("cpus"):
        return
    cpus = len(cpus_in(seen["cpus"]))
    if cpus < min(workload.cpus_per_slot, len(capacity.cpus)):
        raise InvalidTrialError(
            f"the workload had {count(cpus, 'CPU')}, and cpus_per_slot is {workload.cpus_per_slot}",
            "give the arm that many, by its cpus or its options, or lower cpus_per_slot",
        )


def check_pinnable(launcher: Launcher) -> None:
    """A guest cannot pin itself to the node's CPUs, so it has to inherit them from heptare."""
    started_by_others = launcher.has_daemon or launcher.only_a_client
    if launcher.arm.pin and started_by_others and "kernel" in launcher.evidence:
        raise ArmError(
            "a daemon or a hypervisor starts its guests, so heptare cannot pin them",
            "remove the arm's pin",
        )


def check_pinned(
    wanted: list[int], seen: Mapping[str, str], helpers: Helpers | None, *, own_kernel: bool
) -> None:
    """A guest numbers its CPUs itself, so there the CPUs of its processes on the node count."""
    of_helpers = sorted(helpers.cpus) if helpers else []
    had = of_helpers if own_kernel else online_in(seen.get("cpus", ""))
    if not set(had) <= set(wanted):
        raise InvalidTrialError(
            f"its slot is pinned to CPU {listed(wanted)}, but it could run on {listed(had)}",
            "remove either the arm's pin, or whatever else chooses its CPUs",
        )
