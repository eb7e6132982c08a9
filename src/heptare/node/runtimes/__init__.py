"""The runtimes, one file each. A runtime turns an arm into a Launcher, or raises ArmError."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

from heptare.core.spec import Arm
from heptare.node.context import Context
from heptare.node.runtimes import (
    apptainer,
    bubblewrap,
    command,
    docker,
    firecracker,
    gvisor,
    htcondor,
    kata,
    lxc,
    lxd,
    native,
    nested,
    nspawn,
    oci,
    podman,
    qemu,
    xen,
)
from heptare.node.runtimes.confinement import Folder
from heptare.node.runtimes.jobs import JobLauncher
from heptare.node.runtimes.launcher import Launcher


@dataclass(frozen=True)
class Runtime:
    prepare: Callable[[Arm, Context], Launcher]
    keys: tuple[str, ...] = ()  # of an arm, beside those that every runtime takes
    describe: Callable[[Launcher, Context], dict[str, str]] | None = None  # once it has started
    for_jobs: Callable[[Arm, Folder], JobLauncher] | None = None  # of the scheduler plugins
    choices: dict[str, tuple[str, ...]] = field(default_factory=dict)  # for some of its keys
    is_native: bool = False  # It starts the workload directly, with no program in between.
    scheduler_started: bool = False  # The scheduler of the same name starts it, in its own job.
    may_lack_syscalls: bool = False  # Its own kernel implements only a part of Linux's calls.


CONFINING_KEYS = ("seccomp", "apparmor", "selinux", "drop_capabilities", "no_new_privileges")
_CONTAINER_KEYS = ("image", "options", "executable", *CONFINING_KEYS)
_ENGINE_KEYS = ("engine", "engine_options")
_VM_KEYS = ("image", "options", "executable", "start", "guest_kernel", "cpus", "memory_mb")

RUNTIMES = {
    "native": Runtime(native.prepare, CONFINING_KEYS, for_jobs=native.for_jobs, is_native=True),
    "apptainer": Runtime(
        nested.prepare,
        (*_CONTAINER_KEYS, *_ENGINE_KEYS),
        apptainer.describe,
        apptainer.for_jobs,
        {"engine": tuple(nested.ENGINES)},
    ),
    "docker": Runtime(docker.prepare, _CONTAINER_KEYS, for_jobs=docker.for_jobs),
    "podman": Runtime(podman.prepare, _CONTAINER_KEYS, for_jobs=podman.for_jobs),
    "bubblewrap": Runtime(bubblewrap.prepare, _CONTAINER_KEYS),
    "runc": Runtime(oci.prepare, _CONTAINER_KEYS),
    "crun": Runtime(oci.prepare, _CONTAINER_KEYS),
    "nspawn": Runtime(nspawn.prepare, _CONTAINER_KEYS),
    "lxc": Runtime(lxc.prepare, _CONTAINER_KEYS),
    "lxd": Runtime(lxd.prepare, _CONTAINER_KEYS),
    "gvisor": Runtime(
        gvisor.prepare,
        ("image", "options", "executable", "platform", *_ENGINE_KEYS),
        choices={"platform": gvisor.PLATFORMS, "engine": ("docker", "podman")},
        may_lack_syscalls=True,
    ),
    "qemu": Runtime(
        qemu.prepare,
        (*_VM_KEYS, "sharing", "emulated"),
        choices={"start": qemu.STARTS, "sharing": qemu.SHARINGS},
    ),
    "firecracker": Runtime(firecracker.prepare, _VM_KEYS, choices={"start": firecracker.STARTS}),
    "kata": Runtime(
        kata.prepare,
        ("image", "options", "executable", "start", "engine"),
        choices={"start": ("boot",), "engine": kata.ENGINES},
    ),
    "xen": Runtime(xen.prepare, _VM_KEYS, choices={"start": xen.STARTS}),
    "command": Runtime(
        command.prepare, ("prefix", "image", *CONFINING_KEYS), for_jobs=command.for_jobs
    ),
    "htcondor": Runtime(htcondor.prepare, ("image",), scheduler_started=True),
}
