"""Kata Containers: Docker or nerdctl boots a VM for each container."""

from __future__ import annotations

import os
import re
from dataclasses import replace

from heptare.core.errors import ArmError
from heptare.core.programs import answer, call, program_env
from heptare.core.spec import Arm
from heptare.node.context import Context
from heptare.node.runtimes import docker, engine, sandbox
from heptare.node.runtimes.launcher import (
    SLOT,
    Launcher,
    Symptom,
    bind_mount,
    find_executable,
    has_option,
)
from heptare.node.system import images
from heptare.node.vm import guest

ENGINES = ("docker", "nerdctl")
RUNTIME = "io.containerd.kata.v2"
SHIM = "containerd-shim-kata-v2"
OLDEST_DOCKER = (22, 6)  # which was released as 23.0
NERDCTL = "install nerdctl 2.1.4 or later, and start containerd"
NERDCTL_VARIABLES = ("CONTAINERD_ADDRESS", "CONTAINERD_NAMESPACE", "CONTAINERD_SNAPSHOTTER")
SYMPTOMS = (
    Symptom(
        "binary not installed",
        f"install Kata Containers with {SHIM} in containerd's PATH, or give the name that Docker "
        'has for it: options = ["--runtime=kata"]',
    ),
    Symptom("invalid runtime name", "name one of the runtimes that `docker info` lists"),
    Symptom(r"(?i)\bkvm\b|vhost", "load the modules kvm_intel or kvm_amd, and vhost_vsock"),
)


def prepare(arm: Arm, context: Context) -> Launcher:
    _refuse_shared_network(arm)
    options = [] if has_option(arm, "--runtime") else ["--runtime", RUNTIME]
    options += [] if has_option(arm, "--network", "--net") else ["--network", "none"]
    under_nerdctl = arm.engine == "nerdctl"
    program = _nerdctl(arm) if under_nerdctl else _docker(arm)
    # Kata adds the container's limits to its own small VM, which by default has one CPU.
    cpus, memory_mb = guest.size_for(arm, context)
    options += [] if has_option(arm, "--cpus", "--cpu-quota") else [f"--cpus={cpus}"]
    options += [] if has_option(arm, "--memory", "-m") else [f"--memory={memory_mb}m"]
    sized = replace(arm, executable=program, options=[*options, *arm.options])
    launcher = (_under_nerdctl if under_nerdctl else docker.prepare)(sized, context)
    release = re.findall(r"version: (\d[\w.-]*)", answer(SHIM, "--version"))[:1]
    version = " ".join(["Kata", *release])
    if context.emulated:
        version += " (emulated)"
    return replace(
        launcher,
        arm=arm,
        evidence=("kernel",),
        symptoms=(*SYMPTOMS, *launcher.symptoms),
        facts={**launcher.facts, "version": f"{version}, under {launcher.facts['version']}"},
        emulated=context.emulated,
        memory_mb=memory_mb,
    )


def _refuse_shared_network(arm: Arm) -> None:
    """Kata takes over the interfaces of the namespace that it is given."""
    shared = r"--net(work)?[= ](\S*[=,])?(host(?![\w.-])|container:|ns:)"
    if re.search(shared, " ".join(arm.options)):
        raise ArmError(
            "Kata can break the network of the node or container that it shares one with",
            'remove that option, or give it "--network=bridge"',
        )


def _docker(arm: Arm) -> str:
    client = docker.client(arm.executable)
    version = docker.daemon_version(client)
    found = re.match(r"(\d+)\.(\d+)", version)
    if found and (int(found[1]), int(found[2])) < OLDEST_DOCKER:
        raise ArmError(
            f"Docker {version} cannot start Kata's containers",
            'upgrade to Docker 23 or later, or set engine = "nerdctl"',
        )
    return client.argv[0]


def _nerdctl(arm: Arm) -> str:
    program = find_executable(arm.executable or "nerdctl", NERDCTL)
    sandbox.need_root("Kata under nerdctl")  # Another user's would seek a rootless containerd.
    return program


def _under_nerdctl(arm: Arm, context: Context) -> Launcher:
    assert arm.executable
    program, remedied = arm.executable, engine.network_given_up(arm)
    nerdctl = engine.Engine([program], program_env(*NERDCTL_VARIABLES))
    storage = nerdctl.call("info", "--format", "{{.Driver}}", fix=NERDCTL)
    # Its --mount is split at every comma, and knows no quotes.
    paths = [path for pair in images.binds_for(context, arm.image) for path in pair]
    for path in (str(context.scratch.path), *paths):
        if re.search('[,"\n]', path):
            raise ArmError(f"nerdctl cannot bind {path}", "use a path with no comma or quote")
    quoted = bind_mount(SLOT, SLOT)[1]

    engine.sweep_by_label(nerdctl, context)
    image = _nerdctl_image(nerdctl, context, arm.image)
    user = [] if has_option(arm, "--user", "-u") else ["--user", f"0:{os.getegid()}"]
    argv = engine.run_argv(nerdctl, context, arm, image, *user)
    argv[argv.index(quoted)] = quoted.replace('"', "")
    known = {
        "version": call([program, "--version"], nerdctl.env, NERDCTL).replace(" version", ""),
        "privilege": "root daemon",
        "storage": storage,
        "image_version": images.image_version(arm.image),
    }
    return Launcher(
        arm, argv, nerdctl.env, stdin=True, remedied=remedied, facts=known, has_daemon=True
    )


def _nerdctl_image(nerdctl: engine.Engine, context: Context, image: str) -> str:
    """The image's name. nerdctl labels no import, and `run` does not know `inspect`'s IDs."""
    if (kind := images.kind_of(image)) in ("name", "registry"):
        engine.image_id(nerdctl, context, image)
        return image.removeprefix("docker://")
    ours = f"reference=localhost/heptare-{context.campaign.id}-*"
    find = ["images", "--filter", ours, "--format", "{{.Repository}}"]
    context.scratch.remember(nerdctl.sweep(find, ["rmi", "--force"], last=True))
    archive, name = engine.archive_of(context, image, kind)
    nerdctl.call("import", str(archive), name, fix=NERDCTL)
    archive.unlink()
    return name
