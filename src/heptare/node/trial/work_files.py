"""Looks at what a workload has left, which may be of any kind, size and depth."""

from __future__ import annotations

import contextlib
import errno
import os
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

KINDS = {
    stat.S_IFDIR: "a folder",
    stat.S_IFIFO: "a named pipe",
    stat.S_IFSOCK: "a socket",
    stat.S_IFCHR: "a device",
    stat.S_IFBLK: "a device",
    stat.S_IFLNK: "a link",
}
BLOCK_BYTES = 512


def open_plain(path: Path | str, *, writable: bool = False) -> BinaryIO:
    """Raises OSError for anything but a plain file. To open a pipe or a device could hang."""
    if kind := KINDS.get(stat.S_IFMT(os.lstat(path).st_mode)):
        raise OSError(errno.EINVAL, f"it is {kind}, and not a plain file", str(path))
    flags = (os.O_RDWR if writable else os.O_RDONLY) | os.O_NOFOLLOW | os.O_NONBLOCK
    return open(os.open(path, flags), "r+b" if writable else "rb")


def files_below(top: Path) -> Iterator[tuple[str, os.stat_result]]:
    """Yield everything but folders. Links are not followed, and what is unreachable is skipped."""
    folders = [str(top)]
    while folders:
        with contextlib.suppress(OSError), os.scandir(folders.pop()) as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    folders.append(entry.path)
                else:
                    yield entry.path, entry.stat(follow_symlinks=False)
