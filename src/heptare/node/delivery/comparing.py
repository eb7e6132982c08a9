"""Refuses a copy of the software that differs from it: a stale one would do other work."""

from __future__ import annotations

import itertools
import stat
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from heptare.core.errors import ArmError
from heptare.node.delivery import contents
from heptare.node.delivery.contents import Entry
from heptare.node.trial.slot import file_sha256

# On CVMFS, to read a file is to download it. So not all larger files of a large stack are read.
SMALL_FILE_BYTES = 64_000
LARGER_FILES_BYTES = 250_000_000
READERS = 16  # Each mostly waits for a server.
NOT_SOFTWARE = {"__pycache__", ".cvmfscatalog", ".cvmfsautocatalog", ".cvmfsdirtab"}


def check_same(original: str, copy: str, *, trimmed: bool) -> None:
    """With `trimmed`, what heptare's own images leave out is not compared."""
    try:
        ours, theirs = (_entries(top, trimmed) for top in (original, copy))
        found = _in_listings(ours, theirs) or _in_contents(original, copy, _to_read(ours))
    except OSError as error:
        raise ArmError(
            f"cannot compare {copy} with {original}: {error.filename}: {error.strerror}",
            "see that you may read all of both",
        ) from error
    if found:
        name, difference = found
        raise ArmError(
            f"the software's copy differs from {original}: {Path(copy, name)} {difference}",
            f"replace {copy} with a fresh copy, as `cp -a` makes it",
        )


def _entries(top: str, trimmed: bool) -> dict[str, Entry]:
    entries = contents.entries_of(top, trimmed=trimmed)
    return {e.name: e for e in entries if NOT_SOFTWARE.isdisjoint(e.name.split("/"))}


def _in_listings(ours: dict[str, Entry], theirs: dict[str, Entry]) -> tuple[str, str] | None:
    for name in sorted({*ours, *theirs}):
        if name not in theirs:
            return name, "is missing"
        if name not in ours:
            return name, "is only in the copy"
        if (wanted := _described(ours[name])) != (found := _described(theirs[name])):
            return name, f"is {found}, and not {wanted}"
    return None


def _described(entry: Entry) -> str:
    if stat.S_ISLNK(entry.mode):
        return f"a link to {entry.link}"
    return "a folder" if stat.S_ISDIR(entry.mode) else f"a file of {entry.size_bytes} bytes"


def _to_read(entries: dict[str, Entry]) -> list[str]:
    """All small files, and then the others from the smallest, as far as the limit allows."""
    files = sorted((e.size_bytes, e.name) for e in entries.values() if e.size_bytes)
    totals = itertools.accumulate(size if size > SMALL_FILE_BYTES else 0 for size, _ in files)
    return sorted(name for (_, name), total in zip(files, totals) if total <= LARGER_FILES_BYTES)


def _in_contents(original: str, copy: str, names: list[str]) -> tuple[str, str] | None:
    def first_unlike(share: list[str]) -> str | None:
        for name in share:
            if file_sha256(Path(original, name)) != file_sha256(Path(copy, name)):
                return name
        return None

    pool = ThreadPoolExecutor(READERS)
    try:
        shares = (names[at : at + READERS] for at in range(0, len(names), READERS))
        name = next((n for n in pool.map(first_unlike, shares) if n is not None), None)
    finally:
        pool.shutdown(cancel_futures=True)
    return None if name is None else (name, "has other contents")
