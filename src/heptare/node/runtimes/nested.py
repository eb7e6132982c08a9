"""Apptainer inside Docker, podman or another Apptainer, as pilots start their payloads."""

from __future__ import annotations

import os
from dataclasses import replace
from pathlib import Path

from heptare.core.errors import ArmError
from heptare.core.programs import SLOW_S, call
from heptare.core.spec import HOST_IMAGE, Arm
from heptare.node.context import Context
from heptare.node.runtimes import apptainer, nesting
from heptare.node.runtimes.launcher import (
    INNER_REMEDIES,
    REMEDIES,
    Launcher,
    Symptom,
    path_mount,
    read_only_mounts,
)
from heptare.node.system import images
from heptare.node.system.pilot_apptainer import folders_of
from heptare.node.trial import isolation
from heptare.node.trial.readings import seen_in

ENGINES = {
    "apptainer": nesting.in_apptainer,
    "docker": nesting.in_docker,
    "podman": nesting.in_podman,
}
PILOT = ["sh", "-c", '"$@"; exit', "-"]  # As process 1, Apptainer cannot find its own files.
BETWEEN_LAYERS = "the inner layer follows"


def prepare(arm: Arm, context: Context) -> Launcher:
    if not arm.engine:
        return nesting.in_apptainer(arm, context)
    inner = nesting.in_apptainer(
        replace(arm, options=["--userns", "--no-privs", *arm.options]), context
    )
    assert inner.env
    outer = Arm(
        name=arm.name,
        runtime=arm.engine,
        image=HOST_IMAGE,
        options=[*_mounts_for(inner, context), *arm.engine_options],
        executable=arm.executable if arm.engine == arm.runtime else None,
        nesting=True,
    )
    engine = ENGINES[arm.engine](outer, context)
    # The outer container's /etc is only links into the node's.
    etc = read_only_mounts([("/etc", images.HOST_ETC), (images.HOST_ETC, images.HOST_ETC)])
    changed = {REMEDIES: INNER_REMEDIES, etc[1]: etc[3]}
    variables = [f"{name}={value}" for name, value in inner.env.items()]
    # An empty environment keeps an outer Apptainer from handing its binds down.
    words = [*PILOT, "env", "-i", *variables, *(changed.get(word, word) for word in inner.argv)]
    version = f"{inner.facts['version']}, inside {engine.facts['version']}"
    return replace(
        engine,
        arm=arm,
        argv=[*engine.argv, *words],
        evidence=(*engine.evidence, *inner.evidence, "user", "no_new_privs"),
        symptoms=(
            *(replace(s, place=INNER_REMEDIES) for s in inner.symptoms if s.remedy),
            *engine.symptoms,
            *(s for s in inner.symptoms if not s.remedy),
        ),
        remedied=(
            *map(_of_outer_layer, engine.remedied),
            *(replace(s, place=INNER_REMEDIES) for s in inner.remedied),
        ),
        facts={**engine.facts, "version": version, "image_version": inner.facts["image_version"]},
    )


def _mounts_for(inner: Launcher, context: Context) -> list[str]:
    """What the outer container must show, so that the inner Apptainer can start."""
    scratch, image = str(context.scratch.path), inner.argv[-1]
    needed = [*folders_of(inner.argv[0]), image]
    if inner.arm.confinement:
        needed.append(str(context.scratch.short_path()))
    given = {*images.SYSTEM_FOLDERS, *context.binds}
    needed = [p for p in needed if p not in given and not Path(p).is_relative_to(scratch)]
    mounts = read_only_mounts([(path, path) for path in needed if os.path.exists(path)])
    return [*mounts, *path_mount(scratch, scratch)]


def _of_outer_layer(remedy: Symptom) -> Symptom:
    return replace(remedy, without=f"outer {remedy.without}") if remedy.without else remedy


def describe(launcher: Launcher, context: Context) -> dict[str, str]:
    """Prove each layer, and say how a SIF gets mounted. Neither start is timed."""
    if not launcher.arm.engine:
        return apptainer.describe(launcher, context)
    slot = context.scratch.path / "apptainer"
    command = launcher.command(str(slot), f"{context.scratch.name}-describe")
    _prove_layers(command, launcher, context)
    if not os.path.isfile(command[-1]):
        return {}
    command.insert(command.index("exec", command.index(PILOT[2])), "--debug")
    return apptainer.sif_mount(command, launcher, context)


def _prove_layers(command: list[str], launcher: Launcher, context: Context) -> None:
    """A trial looks only from the innermost layer, where one container would pass for two."""
    stopwatch, script_at = str(context.stopwatch), command.index(PILOT[2])
    looking = [f'"$0" look && echo {BETWEEN_LAYERS} && "$@" "$0" look; exit', stopwatch]
    argv = [*command[:script_at], *looking, *command[script_at + 2 :]]
    said = call(argv, launcher.env or {}, "check the arm's options and engine_options", SLOW_S)
    outer, _, inner = said.partition(BETWEEN_LAYERS)
    layers = (
        (f"the outer {launcher.arm.engine}", seen_in(outer), context.outside, "engine_options"),
        ("the inner Apptainer", seen_in(inner), seen_in(outer), "options"),
    )
    for layer, inside, outside, key in layers:
        found = isolation.evidence(inside, outside)
        if lacking := [isolation.EVIDENCE[k] for k in isolation.CONTAINER if k not in found]:
            raise ArmError(
                f"the isolation was not active: {layer} did not give {' or '.join(lacking)}",
                f"see that it is the real program, and that the arm's {key} do not turn that off",
            )
