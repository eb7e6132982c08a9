"""An arm's confinement, in each runtime's own words."""

from __future__ import annotations

import errno
import hashlib
from collections.abc import Callable
from pathlib import Path

from heptare.core.errors import ArmError
from heptare.core.spec import Arm, Confinement
from heptare.core.whole_files import write_whole
from heptare.node.context import Context
from heptare.node.runtimes.jobs import INNER
from heptare.node.runtimes.launcher import Symptom
from heptare.node.system import capabilities, seccomp
from heptare.node.system.files import read_text
from heptare.node.system.seccomp_profile import Profile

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


def _profile_file(profile: Profile, folder: Folder) -> Path:
    """Each runtime passes over some keys in silence, so those are settled before it reads them."""
    text = profile.text()
    path = folder() / f"seccomp-{hashlib.sha256(text.encode()).hexdigest()[:8]}.json"
    write_whole(path, text.encode())  # Real jobs may be reading it.
    return path


def engine_options(arm: Arm, folder: Folder) -> list[str]:
    """For Docker and podman."""
    own = arm.confinement or Confinement()
    security = []
    if own.seccomp:
        security.append(f"seccomp={_profile_file(seccomp.for_this_node(own.seccomp), folder)}")
    security += [f"apparmor={own.apparmor}"] * bool(own.apparmor)
    security += [f"label=type:{own.selinux}"] * bool(own.selinux)
    security += ["no-new-privileges"] * own.no_new_privileges
    drops = [f"--cap-drop={name.upper()}" for name in own.drop_capabilities]
    return [*(f"--security-opt={each}" for each in security), *drops]


def apptainer_options(arm: Arm, folder: Folder) -> list[str]:
    """heptare starts it with no capabilities and with no-new-privileges anyway."""
    own = arm.confinement or Confinement()
    security = []
    if own.seccomp:
        profile = seccomp.for_this_node(own.seccomp).without_capabilities()
        _check_for_apptainer(profile)
        security.append(f"seccomp:{_profile_file(profile, folder)}")
    security += [f"apparmor:{own.apparmor}"] * bool(own.apparmor)
    security += [f"selinux:{_selinux_context(own)}"] if own.selinux else []
    return [f"--security={each}" for each in security]


def _check_for_apptainer(profile: Profile) -> None:
    """It would pass over these in silence."""
    elsewhere = "or give the profile to another runtime"
    for action in (profile.default, *(rule.action for rule in profile.rules)):
        if action.errno not in (None, errno.EPERM):
            name = errno.errorcode.get(action.errno or 0, action.errno)
            cause = f"Apptainer denies every call with EPERM, and the seccomp profile has {name}"
            raise ArmError(cause, f"remove the profile's other errors, {elsewhere}")
    if profile.flag_bits or profile.listener:
        cause = "Apptainer ignores a seccomp profile's flags and listener"
        raise ArmError(cause, f"remove them, {elsewhere}")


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
    profile = seccomp.for_this_node(own.seccomp) if own.seccomp else None
    # The filter is made for a workload without the capabilities that it names, so root loses them.
    if dropped := [*own.drop_capabilities, *(profile.capabilities if profile else [])]:
        steps += ["drop", f"{capabilities.mask_of(dropped):x}"]
    if own.no_new_privileges or profile:
        steps.append("no-new-privileges")
    if profile:
        program = _profile_file(profile, folder).with_suffix(".bpf")
        seccomp.compile_profile(own.seccomp, program)
        if profile.flag_bits:
            steps += ["seccomp-flags", str(profile.flag_bits)]
        steps += ["seccomp", str(program)]
    return steps
