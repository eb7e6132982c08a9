"""Makes a SIF of a root folder, without the copy of that folder which `apptainer build` makes."""

from __future__ import annotations

import os
import re
import shutil
from pathlib import Path

from heptare.core.errors import ArmError
from heptare.core.programs import SLOW_S, call
from heptare.core.spec import Arm
from heptare.node.context import Context
from heptare.node.runtimes.apptainer import INSTALL, installation

# Apptainer's default is gzip, and a job pays for unpacking it. The level hardly changes that
# cost, and the lowest is built several times as fast.
COMPRESSION = ("-comp", "gzip", "-Xcompression-level", "1")
ARCHITECTURES = {"x86_64": "2", "aarch64": "4"}  # as `apptainer sif add` numbers them
ROOT_PARTITION = ("--datatype", "4", "--parttype", "2", "--partfs", "1", "--groupid", "1")
FIX = "see that the cache has room, and that `apptainer build` works for this user"


def squash(context: Context, arm: Arm, root: Path, target: Path) -> None:
    program, env = installation(context, arm.executable)
    # Apptainer's own packages keep their mksquashfs there.
    libexec = re.findall(r"(?m)^LIBEXECDIR=(.*)$", call([program, "buildcfg"], env, INSTALL))
    path = ":".join([*(f"{folder}/apptainer/bin" for folder in libexec), env["PATH"]])
    if not (tool := shutil.which("mksquashfs", path=path)):
        raise ArmError("mksquashfs is not installed", "install squashfs-tools")
    options = ["-noappend", "-no-progress", "-no-xattrs", "-all-root", "-exit-on-error"]
    options += ["-processors", str(len(context.capacity.cpus)), "-mem", "512M"]
    call([tool, str(root), str(target), *options, *COMPRESSION], env, FIX, SLOW_S)


def wrap(context: Context, arm: Arm, squashfs: Path, target: Path) -> None:
    program, env = installation(context, arm.executable)
    partition = [*ROOT_PARTITION, "--partarch", ARCHITECTURES[os.uname().machine]]
    call([program, "sif", "new", str(target)], env, FIX)
    call([program, "sif", "add", *partition, str(target), str(squashfs)], env, FIX, SLOW_S)
