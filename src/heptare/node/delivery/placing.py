"""Prepares an arm whose software is in its image, or is bound from another folder."""

from __future__ import annotations

import os
from dataclasses import replace
from pathlib import Path

from heptare.core.errors import ArmError
from heptare.core.spec import HOST_IMAGE, Arm
from heptare.node.context import Context, Placement
from heptare.node.delivery import building, comparing
from heptare.node.runtimes import RUNTIMES
from heptare.node.runtimes.launcher import Launcher
from heptare.node.runtimes.methods import Form, Method
from heptare.node.system import images


def method_of(arm: Arm) -> Method:
    assert arm.delivery
    return RUNTIMES[arm.runtime].deliveries[arm.delivery]


def prepare(arm: Arm, context: Context) -> Launcher:
    """The runtime gets the built image like any other. The launcher keeps the plan's arm."""
    runtime = RUNTIMES[arm.runtime]
    if not arm.delivery:
        return runtime.prepare(arm, context)
    paths, form = context.delivered, method_of(arm).form
    if not paths:
        fix = "list the software's folders in the workload's binds, or remove the arm's delivery"
        raise ArmError("no workload has software to deliver", fix)
    if form is Form.NOTHING:
        placement = Placement(sources=sources_of(arm, context))
        for path, copy in placement.sources.items():
            comparing.check_same(path, copy, trimmed=path in context.software.values())
        return runtime.prepare(arm, replace(context, placement=placement))

    if arm.image == HOST_IMAGE:
        _check_outside_the_system(paths)
    if runtime.is_engine and images.kind_of(arm.image) in ("name", "registry"):
        cause = f"the software cannot be added to {arm.image}, which is only a name"
        raise ArmError(cause, f"write it to a file with `{arm.runtime} save`, and name that")
    built = str(building.built(context, arm, form))
    if form is Form.LAYER:
        image, placement = arm.image, Placement(in_image=paths, layer=built)
    else:
        image, placement = built, Placement(in_image=paths, base=arm.image)
    launcher = runtime.prepare(replace(arm, image=image), replace(context, placement=placement))
    facts = {"built_image": built, **launcher.facts}  # The runtime may have made a further form.
    if form is Form.FOLDER:  # A folder's version is only the name of its system.
        facts["image_version"] = images.image_version(arm.image)
    return replace(launcher, arm=arm, facts=facts)


def sources_of(arm: Arm, context: Context) -> dict[str, str]:
    """The copy of each of the software's paths. It has the same last name."""
    if not arm.software_from:
        return {}
    sources = {path: str(Path(arm.software_from, Path(path).name)) for path in context.delivered}
    if len(set(sources.values())) < len(sources):
        cause = f"two of the binds have one name, so {arm.software_from} cannot hold both"
        raise ArmError(cause, "rename one, or bind the folder that holds them")
    if missing := [path for path, source in sources.items() if not os.path.exists(source)]:
        raise ArmError(
            f"{sources[missing[0]]} does not exist on this node",
            f"copy {' and '.join(missing)} into a folder that the nodes have mounted, and name "
            "that as the arm's software_from",
        )
    return sources


def _check_outside_the_system(paths: list[str]) -> None:
    for path in paths:
        for folder in ("/etc", *images.SYSTEM_FOLDERS):
            if folder != images.OPTIONAL_FOLDER and Path(path).is_relative_to(folder):
                raise ArmError(
                    f'{path} is in {folder}, which the image "host" binds from the node',
                    "keep the software elsewhere, or give the arm an image of its own",
                )
