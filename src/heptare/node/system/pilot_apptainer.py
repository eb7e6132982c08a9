"""Which Apptainer a pilot starts inside an arm, and what the arm must show of it."""

from __future__ import annotations

import os
import shutil
from collections.abc import Mapping
from pathlib import Path

from heptare.core.programs import search_path

# A packaged Apptainer mounts its session over an empty folder below one of these.
STATE_FOLDERS = ("/var/lib/apptainer", "/var/apptainer")


def find_program(software: Mapping[str, str]) -> str | None:
    """heptare's own comes first. Like the one that pilots take from CVMFS, it runs in any image."""
    if ours := software.get("apptainer"):
        return f"{ours}/bin/apptainer"
    found = shutil.which("apptainer", path=search_path())
    return found and os.path.realpath(found)


def session_folders() -> list[str]:
    """The empty folders without which the node's own Apptainer does not start, parents first."""
    sessions = [Path(folder, "mnt/session") for folder in STATE_FOLDERS]
    found = [path for session in sessions if os.path.isdir(session) for path in _way_to(session)]
    return [str(path)[1:] for path in found]


def _way_to(folder: Path) -> list[Path]:
    """Every tree has the top folder already."""
    return [*reversed(folder.parents), folder][2:]


def folders_of(program: str | None) -> list[str]:
    """What must be bound for it. What is under /usr comes with the node's own image."""
    if not program:
        return []
    installation = Path(program).parent.parent
    if installation.is_relative_to("/usr") or installation == Path("/"):
        return [folder for folder in STATE_FOLDERS if os.path.isdir(folder)]
    return [str(installation)]
