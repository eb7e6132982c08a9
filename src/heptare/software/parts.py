"""The parts of the software: "apptainer", "physics", one per built-in workload, and kernels."""

from collections.abc import Iterable
from pathlib import Path

from heptare.core.errors import HeptareError
from heptare.core.messages import say
from heptare.node.system.packs import GUEST_KERNEL
from heptare.software import conda, guest_kernel, library
from heptare.software.workloads import built_in, compiled_names

PACKAGE_SETS = ("apptainer", "physics")


def all_parts() -> list[str]:
    return [*PACKAGE_SETS, *compiled_names()]


def folder_name(part: str) -> str:
    if part.startswith(GUEST_KERNEL):
        return guest_kernel.folder_name(part.partition(" ")[2])
    if part in PACKAGE_SETS:
        return conda.folder_name(part, conda.pins(part))
    return library.folder_name(built_in(part), folder_name("physics"))


def install(parts: Iterable[str], prefix: Path, mirror: str | None) -> None:
    """Install whichever of these parts `prefix` lacks."""
    for part in parts:
        if part.startswith(GUEST_KERNEL):
            try:
                guest_kernel.provide(part.partition(" ")[2], prefix)
            except HeptareError as error:  # the arms that are no VMs can still run
                say(f"warning: {error}")
            continue
        package_set = part if part in PACKAGE_SETS else "physics"
        folder = conda.ensure(package_set, conda.pins(package_set), prefix, mirror)
        if part != package_set:
            library.ensure(built_in(part), folder)
