"""Docker, through whichever daemon the user's `docker` command talks to."""

from __future__ import annotations

import os
import re

from heptare.core.errors import ArmError
from heptare.core.programs import ProgramError, call, program_env
from heptare.core.spec import Arm
from heptare.node.context import Context
from heptare.node.runtimes import engine, selinux
from heptare.node.runtimes.confinement import Folder
from heptare.node.runtimes.launcher import (
    Launcher,
    Symptom,
    bind_mount,
    find_executable,
    has_option,
    path_mount,
)
from heptare.node.runtimes.real_jobs import RealJobLauncher
from heptare.node.system import images, seccomp
from heptare.node.system.removal import FOLDER, Remover
from heptare.node.trial import isolation

INSTALL = "install Docker"
READS_FLAGS = 23  # the first release that reads all of a seccomp profile
VARIABLES = (
    "DOCKER_HOST",
    "DOCKER_CONTEXT",
    "DOCKER_CONFIG",
    "DOCKER_API_VERSION",
    "XDG_RUNTIME_DIR",
)


def client(executable: str | None) -> engine.Engine:
    program = find_executable(executable or "docker", INSTALL)
    docker = engine.Engine([program], program_env(*VARIABLES))
    if "podman" in call([program, "--version"], docker.env, INSTALL).lower():
        raise ArmError(f"{program} is podman under another name", 'use runtime = "podman"')
    return docker


def prepare(arm: Arm, context: Context) -> Launcher:
    docker = client(arm.executable)
    version = daemon_version(docker)
    _check_seccomp(arm, version)
    storage, _, security = docker.call(
        "info", "--format", "{{.Driver}} {{.SecurityOptions}}", fix="repair the daemon"
    ).partition(" ")
    rootless = "rootless" in security
    remedied = engine.network_given_up(arm)
    symptoms = _unreachable(context)
    if "selinux" in security:
        selinux.label_own_files(context)
        symptoms += selinux.symptoms(arm)

    engine.sweep_by_label(docker, context)
    image = engine.image_id(docker, context, arm.image)
    # A rootless daemon's root is this user already.
    own_user = not rootless and not has_option(arm, "--user", "-u")
    user = ["--user", f"{os.geteuid()}:{os.getegid()}"] if own_user else []
    facts = {
        "version": f"docker {version}",
        "privilege": "rootless daemon" if rootless else "root daemon",
        "storage": storage,
        "image_version": images.image_version(arm.image),
        "image_id": image,
    }
    argv = engine.run_argv(docker, context, arm, image, *user)
    context.scratch.remember_remover(_remover(docker, context, image))
    return Launcher(
        arm,
        argv,
        docker.env,
        isolation.CONTAINER,
        stdin=True,
        symptoms=symptoms,
        remedied=remedied,
        facts=facts,
        has_daemon=True,
    )


def _unreachable(context: Context) -> tuple[Symptom, ...]:
    """The daemon looks binds up as root, whom NFS with root squash and a user's FUSE keep out.

    A copy on the local disk would spare this arm the file system that the others read from.
    """
    fixes = {str(context.scratch.path): "name a folder on a local disk as the plan's scratch"}
    for path in context.binds:
        if path in context.software.values():
            fixes[path] = "install the software on a local disk or on CVMFS, with --prefix"
        elif path != str(context.stopwatch.parent):
            fixes[path] = "move it to a local disk, or let everyone enter the folders above it"
    return tuple(
        Symptom(
            rf"(?i)mount.*{re.escape(path)}(?![\w.-]).*permission denied",
            f"Docker's daemon cannot reach {path}, as on NFS with root squash: {fix}",
        )
        for path, fix in fixes.items()
    )


def _check_seccomp(arm: Arm, version: str) -> None:
    if not (arm.confinement and arm.confinement.seccomp):
        return
    seccomp_profile, major = (
        seccomp.for_this_node(arm.confinement.seccomp),
        version.partition(".")[0],
    )
    if (
        (seccomp_profile.flag_bits or seccomp_profile.listener)
        and major.isdecimal()
        and int(major) < READS_FLAGS
    ):
        raise ArmError(
            f"Docker {version} ignores a seccomp profile's flags and listener",
            f"remove them, or upgrade to Docker {READS_FLAGS} or later",
        )


def _remover(docker: engine.Engine, context: Context, image: str) -> Remover:
    """Only the daemon can remove what a container's root has made. It gets that folder alone."""
    stopwatch = str(context.stopwatch)
    argv = [
        *(*docker.argv, "run", "--rm", "--label", engine.label(context), "--network", "host"),
        *("--user", "0:0", "--userns", "host", "--security-opt", "label=disable"),
        *path_mount(stopwatch, "/.stopwatch", "ro"),
        *bind_mount(FOLDER, "/.left"),
        *("--entrypoint", "", image, "/.stopwatch", "clear", "/.left"),
    ]
    return Remover(argv, docker.env)


def for_real_jobs(arm: Arm, folder: Folder) -> RealJobLauncher:
    raise ArmError(
        "Docker needs its daemon's socket, which amounts to root, and the daemon starts containers "
        "outside the job's cgroup",
        "use podman or Apptainer",
    )


def daemon_version(docker: engine.Engine) -> str:
    socket = docker.env.get("DOCKER_HOST", "/var/run/docker.sock")
    fix = "make `docker version` work for this user"
    try:
        return call([*docker.argv, "version", "--format", "{{.Server.Version}}"], docker.env, fix)
    except ProgramError as error:
        if "permission denied" in error.said.lower():
            raise ArmError(
                f"this user may not use the daemon on {socket}",
                "join the group docker, which amounts to root, or use rootless Docker",
            ) from error
        if "connect" in error.said.lower():
            raise ArmError(f"no daemon answers on {socket}", "start Docker") from error
        raise ArmError(error.cause, fix) from error
