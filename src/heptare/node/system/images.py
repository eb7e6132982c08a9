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
from heptare.node.trial.slot import file_sha256

SYSTEM_FOLDERS = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/opt")
# Runtimes mount over these or rewrite them, which a read-only /etc would not allow.
OWN_ETC_FILES = ("hosts", "hostname", "resolv.conf", "passwd", "group", "localtime")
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
    return [(context.cvmfs.source(path), path) for path in context.binds]


def binds_for(context: Context, image: str) -> list[tuple[str, str]]:
    """The campaign's binds, and for the host image also those that fill it."""
    binds = campaign_binds(context)
    if image != HOST_IMAGE:
        return binds
    system = [path for path in SYSTEM_FOLDERS if os.path.isdir(path) and not os.path.islink(path)]
    extra = [(path, inside) for path, inside in binds if path not in system]
    return [*((path, path) for path in system), ("/etc", HOST_ETC), *extra]


def host_skeleton(context: Context) -> str:
    """An empty tree that becomes the node's own system once its folders are bound into it."""
    root = context.scratch.path / "host"
    if root.exists():
        return str(root)
    for name in ("etc", "proc", "sys", "dev", "run", "home", "root", "tmp", "var/tmp"):
        (root / name).mkdir(parents=True)
    # The runtime makes the other mount points. Under /tmp or a home, --containall needs it so.
    (root / HOST_ETC[1:]).mkdir()
    for path in SYSTEM_FOLDERS:
        if os.path.islink(path):
            (root / path[1:]).symlink_to(os.readlink(path))
        elif os.path.isdir(path):
            (root / path[1:]).mkdir()
    for name in os.listdir("/etc"):
        if name in OWN_ETC_FILES:
            with contextlib.suppress(OSError):
                shutil.copyfile(f"/etc/{name}", root / "etc" / name)
        elif name != "mtab":
            (root / "etc" / name).symlink_to(f"..{HOST_ETC}/{name}")
    open_folders(root)
    return str(root)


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
