"""Finds a campaign's software on a worker: at its shared path, or else from its pack."""

from __future__ import annotations

import contextlib
import hashlib
import os
import pwd
import shutil
from collections.abc import Iterator
from pathlib import Path

from heptare.core.errors import ArmError, HeptareError, from_os_error
from heptare.core.messages import say
from heptare.core.programs import SLOW_S, call, program_env
from heptare.core.spec import Campaign
from heptare.node.system import store
from heptare.node.system.network_folders import network_file_system
from heptare.node.system.relocation import MANIFEST, relocate

PACK_LINK = "software.tar.gz"  # in the campaign's folder, and so in an HTCondor job's
PACK_SOFTWARE = "heptare/software"  # inside a pack
UNPACKED_PER_PACKED_BYTE = 3.5
GUEST_KERNEL = "guest-kernel"  # a part; the path of a vmlinuz may follow


def find_software(campaign: Campaign, folder: Path, scratch: Path) -> dict[str, str]:
    """Each part's folder. One that only some arms need may be missing."""
    prefix = Path(campaign.prefix or "")
    names = sorted(campaign.software.values())
    if campaign.pack and not all(_is_there(prefix / name) for name in names):
        prefix = _unpacked(folder / PACK_LINK, names, campaign.worker_cache, scratch)
    found = {
        part: str(prefix / name)
        for part, name in campaign.software.items()
        if _is_there(prefix / name)
    }
    for part, name in campaign.software.items():
        if part.startswith(GUEST_KERNEL) and part not in found:
            for cache in _spare_caches():
                if _is_there(cache / name) and _ours(cache):
                    found.setdefault(part, str(cache.resolve() / name))
    missing = sorted(campaign.software.keys() - found.keys())
    if missing := [part for part in missing if not part.startswith(("apptainer", GUEST_KERNEL))]:
        raise HeptareError(
            f"this node cannot see {prefix / campaign.software[missing[0]]}",
            "submit with --prefix on a shared file system or CVMFS, or with --pack",
        )
    return found


def _is_there(part: Path) -> bool:
    """An empty folder is a mount point with nothing on it."""
    try:
        return bool(os.listdir(part))
    except OSError:
        return False


def _caches(wanted: str | None) -> list[Path]:
    """Folders that outlive the job, the best first."""
    if chosen := wanted or os.environ.get("HEPTARE_CACHE"):
        return [Path(chosen)]
    return _default_caches()


def _default_caches() -> list[Path]:
    homes = []
    with contextlib.suppress(KeyError):  # HTCondor sets no HOME, or sets it to the job's folder
        homes = [Path(pwd.getpwuid(os.geteuid()).pw_dir, ".cache")]
    xdg = os.environ.get("XDG_CACHE_HOME")
    users_caches = [base / "heptare" for base in ([Path(xdg)] if xdg else homes)]
    return [*users_caches, Path(f"/var/tmp/heptare-cache-{os.geteuid()}")]


def _ours(cache: Path) -> bool:
    """Another user's folder could hold any program."""
    try:
        cache.mkdir(0o755, parents=True, exist_ok=True)
        return cache.lstat().st_uid in (0, os.geteuid()) and os.access(cache, os.W_OK)
    except OSError:
        return False


def place_for(name: str, prefix: Path) -> Path:
    """A part that is made from this machine's files goes in `prefix`, unless that is read-only."""
    if (prefix / name).is_dir() or os.access(prefix, os.W_OK) or _ours(prefix):
        return prefix / name
    return next((cache.resolve() for cache in _spare_caches() if _ours(cache)), prefix) / name


def _spare_caches() -> list[Path]:
    """HEPTARE_CACHE may be the read-only prefix itself."""
    return [*_caches(None), *_default_caches()]


def _usable_caches(name: str, need_bytes: float, wanted: str | None) -> Iterator[Path]:
    """A home on the network is used only if asked for: its quota is unseen, and others need it."""
    chosen = bool(wanted or os.environ.get("HEPTARE_CACHE"))
    for cache in filter(_ours, _caches(wanted)):
        may_fill = chosen or not network_file_system(cache)
        if (cache / name).is_dir() or (may_fill and shutil.disk_usage(cache).free > need_bytes):
            yield cache.resolve()


def cache_for(name: str, need_bytes: float, wanted: str | None, scratch: Path) -> Path:
    """A cache that has that folder or room for it, or else the scratch folder."""
    return next(_usable_caches(name, need_bytes, wanted), scratch)


def _unpacked(pack: Path, names: list[str], wanted_cache: str | None, scratch: Path) -> Path:
    name = f"pack-{hashlib.sha256(' '.join(names).encode()).hexdigest()[:8]}"
    need_bytes = pack.stat().st_size * UNPACKED_PER_PACKED_BYTE
    for cache in _usable_caches(name, need_bytes, wanted_cache):
        try:
            return _unpack(pack, names, cache / name)
        except (HeptareError, OSError) as caught:  # A quota shows only now.
            error = from_os_error(caught) if isinstance(caught, OSError) else caught
            say(f"warning: {error.cause}")
    return _unpack(pack, names, scratch / name)


def _unpack(pack: Path, names: list[str], target: Path) -> Path:
    def fill(partial: Path) -> None:
        say(f"Unpacking the software into {target}")
        members = [f"{PACK_SOFTWARE}/{member}" for member in (MANIFEST, *names)]
        options = ["--no-same-owner", "--strip-components=2", "-C", str(partial)]
        fix = "free some space there, or make the pack again with this heptare"
        try:
            call(["tar", "-xzf", str(pack), *options, *members], program_env(), fix, SLOW_S)
            relocate(partial, target)
        except BaseException as error:
            shutil.rmtree(partial, ignore_errors=True)
            if isinstance(error, ArmError):
                raise HeptareError(f"cannot unpack into {target}: {error.cause}", fix) from error
            raise

    return store.ensure(target, fill)
