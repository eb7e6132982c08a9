"""Keeps a campaign's files as private as its plan was.

The campaign's folder is closed to those who could not read the plan, which alone keeps them out.
Each file is closed to them too, so that it stays private when it is copied or moved elsewhere.
"""

from __future__ import annotations

import contextlib
import os
import stat
import struct
from pathlib import Path
from typing import IO, Any

from heptare.core.spec import CAMPAIGN_FILE
from heptare.core.stored import stored

GROUP, OTHERS = stat.S_IRWXG, stat.S_IRWXO
ACCESS_ACL, DEFAULT_ACL = "system.posix_acl_access", "system.posix_acl_default"
# From linux/posix_acl_xattr.h: the version, and the tags of the owner, the group and the others.
ACL_VERSION, ACL_TAGS, NO_ID = 2, (0x01, 0x04, 0x20), 0xFFFFFFFF


def closed_by(plan: Path | None, folder: Path) -> int:
    """The permission bits that files in `folder` must lack. An unknown plan counts as private.

    A plan is also guarded by the folders above it, unless they stand above `folder` too.
    """
    if plan is None:
        return GROUP | OTHERS
    above = set(plan.resolve().parents) - set(folder.resolve().parents)
    guards = {plan: stat.S_IROTH, **dict.fromkeys(above, stat.S_IXOTH)}
    closed = 0
    try:
        for path, needed in guards.items():
            found = path.stat()
            if not found.st_mode & needed << 3 or _has_acl(path):
                return GROUP | OTHERS
            if not found.st_mode & needed:
                same_group = found.st_gid == folder.stat().st_gid
                closed |= OTHERS if same_group else GROUP | OTHERS
    except OSError:
        return GROUP | OTHERS
    return closed


def _has_acl(path: Path) -> bool:
    """Whether an ACL decides who may read it. The group's bits then hold only the ACL's mask."""
    try:
        return not path.stat().st_mode & OTHERS and ACCESS_ACL in os.listxattr(path)
    except OSError:
        return False


def closed_in(folder: Path) -> int:
    """The permission bits that files in a campaign's folder must lack."""
    mode = (stored(folder / CAMPAIGN_FILE) or folder).stat().st_mode
    return (0 if mode & stat.S_IRGRP else GROUP) | (0 if mode & stat.S_IROTH else OTHERS)


def close(path: Path | str, closed: int) -> None:
    """Remove these permissions. Where that is not possible, the closed folder guards the file."""
    with contextlib.suppress(OSError):
        mode = os.lstat(path).st_mode
        if mode & closed and not stat.S_ISLNK(mode):
            os.chmod(path, stat.S_IMODE(mode) & ~closed)


def close_all(folder: Path, closed: int) -> None:
    if closed:
        for parent, folders, files in os.walk(folder):
            for name in (*folders, *files):
                close(os.path.join(parent, name), closed)


def close_future_files(folder: Path, closed: int) -> None:
    """A scheduler's daemons make files with a umask of their own, which a default ACL overrides."""
    if closed:
        mode = folder.stat().st_mode & ~closed
        entries = (
            struct.pack("<HHI", tag, mode >> shift & 7, NO_ID)
            for tag, shift in zip(ACL_TAGS, (6, 3, 0))
        )
        with contextlib.suppress(OSError):  # Without ACLs, `close_all` catches up later.
            os.setxattr(folder, DEFAULT_ACL, struct.pack("<I", ACL_VERSION) + b"".join(entries))


def create_in(folder: Path, path: Path, flags: int) -> int:
    """Open a descriptor for writing to a file of the campaign in `folder`."""
    closed = closed_in(folder)
    path.parent.mkdir(0o777 & ~closed, exist_ok=True)
    return os.open(path, os.O_WRONLY | os.O_CREAT | flags, 0o666 & ~closed)


def append_in(folder: Path, path: Path) -> IO[Any]:
    return open(create_in(folder, path, os.O_APPEND), "a", encoding="utf-8")
