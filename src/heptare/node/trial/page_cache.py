"""Empties the page cache before a trial, for a workload with cache = "cold"."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from heptare.node.context import Context
from heptare.node.runtimes.launcher import Launcher

DROP_CACHES = Path("/proc/sys/vm/drop_caches")
MAX_FILES = 50_000
PARTLY = "only partly cold: without root, just the runtime, image and work folder are evicted"


def empty_page_cache(context: Context, launcher: Launcher) -> list[str]:
    """Returns the notes for the record."""
    context.scratch.flush()
    with contextlib.suppress(OSError):
        DROP_CACHES.write_text("3")
        return []
    places = [*launcher.argv[:1], launcher.arm.image, str(context.scratch.path)]
    for _, path in zip(range(MAX_FILES), _files(places)):
        with contextlib.suppress(OSError), open(path, "rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    return [PARTLY]


def _files(places: list[str]) -> Iterator[str]:
    for place in filter(os.path.isabs, places):
        below = (os.path.join(at, name) for at, _, names in os.walk(place) for name in names)
        yield from filter(os.path.isfile, [place])
        yield from (path for path in below if os.path.isfile(path) and not os.path.islink(path))
