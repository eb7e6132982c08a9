"""Builds the images that hold the software. Each is built once, and kept in the node's cache."""

from __future__ import annotations

import hashlib
import os
import shutil
import stat
from pathlib import Path

from heptare.core.errors import ArmError
from heptare.core.spec import HOST_IMAGE, Arm
from heptare.node.context import Context
from heptare.node.delivery import contents
from heptare.node.delivery.contents import Listing
from heptare.node.runtimes import RUNTIMES, apptainer, sif
from heptare.node.runtimes.methods import Form
from heptare.node.system import builds, images, packs

REVISION = 1  # It rises when the same files would give another image.
ROOM_PER_BYTE = 2  # for the folder, the squashfs and the SIF


def built(context: Context, arm: Arm, form: Form) -> Path:
    """The arm's image in this form. Each form is made from the one before."""
    # The host image has no files of its own, so one squashfs serves as its SIF and as its layer.
    base = "" if form is Form.LAYER and arm.image != HOST_IMAGE else arm.image
    key = ("software", base)
    if key not in context.images:
        context.images[key] = str(_root_folder(context, arm, base))
    root = Path(context.images[key])
    if form is Form.FOLDER:
        return root
    layer = builds.ensure(
        root.parent.with_suffix(".squashfs") / "image.squashfs",
        lambda target: sif.squash(context, arm, root, target),
    )
    if form is Form.LAYER:
        return layer
    return builds.ensure(
        root.parent.with_suffix(".sif") / "image.sif",
        lambda target: sif.wrap(context, arm, layer, target),
    )


def _root_folder(context: Context, arm: Arm, base: str) -> Path:
    parts = set(context.software.values())
    listings = [contents.listing(path, trimmed=path in parts) for path in context.delivered]
    identity = _identity(base)
    digest = hashlib.sha256(repr((REVISION, base, identity)).encode())
    for listing in listings:
        digest.update(listing.fingerprint())
    size_bytes = sum(listing.size_bytes for listing in listings)
    # Software that was unpacked for this job alone has another path in the next.
    lasting = identity is not None and not any(
        Path(path).is_relative_to(context.scratch.path) for path in context.delivered
    )
    folder = _folder_for(context, digest.hexdigest()[:12], size_bytes, lasting=lasting)

    def make(root: Path) -> None:
        _lay_out_base(context, arm, base, root)
        for listing in listings:
            # SELinux's labels and the final clean-up change the files in the scratch folder.
            links = listing.top in parts and not root.is_relative_to(context.scratch.path)
            _add(listing, _place_in(root, listing.top), links=links)

    return builds.ensure(folder / "root", make)


def _identity(base: str) -> object:
    """What tells one version of the image from another. A name in a registry does not."""
    if not base:
        return ""
    kind = images.kind_of(base)
    if kind == "host":
        return images.host_layout()
    if kind in ("name", "registry"):
        return None
    if os.path.isdir(base):
        return contents.listing(base).fingerprint()
    return images.image_version(base)


def _folder_for(context: Context, name: str, size_bytes: int, *, lasting: bool) -> Path:
    """Each user's images are closed to the others, since the binds may be."""
    below = f"images-{os.geteuid()}/{name}"
    chosen = context.campaign.worker_cache or os.environ.get("HEPTARE_CACHE")
    if not lasting:
        folder = context.scratch.path / below
    elif chosen:
        folder = packs.place_for(below, Path(chosen).resolve())
    else:
        need_bytes = ROOM_PER_BYTE * size_bytes
        folder = packs.cache_for(below, need_bytes, None, context.scratch.path) / below
    for path in context.delivered:
        if folder.is_relative_to(os.path.realpath(path)):
            cause = f"{path} holds {folder.parent}, so its image would hold itself"
            raise ArmError(cause, "bind only the software's own folders")
    try:
        folder.parent.mkdir(0o700, exist_ok=True)
        owner, free_bytes = folder.parent.lstat().st_uid, shutil.disk_usage(folder.parent).free
    except OSError as error:
        cause = f"cannot make {folder.parent}: {error.strerror}"
        raise ArmError(cause, "name a writable folder as the cache under [software]") from error
    if owner != os.geteuid():
        raise ArmError(f"{folder.parent} belongs to another user", "have it removed")
    if not folder.is_dir() and free_bytes < size_bytes:
        cause = f"the software takes {size_bytes / 1e9:.1f} GB, more than {folder.parent} has free"
        raise ArmError(cause, builds.FREE_SPACE)
    return folder


def _lay_out_base(context: Context, arm: Arm, base: str, root: Path) -> None:
    if not base:
        root.mkdir()
        root.chmod(0o755)
    elif base == HOST_IMAGE:
        images.lay_out_host(root, anonymous=True)
    elif images.kind_of(base) == "folder":
        _add(contents.listing(base), root, links=False)
    else:
        executable = None if RUNTIMES[arm.runtime].is_engine else arm.executable
        unpacked = apptainer.converted(context, base, folder=True, executable=executable)
        _add(contents.listing(unpacked), root, links=False)


def _place_in(root: Path, path: str) -> Path:
    """Make room for the path. What the image has there goes, as a bind would hide it."""
    place = root
    for name in Path(path).parts[1:]:
        if not place.exists():
            place.mkdir()
            place.chmod(0o755)
        place = place / name
        if place.is_symlink():  # It could lead out of the image.
            cause = f"the image has a link at /{place.relative_to(root)}, on the way to {path}"
            raise ArmError(cause, "keep the software elsewhere, or name it by a path with no link")
    if place.is_dir():
        shutil.rmtree(place)
    place.unlink(missing_ok=True)
    return place


def _add(listing: Listing, place: Path, *, links: bool) -> None:
    """The workload may run as another user, so all becomes readable."""
    for entry in listing.entries:
        source, target = Path(listing.real_top, entry.name), place / entry.name
        readable = 0o555 if entry.mode & stat.S_IXUSR else 0o444
        if stat.S_ISLNK(entry.mode):
            target.symlink_to(entry.link)
        elif stat.S_ISDIR(entry.mode):
            target.mkdir()
            target.chmod(stat.S_IMODE(entry.mode) | 0o755)
        elif not (links and entry.mode & readable == readable and _linked(source, target)):
            shutil.copyfile(source, target)
            target.chmod(entry.mode & 0o777 | readable)
            os.utime(target, ns=(entry.changed_ns, entry.changed_ns))


def _linked(source: Path, target: Path) -> bool:
    """That fails across file systems, and for another user's file."""
    try:
        os.link(source, target)
    except OSError:
        return False
    return True
