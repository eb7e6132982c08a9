"""Gets an arm's image into the form that its runtime needs, before any timing."""

from __future__ import annotations

import contextlib
import os
import shutil
import tarfile
from pathlib import Path

from heptare.core.errors import ArmError
from heptare.core.programs import SLOW_S, call, program_env
from heptare.core.spec import HOST_IMAGE
from heptare.node.context import Context
from heptare.node.system.files import os_name
from heptare.node.system.pilot_apptainer import session_folders
from heptare.node.trial.slot import file_sha256

SYSTEM_FOLDERS = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/opt")
OPTIONAL_FOLDER = "/opt"  # The node's programs run without it.
# Runtimes mount over these or rewrite them, which a read-only /etc would not allow.
OWN_ETC_FILES = ("hosts", "hostname", "resolv.conf", "passwd", "group", "localtime")
ROOT_ALONE = {"passwd": "root:x:0:0::/root:/bin/sh\n", "group": "root:x:0:\n"}
HOST_ETC = "/.host-etc"
PACKED_KINDS = ("sif", "oci", "oci-archive", "docker-archive")


def kind_of(image: str) -> str:
    """One of host, folder, sif, oci, oci-archive, docker-archive, registry and name."""
    if image == HOST_IMAGE:
        return "host"
    if not image.startswith("/"):
        return "registry" if "://" in image else "name"
    path = Path(image)
    if path.is_dir():
        return "oci" if (path / "oci-layout").exists() else "folder"
    try:
        with path.open("rb") as file:
            head = file.read(64)
        if b"SIF_MAGIC" in head or head.startswith(b"hsqs"):
            return "sif"
        with tarfile.open(path) as archive:
            names = {os.path.normpath(name) for name in archive.getnames()}
    except OSError as error:
        raise ArmError(
            f"cannot read {image}: {error.strerror}", "correct the arm's image"
        ) from error
    except (tarfile.TarError, EOFError):
        names = set()
    if names & {"manifest.json", "oci-layout"}:
        return "docker-archive" if "manifest.json" in names else "oci-archive"
    raise ArmError(
        f"{image} is not a SIF file or an OCI image",
        "name a SIF, a root folder, or an archive from `podman save` or `docker save`",
    )


def image_version(image: str) -> str:
    path = Path("/" if image == HOST_IMAGE else image)
    if not path.is_absolute():
        return image
    return os_name(path) if path.is_dir() else f"sha256:{file_sha256(path)}"


def new_path(context: Context, suffix: str = "") -> Path:
    return context.scratch.path / f"image-{os.urandom(4).hex()}{suffix}"


def campaign_binds(context: Context) -> list[tuple[str, str]]:
    """The read-only binds, as (path on the node, path inside)."""
    for path in context.binds:
        if not os.path.exists(path):
            raise ArmError(f"{path} does not exist on this node", "correct the workload's binds")
    sources = context.placement.sources
    return [(context.cvmfs.source(sources.get(path, path)), path) for path in context.binds]


def binds_for(context: Context, image: str) -> list[tuple[str, str]]:
    """The campaign's binds, and for the host image also those that fill it."""
    binds = campaign_binds(context)
    if HOST_IMAGE not in (image, context.placement.base):
        return binds
    system = [path for path in SYSTEM_FOLDERS if os.path.isdir(path) and not os.path.islink(path)]
    system = [path for path in system if not context.placement.is_hidden_by(path)]
    extra = [(path, inside) for path, inside in binds if path not in system]
    return [*((path, path) for path in system), ("/etc", HOST_ETC), *extra]


def host_skeleton(context: Context) -> str:
    """An empty tree that becomes the node's own system once its folders are bound into it."""
    root = context.scratch.path / "host"
    if not root.exists():
        lay_out_host(root)
    return str(root)


def host_layout() -> dict[str, str]:
    """The node's part of that tree: each link with its target, and each folder with none."""
    layout = {
        path[1:]: os.readlink(path) if os.path.islink(path) else ""
        for path in SYSTEM_FOLDERS
        if os.path.islink(path) or os.path.isdir(path)
    }
    layout.update(dict.fromkeys(session_folders(), ""))
    for name in sorted({*os.listdir("/etc")} - {*OWN_ETC_FILES, "mtab"}):
        layout[f"etc/{name}"] = f"..{HOST_ETC}/{name}"
    return layout


def lay_out_host(root: Path, *, anonymous: bool = False) -> None:
    """An `anonymous` tree lacks the node's name and accounts, so that like nodes can share it."""
    # The runtime makes the other mount points. Under /tmp or a home, --containall needs it so.
    for name in ("etc", "proc", "sys", "dev", "run", "home", "root", "tmp", "var/tmp"):
        (root / name).mkdir(parents=True)
    (root / HOST_ETC[1:]).mkdir()
    for name, target in host_layout().items():
        if target:
            (root / name).symlink_to(target)
        else:
            (root / name).mkdir()
    for name in OWN_ETC_FILES:
        if anonymous:
            (root / "etc" / name).write_text(ROOT_ALONE.get(name, ""))
            (root / "etc" / name).chmod(0o644)
        else:
            with contextlib.suppress(OSError):
                shutil.copyfile(f"/etc/{name}", root / "etc" / name)
    open_folders(root)


def open_folders(root: Path) -> None:
    """Give a new tree's folders the modes of a system's, whatever the umask is."""
    for folder, _, _ in os.walk(root):
        os.chmod(folder, 0o1777 if folder.endswith("/tmp") else 0o755)


def packed(context: Context, folder: str) -> Path:
    """A root folder as the tar file that `docker import` takes."""
    archive = new_path(context, ".tar")
    argv = ["tar", "--owner=0", "--group=0", "--numeric-owner", "-C", folder, "-cf", str(archive)]
    call([*argv, "."], program_env(), f"make all of {folder} readable", SLOW_S)
    return archive
