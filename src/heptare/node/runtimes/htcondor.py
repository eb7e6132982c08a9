"""HTCondor's container universe. The whole worker runs in the container, so it launches nothing."""

from __future__ import annotations

import os
from pathlib import Path

from heptare.core.errors import ArmError
from heptare.core.spec import Arm
from heptare.node.context import Context
from heptare.node.runtimes.launcher import Launcher
from heptare.node.system.files import mounts, os_name

MARKERS = {"/.singularity.d": "Apptainer", "/.dockerenv": "Docker", "/run/.containerenv": "podman"}
CONTAINER_ROOTS = ("overlay", "tmpfs", "squashfs", "fuse")


def prepare(arm: Arm, context: Context) -> Launcher:
    if arm.name not in context.campaign.scheduler_started:
        raise ArmError("only HTCondor can start it", "use `heptare submit --to htcondor`")
    # There is no view from outside to compare with, so the root itself has to be a container's.
    engines = [engine for marker, engine in MARKERS.items() if os.path.exists(marker)]
    if not engines or not mounts().get(Path("/"), "").startswith(CONTAINER_ROOTS):
        raise ArmError(
            "HTCondor ran the job outside any container",
            "set up Apptainer or Docker for the container universe on the workers",
        )
    facts = {"version": f"{engines[0]}, started by HTCondor", "image_version": os_name(Path("/"))}
    return Launcher(arm, [], facts=facts, surrounding=("rootfs",))
