"""podman, rootless unless the worker is root."""

from __future__ import annotations

import json
import os
import re
import resource
import shutil
from collections.abc import Sequence

from heptare.core.errors import ArmError
from heptare.core.programs import SYSTEM_PATH, ProgramError, program_env, search_path
from heptare.core.spec import HOST_IMAGE, Arm
from heptare.node.context import Context
from heptare.node.runtimes import engine, real_jobs, tree
from heptare.node.runtimes.confinement import Folder, engine_options
from heptare.node.runtimes.launcher import (
    REMEDIES,
    SLOT,
    Launcher,
    Symptom,
    bind_mount,
    find_executable,
    has_option,
    read_only_mounts,
)
from heptare.node.system import images
from heptare.node.system.files import read_text
from heptare.node.system.scratch import is_plain
from heptare.node.trial import isolation

ENABLE = (
    "rootless podman needs user namespaces (sysctl user.max_user_namespaces), and newuidmap "
    "(package shadow-utils or uidmap) if the account has a range in /etc/subuid"
)
NO_IDS = r"(?i)user namespace|new[ug]idmap|cannot clone|re-exec|[ug]id_map|setgroups"


def prepare(arm: Arm, context: Context, runtime: Sequence[str] = ()) -> Launcher:
    """`runtime` are the options that choose another OCI runtime."""
    program = find_executable(arm.executable or "podman", "install podman")
    # Only an image that is given by name needs the user's own store.
    named = images.kind_of(arm.image) == "name"
    podman = _users_own(program, context) if named else _job_local(program, context)
    facts = _facts(podman)
    if os.geteuid() and not named:
        context.cvmfs.renewals[program] = lambda: _renew_namespace(podman)

    engine.sweep_by_label(podman, context)
    if not named:  # A pulled image has no label, and only podman can remove its files.
        context.scratch.remember(podman.sweep(["images", "--quiet"], ["rmi", "--force"], last=True))
    image = engine.image_id(podman, context, arm.image)
    facts.update(image_version=images.image_version(arm.image), image_id=image)
    argv = engine.run_argv(podman, context, arm, image, *runtime)
    symptoms = _symptoms(_present_limits())
    return Launcher(
        arm, argv, podman.env, isolation.CONTAINER, stdin=True, symptoms=symptoms, facts=facts
    )


def for_real_jobs(arm: Arm, folder: Folder) -> real_jobs.RealJobLauncher:
    """Rootless podman lays no overlay on another's folder, so the image is bound piecemeal."""
    program = find_executable(arm.executable or "podman", "install podman on the workers")
    real_jobs.check_is_ready(arm.image, "folder")
    root, host = tree.root_from(arm.image), arm.image == HOST_IMAGE
    installed = real_jobs.INSTALLED if host else "/.heptare"
    network = [] if has_option(arm, "--network", "--net") else ["--network", "host"]
    argv = [
        *(program, *_folders(SLOT, SLOT), "--cgroup-manager", "cgroupfs"),
        *("--events-backend", "none", "run", REMEDIES, "--rm", "--preserve-fds", "1"),
        *("--log-driver", "none", "--uts", "host", *network, "--passwd=false"),
        *(("--no-hosts", "--dns", "none") if host else ()),
        *(
            *read_only_mounts(root.binds),
            real_jobs.BINDS,
            *bind_mount(real_jobs.INSTALLED, installed, "ro"),
        ),
        *(*engine_options(arm, folder), *arm.options),
        *("--cap-add", "SETFCAP"),  # for the inner launcher to take the job's user ID again
        *("--rootfs", real_jobs.ROOT, f"{installed}/{real_jobs.PROGRAM}"),
    ]
    env = {"PATH": SYSTEM_PATH, "LC_ALL": "C", "HOME": SLOT, "TMPDIR": SLOT}
    # podman looks this name up in /etc/subuid. With no range it needs no setuid helper, which
    # HTCondor forbids, and the job keeps its groups.
    env.update(XDG_RUNTIME_DIR=SLOT, USER="heptare-single-uid")
    binds = real_jobs.mount_words("bind-propagation=rslave")  # for what autofs mounts later
    symptoms = _symptoms(("--ulimit", "host"))
    return real_jobs.RealJobLauncher(
        arm,
        argv,
        env,
        isolation.CONTAINER,
        stdin=False,
        symptoms=symptoms,
        root=root,
        bind_words=binds,
    )


def _folders(home: str, run: str) -> list[str]:
    return ["--root", f"{home}/store", "--runroot", f"{run}/run", "--tmpdir", f"{run}/tmp"]


def _job_local(program: str, context: Context) -> engine.Engine:
    """In a batch job XDG_RUNTIME_DIR may be gone and HOME on NFS, so use neither."""
    roomy, short = context.scratch.path, context.scratch.short_path()
    home, run = (roomy if is_plain(roomy) else short) / "podman", short / "run"
    for folder in (home, run):
        folder.mkdir(0o700, exist_ok=True)
    no_session = ["--cgroup-manager", "cgroupfs"] if os.geteuid() else []
    env = {**program_env(), "HOME": str(home), "TMPDIR": str(home), "XDG_RUNTIME_DIR": str(run)}
    return engine.Engine([program, *_folders(str(home), str(run)), *no_session], env)


def _renew_namespace(podman: engine.Engine) -> None:
    """Its pause process holds it. In the user's own store, this would stop their containers."""
    podman.call("system", "migrate")
    podman.call("unshare", "true")


def _users_own(program: str, context: Context) -> engine.Engine:
    env = program_env("XDG_RUNTIME_DIR", "XDG_DATA_HOME", "XDG_CONFIG_HOME")
    if not os.access(env.get("XDG_RUNTIME_DIR", ""), os.W_OK):
        env.pop("XDG_RUNTIME_DIR", None)  # podman then picks a folder under /tmp
    return engine.Engine([program], {"HOME": str(context.scratch.path), **env})


def _facts(podman: engine.Engine) -> dict[str, str]:
    try:
        answer = podman.call(
            "info", "--format", "json", fix="make `podman info` work for this user"
        )
    except ProgramError as error:
        if re.search(NO_IDS, error.said):
            raise ArmError(error.cause, ENABLE) from error
        raise
    try:
        info = json.loads(answer)
        host = info["host"]
        if not host["security"]["rootless"]:
            privilege = "started by root"
        elif len(host["idMappings"]["uidmap"]) == 1:
            privilege = "rootless, single UID"
        else:
            privilege = "rootless"
        return {
            "version": f"podman {info['version']['Version']}",
            "privilege": privilege,
            "storage": info["store"]["graphDriverName"],
        }
    except (ValueError, KeyError, TypeError) as error:
        raise ArmError(
            f"{podman.argv[0]} does not answer `info` as podman does", "install podman 4 or later"
        ) from error


def _present_limits() -> tuple[str, ...]:
    files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    # podman lowers its own limit on processes to pid_max.
    pid_max = int(read_text("/proc/sys/kernel/pid_max") or 32768)
    processes = min(n for n in (resource.getrlimit(resource.RLIMIT_NPROC)[1], pid_max) if n > 0)
    return ("--ulimit", f"nofile={files}", "--ulimit", f"nproc={processes}")


def _symptoms(limits: tuple[str, ...]) -> tuple[Symptom, ...]:
    runc = ("--runtime", "runc") if shutil.which("runc", path=search_path()) else ()
    return (
        Symptom(r"(?i)rlimit", "podman may not raise its limits", limits),
        Symptom(
            r"hybrid mode",
            "crun refuses mixed cgroups v1 and v2" + ("" if runc else ": install runc"),
            runc,
        ),
        Symptom(NO_IDS, ENABLE),
        *engine.selinux_symptoms(),
    )
