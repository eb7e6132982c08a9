"""podman, rootless unless the worker is root."""

from __future__ import annotations

import json
import os
import resource
import shutil

from heptare.node import images, isolation
from heptare.node.context import Context
from heptare.node.errors import ArmError
from heptare.node.programs import program_env, search_path
from heptare.node.runtimes import engine
from heptare.node.runtimes.launcher import Launcher, Symptom, find_executable
from heptare.node.scratch import is_plain
from heptare.node.spec import Arm
from heptare.node.system_files import read_text

ENABLE = (
    "rootless podman needs user namespaces (sysctl user.max_user_namespaces), and newuidmap "
    "(package shadow-utils or uidmap) if the account has a range in /etc/subuid"
)


def prepare(arm: Arm, context: Context) -> Launcher:
    program = find_executable(arm.executable or "podman", "install podman")
    # Only an image that is given by name needs the user's own store.
    named = images.kind_of(arm.image) == "name"
    podman = _users_own(program, context) if named else _job_local(program, context)
    facts = _facts(podman)

    engine.sweep_by_label(podman, context)
    if not named:  # a pulled image has no label, and files that only podman can remove
        context.scratch.remember(podman.sweep(["images", "--quiet"], ["rmi", "--force"], last=True))
    image = engine.image_id(podman, context, arm.image)
    facts.update(image_version=images.image_version(arm.image), image_id=image)
    argv = engine.run_argv(podman, context, arm, image)
    return Launcher(arm, argv, podman.env, isolation.CONTAINER, True, _symptoms(), facts=facts)


def _job_local(program: str, context: Context) -> engine.Engine:
    """In a batch job XDG_RUNTIME_DIR may be gone and HOME on NFS, so use neither."""
    roomy, short = context.scratch.path, context.scratch.short_path()
    home, run = (roomy if is_plain(roomy) else short) / "podman", short / "run"
    for folder in (home, run):
        folder.mkdir(0o700, exist_ok=True)
    folders = ["--root", f"{home}/store", "--runroot", f"{run}/store", "--tmpdir", f"{run}/tmp"]
    no_session = ["--cgroup-manager", "cgroupfs"] if os.geteuid() else []
    env = {**program_env(), "HOME": str(home), "TMPDIR": str(home), "XDG_RUNTIME_DIR": str(run)}
    return engine.Engine([program, *folders, *no_session], env)


def _users_own(program: str, context: Context) -> engine.Engine:
    env = program_env("XDG_RUNTIME_DIR", "XDG_DATA_HOME", "XDG_CONFIG_HOME")
    if not os.access(env.get("XDG_RUNTIME_DIR", ""), os.W_OK):
        env.pop("XDG_RUNTIME_DIR", None)  # podman then picks a folder under /tmp
    return engine.Engine([program], {"HOME": str(context.scratch.path), **env})


def _facts(podman: engine.Engine) -> dict[str, str]:
    answer = podman.call("info", "--format", "json", fix=ENABLE)
    try:
        info = json.loads(answer)
        host = info["host"]
        privilege = "rootless" if host["security"]["rootless"] else "started by root"
        if privilege == "rootless" and len(host["idMappings"]["uidmap"]) == 1:
            privilege = "rootless, single UID"
        return {
            "version": f"podman {info['version']['Version']}",
            "privilege": privilege,
            "storage": info["store"]["graphDriverName"],
        }
    except (ValueError, KeyError, TypeError) as error:
        raise ArmError(
            f"{podman.argv[0]} does not answer `info` as podman does", "install podman 4 or later"
        ) from error


def _symptoms() -> tuple[Symptom, ...]:
    files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    # podman lowers its own limit on processes to pid_max.
    pid_max = int(read_text("/proc/sys/kernel/pid_max") or 32768)
    processes = min(n for n in (resource.getrlimit(resource.RLIMIT_NPROC)[1], pid_max) if n > 0)
    limits = ("--ulimit", f"nofile={files}", "--ulimit", f"nproc={processes}")
    runc = ("--runtime", "runc") if shutil.which("runc", path=search_path()) else ()
    return (
        Symptom(r"(?i)rlimit", "podman may not raise its limits", limits),
        Symptom(
            r"hybrid mode",
            "crun refuses mixed cgroups v1 and v2" + ("" if runc else ": install runc"),
            runc,
        ),
        Symptom(r"(?i)user namespace|newuidmap|cannot clone", ENABLE),
        *engine.selinux_symptoms(),
    )
