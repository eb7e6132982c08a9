"""Empties the page cache before a trial, for a workload with cache = "cold"."""

from __future__ import annotations

import contextlib
import itertools
import os
from collections.abc import Iterator
from pathlib import Path

from heptare.node.context import Context
from heptare.node.runtimes.launcher import Launcher

DROP_CACHES = Path("/proc/sys/vm/drop_caches")
MAX_FILES = 200_000  # of each place
PARTLY = (
    "only partly cold: without root, just the files of the runtime, the image, the software and "
    "the work folder are evicted"
)


def empty_page_cache(context: Context, launcher: Launcher) -> list[str]:
    """Return the notes for the record.

    A loop device and a FUSE driver have caches too, but each container gets new ones.
    """
    context.scratch.flush()
    with contextlib.suppress(OSError):
        DROP_CACHES.write_text("3")
        return []
    for place in _places(context, launcher):
        for path in itertools.islice(_files(place), MAX_FILES):
            with contextlib.suppress(OSError), open(path, "rb") as file:
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    return [PARTLY]


def _places(context: Context, launcher: Launcher) -> list[str]:
    arm = launcher.arm
    if arm.holds_software:
        software = [launcher.facts["built_image"]]
    elif arm.software_from:
        software = [str(Path(arm.software_from, Path(path).name)) for path in context.delivered]
    else:
        software = context.delivered
    places = [*launcher.command()[:1], arm.image, *software, str(context.scratch.path)]
    # To open every file of a folder on CVMFS would be to download it.
    cvmfs = context.campaign.cvmfs.mount_dir
    return [
        place
        for place in filter(os.path.isabs, places)
        if os.path.isfile(place) or not Path(place).is_relative_to(cvmfs)
    ]


def _files(place: str) -> Iterator[str]:
    below = (os.path.join(at, name) for at, _, names in os.walk(place) for name in names)
    yield from filter(os.path.isfile, [place])
    yield from (path for path in below if os.path.isfile(path) and not os.path.islink(path))
