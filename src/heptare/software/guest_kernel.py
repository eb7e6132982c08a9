"""Finds or fetches a kernel for guests, and keeps it with the modules that it needs to boot."""

import gzip
import hashlib
import lzma
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from heptare.node import store
from heptare.node.errors import HeptareError, InputError
from heptare.node.messages import say
from heptare.node.programs import SLOW_S, call, network_env, program_env

NEEDED = ("virtio_pci", "overlay")
SHARING = {"9p": ("9pnet_virtio", "9p"), "virtiofs": ("virtiofs",)}
META_PACKAGES = ("linux-image-amd64", "linux-image-generic")
INSTALL = (
    "install kernel-core on EL9, or linux-image-amd64 on Debian (there `apt-get update` may do); "
    "or name a readable vmlinuz as image under [guest]"
)


def release_of(image: Path) -> str:
    """From the header of the x86 boot protocol."""
    with image.open("rb") as file:
        head = file.read(1 << 16)
    if head[0x202:0x206] != b"HdrS":
        raise InputError(f"{image} is not an x86 kernel image", "name a vmlinuz")
    start = 0x200 + int.from_bytes(head[0x20E:0x210], "little")
    return re.split(rb"[ \0]", head[start : start + 128])[0].decode(errors="replace")


def provide(image: str, prefix: Path) -> Path:
    """A folder with vmlinuz, config, numbered modules and a file for each way of sharing that it
    knows. With no image, any that will do."""
    if image:
        return _kept(Path(image), prefix)
    installed = sorted(Path("/boot").glob("vmlinuz-*"), key=lambda path: -path.stat().st_mtime)
    for path in sorted(installed, key=lambda path: os.uname().release not in path.name):
        try:
            return _kept(path, prefix)
        except (InputError, PermissionError):
            continue
    return store.ensure(prefix / "guest-kernel", _fetch)


def _kept(image: Path, prefix: Path) -> Path:
    if not image.is_file():
        raise InputError(f"there is no kernel {image}", "correct the plan's image, or leave it out")
    modules, digest = _modules(image), hashlib.sha256(image.read_bytes()).hexdigest()[:8]
    return store.ensure(
        prefix / f"guest-kernel-{digest}", lambda folder: _fill(folder, image, modules)
    )


def _fill(folder: Path, image: Path, modules: dict[str, bytes]) -> None:
    shutil.copyfile(image, folder / "vmlinuz")
    for config in (image.with_name(f"config-{release_of(image)}"), image.with_name("config")):
        if config.is_file():
            shutil.copyfile(config, folder / "config")
    for number, (name, content) in enumerate(modules.items()):
        (folder / (f"{number:02}-{name}.ko" if content else name)).write_bytes(content)


def _modules(image: Path) -> dict[str, bytes]:
    """Each after those that it needs. A kernel with no modules must have them built in.

    A way of sharing stands there too, with no content.
    """
    release, top = release_of(image), image.absolute().parent.parent
    trees = [
        top / "lib/modules" / release,
        top / "usr/lib/modules" / release,
        Path("/lib/modules", release),
    ]
    if not (tree := next(filter(Path.is_dir, trees), None)):
        return {f"with-{kind}": b"" for kind in SHARING}
    files = {path.name.partition(".")[0].replace("-", "_"): path for path in tree.rglob("*.ko*")}
    built_in = (tree / "modules.builtin").read_text().replace("-", "_")
    found: dict[str, bytes] = {}

    def add(name: str) -> None:
        if name in found or f"/{name}.ko" in built_in:
            return
        if name not in files:
            raise InputError(f"the kernel {release} lacks the module {name}", INSTALL)
        content = _unpacked(files[name])
        needs = re.search(rb"\0depends=([^\0]+)", content)
        for other in needs[1].decode().replace("-", "_").split(",") if needs else ():
            add(other)
        found[name] = content

    for name in NEEDED:
        add(name)
    for kind, names in SHARING.items():
        if all(name in files or f"/{name}.ko" in built_in for name in names):
            for name in names:
                add(name)
            found[f"with-{kind}"] = b""
    return found


def _unpacked(path: Path) -> bytes:
    if path.suffix == ".zst":
        return subprocess.run(["zstd", "-dc", path], capture_output=True, check=True).stdout
    unpack = {".xz": lzma.decompress, ".gz": gzip.decompress}.get(path.suffix, bytes)
    return unpack(path.read_bytes())


def _fetch(folder: Path) -> None:
    """From the machine's own package sources, which takes no root and installs nothing."""
    env = {**program_env(), **network_env()}
    shown = (
        call(["apt-cache", "depends", *META_PACKAGES], env, INSTALL)
        if shutil.which("apt-cache")
        else ""
    )
    if not (found := re.search(r"Depends: linux-image-(\d\S+)", shown)):
        raise HeptareError("no kernel here can boot a guest, and none can be fetched", INSTALL)
    packages = [f"linux-image-{found[1]}"]
    packages += re.findall(
        r"Depends: (linux-(?:modules|binary|base)-\d\S+)",
        call(["apt-cache", "depends", *packages], env, INSTALL),
    )
    say(f"Fetching the kernel {found[1]} with apt-get download, into {folder.parent}")
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        script = 'cd "$0" && apt-get download "$@" && for f in *.deb; do dpkg-deb -x "$f" .; done'
        call(["sh", "-c", script, scratch, *packages], env, INSTALL, SLOW_S)
        if not (image := next(Path(scratch).rglob("vmlinuz*"), None)):
            raise HeptareError(f"{packages[0]} holds no kernel", INSTALL)
        _fill(folder, image, _modules(image))
