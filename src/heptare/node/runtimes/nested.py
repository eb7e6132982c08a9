"""Apptainer inside Docker or podman, as pilots start their payloads."""

from __future__ import annotations

import os
from dataclasses import replace
from pathlib import Path

from heptare.core.spec import HOST_IMAGE, Arm
from heptare.node.context import Context
from heptare.node.runtimes import apptainer, docker, nesting, podman, selinux
from heptare.node.runtimes.launcher import (
    INNER_REMEDIES,
    REMEDIES,
    Launcher,
    Symptom,
    path_mount,
    read_only_mounts,
)
from heptare.node.system import images
from heptare.node.system.files import read_text

ENGINES = {"docker": docker.prepare, "podman": podman.prepare}
NO_SECCOMP = Symptom(
    "",
    "the engine's seccomp filter forbids what Apptainer does",
    ("--security-opt=seccomp=unconfined",),
    without="outer seccomp",
)
NO_APPARMOR = Symptom(
    "",
    "the engine's AppArmor profile forbids mounts",
    ("--security-opt=apparmor=unconfined",),
    without="outer AppArmor",
)
UNMASK = {"docker": "systempaths=unconfined", "podman": "unmask=ALL"}
FUSE = "/dev/fuse"
PILOT = ["sh", "-c", '"$@"; exit', "-"]  # As process 1, Apptainer cannot find its own files.


def prepare(arm: Arm, context: Context) -> Launcher:
    if not arm.engine:
        return nesting.in_apptainer(arm, context)
    inner = apptainer.prepare(
        replace(arm, options=["--userns", "--no-privs", *arm.options]), context
    )
    assert inner.env
    installation, image = str(Path(inner.argv[0]).parent.parent), inner.argv[-1]
    scratch, given = str(context.scratch.path), {*images.SYSTEM_FOLDERS, "/", *context.binds}
    needed = [path for path in (installation, image) if not path.startswith(scratch)]
    if arm.confinement:
        needed.append(str(context.scratch.short_path()))
    if installation in given:
        needed += ["/var/lib/apptainer", "/var/apptainer"]
    mounts = read_only_mounts([(p, p) for p in needed if p not in given and os.path.exists(p)])
    mounts += path_mount(scratch, scratch)
    if not os.path.isdir(image) and os.access(FUSE, os.R_OK | os.W_OK):
        mounts += ["--device", FUSE]  # Without it, a SIF is unpacked at each start.
    outer = Arm(
        name=arm.name,
        runtime=arm.engine,
        image=HOST_IMAGE,
        options=[*mounts, *arm.engine_options],
    )
    engine = ENGINES[arm.engine](outer, context)
    # The outer container's /etc is only links into the node's.
    etc = read_only_mounts([("/etc", images.HOST_ETC), (images.HOST_ETC, images.HOST_ETC)])
    changed = {REMEDIES: INNER_REMEDIES, etc[1]: etc[3]}
    variables = [f"{name}={value}" for name, value in inner.env.items()]
    version = f"{inner.facts['version']}, inside {engine.facts['version']}"
    keeps_selinux = selinux.has_own_label(arm)
    return replace(
        engine,
        arm=arm,
        argv=[*engine.argv, *PILOT, "env", *variables, *(changed.get(w, w) for w in inner.argv)],
        evidence=(*engine.evidence, "pid", "user", "no_new_privs"),  # from both layers
        symptoms=(
            _masked_proc(arm.engine),  # It comes first, since Apptainer then also mentions FUSE.
            *(replace(s, place=INNER_REMEDIES) for s in inner.symptoms if s.remedy),
            *(s for s in engine.symptoms if not (keeps_selinux and s == selinux.SWITCH_OFF)),
            *(s for s in inner.symptoms if not s.remedy),
        ),
        remedied=(*engine.remedied, *_allow_nesting(arm)),
        facts={**engine.facts, "version": version, "image_version": inner.facts["image_version"]},
    )


def _allow_nesting(arm: Arm) -> list[Symptom]:
    """A profile in the arm's engine_options is the site's own way to allow it."""
    given = " ".join(arm.engine_options)
    remedies = [] if "seccomp=" in given else [NO_SECCOMP]
    has_apparmor = read_text("/sys/module/apparmor/parameters/enabled") == "Y"
    rootless = arm.engine == "podman" and os.geteuid() != 0  # It then applies no profile.
    if has_apparmor and not rootless and "apparmor=" not in given:
        remedies.append(NO_APPARMOR)
    return remedies


def _masked_proc(engine: str) -> Symptom:
    """The kernel mounts a new /proc, as --pid needs, only where one is in full view."""
    return Symptom(
        r"(?i)mount.*\bproc\b.*not permitted",
        "Apptainer cannot mount a /proc while the engine masks parts of its own",
        (f"--security-opt={UNMASK[engine]}",),
        without="masked paths",
    )


def describe(launcher: Launcher, context: Context) -> dict[str, str]:
    """How a SIF gets mounted, from one untimed start with --debug."""
    if not launcher.arm.engine:
        return apptainer.describe(launcher, context)
    slot = context.scratch.path / "apptainer"
    command = launcher.command(str(slot), f"{context.scratch.name}-describe")
    if not os.path.isfile(command[-1]):
        return {}
    command.insert(command.index("exec", command.index(PILOT[2])), "--debug")
    return apptainer.sif_mount(command, launcher, context)
