"""The runtimes, one file each. A runtime turns an arm into a Launcher, or raises ArmError."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from heptare.node.context import Context
from heptare.node.runtimes import apptainer, command, docker, htcondor, native, podman
from heptare.node.runtimes.launcher import Launcher
from heptare.node.spec import Arm


@dataclass(frozen=True)
class Runtime:
    prepare: Callable[[Arm, Context], Launcher]
    keys: tuple[str, ...] = ()  # of an arm, beside those that every runtime takes
    describe: Callable[[Launcher, Context], dict[str, str]] | None = None  # once it has started


CONFINING_KEYS = ("seccomp", "apparmor", "selinux", "drop_capabilities", "no_new_privileges")
_CONTAINER_KEYS = ("image", "options", "executable", *CONFINING_KEYS)

RUNTIMES = {
    "native": Runtime(native.prepare, CONFINING_KEYS),
    "apptainer": Runtime(apptainer.prepare, _CONTAINER_KEYS, apptainer.describe),
    "docker": Runtime(docker.prepare, _CONTAINER_KEYS),
    "podman": Runtime(podman.prepare, _CONTAINER_KEYS),
    "command": Runtime(command.prepare, ("prefix", "image", *CONFINING_KEYS)),
    "htcondor": Runtime(htcondor.prepare, ("image",)),
}
