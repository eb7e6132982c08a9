"""Finds what a running container reads a path from, by its mounts and those of its runtime."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass
from pathlib import Path

from heptare.node.runtimes.methods import FUSE_OVERLAY, NO_OVERLAY, OVERLAY, Backing
from heptare.node.system.cvmfs import attribute
from heptare.node.system.files import read_text, stat_fields
from heptare.node.system.mount_table import Location, Mount, locate, mount_table
from heptare.node.system.network_folders import NETWORK

OVERLAYS = {"overlay": OVERLAY, "fuse.fuse-overlayfs": FUSE_OVERLAY}


@dataclass(frozen=True)
class Seen:
    backing: Backing
    overlay: str  # that is laid over it for this container
    mounts: list[Mount]  # that a read passes through, from the top

    @property
    def layers(self) -> str:
        return " on ".join(dict.fromkeys(m.kind.removeprefix("fuse.") for m in self.mounts))

    @property
    def is_served(self) -> bool:
        """Whether a program or another machine answers the reads."""
        return any(m.kind.startswith("fuse") or NETWORK.fullmatch(m.kind) for m in self.mounts)


class Container:
    """One copy, while it is held inside its isolation."""

    def __init__(self, outer: int, request: str) -> None:
        """`outer` is the copy's outer stopwatch. The inner one names `request`."""
        pids = [int(name) for name in os.listdir("/proc") if name.isdigit()]
        parents = {pid: stat_fields(pid)[1:2] for pid in pids}
        self._runtime = [outer]
        for parent in self._runtime:
            self._runtime.extend(pid for pid in pids if parents[pid] == [str(parent)])
        inners = [pid for pid in pids if _words(pid)[1:3] == ["inside", request]]
        self._table = mount_table(inners[0]) if inners else []

    def look_at(self, path: str, source: str, image: str) -> Seen | None:
        """On the node, a bind would come from `source`, and `image` is what heptare has built."""
        if not (top := locate(self._table, path)):
            return None
        if _is_in(top, source):
            # CVMFS is mounted as plain FUSE, but its client gives every file this attribute.
            is_cvmfs = top.mount.kind.startswith("fuse") and attribute(Path(source), "revision")
            return Seen(Backing.CVMFS if is_cvmfs else Backing.BIND, NO_OVERLAY, [top.mount])
        # A part of an overlay is only a folder on a node whose own root is one.
        overlay = OVERLAYS.get(top.mount.kind, "") if str(top.mount.root) == "/" else NO_OVERLAY
        if not overlay:
            return Seen(_backing([top], image), NO_OVERLAY, [top.mount])
        lower = self._below(top.mount)
        return Seen(_backing(lower, image), overlay, [top.mount, *(at.mount for at in lower)])

    def _below(self, overlay: Mount) -> list[Location]:
        """An overlay's layers are mounted where the runtime put it together, out of its sight."""
        tables = (mount_table(pid) for pid in self._runtime)
        for table in tables:
            points = [m.point for m in table if m.device == overlay.device and str(m.point) != "/"]
            if points:
                folders = self._lower_folders(overlay)
                found = [at for folder in folders if (at := locate(table, folder))]
                # Apptainer adds a layer in memory, which has nothing but mount points.
                return [at for at in found if at.mount.kind != "tmpfs"] or found
        return []

    def _lower_folders(self, overlay: Mount) -> list[str]:
        """fuse-overlayfs shows them only in its arguments."""
        texts = [overlay.options]
        if OVERLAYS[overlay.kind] == FUSE_OVERLAY:
            commands = (_words(pid) for pid in self._runtime)
            texts = [",".join(words) for words in commands if words[0].endswith(FUSE_OVERLAY)]
        lists = re.findall(r"\blowerdir\+?=([^,]*)", ",".join(texts))
        return [folder for text in lists for folder in text.split(":") if os.path.isabs(folder)]


def _words(pid: int) -> list[str]:
    return read_text(f"/proc/{pid}/cmdline").split("\0")


def _is_in(location: Location, folder: str) -> bool:
    on_node = locate(mount_table(), os.path.realpath(folder)) if folder else None
    return on_node is not None and location.is_in(on_node)


def _backing(locations: list[Location], image: str) -> Backing:
    if any(_is_in(location, image) for location in locations):
        return Backing.FOLDER
    if any(location.mount.kind.startswith("fuse.squashfuse") for location in locations):
        return Backing.SQUASHFUSE
    if any(location.mount.kind == "squashfs" for location in locations):
        return Backing.SQUASHFS
    return Backing.COPY if locations else Backing.HIDDEN
