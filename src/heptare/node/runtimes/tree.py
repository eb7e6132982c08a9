"""An image put together from an empty tree and binds. That takes no store, no copy and no root."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from pathlib import Path

from heptare.core.spec import HOST_IMAGE
from heptare.node.system import images

Binds = list[tuple[str, str]]  # as (path on the node, path inside)

# Folders are bound into these, so they cannot be an image's own, which is read-only.
OWN_FOLDERS = ("proc", "sys", "dev", "run", "home", "tmp", "var", "mnt", "srv", "root")
IMAGES_ETC = "/.image-etc"


@dataclass(frozen=True)
class Root:
    binds: Binds = field(default_factory=list)  # read-only
    folders: list[str] = field(default_factory=list)
    links: dict[str, str] = field(default_factory=dict)


def root_from(image: str) -> Root:
    """`image` is the host image or a root folder."""
    if image == HOST_IMAGE:
        return _root([Path(path) for path in (*images.SYSTEM_FOLDERS, "/etc")], [], {})
    # An empty folder is a place for a bind. The runtime writes into /etc.
    tops = [path for path in _entries(Path(image)) if path.name not in (*OWN_FOLDERS, "etc")]
    tops = [path for path in tops if path.is_symlink() or _entries(path)]
    etc = [path.name for path in _entries(Path(image, "etc"))]
    rewritten = (*images.OWN_ETC_FILES, "mtab")
    links = {f"etc/{name}": f"..{IMAGES_ETC}/{name}" for name in etc if name not in rewritten}
    binds = [(path, path) for path in ("/etc/passwd", "/etc/group")]
    if etc:
        binds.append((f"{image}/etc", IMAGES_ETC))
    return _root(tops, binds, links)


def _entries(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("*") if path.name.isprintable())


def _root(tops: list[Path], binds: Binds, links: dict[str, str]) -> Root:
    folders = [path for path in tops if path.is_dir() and not path.is_symlink()]
    return Root(
        [*((str(path), f"/{path.name}") for path in folders), *binds],
        list(dict.fromkeys([*OWN_FOLDERS, "var/tmp", "etc", *(path.name for path in folders)])),
        {**{path.name: os.readlink(path) for path in tops if path.is_symlink()}, **links},
    )


def make_tree(root: Root, place: Path, *folders: str) -> None:
    """Make the tree at `place`, with a mount point for each bind and for each of `folders`."""
    # What is missing is a folder of a cold CVMFS, which is mounted only during a trial.
    points = {inside: os.path.isdir(p) or not os.path.exists(p) for p, inside in root.binds}
    points.update(dict.fromkeys([*(f"/{name}" for name in root.folders), *folders], True))
    for inside, is_folder in points.items():
        if inside.split("/")[1] not in root.links:
            point = place / inside[1:]
            (point if is_folder else point.parent).mkdir(parents=True, exist_ok=True)
            point.touch()
    images.open_folders(place)
    for name, target in root.links.items():
        (place / name).symlink_to(target)
