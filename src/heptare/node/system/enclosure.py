"""Tells whether the worker itself is in a container, where no arm is what its name says.

A scheduler's PID or mount namespace is none, since it keeps the node's root and users. Nor does an
engine's marker prove one: diskless nodes and VMs are often built from container images.
"""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path

from heptare.node.system.files import read_fields, read_text

ALL_USERS = ["0", "0", "4294967295"]  # the uid_map of the node's own user namespace
NODES_PID_NAMESPACE = "pid:[4026531836]"  # a constant of the kernel
SECCOMP_FILTER = "2"
MARKERS = {
    ".singularity.d": "an Apptainer container",
    "run/.containerenv": "a podman container",
    ".dockerenv": "a Docker container",
    "dev/termination-log": "a Kubernetes pod",
}
# Engines lay these over the image's own. So do some diskless nodes, which then have no marker.
BOUND_BY_ENGINES = {"/etc/hosts", "/etc/resolv.conf", "/etc/passwd", "/run/.containerenv"}
# A system container's manager or its systemd writes one of these at each start.
MANAGER_FILES = ("run/host/container-manager", "run/systemd/container")
INITS = {
    "appinit": "an Apptainer container",
    "sinit": "a Singularity container",
    "bwrap": "a bubblewrap sandbox",
}


@dataclass(frozen=True)
class Mount:
    device: str
    folder: str  # of the device's file system


def enclosure(root: Path = Path("/")) -> str:
    """Name what this process is in, such as "a podman container". On the node itself it is ""."""
    if container := _container(root):
        return container
    if read_text(root / "proc/self/uid_map").split() not in ([], ALL_USERS):
        return "a user namespace"
    if read_fields(root / "proc/self/status").get("Seccomp") == SECCOMP_FILTER:
        return "a seccomp sandbox"
    return ""


def _container(root: Path) -> str:
    ours, of_init = _mounts(root, "self"), _mounts(root, "1")
    marked = next((name for path, name in MARKERS.items() if os.path.exists(root / path)), "")
    if "/" in of_init and ours.get("/") != of_init["/"]:
        return marked or "a container or chroot"
    if "/" in of_init and _in_nodes_pid_namespace(root):
        return ""
    # The node's init cannot be seen from here, so only signs are left.
    if marked and not BOUND_BY_ENGINES.isdisjoint(ours):
        return marked
    if (init := read_text(root / "proc/1/comm")) in INITS:
        return INITS[init]
    # The kernel lists no mount above a process's root, so a root that is a plain folder has none.
    if ours and "/" not in ours and not _in_nodes_pid_namespace(root):
        return "a chroot"
    is_managed = any(read_text(root / path) for path in MANAGER_FILES)
    return "a container" if is_managed or _borrows_usr(ours) else ""


def _borrows_usr(mounts: dict[str, Mount]) -> bool:
    """Whether /usr is another root's, as under an arm with the image "host"."""
    top, usr = mounts.get("/"), mounts.get("/usr")
    if not top or not usr or not usr.folder.endswith("/usr"):
        return False
    return usr != Mount(top.device, os.path.join(top.folder, "usr"))


def _mounts(root: Path, process: str) -> dict[str, Mount]:
    """By mount point. Any user may read another process's, unless /proc has hidepid."""
    lines = read_text(root / "proc" / process / "mountinfo").splitlines()
    return {words[4]: Mount(words[2], words[3]) for words in map(str.split, lines)}


def _in_nodes_pid_namespace(root: Path) -> bool:
    try:
        return os.readlink(root / "proc/self/ns/pid") == NODES_PID_NAMESPACE
    except OSError:
        return False
