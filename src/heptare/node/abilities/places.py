"""Tells the stopwatch what to look for under an arm's mounts. See src/stopwatch/try_mounts.c."""

from __future__ import annotations

import os
from pathlib import Path

from heptare.core.abilities import WORKS
from heptare.node.abilities.answers import Answer
from heptare.node.system.mount_table import locate, mount_table

HOMES = "/home"  # Root's own home is not among the jobs'.
SEARCHES = {"tmp_in_mounts": "read_tmp", "home_in_mounts": "read_home", "homes": "read_home"}


def place_of(path: Path | str) -> str:
    """The device, and a path with all the tails under which a mount of that device can show it."""
    real = os.path.realpath(path)
    if not (found := locate(mount_table(), real)):
        return f"- {real}"
    return f"{found.mount.device} {found.path if found.mount.root.name else real}"


def search_for_homes() -> dict[str, str]:
    try:
        info = os.stat(HOMES)
    except OSError:
        return {}
    return {"homes": f"{info.st_dev} {info.st_ino} {info.st_mtime_ns} {place_of(HOMES)}"}


def with_searches(answers: dict[str, Answer]) -> dict[str, Answer]:
    """A threat works if any search has found what it aims at."""
    merged = dict(answers)
    for search, threat in SEARCHES.items():
        if search in answers and answers[search].outcome == WORKS != merged[threat].outcome:
            merged[threat] = answers[search]
    return merged
