"""How the scheduler plugins start a real job. Its SLOT is a folder for the runtime alone."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from pathlib import Path

from heptare.node import images
from heptare.node.errors import ArmError
from heptare.node.runtimes.launcher import SLOT, Launcher, bind_mount, read_only_mounts
from heptare.node.spec import HOST_IMAGE

# Further placeholders.
INSTALLED = "\0installed\0"  # the plugins' folder
BINDS = "\0binds\0"  # where the site's and the job's folders go
BOUND = "\0bound\0"  # one of those
BOUND_IN_CSV = "\0quoted\0"

PROGRAM = "heptare-isolate"
INNER = f"{INSTALLED}/{PROGRAM}"
ROOT = f"{SLOT}/root"
# A job's folders are bound into these, so they cannot be an image's own, which is read-only.
OWN_FOLDERS = ("proc", "sys", "dev", "run", "home", "tmp", "var", "mnt", "srv", "root")
IMAGES_ETC = "/.image-etc"


@dataclass(frozen=True)
class Root:
    """An image, put together for each task in ROOT. That takes no store and no copy."""

    mounts: list[str] = field(default_factory=list)
    folders: list[str] = field(default_factory=list)
    links: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class JobLauncher(Launcher):
    """Its words end with the inner launcher."""

    root: Root = field(default_factory=Root)
    bind_words: tuple[list[str], ...] = ()  # for a writable bind, and for a read-only one


def mount_words(*options: str) -> tuple[list[str], ...]:
    return tuple(bind_mount(BOUND_IN_CSV, BOUND_IN_CSV, *options, *more) for more in ([], ["ro"]))


def check_is_ready(image: str, *kinds: str) -> None:
    if images.kind_of(image) not in ("host", *kinds):
        raise ArmError(
            f"each job would have to fetch or unpack {image}",
            "unpack it once where all workers see it, with `apptainer build --sandbox`, and name "
            "that folder as the image",
        )


def root_from(image: str) -> Root:
    """Of the host image, or of a root folder."""
    if image == HOST_IMAGE:
        return _root([Path(path) for path in (*images.SYSTEM_FOLDERS, "/etc")], [], {})
    # An empty folder is a place for a bind. The runtime writes into /etc.
    tops = [path for path in _entries(Path(image)) if path.name not in (*OWN_FOLDERS, "etc")]
    tops = [path for path in tops if path.is_symlink() or _entries(path)]
    etc = [path.name for path in _entries(Path(image, "etc"))]
    own = (*images.OWN_ETC_FILES, "mtab")
    links = {f"etc/{name}": f"..{IMAGES_ETC}/{name}" for name in etc if name not in own}
    binds = [(path, path) for path in ("/etc/passwd", "/etc/group")]
    return _root(tops, [*binds, *[(f"{image}/etc", IMAGES_ETC)] * bool(etc)], links)


def _entries(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("*") if path.name.isprintable())


def _root(tops: list[Path], binds: list[tuple[str, str]], links: dict[str, str]) -> Root:
    folders = [path for path in tops if path.is_dir() and not path.is_symlink()]
    return Root(
        read_only_mounts([*((str(path), f"/{path.name}") for path in folders), *binds]),
        list(dict.fromkeys([*OWN_FOLDERS, "var/tmp", "etc", *(path.name for path in folders)])),
        {**{path.name: os.readlink(path) for path in tops if path.is_symlink()}, **links},
    )
