"""Units, as people write them in a header or after a number."""

from dataclasses import dataclass

MICRO = "\u00b5\u03bc"


@dataclass(frozen=True)
class Unit:
    ending: str  # of a metric's name
    factor: float = 1.0  # to the unit of that ending
    clock_s: int | None = None  # what the last part of 1:13 counts, where the unit says so


SECONDS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
_BYTES = {"b": 1, "bytes": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9}
_BYTES |= {"kib": 1 << 10, "mib": 1 << 20, "gib": 1 << 30}
_SPELLINGS = {
    "s sec secs second seconds h_mm_ss hh_mm_ss": Unit("s"),
    "mm_ss m_ss": Unit("s", clock_s=1),
    "h_mm hh_mm": Unit("s", clock_s=60),
    "ms msec millisecond milliseconds": Unit("ms"),
    "us usec microsecond microseconds": Unit("us"),
    "ns nsec nanosecond nanoseconds": Unit("ns"),
    "min mins minute minutes": Unit("s", 60),
    "h hr hrs hour hours": Unit("s", 3600),
    "per_s per_sec per_second hz": Unit("per_s"),
    "iops": Unit("iops"),
    "score hs23 hs06": Unit("score"),
}
UNITS = {
    **{word: unit for words, unit in _SPELLINGS.items() for word in words.split()},
    **{word: Unit("bytes", factor) for word, factor in _BYTES.items()},
    **{
        f"{word}_{per}": Unit("bytes_per_s", factor)
        for word, factor in _BYTES.items()
        for per in ("s", "per_s", "per_sec", "per_second")
    },
    **{f"{what}_s": Unit("per_s") for what in ("events", "ops", "jobs", "calls")},
}


def unit_of(word: str) -> Unit | None:
    return UNITS.get(word.lower().translate(str.maketrans(MICRO + "/", "uu_")))


def factor_between(given: Unit, ending: str) -> float | None:
    """None where the two measure different things."""
    if given.ending in SECONDS and ending in SECONDS:
        return given.factor * SECONDS[given.ending] / SECONDS[ending]
    return given.factor if given.ending == ending else None
