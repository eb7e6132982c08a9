"""Turns a log's local times into UTC, from the moments that it gives in both."""

import bisect
import zoneinfo
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from functools import cache, cached_property
from statistics import multimode

HOUR = timedelta(hours=1)
ZONE_STEP = timedelta(minutes=15)
MAX_LAG = timedelta(minutes=5)  # between a worker's stamp and the line in the log


@dataclass(frozen=True)
class Reading:
    place: int  # in the log, which is written in the order of time
    local: datetime
    offset: timedelta


class LocalClock:
    def __init__(self, moments: list[tuple[int, datetime, datetime]]) -> None:
        """Each moment has its place in the log, its local time and its time in UTC."""
        readings = []
        for place, local, utc in moments:
            gap = local.replace(tzinfo=UTC) - utc
            offset = round(gap / ZONE_STEP) * ZONE_STEP
            if abs(gap - offset) <= MAX_LAG:
                readings.append(Reading(place, local, offset))
        # Clocks change by an hour. Any other gap is a job whose output took long to arrive.
        minutes = multimode(reading.offset % HOUR for reading in readings)
        self._readings = [r for r in readings if r.offset % HOUR == min(minutes)]
        self._known: dict[datetime, set[timedelta]] = {}

    def offsets(self, place: int, local: datetime) -> set[timedelta]:
        """What the clock may have been ahead of UTC. Nothing if the log does not show it."""
        after = bisect.bisect_left(self._readings, place, key=lambda reading: reading.place)
        around = self._readings[max(after - 1, 0) : after + 1]
        if not around or around[-1].place == place:
            return {reading.offset for reading in around[-1:]}
        possible = self._in_zones(local) or {reading.offset for reading in around}
        in_order = {o for o in possible if all(_in_order(r, place, local - o) for r in around)}
        return in_order or possible

    def _in_zones(self, local: datetime) -> set[timedelta]:
        """In the hour that autumn repeats, one zone has two."""
        slot = _rounded(local)
        if slot not in self._known:
            self._known[slot] = {offset for zone in self._zones for offset in _offsets(zone, slot)}
        return self._known[slot]

    @cached_property
    def _zones(self) -> list[tzinfo]:
        """The time zones that fit every reading."""
        readings = {(_rounded(reading.local), reading.offset) for reading in self._readings}
        return [
            zone
            for zone in _all_zones()
            if all(offset in _offsets(zone, local) for local, offset in readings)
        ]


def _in_order(reading: Reading, place: int, utc: datetime) -> bool:
    theirs = reading.local - reading.offset
    return theirs <= utc if reading.place < place else theirs >= utc


def _rounded(local: datetime) -> datetime:
    return local.replace(minute=local.minute // 15 * 15, second=0, microsecond=0)


def _offsets(zone: tzinfo, local: datetime) -> set[timedelta]:
    return {zone.utcoffset(local.replace(fold=fold)) or timedelta() for fold in (0, 1)}


@cache
def _all_zones() -> list[tzinfo]:
    return [zoneinfo.ZoneInfo(name) for name in zoneinfo.available_timezones()]
