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
from heptare.node.runtimes.launcher import Symptom
from heptare.node.runtimes.real_jobs import INNER
from heptare.node.system import capabilities, seccomp
from heptare.node.system.files import read_text
from heptare.node.system.seccomp_profile import SeccompProfile

Folder = Callable[[], Path]  # It makes the folder for a seccomp profile, if one is needed.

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


def _seccomp_file(seccomp_profile: SeccompProfile, folder: Folder) -> Path:
    """Each runtime passes over some keys in silence, so those are settled before it reads them."""
    text = seccomp_profile.text()
    path = folder() / f"seccomp-{hashlib.sha256(text.encode()).hexdigest()[:8]}.json"
    write_whole(path, text.encode())  # Real jobs may be reading it.
    return path


def engine_options(arm: Arm, folder: Folder) -> list[str]:
    """The options that Docker and podman both take."""
    confinement = arm.confinement or Confinement()
    security = []
    if confinement.seccomp:
        seccomp_profile = seccomp.for_this_node(confinement.seccomp)
        security.append(f"seccomp={_seccomp_file(seccomp_profile, folder)}")
    if confinement.apparmor:
        security.append(f"apparmor={confinement.apparmor}")
    if confinement.selinux:
        security.append(f"label=type:{confinement.selinux}")
    if confinement.no_new_privileges:
        security.append("no-new-privileges")
    drops = [f"--cap-drop={name.upper()}" for name in confinement.drop_capabilities]
    return [*(f"--security-opt={option}" for option in security), *drops]


def apptainer_options(arm: Arm, folder: Folder) -> list[str]:
    """heptare starts it with no capabilities and with no-new-privileges anyway."""
    confinement = arm.confinement or Confinement()
    security = []
    if confinement.seccomp:
        seccomp_profile = seccomp.for_this_node(confinement.seccomp).without_capabilities()
        _check_for_apptainer(seccomp_profile)
        security.append(f"seccomp:{_seccomp_file(seccomp_profile, folder)}")
    if confinement.apparmor:
        security.append(f"apparmor:{confinement.apparmor}")
    if confinement.selinux:
        security.append(f"selinux:{_selinux_context(confinement)}")
    return [f"--security={option}" for option in security]


def _check_for_apptainer(seccomp_profile: SeccompProfile) -> None:
    """Refuse what Apptainer would ignore in silence."""
    elsewhere = "or give the profile to another runtime"
    for action in (seccomp_profile.default, *(rule.action for rule in seccomp_profile.rules)):
        if action.errno not in (None, errno.EPERM):
            name = errno.errorcode.get(action.errno or 0, action.errno)
            cause = f"Apptainer denies every call with EPERM, and the seccomp profile has {name}"
            raise ArmError(cause, f"remove the profile's other errors, {elsewhere}")
    if seccomp_profile.flag_bits or seccomp_profile.listener:
        cause = "Apptainer ignores a seccomp profile's flags and listener"
        raise ArmError(cause, f"remove them, {elsewhere}")


def _selinux_context(confinement: Confinement) -> str:
    """The context of this process, with the arm's type."""
    user, role, _, *level = read_text("/proc/self/attr/current").rstrip("\0").split(":")
    return ":".join([user, role, confinement.selinux, *level])


def own_prefix(arm: Arm, context: Context) -> list[str]:
    """Where no runtime confines an arm, the stopwatch does. It also binds a cold CVMFS."""
    steps = [word for pair in context.cvmfs.private_mounts() for word in ("bind", *pair)]
    steps += _steps(arm, context.scratch.short_path)
    return [str(context.stopwatch), "confine", *steps, "--"] if steps else []


def inner_prefix(arm: Arm, context: Context) -> list[str]:
    """The stopwatch confines the arm inside its container, which sees the stopwatch's folder."""
    steps = _steps(arm, lambda: context.stopwatch.parent)
    return [str(context.stopwatch), "confine", *steps, "--"] if steps else []


def prefix_for_real_jobs(arm: Arm, folder: Folder) -> list[str]:
    steps = _steps(arm, folder)
    return [INNER, "--confine", *steps, "--", INNER] if steps else [INNER]


def _steps(arm: Arm, folder: Folder) -> list[str]:
    confinement = arm.confinement or Confinement()
    steps = []
    if confinement.apparmor:
        steps += ["apparmor", confinement.apparmor]
    if confinement.selinux:
        steps += ["selinux", _selinux_context(confinement)]
    seccomp_profile = seccomp.for_this_node(confinement.seccomp) if confinement.seccomp else None
    # The filter is made for a workload without the capabilities that it names, so root loses them.
    if dropped := [
        *confinement.drop_capabilities,
        *(seccomp_profile.capabilities if seccomp_profile else []),
    ]:
        steps += ["drop", f"{capabilities.mask_of(dropped):x}"]
    if confinement.no_new_privileges or seccomp_profile:
        steps.append("no-new-privileges")
    if seccomp_profile:
        program = _seccomp_file(seccomp_profile, folder).with_suffix(".bpf")
        seccomp.compile_profile(confinement.seccomp, program)
        if seccomp_profile.flag_bits:
            steps += ["seccomp-flags", str(seccomp_profile.flag_bits)]
        steps += ["seccomp", str(program)]
    return steps
