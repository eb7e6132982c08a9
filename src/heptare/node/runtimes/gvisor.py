"""gVisor: a kernel in user space. Directly, or as the runtime of podman or Docker."""

from __future__ import annotations

import json
import os
import re
from dataclasses import replace

from heptare.core.errors import NotInstalledError
from heptare.core.programs import call, program_env
from heptare.core.spec import Arm
from heptare.node.context import Context
from heptare.node.runtimes import docker, engine, oci, podman, sandbox
from heptare.node.runtimes.launcher import Launcher, Symptom, find_executable

INSTALL = "install runsc, or name it as the arm's executable"
PLATFORMS = ("systrap", "ptrace", "kvm")
KVM = Symptom(
    r"(?i)/dev/kvm|\bkvm[_ ]|creating (VM|platform)",
    'see that KVM works for this user, or set platform = "systrap"',
)
SYMPTOMS = (
    Symptom(r"(?i)cgroup", "it cannot make its cgroup", ("--ignore-cgroups",), without="cgroup"),
    Symptom(r"unknown platform", "upgrade runsc, or choose another platform"),
    Symptom(r"(?i)user namespace|re-executing", sandbox.USER_NAMESPACES),
)


def prepare(arm: Arm, context: Context) -> Launcher:
    if arm.engine == "docker":
        return _under_docker(arm, context)
    program = find_executable(arm.executable or "runsc", INSTALL)
    platform = arm.platform or _default_platform(program)
    flags = [f"--platform={platform}", "--network=host"]
    if arm.engine:
        return _under_podman(arm, context, program, platform, flags)
    if os.geteuid() != 0:
        flags.append("--rootless")
    symptoms = (*SYMPTOMS, KVM) if platform == "kvm" else SYMPTOMS
    launcher = oci.on_bundle(arm, context, program, symptoms, flags)
    return _as_gvisor(arm, launcher, f"{launcher.facts['version']} on {platform}")


def needs_apptainer(arm: Arm) -> bool:
    return engine.needs_apptainer(arm) if arm.engine else sandbox.needs_apptainer(arm)


def _as_gvisor(arm: Arm, launcher: Launcher, version: str) -> Launcher:
    facts = {**launcher.facts, "version": version}
    return replace(launcher, arm=arm, evidence=("rootfs", "kernel"), facts=facts)


def _default_platform(program: str) -> str:
    flags = call([program, "flags"], program_env(), INSTALL, with_errors=True)
    found = re.search(r'-platform string\n.*\(default "(\w+)"\)', flags)
    return found[1] if found else PLATFORMS[0]


def _under_podman(
    arm: Arm, context: Context, program: str, platform: str, flags: list[str]
) -> Launcher:
    if os.geteuid() != 0:  # Under rootless podman, runsc may not make cgroups.
        flags = [*flags, "--ignore-cgroups"]
    given = [f"--runtime-flag={flag.lstrip('-')}" for flag in (*flags, *arm.options)]
    outer = replace(arm, executable=None, options=arm.engine_options)
    launcher = podman.prepare(outer, context, [f"--runtime={program}", *given])
    version = f"{sandbox.facts(arm, program)['version']} on {platform}"
    return _as_gvisor(arm, launcher, f"{version}, under {launcher.facts['version']}")


def _under_docker(arm: Arm, context: Context) -> Launcher:
    """Only the daemon's configuration can give runsc its flags."""
    client = docker.client(None)
    docker.daemon_version(client)
    known = json.loads(client.call("info", "--format", "{{json .Runtimes}}", fix="start Docker"))
    for name, settings in sorted(known.items()):
        program, flags = settings.get("path", ""), settings.get("runtimeArgs", [])
        if os.path.basename(program) != "runsc" or not set(arm.options) <= set(flags):
            continue
        given = re.search(r"-platform[= ](\w+)", " ".join(flags))
        platform = given[1] if given else _default_platform(program)
        if arm.platform in (None, platform) and arm.executable in (None, program):
            options = [f"--runtime={name}", *arm.engine_options]
            launcher = docker.prepare(replace(arm, executable=None, options=options), context)
            version = f"{sandbox.facts(arm, program)['version']} on {platform}"
            return _as_gvisor(arm, launcher, f"{version}, under {launcher.facts['version']}")
    platform_flag = [f"--platform={arm.platform}"] if arm.platform else []
    wanted = " ".join([*platform_flag, *arm.options])
    with_flags = f" with {wanted}" if wanted else ""
    raise NotInstalledError(
        f"runsc is not installed as a runtime of Docker{with_flags}",
        f"as root: runsc install --runtime=NAME -- --network=host {wanted}; then restart Docker",
    )
