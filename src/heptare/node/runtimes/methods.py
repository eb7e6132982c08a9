"""The ways in which a runtime can deliver the software: the values of an arm's `delivery`."""

from __future__ import annotations

import enum
from dataclasses import dataclass

from heptare.core.spec import BOUND, FROM_CVMFS

OVERLAY, FUSE_OVERLAY, NO_OVERLAY = "overlay", "fuse-overlayfs", ""


class Form(enum.Enum):
    """What heptare builds for a method."""

    NOTHING = enum.auto()
    FOLDER = enum.auto()  # a root folder
    SIF = enum.auto()
    LAYER = enum.auto()  # a squashfs that is laid over the arm's own image


class Backing(enum.Enum):
    """What the software was seen to be read from. The values are for messages."""

    BIND = "a bind of the node's folder"
    CVMFS = "CVMFS"
    FOLDER = "the image's folder"
    COPY = "an unpacked copy"
    SQUASHFS = "the kernel's squashfs"
    SQUASHFUSE = "squashfuse"
    HIDDEN = "layers that cannot be seen"


@dataclass(frozen=True)
class Method:
    form: Form
    names: dict[Backing, str]  # It may read from these, and the report then calls it so.
    fix: str  # for a node on which it cannot be had
    options: tuple[str, ...] = ()  # with which the runtime is asked for it
    overlays: tuple[str, ...] = (OVERLAY, FUSE_OVERLAY, NO_OVERLAY)  # One of these is on top.


NO_OTHER_MOUNT = "see that the arm's options mount nothing else there"
BINDING = {
    BOUND: Method(
        Form.NOTHING, {Backing.BIND: "bound folder", Backing.CVMFS: "CVMFS"}, NO_OTHER_MOUNT
    ),
    FROM_CVMFS: Method(
        Form.NOTHING, {Backing.CVMFS: "CVMFS"}, "name a folder on CVMFS as the arm's software_from"
    ),
}


def in_store(name: str) -> dict[Backing, str]:
    """An engine keeps a copy of its own. A daemon does not show where."""
    return dict.fromkeys([Backing.FOLDER, Backing.COPY, Backing.HIDDEN], name)


OF_ENGINES = {**BINDING, "image": Method(Form.FOLDER, in_store("image layer"), NO_OTHER_MOUNT)}
