"""How a pilot starts Apptainer from inside its job."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path

from heptare.core.errors import NotInstalledError
from heptare.core.programs import SYSTEM_PATH
from heptare.node.context import Context
from heptare.node.runtimes import apptainer, tree
from heptare.node.runtimes.launcher import read_only_mounts
from heptare.node.system import pilot_apptainer

# A pilot has no privileges and no setuid starter, so it takes a user namespace even as root.
OPTIONS = (
    *("--userns", "--no-privs", *apptainer.CONTAINING),
    *("--cleanenv", "--no-mount", "home,cwd,hostfs", "--pwd", "/"),
)
# An outer Apptainer hands its binds down in the first two. The others are meant for the payload.
EMPTIED = ("APPTAINER_BIND", "SINGULARITY_BIND", "LD_LIBRARY_PATH", "LD_PRELOAD")
EVIDENCE = ("rootfs", "mnt", "pid", "ipc", "user")  # that sets a payload apart from its pilot


@dataclass(frozen=True)
class NestedStart:
    argv: list[str]  # The stopwatch and its arguments follow.
    binds: list[str]  # The arm must show these, read-only and at the same path.
    env: dict[str, str]  # It is laid over a workload's, which has a HOME and a TMPDIR to write in.


def nested_start(context: Context) -> NestedStart:
    """How to start the stopwatch as a payload, with no shell. Raises NotInstalledError."""
    program, ours = find_apptainer(context), str(context.stopwatch.parent)
    image = shown_tree(context, "empty", tree.Root(folders=[*tree.OWN_FOLDERS, "var/tmp", "etc"]))
    argv = [program, "exec", *OPTIONS, *read_only_mounts([(ours, ours)]), image]
    return NestedStart(argv, pilot_apptainer.folders_of(program), apptainer_env(program))


def find_apptainer(context: Context) -> str:
    if program := pilot_apptainer.find_program(context.software):
        return program
    raise NotInstalledError("there is no Apptainer for a pilot to start", apptainer.INSTALL)


def apptainer_env(program: str) -> dict[str, str]:
    return {"PATH": f"{os.path.dirname(program)}:{SYSTEM_PATH}", **dict.fromkeys(EMPTIED, "")}


def shown_path(context: Context, name: str) -> Path:
    """A place for a payload's image. Every arm shows the stopwatch's folder."""
    return context.stopwatch.parent / f"payload-{name}"


def shown_tree(context: Context, name: str, root: tree.Root) -> str:
    place = shown_path(context, name)
    if not place.exists():
        tree.make_tree(root, place)
        for file in ("passwd", "group"):  # Apptainer warns where it cannot add the user to them.
            (place / "etc" / file).touch(0o644)
    return str(place)
