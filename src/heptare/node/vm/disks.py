"""Block images: one read-only disk with the image and the binds, and a work disk for each copy."""

from __future__ import annotations

import hashlib
import os
import shutil
import stat
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from heptare.core.errors import ArmError
from heptare.core.programs import SLOW_S, call, program_env, search_path
from heptare.core.spec import Arm
from heptare.node.context import Context
from heptare.node.runtimes import sandbox, tree
from heptare.node.runtimes.launcher import Start, find_executable
from heptare.node.system import images
from heptare.node.system.removal import remove_folder
from heptare.node.vm import templates

WORK_DISK = "work.img"  # in the slot's own folder
WORK_BYTES = 32 << 30  # sparse
RESULTS = ("work", "stdout.log", "stderr.log", "metrics")
E2FSPROGS = "install e2fsprogs"


def modules(known: dict[str, list[str]]) -> list[str]:
    """ext4 loads its checksum by name, where that is a module."""
    return [*({"crc32c_generic"} & known.keys()), "ext4", "squashfs", "overlay"]


def binding(context: Context, root: tree.Root, place: str) -> list[str]:
    """The stopwatch's words that fill the tree at `place`, for one process alone."""
    words = [str(context.stopwatch), "confine"]
    for path, inside in root.binds:
        if inside.split("/")[1] not in root.links:
            words += ["bind", path, f"{place}{inside}", "read-only", f"{place}{inside}"]
    return words


def system_disk(arm: Arm, context: Context) -> Path:
    """Arms with one image share one disk, even if a file of the node changes in between."""
    key = ("disk", arm.image)
    if key not in context.images:
        context.images[key] = str(_cached_disk(arm, context))
    return Path(context.images[key])


def _cached_disk(arm: Arm, context: Context) -> Path:
    """The disk is not compressed, so reading it costs no CPU that other arms would not spend."""
    ours = f"{context.software.get('apptainer')}/bin"
    found = shutil.which("mksquashfs", path=f"{search_path()}:{ours}") or "mksquashfs"
    program = find_executable(found, "install squashfs-tools")
    for name in ("mke2fs", "debugfs"):
        find_executable(name, E2FSPROGS)
    root = sandbox.root_of(arm, context)
    if any(
        Path(inside).parent == mount.parent
        for _, inside in root.binds
        for mount in context.cvmfs.mounts
    ):
        fix = "use QEMU with 9p or virtiofs"
        raise ArmError("a CVMFS repository cannot be copied to a disk", fix)
    root = replace(root, binds=[b for b in root.binds if b[0] != str(context.stopwatch.parent)])
    # An image that was unpacked for this worker has new times, so its file stands for it.
    lasting = [path for path, _ in root.binds if not path.startswith(str(context.scratch.path))]
    digest, size = hashlib.sha256(images.image_version(arm.image).encode()), 0
    for path, info in _below(lasting):
        size += info.st_size
        changes = (info.st_mode, info.st_size, info.st_mtime_ns)
        digest.update(os.fsencode(f"{path}{changes if not stat.S_ISDIR(info.st_mode) else ''}"))

    def make(folder: Path) -> None:
        tree.make_tree(root, place := images.new_path(context))
        argv = [program, str(place), str(folder / "system.img"), "-no-xattrs", "-no-progress"]
        argv += ["-noI", "-noD", "-noF", "-no-duplicates", "-no-recovery"]
        fix = f"free {size / 1e9:.1f} GB in {folder.parent}, or use a smaller image"
        call([*binding(context, root, str(place)), "--", *argv], program_env(), fix, SLOW_S)

    purpose = [arm.image, [inside for _, inside in root.binds]]
    return (
        templates.cached(context, "disk", purpose, [digest.hexdigest()], size, make) / "system.img"
    )


def _below(paths: list[str]) -> Iterator[tuple[str, os.stat_result]]:
    for top in paths:
        yield top, os.stat(top)
        for folder, folders, files in os.walk(top):
            folders.sort()
            for path in (f"{folder}/{name}" for name in (*folders, *sorted(files))):
                if os.path.lexists(path):
                    yield path, os.lstat(path)


def blank_disk(folder: Path) -> Path:
    """All that a template may know of a work disk is its size."""
    with (folder / WORK_DISK).open("wb") as disk:
        disk.truncate(WORK_BYTES)
    return folder / WORK_DISK


def lay_out(start: Start) -> None:
    """Make the work disk. It has no journal, so that the logs can be read off it after a crash."""
    sandbox.own_folder(start).mkdir(exist_ok=True)
    disk = blank_disk(sandbox.own_folder(start))
    options = ["-O", "^has_journal,^metadata_csum,uninit_bg,^resize_inode,sparse_super2", "-m", "0"]
    options += ["-E", f"lazy_itable_init=1,nodiscard,root_owner={os.geteuid()}:{os.getegid()}"]
    argv = ["mke2fs", "-q", "-t", "ext4", *options, "-d", str(start.slot), str(disk)]
    call(argv, program_env(), "free some space in the scratch folder", SLOW_S)


def gather(slot: Path) -> None:
    """Copy the results off the work disk. Any that are missing show in the trial, as in any arm."""
    remove_folder(slot / "work")
    command, disk = f"rdump {' '.join(RESULTS)} .", f"../{slot.name}.own/{WORK_DISK}"
    argv = ["env", "-C", str(slot), "debugfs", "-c", "-R", command, disk]
    call(argv, program_env(), E2FSPROGS, SLOW_S)
