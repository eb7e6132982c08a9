"""podman, rootless unless the worker is root."""

from __future__ import annotations

import contextlib
import json
import os
import re
import resource
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from heptare.core.errors import ArmError, NotInstalledError
from heptare.core.programs import SYSTEM_PATH, ProgramError, program_env, search_path
from heptare.core.spec import HOST_IMAGE, Arm
from heptare.core.whole_files import write_whole
from heptare.node.context import Context
from heptare.node.runtimes import engine, keyrings, real_jobs, selinux, tree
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
from heptare.node.runtimes.methods import (
    FUSE_OVERLAY,
    NO_OVERLAY,
    OF_ENGINES,
    OVERLAY,
    Form,
    Method,
    in_store,
)
from heptare.node.system import builds, images
from heptare.node.system.files import file_system_of, read_fields, read_text
from heptare.node.system.scratch import is_plain
from heptare.node.trial import isolation

ENABLE = (
    "rootless podman needs user namespaces (sysctl user.max_user_namespaces), and newuidmap "
    "(package shadow-utils or uidmap) if the account has a range in /etc/subuid"
)
NO_IDS = r"(?i)user namespace|new[ug]idmap|cannot clone|re-exec|[ug]id_map|setgroups"
# podman looks this name up in /etc/subuid. With no range it needs no setuid helper, which HTCondor
# forbids.
SINGLE_UID = {"USER": "heptare-single-uid"}
NO_KEYRING = keyrings.given_up("keyring=false")
KEPT_IMAGE = "localhost/heptare-software"
NETWORK_FILE_SYSTEMS = ("nfs", "nfs4", "lustre", "gpfs", "beegfs", "ceph", "cifs", "afs")
# Each of these gets a store of its own.
DRIVERS = {
    "overlay": Method(
        Form.FOLDER,
        in_store("podman's overlay"),
        "name a scratch folder on ext4 or XFS; without root it takes Linux 5.13 or later",
        ("--storage-driver", "overlay"),
        (OVERLAY,),
    ),
    "fuse-overlayfs": Method(
        Form.FOLDER,
        in_store("podman's fuse-overlayfs"),
        "install fuse-overlayfs, and let this user open /dev/fuse",
        ("--storage-driver", "overlay"),
        (FUSE_OVERLAY,),
    ),
    "vfs": Method(
        Form.FOLDER,
        in_store("podman's vfs"),
        "name a scratch folder with room for a copy of the image in each slot",
        ("--storage-driver", "vfs"),
        (NO_OVERLAY,),
    ),
}
DELIVERIES = {**OF_ENGINES, **DRIVERS}


@dataclass(frozen=True)
class _Info:
    facts: dict[str, str]
    store: Path
    single_uid: bool


def prepare(arm: Arm, context: Context, runtime: Sequence[str] = ()) -> Launcher:
    """`runtime` are the options that choose another OCI runtime."""
    program = find_executable(arm.executable or "podman", "install podman")
    remedied = engine.network_given_up(arm)
    selinux.label_own_files(context)
    # Only an image that is given by name needs the user's own store.
    kind = images.kind_of(arm.image)
    own = _users_own(program, context) if kind == "name" else None
    cold = context.campaign.cvmfs.cache == "cold"
    driver = arm.delivery if arm.delivery in DRIVERS else None
    usable = own if own and not cold and _has_local_store(own) else None
    podman = usable or _job_local(program, context, driver)
    info = _info(podman, DRIVERS[driver].fix if driver else "")
    if cold and os.geteuid():
        context.cvmfs.renewals[f"{program} {driver}"] = lambda: _renew_namespace(podman)

    facts = {**info.facts, "image_version": images.image_version(arm.image)}
    if driver:
        kept = _kept_store(podman, context, arm.image, facts["storage"])
        option = f"--storage-opt={facts['storage']}.imagestore={kept}"
        podman, facts["built_image"] = replace(podman, argv=[*podman.argv, option]), str(kept)

    engine.sweep_by_label(podman, context)
    # A pulled image has no label, and only podman can remove its files.
    if podman is not own and not driver:
        context.scratch.remember(podman.sweep(["images", "--quiet"], ["rmi", "--force"], last=True))
    if driver:
        image = engine.inspected(podman, KEPT_IMAGE)
    elif kind in ("name", "registry"):
        image = _fetched(podman, info, own, context, arm.image)
    else:
        image = engine.image_id(podman, context, arm.image)
    env = podman.env
    if keyrings.are_too_few(context):
        env = {**env, **_without_keyring(_home(context) / ".config/containers")}
        remedied += (NO_KEYRING,)
    return Launcher(
        arm,
        engine.run_argv(podman, context, arm, image, *(runtime or real_jobs.podman_options(arm))),
        env,
        isolation.CONTAINER,
        stdin=True,
        symptoms=(
            *_symptoms(arm, _present_limits()),
            *([Symptom(r"fuse|overlay", DRIVERS[driver].fix)] if driver else []),
        ),
        remedied=remedied,
        facts={**facts, "image_id": image},
    )


def _kept_store(podman: engine.Engine, context: Context, root: str, storage: str) -> Path:
    """A store with that image alone, beside it in the cache. Workers only read it."""
    folder = Path(root).parent.with_suffix(f".{storage}")
    if _is_remote(folder) or not is_plain(folder):
        folder = _home(context).with_name(folder.name)

    def fill(store: Path) -> None:
        options = ["--root", str(store)]
        if storage == OVERLAY:  # A store that is a mount point could not be renamed.
            options.append("--storage-opt=overlay.skip_mount_home=true")
        archive = images.packed(context, root)
        filling = replace(podman, argv=[*podman.argv, *options])
        filling.call("import", "--quiet", str(archive), KEPT_IMAGE, fix=builds.FREE_SPACE)
        archive.unlink()
        for top in (*store.glob("overlay/*/diff"), *store.glob("vfs/dir/*")):
            top.chmod(0o755)  # podman makes it read-only, and `rm -r` would then fail.

    return builds.ensure(folder / "store", fill)


def _fetched(
    podman: engine.Engine, info: _Info, own: engine.Engine | None, context: Context, image: str
) -> str:
    """The ID of an image that is in the user's `own` store, or else in a registry."""
    key = (*podman.argv, image)
    if key in context.images:
        return context.images[key]
    filling = podman
    if info.single_uid and info.facts["storage"] in ("overlay", "vfs"):
        # A distribution's files have several owners.
        option = f"--storage-opt={info.facts['storage']}.ignore_chown_errors=true"
        filling = replace(podman, argv=[*podman.argv, option])
    found = ""
    if own:
        with contextlib.suppress(ArmError):
            found = engine.inspected(own, image)
    if own and found and podman is not own:
        archive = images.new_path(context, ".tar")
        own.call("save", "--quiet", "--output", str(archive), found)
        filling.call("load", "--quiet", "--input", str(archive))
        archive.unlink()
    if not found:
        # With the prefix a short name means Docker Hub, as it does for Docker and Apptainer.
        source = image if "://" in image else f"docker://{image}"
        found = filling.call("pull", "--quiet", source, fix=engine.PULL_FIX)
    context.images[key] = found
    return found


def _without_keyring(folder: Path) -> dict[str, str]:
    """Only a file can say so. A podman before 4.5 ignores the variable, and finds it under HOME."""
    folder.mkdir(parents=True, exist_ok=True)
    write_whole(folder / "containers.conf", b"[containers]\nkeyring = false\n")
    return {"CONTAINERS_CONF_OVERRIDE": str(folder / "containers.conf")}


def for_real_jobs(arm: Arm, folder: Folder) -> real_jobs.RealJobLauncher:
    """Rootless podman lays no overlay on another's folder, so the image is bound piecemeal."""
    program = find_executable(arm.executable or "podman", "install podman on the workers")
    real_jobs.check_is_ready(arm.image, "folder")
    root, host = tree.root_from(arm.image), arm.image == HOST_IMAGE
    installed = real_jobs.INSTALLED if host else "/.heptare"
    network = [] if has_option(arm, "--network", "--net") else ["--network", "host"]
    argv = [
        *(program, *_folders(SLOT, SLOT), "--cgroup-manager", "cgroupfs"),
        *("run", REMEDIES, "--rm", "--preserve-fds", "1", *network, *real_jobs.podman_options(arm)),
        *(
            *read_only_mounts(root.binds),
            real_jobs.BINDS,
            *bind_mount(real_jobs.INSTALLED, installed, "ro"),
        ),
        *(*engine_options(arm, folder), *arm.options),
        *("--cap-add", "SETFCAP"),  # for the inner launcher to take the job's user ID again
        *("--read-only", "--rootfs", real_jobs.ROOT, f"{installed}/{real_jobs.PROGRAM}"),
    ]
    env = {"PATH": SYSTEM_PATH, "LC_ALL": "C", "HOME": SLOT, "TMPDIR": SLOT}
    env.update(XDG_RUNTIME_DIR=SLOT, **SINGLE_UID)  # The job then keeps its groups.
    remedied: tuple[Symptom, ...] = ()
    if not keyrings.have_room(os.cpu_count() or 1):  # One pool account may fill the node.
        env.update(_without_keyring(folder()))
        remedied = (NO_KEYRING,)
    binds = real_jobs.mount_words("bind-propagation=rslave")  # for what autofs mounts later
    symptoms = _symptoms(arm, ("--ulimit", "host"))
    launcher = real_jobs.RealJobLauncher(
        arm,
        argv,
        env,
        isolation.CONTAINER,
        stdin=False,
        symptoms=symptoms,
        remedied=remedied,
        root=root,
        bind_words=binds,
    )
    return real_jobs.with_podmans_needs(launcher)


def _folders(home: str, run: str) -> list[str]:
    return ["--root", f"{home}/store", "--runroot", f"{run}/run", "--tmpdir", f"{run}/tmp"]


def _home(context: Context) -> Path:
    roomy = context.scratch.path
    return (roomy if is_plain(roomy) else context.scratch.short_path()) / "podman"


def _job_local(program: str, context: Context, driver: str | None = None) -> engine.Engine:
    """In a batch job XDG_RUNTIME_DIR may be gone and HOME on NFS, so use neither."""
    home, run = _home(context), context.scratch.short_path() / "run"
    options = _in_our_cgroup()
    if driver:
        # The run folder's path has no room for a name.
        home, run = Path(f"{home}-{driver}"), Path(f"{run}{list(DRIVERS).index(driver)}")
        options += _driver_options(DRIVERS[driver], context)
    for folder in (home, run):
        folder.mkdir(0o700, exist_ok=True)
    env = {**_env(), "HOME": str(home), "TMPDIR": str(home), "XDG_RUNTIME_DIR": str(run)}
    return engine.Engine([program, *_folders(str(home), str(run)), *options], env)


def _driver_options(method: Method, context: Context) -> list[str]:
    if FUSE_OVERLAY not in method.overlays:
        return list(method.options)
    ours = context.software.get("apptainer")  # heptare's own Apptainer comes with one.
    path = f"{search_path()}:{ours}/bin" if ours else search_path()
    if not (helper := shutil.which(FUSE_OVERLAY, path=path)):
        raise NotInstalledError(f"{FUSE_OVERLAY} is not installed, or not in PATH", method.fix)
    if not os.access("/dev/fuse", os.R_OK | os.W_OK):  # That is known before the long import.
        raise ArmError("this user may not open /dev/fuse", method.fix)
    return [*method.options, "--storage-opt", f"overlay.mount_program={helper}"]


def _renew_namespace(podman: engine.Engine) -> None:
    """Its pause process holds it. In the user's own store, this would stop their containers."""
    podman.call("system", "migrate")
    podman.call("unshare", "true")


def _users_own(program: str, context: Context) -> engine.Engine:
    env = _env("XDG_RUNTIME_DIR", "XDG_DATA_HOME", "XDG_CONFIG_HOME")
    if not os.access(env.get("XDG_RUNTIME_DIR", ""), os.W_OK):
        env.pop("XDG_RUNTIME_DIR", None)  # podman then picks a folder under /tmp
    return engine.Engine([program, *_in_our_cgroup()], {"HOME": str(context.scratch.path), **env})


def _env(*kept: str) -> dict[str, str]:
    env = program_env("CONTAINERS_REGISTRIES_CONF", *kept)
    may_gain_privileges = read_fields("/proc/self/status").get("NoNewPrivs") != "1"
    return env if may_gain_privileges or os.geteuid() == 0 else {**env, **SINGLE_UID}


def _in_our_cgroup() -> list[str]:
    """A job has no session. Where the user has one, systemd would move containers into that."""
    return ["--cgroup-manager", "cgroupfs"] if os.geteuid() else []


def _has_local_store(own: engine.Engine) -> bool:
    """podman cannot run containers from a store on a network file system, and may not open it."""
    try:
        return not _is_remote(_info(own).store)
    except ArmError:
        if _is_remote(Path(own.env.get("XDG_DATA_HOME", own.env["HOME"]), "containers")):
            return False
        raise


def _is_remote(folder: Path) -> bool:
    kind = file_system_of(folder.resolve()) or ""
    return kind in NETWORK_FILE_SYSTEMS or kind.startswith("fuse")


def _info(podman: engine.Engine, fix: str = "") -> _Info:
    try:
        answer = podman.call(
            "info", "--format", "json", fix=fix or "make `podman info` work for this user"
        )
    except ProgramError as error:
        if re.search(NO_IDS, error.said):
            raise ArmError(error.cause, ENABLE) from error
        raise
    try:
        info = json.loads(answer)
        host = info["host"]
        rootless = host["security"]["rootless"]
        single_uid = rootless and len(host["idMappings"]["uidmap"]) == 1
        privilege = "rootless" if rootless else "started by root"
        facts = {
            "version": f"podman {info['version']['Version']}",
            "privilege": f"{privilege}, single UID" if single_uid else privilege,
            "storage": info["store"]["graphDriverName"],
        }
        return _Info(facts, Path(info["store"]["graphRoot"]), single_uid)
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


def _symptoms(arm: Arm, limits: tuple[str, ...]) -> tuple[Symptom, ...]:
    runc = ("--runtime", "runc") if shutil.which("runc", path=search_path()) else ()
    return (
        Symptom(r"(?i)rlimit", "podman may not raise its limits", limits),
        Symptom(
            r"hybrid mode",
            "crun refuses mixed cgroups v1 and v2" + ("" if runc else ": install runc"),
            runc,
        ),
        Symptom(NO_IDS, ENABLE),
        *selinux.symptoms(arm),
    )
