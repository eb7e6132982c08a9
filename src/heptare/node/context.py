"""What a worker has set up on its node, for the runtimes and trials to use."""

from __future__ import annotations

import os
import pkgutil
from dataclasses import dataclass, field
from pathlib import Path

from heptare.core.errors import HeptareError
from heptare.core.programs import call
from heptare.core.spec import Campaign
from heptare.node.system.capacity import Capacity, measure_capacity
from heptare.node.system.cvmfs import Repositories
from heptare.node.system.facts import cpu_is_named_emulated
from heptare.node.system.packs import find_software
from heptare.node.system.pilot_apptainer import find_program, folders_of
from heptare.node.system.scratch import Scratch
from heptare.node.trial.readings import seen_in


@dataclass(frozen=True)
class Placement:
    """Where one arm has the software. By default, each folder is bound from its own path."""

    sources: dict[str, str] = field(default_factory=dict)  # These are bound from other paths.
    in_image: list[str] = field(default_factory=list)
    base: str = ""  # The arm's image was built on this one.
    layer: str = ""  # This squashfs is to be laid over the arm's image.

    def is_hidden_by(self, folder: str) -> bool:
        """Whether a mount there would cover software that is in the image."""
        return any(Path(path).is_relative_to(folder) for path in self.in_image)

    def keeps_bind(self, path: str) -> bool:
        """One within the software would bring a part of it from the node's own folder."""
        above = set(map(str, Path(path).parents))
        return not self.is_hidden_by(path) and above.isdisjoint([*self.in_image, *self.sources])


@dataclass(frozen=True)
class Context:
    campaign: Campaign
    folder: Path  # the campaign's
    scratch: Scratch
    stopwatch: Path
    software: dict[str, str]  # part -> its folder
    capacity: Capacity
    outside: dict[str, str]  # what the stopwatch sees with no isolation
    cvmfs: Repositories
    images: dict[tuple[str, ...], str] = field(default_factory=dict)  # made so far
    placement: Placement = field(default_factory=Placement)  # of the arm that is being prepared

    @property
    def emulated(self) -> bool:
        """Whether the node's CPU is QEMU's software, so that timings say nothing about hardware."""
        return self.outside.get("emulator") == "yes" or cpu_is_named_emulated()

    @property
    def delivered(self) -> list[str]:
        """The software that an arm's `delivery` is about. A bind on CVMFS stays a bind."""
        cvmfs = self.campaign.cvmfs.mount_dir
        paths: set[str] = set()
        for workload in self.campaign.workloads:
            paths.update(self.software[part] for part in workload.software)
            paths.update(path for path in workload.binds if not Path(path).is_relative_to(cvmfs))
        return sorted(p for p in paths if paths.isdisjoint(map(str, Path(p).parents)))

    @property
    def binds(self) -> list[str]:
        """What every container sees, read-only and at the same path."""
        paths = {str(self.stopwatch.parent), *map(str, self.cvmfs.mounts)}
        for workload in self.campaign.workloads:
            paths.update(workload.binds, (self.software[part] for part in workload.software))
            if workload.payload_image:
                paths.update(folders_of(find_program(self.software)))
        return sorted(path for path in paths if self.placement.keeps_bind(path))


def make_context(campaign: Campaign, folder: Path, scratch: Scratch) -> Context:
    cvmfs = Repositories(campaign, scratch.path)  # the software may be in one
    software = find_software(campaign, folder, scratch.path)
    stopwatch = _unpack_stopwatch(scratch.path / "bin")
    outside = seen_in(call([str(stopwatch), "look"], {}, "allow programs to run in TMPDIR"))
    return Context(
        campaign, folder, scratch, stopwatch, software, measure_capacity(), outside, cvmfs
    )


def stopwatch_program() -> bytes:
    machine = os.uname().machine
    try:
        program = pkgutil.get_data("heptare.node", f"bin/stopwatch-{machine}")
    except OSError:
        program = None
    if not program:
        raise HeptareError(
            f"this heptare was built with no stopwatch for {machine}",
            f"install it again with HEPTARE_ARCHITECTURES='x86_64 {machine}' set",
        )
    return program


def _unpack_stopwatch(folder: Path) -> Path:
    folder.mkdir(0o755)
    path = folder / "stopwatch"
    path.write_bytes(stopwatch_program())
    path.chmod(0o755)
    return path
