"""How a pilot starts Apptainer from inside its job."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from heptare.core.errors import NotInstalledError
from heptare.core.programs import SYSTEM_PATH
from heptare.node.runtimes import apptainer
from heptare.node.runtimes.launcher import read_only_mounts
from heptare.node.system import pilot_apptainer

# A pilot has no privileges and no setuid starter, so it takes a user namespace even as root.
OPTIONS = (
    *("--userns", "--no-privs", *apptainer.CONTAINING),
    *("--cleanenv", "--no-mount", "home,cwd,hostfs", "--pwd", "/"),
)
STOCK_BINDS = "/etc/localtime,/etc/hosts"  # Apptainer's own configuration binds these.
# An outer Apptainer hands its binds down in the first two. The others are meant for the payload.
EMPTIED = ("APPTAINER_BIND", "SINGULARITY_BIND", "LD_LIBRARY_PATH", "LD_PRELOAD")
EVIDENCE = ("rootfs", "mnt", "pid", "ipc", "user")  # that sets a payload apart from its pilot


@dataclass(frozen=True)
class NestedStart:
    argv: list[str]  # The stopwatch and its arguments follow.
    binds: list[str]  # The arm must show these, read-only and at the same path.
    env: dict[str, str]  # It is laid over the job's, whose working folder must be writable.


def nested_start(stopwatch: Path, software: Mapping[str, str]) -> NestedStart:
    """How to start the stopwatch as a payload, with no shell. Raises NotInstalledError."""
    program, ours = find_apptainer(software), str(stopwatch.parent)
    # The program is static, so the image is just the working folder. It needs dev, proc and sys.
    argv = [program, "exec", *OPTIONS, *read_only_mounts([(ours, ours)]), "."]
    return NestedStart(argv, pilot_apptainer.folders_of(program), apptainer_env(program, "."))


def find_apptainer(software: Mapping[str, str]) -> str:
    if program := pilot_apptainer.find_program(software):
        return program
    raise NotInstalledError("there is no Apptainer for a pilot to start", apptainer.INSTALL)


def apptainer_env(program: str, folder: str) -> dict[str, str]:
    """Apptainer keeps its own files in `folder`, and so out of the user's home."""
    return {
        "PATH": f"{os.path.dirname(program)}:{SYSTEM_PATH}",
        "APPTAINER_CONFIGDIR": f"{folder}/.apptainer",
        "APPTAINER_CACHEDIR": folder,
        "APPTAINER_TMPDIR": folder,
        **dict.fromkeys(EMPTIED, ""),
    }
