"""The mounts that a process sees, from its /proc/PID/mountinfo. Anyone may read that."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import PurePosixPath

from heptare.node.system.files import read_text, unescaped


@dataclass(frozen=True)
class Mount:
    number: str
    parent: str
    device: str
    root: PurePosixPath  # the folder of its file system that it shows
    point: PurePosixPath
    kind: str
    options: str  # of the file system


@dataclass(frozen=True)
class Location:
    """Where a file lies, whichever mounts lead to it."""

    mount: Mount
    path: PurePosixPath  # within the file system

    def is_in(self, other: Location) -> bool:
        return self.mount.device == other.mount.device and self.path.is_relative_to(other.path)


def mount_table(process: int | str = "self") -> list[Mount]:
    return parse_mounts(read_text(f"/proc/{process}/mountinfo"))


def parse_mounts(text: str) -> list[Mount]:
    table = []
    for line in filter(None, text.split("\n")):
        words = [unescaped(word) for word in line.split(" ")]
        number, parent, device, root, point = words[:5]
        kind, _, options = words[words.index("-", 6) + 1 :][:3]
        paths = PurePosixPath(root), PurePosixPath(point)
        table.append(Mount(number, parent, device, *paths, kind, options))
    return table


def locate(table: list[Mount], path: str) -> Location | None:
    """Follow the mounts as the kernel does, since a later one may hide a deeper one.

    The path must have no links in it.
    """
    wanted = PurePosixPath(path)
    on_the_way = [mount for mount in table if wanted.is_relative_to(mount.point)]
    found = None
    below = [m for m in on_the_way if not any(_is_child(m, other) for other in on_the_way)]
    while below:
        found = min(below, key=lambda mount: len(mount.point.parts))
        below = [mount for mount in on_the_way if _is_child(mount, found)]
    return Location(found, found.root / wanted.relative_to(found.point)) if found else None


def _is_child(mount: Mount, of: Mount) -> bool:
    return mount.parent == of.number and mount is not of
