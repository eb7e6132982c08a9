"""Apptainer inside Docker or podman, as pilots start their payloads."""

from __future__ import annotations

import os
from dataclasses import replace
from pathlib import Path

from heptare.core.spec import HOST_IMAGE, Arm
from heptare.node.context import Context
from heptare.node.runtimes import apptainer, docker, podman
from heptare.node.runtimes.launcher import (
    INNER_REMEDIES,
    REMEDIES,
    Launcher,
    path_mount,
    read_only_mounts,
)
from heptare.node.system import images

ENGINES = {"docker": docker.prepare, "podman": podman.prepare}
# The engines' seccomp filter forbids user namespaces, and their AppArmor profile forbids mounts.
ALLOW_NESTING = ["--security-opt=seccomp=unconfined", "--security-opt=apparmor=unconfined"]
PILOT = ["sh", "-c", '"$@"; exit', "-"]  # As process 1, Apptainer cannot find its own files.


def prepare(arm: Arm, context: Context) -> Launcher:
    if not arm.engine:
        return apptainer.prepare(arm, context)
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
    outer = Arm(
        name=arm.name,
        runtime=arm.engine,
        image=HOST_IMAGE,
        options=[*ALLOW_NESTING, *mounts, *arm.engine_options],
    )
    engine = ENGINES[arm.engine](outer, context)
    # The outer container's /etc is only links into the node's.
    etc = read_only_mounts([("/etc", images.HOST_ETC), (images.HOST_ETC, images.HOST_ETC)])
    changed = {REMEDIES: INNER_REMEDIES, etc[1]: etc[3]}
    variables = [f"{name}={value}" for name, value in inner.env.items()]
    version = f"{inner.facts['version']}, inside {engine.facts['version']}"
    return replace(
        engine,
        arm=arm,
        argv=[*engine.argv, *PILOT, "env", *variables, *(changed.get(w, w) for w in inner.argv)],
        evidence=(*engine.evidence, "pid", "user", "no_new_privs"),  # from both layers
        symptoms=(
            *(replace(s, place=INNER_REMEDIES) for s in inner.symptoms if s.remedy),
            *engine.symptoms,
            *inner.symptoms,
        ),
        facts={**engine.facts, "version": version, "image_version": inner.facts["image_version"]},
    )
