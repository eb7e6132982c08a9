"""An arm's confinement, in each runtime's own words."""

from __future__ import annotations

import hashlib
from collections.abc import Callable
from pathlib import Path

from heptare.node import capabilities, seccomp
from heptare.node.context import Context
from heptare.node.errors import ArmError
from heptare.node.runtimes.jobs import INNER
from heptare.node.runtimes.launcher import Symptom
from heptare.node.spec import Arm, Confinement
from heptare.node.system_files import read_text
from heptare.node.whole_files import write_whole

Folder = Callable[[], Path]  # for profiles, made only if there is one

SYMPTOMS = (
    Symptom("enter the AppArmor profile", "as root, load it: apparmor_parser --replace FILE"),
    Symptom("enter the SELinux context", "load a policy module that lets you enter that type"),
    Symptom("make a user namespace", 'allow user namespaces, or set cache = "warm"'),
)


def check_enforceable(confinement: Confinement) -> None:
    """Runtimes ignore a label that the kernel has no use for."""
    if confinement.seccomp:
        seccomp.check_denials(confinement.seccomp)
    if confinement.apparmor and read_text("/sys/module/apparmor/parameters/enabled") != "Y":
        raise ArmError(
            "AppArmor is not enabled in this kernel", "boot with apparmor=1, or try it in a [guest]"
        )
    if confinement.selinux and not read_text("/sys/fs/selinux/enforce"):
        raise ArmError(
            "SELinux is not enabled in this kernel", "enable it, or remove the arm's selinux"
        )


def _profile_file(confinement: Confinement, folder: Folder) -> Path:
    digest = hashlib.sha256(confinement.seccomp.encode()).hexdigest()[:8]
    path = folder() / f"seccomp-{digest}.json"
    write_whole(path, confinement.seccomp.encode())  # Real jobs may be reading it.
    return path


def engine_options(arm: Arm, folder: Folder) -> list[str]:
    """For Docker and podman."""
    own = arm.confinement or Confinement()
    security = [f"seccomp={_profile_file(own, folder)}"] if own.seccomp else []
    security += [f"apparmor={own.apparmor}"] * bool(own.apparmor)
    security += [f"label=type:{own.selinux}"] * bool(own.selinux)
    security += ["no-new-privileges"] * own.no_new_privileges
    drops = [f"--cap-drop={name.upper()}" for name in own.drop_capabilities]
    return [*(f"--security-opt={each}" for each in security), *drops]


def apptainer_options(arm: Arm, folder: Folder) -> list[str]:
    """heptare starts it with no capabilities and with no-new-privileges anyway."""
    own = arm.confinement or Confinement()
    security = [f"seccomp:{_profile_file(own, folder)}"] if own.seccomp else []
    security += [f"apparmor:{own.apparmor}"] * bool(own.apparmor)
    security += [f"selinux:{_selinux_context(own)}"] if own.selinux else []
    return [f"--security={each}" for each in security]


def _selinux_context(confinement: Confinement) -> str:
    """Ours, with another type."""
    user, role, _, *level = read_text("/proc/self/attr/current").rstrip("\0").split(":")
    return ":".join([user, role, confinement.selinux, *level])


def own_prefix(arm: Arm, context: Context) -> list[str]:
    """Where no runtime does it, the stopwatch does. It also brings in a cold CVMFS."""
    steps = [word for pair in context.cvmfs.private_mounts() for word in ("bind", *pair)]
    steps += _steps(arm, context.scratch.short_path)
    return [str(context.stopwatch), "confine", *steps, "--"] if steps else []


def inner_prefix(arm: Arm, context: Context) -> list[str]:
    """The same inside a container, all of which see the stopwatch's folder."""
    steps = _steps(arm, lambda: context.stopwatch.parent)
    return [str(context.stopwatch), "confine", *steps, "--"] if steps else []


def prefix_for_jobs(arm: Arm, folder: Folder) -> list[str]:
    steps = _steps(arm, folder)
    return [INNER, "--confine", *steps, "--", INNER] if steps else [INNER]


def _steps(arm: Arm, folder: Folder) -> list[str]:
    own = arm.confinement or Confinement()
    steps = ["apparmor", own.apparmor] * bool(own.apparmor)
    steps += ["selinux", _selinux_context(own)] if own.selinux else []
    steps += ["drop", f"{capabilities.mask_of(own.drop_capabilities):x}"] * bool(
        own.drop_capabilities
    )
    steps += ["no-new-privileges"] * bool(own.no_new_privileges or own.seccomp)
    if own.seccomp:
        program = _profile_file(own, folder).with_suffix(".bpf")
        seccomp.compile_profile(own.seccomp, program)
        steps += ["seccomp", str(program)]
    return steps
