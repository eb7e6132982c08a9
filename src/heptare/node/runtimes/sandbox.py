"""For runtimes with no store of images: each copy gets a root tree beside its slot."""

from __future__ import annotations

import os
from dataclasses import replace
from pathlib import Path

from heptare.core.errors import ArmError
from heptare.core.programs import call, program_env
from heptare.core.spec import Arm
from heptare.node.context import Context
from heptare.node.runtimes import apptainer, tree
from heptare.node.runtimes.launcher import SLOT, Start
from heptare.node.system import images

ROOT = f"{SLOT}.own/root"
# A hypervisor starts there, so that a template's paths hold for each copy.
IN_OWN_FOLDER = ["env", "-C", f"{SLOT}.own"]
USER_NAMESPACES = "allow unprivileged user namespaces (sysctl user.max_user_namespaces)"
# This is how unshare, bubblewrap, Apptainer, podman and runc say that one was denied.
NO_USER_NAMESPACE = (
    r"(?i)user namespace|new namespace|[ug]id[_ ]map|CLONE_NEWUSER|cannot clone"
    r"|unshare\b.*(not permitted|no space left|permission denied)"
)


def needs_apptainer(arm: Arm) -> bool:
    """Apptainer unpacks any image that is not a folder already."""
    return images.kind_of(arm.image) not in ("host", "folder")


def root_folder(arm: Arm, context: Context) -> str:
    """The arm's image as a root folder, unless it is the host image."""
    if needs_apptainer(arm):
        return apptainer.converted(context, arm.image, folder=True)
    return arm.image


def root_of(arm: Arm, context: Context) -> tree.Root:
    """The arm's image as a tree, with the campaign's binds added."""
    points = [str(context.scratch.path), *context.binds]
    root = tree.whole_root_from(root_folder(arm, context), points)
    binds = [(context.cvmfs.source(path), inside) for path, inside in root.binds]
    binds += [bind for bind in images.campaign_binds(context) if bind not in binds]
    return replace(root, binds=binds)


def own_folder(start: Start) -> Path:
    """The runtime keeps its files for one copy here, where the workload cannot see them."""
    return Path(f"{start.slot}.own")


def make_root(root: tree.Root, start: Start) -> Path:
    path = own_folder(start) / "root"
    tree.make_tree(root, path, str(start.slot))
    return path


def facts(arm: Arm, program: str, version: str = "{}") -> dict[str, str]:
    said = call([program, "--version"], program_env(), "repair it, or name another executable")
    return {
        "version": version.format(said.partition("\n")[0].replace(" version", "")),
        "privilege": "rootless" if os.geteuid() else "started by root",
        "image_version": images.image_version(arm.image),
    }


def need_root(what: str) -> None:
    if os.geteuid():
        raise ArmError(f"{what} needs root", "run this plan as root, or remove the arm")
