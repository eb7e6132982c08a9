"""Makes software from a pack work at the path where it now is.

Conda packages hold their own path. The pack lists the files that do, from conda's metadata.
"""

from __future__ import annotations

import fcntl
import json
import os
import re
import shutil
from pathlib import Path

from heptare.core.errors import HeptareError

MANIFEST = "relocation.json"
MAX_PATH = 255  # the room that conda-forge leaves in its binaries


def relocate(folder: Path, final: Path | None = None) -> None:
    """Rewrite the software in `folder`, if it came from a pack, for the path `final` or its own."""
    final = final or folder
    path = folder / MANIFEST
    if not path.exists() or json.loads(path.read_bytes())["prefix"] == str(final):
        return
    if not os.access(folder, os.W_OK):
        raise HeptareError(
            f"{folder} is read-only, and has not yet been fitted to that path",
            f"have its owner run `heptare setup --prefix {folder}` once",
        )
    with (folder / ".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        manifest = json.loads(path.read_bytes())
        for part, files in manifest["parts"].items():
            old, new = (os.fsencode(f"{prefix}/{part}") for prefix in (manifest["prefix"], final))
            if len(new) > MAX_PATH:
                raise HeptareError(f"{final} is too long a path", "unpack into a shorter one")
            for name, binary in files.items():
                if (file := folder / part / name).is_file() and not file.is_symlink():
                    _replace(file, moved(file.read_bytes(), old, new, binary=binary))
        _replace(path, json.dumps({**manifest, "prefix": str(final)}).encode())


def moved(content: bytes, old: bytes, new: bytes, *, binary: bool) -> bytes:
    """In a binary, a string keeps its place: it grows or shrinks into the NULs that pad it."""
    either = b"|".join(map(re.escape, (new, old)))  # so that an interrupted run can be repeated
    if not binary:
        return re.sub(either, lambda _: new, content)

    def rewritten(found: re.Match[bytes]) -> bytes:
        text = re.sub(either, lambda _: new, found[0].rstrip(b"\0"))
        return text.ljust(len(found[0]), b"\0") if len(text) < len(found[0]) else found[0]

    return re.sub(b"(?:" + either + b")[^\0]*\0+", rewritten, content)


def _replace(file: Path, content: bytes) -> None:
    """Write a new file, since the old one may be running or have other hard links."""
    partial = file.with_name(f".{file.name}.moving")
    partial.write_bytes(content)
    shutil.copymode(file, partial)
    partial.replace(file)
