"""Sorts a job's file operations by where their files lie, and keeps a sample of each kind.

Every arm repeats that sample on the same paths, so it meets the mounts that the job would meet.
"""

import os
import random
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from heptare.core.spec import Campaign, Workload

PlaceKind = Literal["cvmfs", "software", "bind", "system"]
MAX_SAMPLE = 1000  # operations of one kind in one place
LARGEST_FILES = 100  # These are all in the sample, since a few files may hold most of the bytes.
WHOLE_FILE = 1 << 50
FIRST_READS = "first reads"
# The name that src/stopwatch/replay.c has for each count. They run in this order, so that none
# warms a cache for one that needs it cold.
REPLAYED = {
    "missing": "missing",
    "first stats": "first_stat",
    "first opens": "first_open",
    "opens after a look": "open_after_stat",
    "stats": "stat",
    "opens": "open",
    "listings": "list",
    FIRST_READS: "first_read",
    "file reads": "read",
}
# What a job finds there is its own, or the kernel's. It is priced like the work folder.
NO_PLACES = ("/proc", "/sys", "/dev", "/run", "/tmp", "/var/tmp")


@dataclass(frozen=True)
class Place:
    """As explanation.json has it. The system is all that lies in no other place."""

    kind: PlaceKind
    folder: str
    counts: dict[str, float] = field(default_factory=dict)  # They are a part of the job's.


@dataclass(frozen=True)
class Operation:
    """`name` is relative to `folder`, which the job had open, unless that is empty."""

    folder: str
    name: str
    size_bytes: int = 0


def metric_of(place_number: int, count: str) -> str:
    return f"place{place_number}_{REPLAYED[count]}_ns"


def places_of(campaign: Campaign, workload: Workload) -> list[Place]:
    """A path belongs to the first of these that holds it."""
    cvmfs, prefix = campaign.cvmfs, campaign.prefix
    return [
        *(Place("cvmfs", f"{cvmfs.mount_dir}/{name}") for name in cvmfs.repositories),
        *(Place("software", f"{prefix}/{campaign.software[part]}") for part in workload.software),
        *(Place("bind", path) for path in sorted(workload.binds, key=len, reverse=True)),
    ]


class _Tally:
    """The operations in one place."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.used_bytes: Counter[str] = Counter()  # by file
        self._samples: dict[str, list[tuple[int, Operation]]] = defaultdict(list)
        self._random = random.Random(0)

    def add(self, count: str, operation: Operation) -> None:
        """This is Vitter's algorithm R, so each operation has the same chance to be kept."""
        seen, sample = self.counts[count], self._samples[count]
        self.counts[count] += 1
        if seen < MAX_SAMPLE:
            sample.append((seen, operation))
        elif (at := self._random.randrange(seen + 1)) < MAX_SAMPLE:
            sample[at] = (seen, operation)

    def sample(self, count: str) -> list[tuple[float, Operation]]:
        """Each operation comes with the number of those that it stands for."""
        if count != FIRST_READS:
            kept = [operation for _, operation in sorted(self._samples[count])]
            return [(self.counts[count] / len(kept), operation) for operation in kept]
        files = [Operation("", path, size) for path, size in self.used_bytes.most_common()]
        largest, rest = files[:LARGEST_FILES], files[LARGEST_FILES:]
        kept = self._random.sample(rest, min(len(rest), MAX_SAMPLE))
        return [*((1, file) for file in largest), *((len(rest) / len(kept), f) for f in kept)]


class FileUse:
    """Paths are as the job gave them. Those that hold `scratch_name` are in its slot."""

    def __init__(self, places: list[Place], scratch_name: str) -> None:
        self._places = [*places, Place("system", "")]
        self._scratch_name = scratch_name
        self._tops = [
            (f"{place.folder}/", f"{os.path.realpath(place.folder)}/") for place in places
        ]
        self._no_places = tuple(f"{folder}/" for folder in NO_PLACES)
        self._tallies: dict[int, _Tally] = defaultdict(_Tally)

    def _tally(self, path: str) -> _Tally | None:
        if not path.startswith("/") or self._scratch_name in path:
            return None
        path += "/"
        for number, tops in enumerate(self._tops):
            if path.startswith(tops):
                return self._tallies[number]
        return None if path.startswith(self._no_places) else self._tallies[len(self._tops)]

    def look_up(self, count: str, operation: Operation, steps: int = 0) -> None:
        path = os.path.normpath(os.path.join(operation.folder, operation.name))
        if count in REPLAYED and (tally := self._tally(path)):
            tally.add(count, operation)
            tally.counts["path steps"] += steps

    def read(self, path: str, size_bytes: int) -> None:
        if tally := self._tally(path):
            tally.add("file reads", Operation("", path, size_bytes))
            tally.counts["read bytes"] += size_bytes
            tally.used_bytes[path] += size_bytes

    def map(self, path: str, end_bytes: int) -> None:
        """A trace does not show which pages were touched, so all count."""
        if tally := self._tally(path):
            tally.used_bytes[path] = max(tally.used_bytes[path], end_bytes)

    def places(self) -> list[Place]:
        """Those that the job used, numbered as in `sample`."""
        used = []
        for number, tally in sorted(self._tallies.items()):
            place = self._places[number]
            counts = {**tally.counts, FIRST_READS: len(tally.used_bytes)}
            used.append(Place(place.kind, place.folder, {k: n for k, n in counts.items() if n}))
        return used

    def sample(self) -> bytes:
        """The file that src/stopwatch/replay.c reads."""
        return b"".join(_unescaped(text) + b"\0" for text in self._sample_texts())

    def _sample_texts(self) -> Iterator[str]:
        for count, replayed in REPLAYED.items():
            for number, (_, tally) in enumerate(sorted(self._tallies.items())):
                for weight, operation in tally.sample(count):
                    yield from (metric_of(number, count), replayed, str(weight))
                    yield from (str(operation.size_bytes), operation.folder, operation.name)


def _unescaped(text: str) -> bytes:
    """strace writes a name as C would."""
    return (
        text.encode("ascii", "replace")
        .decode("unicode_escape", "replace")
        .encode("latin-1", "replace")
    )
