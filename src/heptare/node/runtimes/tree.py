"""An image put together from an empty tree and binds. That takes no store, no copy and no root."""

from __future__ import annotations

import os
from dataclasses import dataclass, field, replace
from pathlib import Path

from heptare.core.spec import HOST_IMAGE
from heptare.node.system import images
from heptare.node.system.pilot_apptainer import session_folders

Binds = list[tuple[str, str]]  # as (path on the node, path inside)

# Folders are bound into these, so they cannot be an image's own, which is read-only.
OWN_FOLDERS = ("proc", "sys", "dev", "run", "home", "tmp", "var", "mnt", "srv", "root")
RUNTIMES_FOLDERS = ("/proc", "/sys", "/dev", "/run", "/etc", "/tmp", "/var/tmp", "/var/run")
IMAGES_ETC = "/.image-etc"


@dataclass(frozen=True)
class Root:
    binds: Binds = field(default_factory=list)  # read-only
    folders: list[str] = field(default_factory=list)
    links: dict[str, str] = field(default_factory=dict)


def root_from(image: str) -> Root:
    """`image` is the host image or a root folder. OWN_FOLDERS stay empty, for any bind at all."""
    if image == HOST_IMAGE:
        root = _root([Path(path) for path in (*images.SYSTEM_FOLDERS, "/etc")], [], {})
        return replace(root, folders=[*root.folders, *session_folders()])
    # An empty folder is a place for a bind.
    tops = [path for path in _entries(Path(image)) if path.name not in (*OWN_FOLDERS, "etc")]
    return _root([path for path in tops if path.is_symlink() or _entries(path)], *_etc_of(image))


def whole_root_from(image: str, points: list[str]) -> Root:
    """All of the image, but for its RUNTIMES_FOLDERS. `points` will be mounted in it."""
    if image == HOST_IMAGE:
        return root_from(image)
    root = _root([], *_etc_of(image))
    # A mount point cannot be made in a folder that is bound read-only.
    lacking = [Path(point) for point in points if not os.path.lexists(f"{image}{point}")]
    opened = {*(f"/{name}" for name in OWN_FOLDERS), *(str(p) for q in lacking for p in q.parents)}
    binds: Binds = []
    folders, links = list(root.folders), {}
    waiting = _entries(Path(image))
    while waiting:
        path = waiting.pop(0)
        inside = f"/{path.relative_to(image)}"
        if inside in RUNTIMES_FOLDERS:
            continue
        if path.is_symlink():
            if inside[1:] not in OWN_FOLDERS:
                links[inside[1:]] = os.readlink(path)
        elif path.is_dir() and (inside in opened or not _entries(path)):
            folders.append(inside[1:])
            waiting += _entries(path)
        elif path.is_dir() or path.is_file():
            binds.append((str(path), inside))
    return Root([*binds, *root.binds], list(dict.fromkeys(folders)), {**links, **root.links})


def _etc_of(image: str) -> tuple[Binds, dict[str, str]]:
    """The runtime writes into /etc, so that is made of links to the image's."""
    etc = [path.name for path in _entries(Path(image, "etc"))]
    rewritten = (*images.OWN_ETC_FILES, "mtab")
    links = {f"etc/{name}": f"..{IMAGES_ETC}/{name}" for name in etc if name not in rewritten}
    binds = [(path, path) for path in ("/etc/passwd", "/etc/group")]
    if etc:
        binds.append((f"{image}/etc", IMAGES_ETC))
    return binds, links


def _entries(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("*") if path.name.isprintable())


def _root(tops: list[Path], binds: Binds, links: dict[str, str]) -> Root:
    folders = [path for path in tops if path.is_dir() and not path.is_symlink()]
    links = {**links, "var/run": "../run"}  # munge, nscd and Kerberos look for their sockets there.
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
        if not os.path.lexists(place / name):  # A bind has made a mount point of it.
            (place / name).symlink_to(target)
