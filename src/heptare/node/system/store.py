"""The folder that holds installed software. A part appears in it whole or not at all."""

from __future__ import annotations

import fcntl
import os
from collections.abc import Callable
from pathlib import Path

from heptare.core.errors import HeptareError
from heptare.core.messages import say
from heptare.node.system.removal import remove_folder


def chosen_prefix(given: Path | None) -> Path:
    """The given folder, else `HEPTARE_CACHE`, else the XDG cache.

    Links are resolved, because the software's path is written into it and bound into containers.
    """
    if chosen := given or os.environ.get("HEPTARE_CACHE"):
        return Path(chosen).resolve()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "heptare").resolve()


def ensure(target: Path, make: Callable[[Path], None]) -> Path:
    """Unless `target` exists, let `make` fill a folder beside it, and rename that into place."""
    if target.is_dir():
        return target
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        lock = (target.parent / ".lock").open("w")
    except OSError as error:
        raise HeptareError(
            f"cannot install {target.name} into {target.parent}: {error.strerror}",
            "name a folder that you may write to with --prefix",
        ) from error
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            say(f"Waiting for another heptare that is installing into {target.parent}")
            fcntl.flock(lock, fcntl.LOCK_EX)
        if not target.is_dir():
            partial = target.with_name(f".partial-{target.name}")
            remove_folder(partial)
            partial.mkdir()
            make(partial)
            partial.rename(target)
    return target
