"""What Docker and podman share: their command line."""

from __future__ import annotations

import contextlib
import re
from dataclasses import dataclass
from pathlib import Path

from heptare.core.errors import ArmError
from heptare.core.programs import SLOW_S, call, network_env
from heptare.core.spec import Arm
from heptare.node.context import Context
from heptare.node.runtimes import apptainer, confinement
from heptare.node.runtimes.launcher import GIVEN, NAME, REMEDIES, Symptom, has_option, mount_options
from heptare.node.system import images
from heptare.node.system.files import read_text
from heptare.node.system.scratch import Sweep

IMAGE_FIX = "correct the arm's image"
PULL_FIX = "see that the arm's image has that name, and that this node can reach its registry"
NET_NAMESPACES = "/proc/sys/user/max_net_namespaces"
OWN_NETWORK = r"--net(work)?[= ](none|bridge|private|pasta|slirp4netns)\b"


@dataclass(frozen=True)
class Engine:
    argv: list[str]  # the program and its global options
    env: dict[str, str]

    def call(self, *arguments: str, fix: str = IMAGE_FIX) -> str:
        return call([*self.argv, *arguments], {**self.env, **network_env()}, fix, SLOW_S)

    def sweep(self, find: list[str], remove: list[str], *, last: bool = False) -> Sweep:
        return Sweep([*self.argv, *find], [*self.argv, *remove], self.env, last)


def needs_apptainer(arm: Arm) -> bool:
    """An engine fetches images itself, but Apptainer unpacks those that are files."""
    return images.kind_of(arm.image) in images.PACKED_KINDS


def label(context: Context) -> str:
    return f"heptare.campaign={context.campaign.id}"


def sweep_by_label(engine: Engine, context: Context) -> None:
    """Have this campaign's containers removed after a failed trial, and its images at the end."""
    ours = ["--filter", f"label={label(context)}", "--format"]
    context.scratch.remember(engine.sweep(["ps", "--all", *ours, "{{.Names}}"], ["rm", "--force"]))
    context.scratch.remember(
        engine.sweep(["images", *ours, "{{.Repository}}"], ["rmi", "--force"], last=True)
    )


def image_id(engine: Engine, context: Context, image: str) -> str:
    """The image's ID in the engine's store, where it is put first if it is not there."""
    key = (*engine.argv, image)
    if key not in context.images:
        kind = images.kind_of(image)
        if kind in ("name", "registry"):
            name = image.removeprefix("docker://")
            with contextlib.suppress(ArmError):
                return inspected(engine, name)
            engine.call("pull", name, fix=PULL_FIX)
        else:
            name = _import(engine, context, image, kind)
        context.images[key] = inspected(engine, name)
    return context.images[key]


def inspected(engine: Engine, name: str) -> str:
    return engine.call("image", "inspect", "--format", "{{.Id}}", name)


def archive_of(context: Context, image: str, kind: str) -> tuple[Path, str]:
    """An archive to import, and a name for it. `load` could replace one of the site's images."""
    if kind == "host":
        folder = images.host_skeleton(context)
    else:
        folder = image if kind == "folder" else apptainer.converted(context, image, folder=True)
    archive = images.packed(context, folder)
    return archive, f"localhost/{context.scratch.name}-{archive.stem}"


def _import(engine: Engine, context: Context, image: str, kind: str) -> str:
    archive, name = archive_of(context, image, kind)
    engine.call("import", "--change", f"LABEL {label(context)}", str(archive), name)
    archive.unlink()
    return name


def run_argv(engine: Engine, context: Context, arm: Arm, image: str, *defaults: str) -> list[str]:
    # Grid sites forbid network namespaces. --interactive carries the stopwatch's lifeline.
    network = [] if has_option(arm, "--network", "--net") else ["--network", "host"]
    return [
        *engine.argv,
        *("run", REMEDIES, "--rm", "--interactive", "--name", NAME, "--label", label(context)),
        *("--entrypoint", "", *network, *defaults),
        *mount_options(images.binds_for(context, arm.image)),
        *confinement.engine_options(arm, context.scratch.short_path),
        *arm.options,
        image,
    ]


def network_given_up(arm: Arm) -> tuple[Symptom, ...]:
    """On a node that allows no network namespace, the host's network is not a choice."""
    if read_text(NET_NAMESPACES) != "0":
        return ()
    if re.search(OWN_NETWORK, " ".join(arm.options)):
        raise ArmError(
            "it needs a network namespace, and this node allows none",
            "set the sysctl user.max_net_namespaces above the number of slots",
        )
    if has_option(arm, "--network", "--net"):
        return ()
    cause = "user.max_net_namespaces is 0"
    return (Symptom("", cause, ("--network", "host"), GIVEN, without="net namespace"),)
