"""Finds or fetches a kernel for guests, and keeps it with the modules that it needs to boot."""

import functools
import gzip
import hashlib
import json
import lzma
import os
import re
import shutil
import struct
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

from heptare.core.errors import HeptareError, InputError
from heptare.core.messages import say
from heptare.core.programs import SLOW_S, call, network_env, program_env
from heptare.node.system import store
from heptare.node.system.packs import place_for
from heptare.node.vm.guest import MODULES

Modules = dict[str, dict[str, bytes]]  # the files of each, after those that they need

FOLDER = "guest-kernel2"  # Campaigns store this name, so it cannot change.
NEEDED = ("virtio_pci", "overlay")
SHARING = {"9p": ("9pnet_virtio", "9p"), "virtiofs": ("virtiofs",)}
FOR_ARMS = (
    "virtio_mmio",
    "virtio_console",
    "virtio_blk",
    "xen_blkfront",
    "squashfs",
    "ext4",
    "crc32c_generic",
)
GZIP, XZ, ZSTD = b"\x1f\x8b", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd"
META_PACKAGES = ("linux-image-amd64", "linux-image-generic")
INSTALL = (
    "install kernel-core on EL9, or linux-image-amd64 on Debian (there `apt-get update` may do); "
    "or name a readable vmlinuz, as image under [guest] or as an arm's guest_kernel"
)


def release_of(image: Path) -> str:
    """Read the release from the header of the x86 boot protocol."""
    with image.open("rb") as file:
        head = file.read(1 << 16)
    if head[0x202:0x206] != b"HdrS":
        raise InputError(f"{image} is not an x86 kernel image", "name a vmlinuz")
    start = 0x200 + int.from_bytes(head[0x20E:0x210], "little")
    return re.split(rb"[ \0]", head[start : start + 128])[0].decode(errors="replace")


def provide(image: str, prefix: Path) -> Path:
    """A folder with vmlinuz, vmlinux, config and modules. With no image, any that will do.

    The modules that a [guest] needs also get numbered links, and a file marks each way of sharing.
    """
    name, make = _choice(image)
    return store.ensure(place_for(name, prefix), make)


def folder_name(image: str) -> str:
    return _choice(image)[0]


@functools.cache
def _choice(image: str) -> tuple[str, Callable[[Path], None]]:
    if image:
        return _kept(Path(image))
    installed = sorted(Path("/boot").glob("vmlinuz-*"), key=lambda path: -path.stat().st_mtime)
    for path in sorted(installed, key=lambda path: os.uname().release not in path.name):
        try:
            return _kept(path)
        except (InputError, PermissionError):
            continue
    return f"{FOLDER}-fetched", _fetch


def _kept(image: Path) -> tuple[str, Callable[[Path], None]]:
    if not image.is_file():
        raise InputError(f"there is no kernel {image}", "correct that path, or leave it out")
    modules, digest = _modules(image), hashlib.sha256(image.read_bytes()).hexdigest()[:8]
    return f"{FOLDER}-{digest}", lambda folder: _fill(folder, image, modules)


def _fill(folder: Path, image: Path, modules: Modules) -> None:
    shutil.copyfile(image, folder / "vmlinuz")
    for config in (image.with_name(f"config-{release_of(image)}"), image.with_name("config")):
        if config.is_file():
            shutil.copyfile(config, folder / "config")
    if program := _uncompressed(image.read_bytes()):
        (folder / "vmlinux").write_bytes(program)
    (folder / "modules").mkdir()
    for files in modules.values():
        for name, content in files.items():
            (folder / "modules" / name).write_bytes(content)
    (folder / MODULES).write_text(json.dumps({name: [*files] for name, files in modules.items()}))
    kinds = [kind for kind, names in SHARING.items() if modules.keys() >= set(names)]
    wanted = [*NEEDED, *(name for kind in kinds for name in SHARING[kind])]
    in_order = dict.fromkeys(file for module in wanted for file in modules[module])
    for number, name in enumerate(in_order):
        (folder / f"{number:02}-{name}").symlink_to(f"modules/{name}")
    for kind in kinds:
        (folder / f"with-{kind}").touch()


def _uncompressed(image: bytes) -> bytes:
    """The ELF file, if it can be had. All packers but gzip get a size appended to their output."""
    offset, size = struct.unpack_from("<II", image, 0x248)
    start = 512 * (image[0x1F1] + 1) + offset
    payload = image[start : start + size]
    try:
        program = _unpacked(payload if payload.startswith(GZIP) else payload[:-4])
    except (OSError, EOFError, lzma.LZMAError, subprocess.CalledProcessError):
        return b""
    return program if program.startswith(b"\x7fELF") else b""


def _modules(image: Path) -> Modules:
    """A kernel with no modules must have them built in."""
    release, top = release_of(image), image.absolute().parent.parent
    wanted = [*NEEDED, *(name for names in SHARING.values() for name in names), *FOR_ARMS]
    trees = [
        top / "lib/modules" / release,
        top / "usr/lib/modules" / release,
        Path("/lib/modules", release),
    ]
    if not (tree := next(filter(Path.is_dir, trees), None)):
        return {name: {} for name in wanted}
    files = {path.name.partition(".")[0].replace("-", "_"): path for path in tree.rglob("*.ko*")}
    built_in = set(
        re.findall(r"(\w+)\.ko", (tree / "modules.builtin").read_text().replace("-", "_"))
    )

    @functools.cache
    def parts(name: str) -> dict[str, bytes]:
        if name in built_in:
            return {}
        if name not in files:
            raise InputError(f"the kernel {release} lacks the module {name}", INSTALL)
        content = _unpacked(files[name].read_bytes())
        needs = re.search(rb"\0depends=([^\0]+)", content)
        others = needs[1].decode().replace("-", "_").split(",") if needs else []
        before = {file: code for other in others for file, code in parts(other).items()}
        return {**before, f"{name}.ko": content}

    return {name: parts(name) for name in wanted if name in {*NEEDED, *files, *built_in}}


def _unpacked(content: bytes) -> bytes:
    if content.startswith(ZSTD):
        return subprocess.run(
            ["zstd", "-dc"], input=content, capture_output=True, check=True
        ).stdout
    if content.startswith(XZ):
        return lzma.decompress(content)
    return gzip.decompress(content) if content.startswith(GZIP) else content


def _fetch(folder: Path) -> None:
    """Fetch from the machine's own package sources. That takes no root and installs nothing."""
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
