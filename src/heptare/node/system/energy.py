"""The energy of the CPU packages and their memory, where RAPL may be read."""

from __future__ import annotations

import functools
from pathlib import Path

from heptare.node.system.files import read_text

MAX_WATTS = 600  # of one package

Meters = dict[Path, int]


@functools.cache
def _zones(root: Path) -> dict[Path, int]:
    """Each zone, and the reading at which it wraps round. A package has its cores but no memory."""
    return {
        zone: int(read_text(zone / "max_energy_range_uj") or 0)
        for zone in root.glob("sys/class/powercap/intel-rapl:*")
        if read_text(zone / "name").startswith(("package", "dram"))
        and read_text(zone / "energy_uj")
    }


def read_meters(root: Path = Path("/")) -> Meters:
    return {zone: int(read_text(zone / "energy_uj") or 0) for zone in _zones(root)}


def joules_since(before: Meters, elapsed_s: float, root: Path = Path("/")) -> float | None:
    """None if a meter may have gone all the way round, since nothing reads it during a trial."""
    ranges = _zones(root)
    if not ranges or min(ranges.values()) <= MAX_WATTS * elapsed_s * 1e6:
        return None
    return joules_between(before, read_meters(root), root)


def joules_between(before: Meters, after: Meters, root: Path = Path("/")) -> float:
    ranges = _zones(root)
    return sum((after[zone] - then) % (ranges[zone] or 1) for zone, then in before.items()) / 1e6
