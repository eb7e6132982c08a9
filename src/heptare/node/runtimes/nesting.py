"""`nesting = true`: what each runtime must give up before a job can start Apptainer inside it.

Each option is a remedy that is applied from the start, so the report names it and what it costs
in protection. An arm's own seccomp profile, AppArmor profile or SELinux type is left as it is.
"""

from __future__ import annotations

import os
from dataclasses import replace

from heptare.core.spec import Arm, Confinement
from heptare.core.whole_files import write_whole
from heptare.node.context import Context
from heptare.node.runtimes import apptainer, docker, podman, selinux
from heptare.node.runtimes.confinement import Folder
from heptare.node.runtimes.launcher import Launcher, SomeLauncher, Symptom
from heptare.node.runtimes.real_jobs import RealJobLauncher
from heptare.node.system.files import read_text
from heptare.node.system.seccomp_nesting import nesting_profile

FUSE = "/dev/fuse"
APPARMOR = "/sys/module/apparmor/parameters/enabled"
FOR_SIF = "a pilot needs FUSE to mount a SIF"
NO_APPARMOR = Symptom(
    "",
    "a pilot mounts, which the engine's AppArmor profile forbids",
    ("--security-opt=apparmor=unconfined",),
    without="AppArmor",
)
KEEP_SETFCAP = Symptom(
    "",
    "root needs CAP_SETFCAP to be root in a pilot's user namespace",
    ("--add-caps=CAP_SETFCAP",),
    without="the drop of CAP_SETFCAP",
)


def in_docker(arm: Arm, context: Context) -> Launcher:
    launcher = docker.prepare(arm, context)
    if not arm.nesting:
        return launcher
    remedies = [_unmasked("systempaths=unconfined"), *_for_engine(launcher, has_apparmor=True)]
    if not _sets(arm, "seccomp"):
        profile = context.scratch.short_path() / "seccomp-nesting.json"
        write_whole(profile, nesting_profile().encode())
        cause = "a pilot makes namespaces and mounts, which Docker's own seccomp filter forbids"
        option = f"--security-opt=seccomp={profile}"
        remedies.insert(0, Symptom("", cause, (option,), without="stock seccomp"))
    return _with(launcher, remedies)


def in_podman(arm: Arm, context: Context) -> Launcher:
    return _podman(podman.prepare(arm, context), as_root=os.geteuid() == 0)


def in_podman_for_real_jobs(arm: Arm, folder: Folder) -> RealJobLauncher:
    return _podman(podman.for_real_jobs(arm, folder), as_root=False)


def in_apptainer(arm: Arm, context: Context) -> Launcher:
    return _apptainer(apptainer.prepare(arm, context), as_root=os.geteuid() == 0)


def in_apptainer_for_real_jobs(arm: Arm, folder: Folder) -> RealJobLauncher:
    return _apptainer(apptainer.for_real_jobs(arm, folder), as_root=False)


def _podman(launcher: SomeLauncher, *, as_root: bool) -> SomeLauncher:
    """Its own seccomp filter allows all that Apptainer does. Only root's applies AppArmor."""
    if not launcher.arm.nesting:
        return launcher
    remedies = [_unmasked("unmask=/proc/*"), *_for_engine(launcher, has_apparmor=as_root)]
    return _with(launcher, remedies)


def _apptainer(launcher: SomeLauncher, *, as_root: bool) -> SomeLauncher:
    if not launcher.arm.nesting:
        return launcher
    return _with(launcher, [*([KEEP_SETFCAP] if as_root else []), *_fuse("--bind")])


def _for_engine(launcher: Launcher, *, has_apparmor: bool) -> list[Symptom]:
    remedies = _fuse("--device")
    if has_apparmor and read_text(APPARMOR) == "Y" and not _sets(launcher.arm, "apparmor"):
        remedies.append(NO_APPARMOR)
    if selinux.SWITCH_OFF in launcher.symptoms:  # A container's type may not mount a /proc.
        remedies.append(selinux.SWITCH_OFF)
    return remedies


def _unmasked(option: str) -> Symptom:
    """The kernel mounts a new /proc, as --pid needs, only where one is in full view."""
    cause = "a pilot cannot mount a /proc while the engine masks parts of its own"
    return Symptom("", cause, (f"--security-opt={option}",), without="masked paths")


def _fuse(option: str) -> list[Symptom]:
    usable = os.access(FUSE, os.R_OK | os.W_OK)
    return [Symptom("", FOR_SIF, (f"{option}={FUSE}",))] if usable else []


def _sets(arm: Arm, kind: str) -> bool:
    """Whether the arm has a profile of its own, for seccomp or for apparmor."""
    options = (option.removeprefix("--security-opt=") for option in arm.options)
    in_options = any(option.startswith((f"{kind}=", f"{kind}:")) for option in options)
    return in_options or bool(getattr(arm.confinement or Confinement(), kind))


def _with(launcher: SomeLauncher, remedies: list[Symptom]) -> SomeLauncher:
    return replace(launcher, remedied=(*launcher.remedied, *remedies))
