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
    engine,
    firecracker,
    gvisor,
    htcondor,
    kata,
    lxc,
    lxd,
    native,
    nested,
    nesting,
    nspawn,
    oci,
    podman,
    qemu,
    sandbox,
    xen,
)
from heptare.node.runtimes.confinement import Folder
from heptare.node.runtimes.launcher import Launcher
from heptare.node.runtimes.methods import OF_ENGINES, Method
from heptare.node.runtimes.real_jobs import RealJobLauncher


@dataclass(frozen=True)
class Runtime:
    """An adapter, and its traits. Other code asks for a trait, and never for a runtime's name."""

    prepare: Callable[[Arm, Context], Launcher]
    keys: tuple[str, ...] = ()  # of an arm, beside those that every runtime takes
    describe: Callable[[Launcher, Context], dict[str, str]] | None = None  # once it has started
    for_real_jobs: Callable[[Arm, Folder], RealJobLauncher] | None = (
        None  # of the scheduler plugins
    )
    choices: dict[str, tuple[str, ...]] = field(default_factory=dict)  # for some of its keys
    deliveries: dict[str, Method] = field(default_factory=dict)  # by an arm's `delivery`
    is_native: bool = False  # It starts the workload directly, with no program in between.
    scheduler_started: bool = False  # The scheduler of the same name starts it, in its own job.
    may_lack_syscalls: bool = False  # Its own kernel implements only a part of Linux's calls.
    masks_proc_for_root: bool = False  # So a pilot that fails in root's may start in a user's.
    is_engine: bool = False  # It is a container engine, whose program has the same name.
    needs_dockerd: bool = False  # A guest that compares kernels has to start Docker's daemon.
    needs_apptainer: Callable[[Arm], bool] = sandbox.needs_apptainer  # to run or to unpack
    revision: int = 0  # It rises when real jobs get other isolation, and begins another survey.
    alias: str = ""  # A plan that gives this name is told of the right one.

    @property
    def takes_nesting(self) -> bool:
        """Whether `nesting = true` gives its arms what a pilot needs."""
        return "nesting" in self.keys


def _never(_arm: Arm) -> bool:
    return False


CONFINING_KEYS = (
    "seccomp",
    "apparmor",
    "selinux",
    "drop_capabilities",
    "no_new_privileges",
    "mitigations",
)
_CONTAINER_KEYS = ("image", "options", "executable", *CONFINING_KEYS)
_ENGINE_KEYS = ("engine", "engine_options")
_VM_KEYS = ("image", "options", "executable", "start", "guest_kernel", "cpus", "memory_mb")

RUNTIMES = {
    "native": Runtime(
        native.prepare, CONFINING_KEYS, for_real_jobs=native.for_real_jobs, is_native=True
    ),
    "apptainer": Runtime(
        nested.prepare,
        (*_CONTAINER_KEYS, *_ENGINE_KEYS, "nesting"),
        describe=nested.describe,
        for_real_jobs=nesting.in_apptainer_for_real_jobs,
        revision=1,
        choices={"engine": tuple(nested.ENGINES)},
        needs_apptainer=apptainer.needs_apptainer,
        alias="singularity",
        deliveries=apptainer.DELIVERIES,
    ),
    "docker": Runtime(
        nesting.in_docker,
        (*_CONTAINER_KEYS, "nesting"),
        for_real_jobs=docker.for_real_jobs,
        is_engine=True,
        needs_dockerd=True,
        deliveries=OF_ENGINES,
        needs_apptainer=engine.needs_apptainer,
    ),
    "podman": Runtime(
        nesting.in_podman,
        (*_CONTAINER_KEYS, "nesting"),
        for_real_jobs=nesting.in_podman_for_real_jobs,
        revision=1,
        is_engine=True,
        needs_apptainer=engine.needs_apptainer,
        deliveries=podman.DELIVERIES,
    ),
    "bubblewrap": Runtime(
        bubblewrap.prepare, _CONTAINER_KEYS, masks_proc_for_root=True, alias="bwrap"
    ),
    "runc": Runtime(oci.prepare, _CONTAINER_KEYS),
    "crun": Runtime(oci.prepare, _CONTAINER_KEYS),
    "nspawn": Runtime(nspawn.prepare, _CONTAINER_KEYS),
    "lxc": Runtime(lxc.prepare, _CONTAINER_KEYS),
    "lxd": Runtime(lxd.prepare, _CONTAINER_KEYS, alias="incus"),
    "gvisor": Runtime(
        gvisor.prepare,
        ("image", "options", "executable", "platform", *_ENGINE_KEYS),
        choices={"platform": gvisor.PLATFORMS, "engine": ("docker", "podman")},
        may_lack_syscalls=True,
        needs_apptainer=gvisor.needs_apptainer,
        alias="runsc",
    ),
    "qemu": Runtime(
        qemu.prepare,
        (*_VM_KEYS, "sharing", "emulated"),
        choices={"start": qemu.STARTS, "sharing": qemu.SHARINGS},
    ),
    "firecracker": Runtime(firecracker.prepare, _VM_KEYS, choices={"start": firecracker.STARTS}),
    "kata": Runtime(
        kata.prepare,
        ("image", "options", "executable", "start", "engine", "cpus", "memory_mb"),
        choices={"start": ("boot",), "engine": kata.ENGINES},
        needs_apptainer=engine.needs_apptainer,
    ),
    "xen": Runtime(xen.prepare, _VM_KEYS, choices={"start": xen.STARTS}),
    "command": Runtime(
        command.prepare,
        ("prefix", "image", *CONFINING_KEYS),
        for_real_jobs=command.for_real_jobs,
        needs_apptainer=_never,
    ),
    "htcondor": Runtime(
        htcondor.prepare, ("image",), scheduler_started=True, needs_apptainer=_never
    ),
}
