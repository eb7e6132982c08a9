"""Lets a container that SELinux confines use heptare's own files."""

from __future__ import annotations

import contextlib
import os
from pathlib import Path

from heptare.core.spec import Arm
from heptare.node.context import Context
from heptare.node.runtimes.launcher import Symptom
from heptare.node.system.files import read_text

ENFORCE = "/sys/fs/selinux/enforce"
ATTRIBUTE = "security.selinux"
# With no categories in its level, every container may use such a file.
FOR_CONTAINERS = b"object_r:container_file_t:s0"
# A program that may not be mapped dies without a word, so any failure may be SELinux's doing.
SWITCH_OFF = Symptom(
    "",
    "SELinux keeps the container from its software, a bind or a system call",
    ("--security-opt", "label=disable"),
    without="SELinux",
    last_resort=True,
)


def label_own_files(context: Context) -> None:
    """Label the scratch folder. All that is made in it later inherits the label, in every arm."""
    if not read_text(ENFORCE):
        return
    for top in {context.scratch.path, context.scratch.short_path()}:
        if not _relabel(top):
            continue
        for parent, folders, files in os.walk(top):
            folders[:] = [name for name in folders if not os.path.ismount(Path(parent, name))]
            for name in (*folders, *files):
                _relabel(Path(parent, name))


def _relabel(path: Path) -> bool:
    """Return whether the label has changed. A file system or a policy may not allow it."""
    with contextlib.suppress(OSError):
        label = os.getxattr(path, ATTRIBUTE, follow_symlinks=False).rstrip(b"\0")
        user, _, rest = label.partition(b":")
        if rest != FOR_CONTAINERS:
            os.setxattr(path, ATTRIBUTE, b"%b:%b" % (user, FOR_CONTAINERS), follow_symlinks=False)
            return True
    return False


def symptoms(arm: Arm) -> tuple[Symptom, ...]:
    """Relabelling the software and the binds, the other way out, would change the node's files."""
    return (SWITCH_OFF,) if read_text(ENFORCE) == "1" and not has_own_label(arm) else ()


def has_own_label(arm: Arm) -> bool:
    """`label=disable` would win over it."""
    options = (option.removeprefix("--security-opt=") for option in arm.options)
    in_options = any(option.startswith(("label=", "label:")) for option in options)
    return in_options or bool(arm.confinement and arm.confinement.selinux)
