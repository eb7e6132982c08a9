"""Installs one set of pinned conda-forge packages, without root and without a solver."""

import hashlib
import os
import platform
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from heptare.core.errors import HeptareError, InputError
from heptare.core.messages import say
from heptare.node.system import store
from heptare.software import mirrors

if TYPE_CHECKING:  # most commands find their software installed, and need not wait for rattler
    from rattler import RepoDataRecord

DISK_PER_DOWNLOADED_BYTE = 4.5  # measured: the unpacked size over the packed one, with a margin


@dataclass(frozen=True)
class Pin:
    subdir: str
    file_name: str
    size_bytes: int
    sha256: str

    @property
    def parts(self) -> list[str]:
        """Name, version and build."""
        return self.file_name.removesuffix(".conda").removesuffix(".tar.bz2").rsplit("-", 2)


def pins(name: str) -> list[Pin]:
    path = Path(__file__).parent / "pins" / f"{name}-{platform.machine()}.txt"
    if not path.exists():
        raise HeptareError(
            f"heptare has no pinned {name} packages for {platform.machine()}, only for x86_64",
            "use a workload with command = [...] and runtimes that are installed on the node",
        )
    rows = [line.split() for line in path.read_text().splitlines()]
    return [
        Pin(os.path.dirname(file), os.path.basename(file), int(size), sha256)
        for file, size, sha256 in rows
    ]


def folder_name(name: str, wanted: list[Pin]) -> str:
    """Other pins get another folder, so an upgrade never changes a running campaign's software."""
    digest = hashlib.sha256("".join(pin.sha256 for pin in wanted).encode()).hexdigest()
    return f"{name}-{digest[:8]}"


def channel_url(mirror: str | None) -> str:
    from rattler import Channel

    if mirror is None:
        alias = os.environ.get("CONDA_CHANNEL_ALIAS")
        mirror = f"{alias.rstrip('/')}/conda-forge" if alias else Channel("conda-forge").base_url
    if "://" in mirror:
        return mirror.rstrip("/")
    if not Path(mirror, "linux-64").is_dir():
        raise InputError(
            f"the mirror {mirrors.shown(mirror)} is no URL, and no folder that holds linux-64/",
            "correct --mirror",
        )
    return Path(mirror).absolute().as_uri()


def ensure(name: str, wanted: list[Pin], prefix: Path, mirror: str | None) -> Path:
    """The folder under `prefix` that holds these packages, installed first if it is missing."""
    target = prefix / folder_name(name, wanted)
    return store.ensure(
        target, lambda partial: _install(name, wanted, partial, target, channel_url(mirror))
    )


def _install(name: str, wanted: list[Pin], partial: Path, target: Path, channel: str) -> None:
    import asyncio

    from rattler import Client, install

    from heptare.software.download_bar import DownloadBar

    # Downloads outlive an interruption here. Installed files are hard links to them.
    downloads = target.with_name(f".downloads-{target.name}")
    download_bytes = sum(pin.size_bytes for pin in wanted)
    need_bytes = download_bytes * DISK_PER_DOWNLOADED_BYTE
    free_bytes = shutil.disk_usage(partial).free
    if not downloads.exists() and free_bytes < need_bytes:
        raise HeptareError(
            f"{name} needs {need_bytes / 1e9:.1f} GB in {target.parent}, "
            f"which has {free_bytes / 1e9:.1f} GB free",
            "free some space, or name a larger folder with --prefix",
        )
    say(f"Installing {name} ({download_bytes / 1e6:.0f} MB to download) into {target}")
    try:
        sizes = {pin.parts[0]: pin.size_bytes for pin in wanted}
        with DownloadBar(name, sizes) as bar:  # type: ignore[abstract]  # the rest do nothing
            asyncio.run(
                install(
                    [_record(pin, channel) for pin in wanted],
                    partial,
                    cache_dir=downloads,
                    client=Client.default_client(),
                    execute_link_scripts=False,
                    reporter=bar,
                    alternative_target_prefix=target,
                )
            )
    except Exception as error:  # rattler's exceptions share no base class
        cause = mirrors.without_tokens(" ".join(str(error).split()), channel)
        raise HeptareError(
            f"cannot install {name} from {mirrors.shown(channel)}: {cause}",
            "check the network and the free space, or name a mirror of conda-forge with --mirror "
            "or HEPTARE_MIRROR; then repeat the command, which keeps what it has downloaded",
        ) from None  # Its text may hold the mirror's token.
    mirrors.forget(channel, partial)
    shutil.rmtree(downloads, ignore_errors=True)


def _record(pin: Pin, channel: str) -> "RepoDataRecord":
    from rattler import PackageRecord, RepoDataRecord
    from rattler.package import BuildString

    name, version, build = pin.parts
    package = PackageRecord(
        name,
        version,
        BuildString(build),
        0,
        pin.subdir,
        sha256=bytes.fromhex(pin.sha256),
        size=pin.size_bytes,
    )
    url = f"{channel}/{pin.subdir}/{pin.file_name}"
    return RepoDataRecord(package, pin.file_name, url, channel)
