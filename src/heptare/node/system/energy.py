"""The energy of the CPU packages and their memory, where RAPL may be read."""

from __future__ import annotations

import functools
import math
import time
from dataclasses import dataclass
from pathlib import Path

from heptare.node.system.files import read_text

# More than one zone of each kind can draw. A package has its cores but no memory.
MAX_WATTS = {"package": 1000, "dram": 300}
READ_EVERY_S = 30


@dataclass(frozen=True)
class Zone:
    counter: Path
    range_uj: int  # the reading at which the counter starts again
    max_watts: int


@functools.cache
def _zones(root: Path) -> list[Zone]:
    zones = []
    for folder in root.glob("sys/class/powercap/intel-rapl:*"):
        kind = read_text(folder / "name").partition("-")[0]
        range_uj = int(read_text(folder / "max_energy_range_uj") or 0)
        if kind in MAX_WATTS and range_uj and read_text(folder / "energy_uj"):
            zones.append(Zone(folder / "energy_uj", range_uj, MAX_WATTS[kind]))
    return zones


class EnergyMeter:
    """Adds up the zones' counters, which on some servers go all the way round in two minutes."""

    def __init__(self, root: Path = Path("/")) -> None:
        self._zones = _zones(root)
        self._shortest_round_s = min(
            (zone.range_uj / 1e6 / zone.max_watts for zone in self._zones), default=math.inf
        )
        self._read_every_s = min(READ_EVERY_S, self._shortest_round_s / 2)
        self.restart()

    def restart(self) -> None:
        self._read_at = time.monotonic()
        # Whether there are counters, and none can have gone all the way round unread.
        self.complete = bool(self._zones)
        self._readings = self._read()
        self._total_uj = 0

    def _read(self) -> list[int]:
        texts = [read_text(zone.counter) for zone in self._zones]
        if not all(texts):  # A reading that failed would pass for a counter that went round.
            self.complete = False
        return [int(text or 0) for text in texts]

    def joules(self) -> float:
        """The energy since the last restart."""
        if self._zones:
            now, readings = time.monotonic(), self._read()
            if now - self._read_at >= self._shortest_round_s:
                self.complete = False
            for zone, before, after in zip(self._zones, self._readings, readings):
                self._total_uj += (after - before) % zone.range_uj
            self._read_at, self._readings = now, readings
        return self._total_uj / 1e6

    def keep_up(self) -> None:
        """Call this every few seconds. It reads the counters only when that is due."""
        if time.monotonic() - self._read_at >= self._read_every_s:
            self.joules()
