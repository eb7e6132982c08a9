"""Apptainer: the site's own if it has one, else the one that `heptare setup` installs."""

from __future__ import annotations

import hashlib
import os
import re
import shutil
from collections.abc import Container
from pathlib import Path

from heptare.core.errors import ArmError
from heptare.core.programs import (
    SLOW_S,
    SYSTEM_PATH,
    ProgramError,
    call,
    network_env,
    program_env,
    run_captured,
    search_path,
)
from heptare.core.spec import HOST_IMAGE, Arm
from heptare.node.context import Context
from heptare.node.runtimes import real_jobs, tree
from heptare.node.runtimes.confinement import Folder, apptainer_options
from heptare.node.runtimes.launcher import (
    INNER_REMEDIES,
    REMEDIES,
    SLOT,
    Launcher,
    Symptom,
    bind_mount,
    find_executable,
    mount_options,
    read_only_mounts,
)
from heptare.node.runtimes.methods import (
    BINDING,
    FUSE_OVERLAY,
    NO_OTHER_MOUNT,
    OVERLAY,
    Backing,
    Form,
    Method,
)
from heptare.node.system import images, store
from heptare.node.trial import isolation

INSTALL = "install Apptainer, or let `heptare setup` do so"
BY_ROOT, SETUID, ROOTLESS = "started by root", "setuid", "rootless"
LACKING_CAPABILITIES = "Requesting capability set"
# As pilots start their payloads. With --contain, the bind paths of apptainer.conf are left out.
CONTAINING = ("--contain", "--ipc", "--pid")

NO_FUSE = Symptom(r"/dev/fuse|squashfuse", "FUSE cannot be used", ("--unsquash",))
SYMPTOMS = (
    NO_FUSE,
    Symptom(r"while mounting overlay", "it cannot mount an overlay here", ("--underlay",)),
    Symptom(LACKING_CAPABILITIES, "root lacks some capabilities", ("--userns",)),
    Symptom(
        "invalid (action|architecture) 'SCMP_",
        "take that out of the seccomp profile, or give the profile to another runtime",
    ),
    Symptom(
        r"(?i)user namespace|setgroups",
        "allow unprivileged user namespaces (sysctl user.max_user_namespaces, and on Ubuntu "
        "kernel.apparmor_restrict_unprivileged_userns), or install apptainer-suid",
    ),
)
# What `apptainer --debug` says for each way to get at a SIF. Their costs are far apart.
SIF_METHODS = {
    "unpacked at each start": r"Converting SIF file to temporary sandbox",
    "mounted through FUSE": r"Executing \S*squashfuse",
    "mounted by the kernel": r"Mounting loop device",
}

SIFS = {
    Backing.SQUASHFS: "SIF through the kernel",
    Backing.SQUASHFUSE: "SIF through FUSE",
    Backing.COPY: "SIF unpacked at each start",
}
ALLOW_FUSE = "install squashfuse, and let this user open /dev/fuse"


def _sif_by(backing: Backing, fix: str, *options: str) -> Method:
    return Method(Form.SIF, {backing: SIFS[backing]}, fix, options)


DELIVERIES = {
    **BINDING,
    "sandbox": Method(Form.FOLDER, {Backing.FOLDER: "sandbox folder"}, NO_OTHER_MOUNT),
    "sif": Method(Form.SIF, SIFS, NO_OTHER_MOUNT),
    "sif-kernel": _sif_by(
        Backing.SQUASHFS,
        "run the plan as root and without --userns, or install apptainer-suid and set "
        "`allow setuid-mount squashfs = yes` in apptainer.conf",
    ),
    "sif-fuse": _sif_by(Backing.SQUASHFUSE, ALLOW_FUSE, "--userns"),
    "sif-unpacked": _sif_by(Backing.COPY, "install squashfs-tools", "--unsquash"),
    "overlay": Method(
        Form.LAYER,
        {
            Backing.SQUASHFS: "overlay through the kernel",
            Backing.SQUASHFUSE: "overlay through FUSE",
        },
        f"set `enable overlay = yes` in apptainer.conf; without root, {ALLOW_FUSE}",
        overlays=(OVERLAY, FUSE_OVERLAY),
    ),
}


def site_apptainer() -> str | None:
    return shutil.which("apptainer", path=search_path())


def needs_apptainer(arm: Arm) -> bool:
    return arm.executable is None


def installation(context: Context, executable: str | None) -> tuple[str, dict[str, str]]:
    """The program, and an environment that keeps its files out of the user's home."""
    ours = context.software.get("apptainer")
    wanted = executable or site_apptainer() or (f"{ours}/bin/apptainer" if ours else "apptainer")
    program = find_executable(wanted, INSTALL)
    private = context.scratch.path / "apptainer"
    private.mkdir(exist_ok=True)
    return program, {**program_env(), **_own_env(program, search_path(), str(private))}


def _own_env(program: str, path: str, private: str) -> dict[str, str]:
    return {
        "PATH": f"{os.path.dirname(program)}:{path}",  # Its squashfs tools are beside it.
        "APPTAINER_CONFIGDIR": f"{private}/config",
        "APPTAINER_CACHEDIR": private,
        "APPTAINER_TMPDIR": private,
    }


def converted(context: Context, image: str, *, folder: bool, executable: str | None = None) -> str:
    """Convert any image to a root folder or to a SIF. That is done once for each worker."""
    key = ("folder" if folder else "sif", image)
    if key not in context.images:
        program, env = installation(context, executable)
        kind = images.kind_of(image)
        source = {"sif": "", "registry": "", "name": "docker://"}.get(kind, f"{kind}:") + image
        target = str(images.new_path(context, "" if folder else ".sif"))
        argv = [program, "build", *(["--sandbox", "--fix-perms"] if folder else []), target, source]
        fix = "correct the arm's image, or convert it with `apptainer build` and name the result"
        try:
            call(argv, {**env, **network_env()}, fix, SLOW_S)
        except ProgramError as error:
            if LACKING_CAPABILITIES not in error.said:
                raise
            call(["unshare", "--map-root-user", *argv], env, fix, SLOW_S)
        if folder:  # What only the image's USER may read, the arm's user has to.
            call(["chmod", "-R", "a+rX", target], env, fix, SLOW_S)
        context.images[key] = target
    return context.images[key]


def _containing(arm: Arm) -> list[str]:
    """An arm does without one of these by an option such as --pid=false."""
    return [option for option in CONTAINING if f"{option}=false" not in arm.options]


def _exec_words(program: str, arm: Arm) -> list[str]:
    """How the command begins, in a campaign and for real jobs alike."""
    containing = _containing(arm)
    # Without a work folder, a contained /tmp is in memory, and holds 64 MB.
    work = ["--workdir", SLOT] if "--contain" in containing else []
    return [
        *(program, "exec", "--cleanenv", REMEDIES, *containing, *work),
        *("--no-mount", "home,cwd,hostfs", "--pwd", "/"),
    ]


def _evidence(arm: Arm) -> tuple[str, ...]:
    namespaces = [kind for kind in ("pid", "ipc") if f"--{kind}" in _containing(arm)]
    return (*isolation.CONTAINER, *namespaces)


def prepare(arm: Arm, context: Context) -> Launcher:
    program, env = installation(context, arm.executable)
    version = call([program, "--version"], env, INSTALL)
    setuid = "SUID_INSTALL=1" in call([program, "buildcfg"], env, INSTALL)
    kind = images.kind_of(arm.image)
    if kind == "host":
        image = images.host_skeleton(context)
    elif kind in ("folder", "sif"):
        image = context.cvmfs.source(arm.image)
    else:
        image = converted(context, arm.image, folder=False, executable=arm.executable)
    root = os.geteuid() == 0
    argv = [
        *([INNER_REMEDIES] if arm.holds_software else []),
        *_exec_words(program, arm),
        *(["--no-privs"] if root else []),  # A job's user has no privileges either.
        *mount_options(images.binds_for(context, arm.image)),
        *_delivery_options(arm, context),
        *apptainer_options(arm, context.scratch.short_path),
        *arm.options,
        image,
    ]
    facts = {
        "version": version.replace(" version", ""),
        "privilege": BY_ROOT if root else SETUID if setuid else ROOTLESS,
        "image_version": images.image_version(context.placement.base or arm.image),
    }
    symptoms = _symptoms(arm)
    return Launcher(arm, argv, env, _evidence(arm), stdin=True, symptoms=symptoms, facts=facts)


def _delivery_options(arm: Arm, context: Context) -> list[str]:
    options = list(DELIVERIES[arm.delivery].options) if arm.delivery else []
    if context.placement.layer:
        options += ["--overlay", f"{context.placement.layer}:ro"]
    # A worker may have unpacked the software under one of these. Apptainer mounts both or neither.
    free = [path for path in ("/tmp", "/var/tmp") if not context.placement.is_hidden_by(path)]
    if len(free) < 2:
        options += ["--no-mount", "tmp"]
        options += [word for path in free for word in bind_mount(f"{SLOT}/tmp", path)]
    return options


def _symptoms(arm: Arm) -> tuple[Symptom, ...]:
    """Unpacking is no remedy for an arm that asks for another method."""
    if not arm.delivery or not arm.holds_software:
        return SYMPTOMS
    method = DELIVERIES[arm.delivery]
    if Backing.COPY not in method.names:
        others = (symptom for symptom in SYMPTOMS if symptom != NO_FUSE)
        return (*others, Symptom(f"{NO_FUSE.pattern}|loop device", method.fix))
    # Apptainer unpacks in a container of its own, which does not get our options.
    unshare = ("unshare", "--map-root-user")
    cause = "root lacks some capabilities for unpacking"
    return (Symptom(LACKING_CAPABILITIES, cause, unshare, INNER_REMEDIES), *SYMPTOMS)


def for_real_jobs(arm: Arm, folder: Folder) -> real_jobs.RealJobLauncher:
    fix = "install Apptainer on the workers, or name theirs as the arm's executable"
    program = find_executable(arm.executable or "apptainer", fix)
    if arm.engine:
        raise ArmError("the plugins do not nest containers", "remove the arm's engine")
    real_jobs.check_is_ready(arm.image, "folder", "sif")
    host = arm.image == HOST_IMAGE
    root = tree.root_from(arm.image) if host else tree.Root()
    argv = [
        *(*_exec_words(program, arm), *read_only_mounts(root.binds), real_jobs.BINDS),
        *bind_mount(real_jobs.INSTALLED, real_jobs.INSTALLED, "ro"),
        *apptainer_options(arm, folder),
        *(*arm.options, str(_shared_root(root, folder())) if host else arm.image, real_jobs.INNER),
    ]
    env = {"HOME": SLOT, "LC_ALL": "C", **_own_env(program, SYSTEM_PATH, SLOT)}
    return real_jobs.RealJobLauncher(
        arm,
        argv,
        env,
        _evidence(arm),
        stdin=False,
        symptoms=SYMPTOMS,
        bind_words=real_jobs.mount_words(),
    )


def _shared_root(root: tree.Root, folder: Path) -> Path:
    """All tasks share one root, which Apptainer only reads. A new one would cost up to 15 ms."""

    def make(place: Path) -> None:
        tree.make_tree(root, place)
        for name in ("tmp", "var/tmp"):
            (place / name).chmod(0o755)

    digest = hashlib.sha256(repr(root).encode()).hexdigest()[:8]
    return store.ensure(folder / f"root-{digest}", make)


def seen_privilege(facts: dict[str, str], evidence: Container[str]) -> dict[str, str]:
    """A setuid starter may be installed and not used. Only then is there a user namespace."""
    unused = facts.get("privilege") == SETUID and "user" in evidence
    return {**facts, "privilege": ROOTLESS} if unused else facts


def describe(launcher: Launcher, context: Context) -> dict[str, str]:
    """How a SIF gets mounted, from one untimed start with --debug."""
    program, *arguments = launcher.command(str(context.scratch.path / "apptainer"))
    image = arguments[-1]  # In a cold CVMFS it is not there yet.
    if launcher.arm.engine or os.path.isdir(image) or not os.path.exists(image):
        return {}
    return sif_mount([program, "--debug", *arguments], launcher, context)


def sif_mount(debug_command: list[str], launcher: Launcher, context: Context) -> dict[str, str]:
    """Run a command that has Apptainer's --debug, and say how it mounted its SIF."""
    argv = [*debug_command, str(context.stopwatch), "look"]
    debug = run_captured(argv, launcher.env, SLOW_S).stderr
    methods = [method for method, pattern in SIF_METHODS.items() if re.search(pattern, debug)]
    return {"mount": f"SIF {methods[0] if methods else 'mounted in an unknown way'}"}
