"""Packs installed software into one archive that works at any path."""

import contextlib
import hashlib
import importlib.metadata
import io
import json
import re
import subprocess
import tarfile
import tempfile
import time
from pathlib import Path

from isal import igzip  # gzip, at several times the speed

import heptare
from heptare.core.errors import HeptareError, InputError
from heptare.core.messages import say
from heptare.core.programs import complaint
from heptare.core.shipped import FOLDERS, shipped
from heptare.core.whole_files import is_stream, replacing
from heptare.node.system import store
from heptare.node.system.packs import PACK_LINK, PACK_SOFTWARE
from heptare.node.system.relocation import MANIFEST

UNUSED = re.compile(r"[^/]+/(lib/[^/]+\.a|tutorials|ui5|js|share/doc)$")  # within the software
LAUNCHER = """#!/bin/sh
# heptare, with the Python and the software that are beside this file.
here=$(dirname "$(readlink -f "$0")")
HEPTARE_CACHE="$here/software" PYTHONPATH="$here/python" \\
    exec "$here/software/{physics}/bin/python3" -s -P -m heptare "$@"
"""


def workers_pack(prefix: Path, names: list[str]) -> Path:
    """A pack of just these parts. It is made once, and kept beside them."""
    digest = hashlib.sha256(" ".join(sorted(names)).encode()).hexdigest()[:8]
    folder = store.ensure(
        prefix / f"packed-{digest}", lambda partial: _write(partial / PACK_LINK, prefix, names, {})
    )
    return folder / PACK_LINK


def full_pack(path: Path, prefix: Path, names: list[str], physics: str) -> None:
    """Write a pack that also has heptare and its libraries, for the physics stack's Python."""
    streaming = is_stream(path)
    with (
        contextlib.nullcontext(path) if streaming else replacing(path) as partial,
        tempfile.TemporaryDirectory(dir=None if streaming else path.parent) as scratch,
    ):
        libraries, launcher = Path(scratch, "python"), Path(scratch, "heptare")
        _install_libraries(prefix / physics / "bin/python3", Path(scratch, "venv"), libraries)
        launcher.write_text(LAUNCHER.format(physics=physics))
        launcher.chmod(0o755)
        package = Path(heptare.__file__).parent
        extras = {"heptare": launcher, "python": libraries, "python/heptare": package}
        if not (package / "files").is_dir():
            extras |= {f"python/heptare/files/{name}": shipped(name) for name in FOLDERS}
        _write(partial, prefix, names, extras)


def _install_libraries(python: Path, venv: Path, target: Path) -> None:
    say("Fetching heptare's Python libraries")
    try:
        needs = [
            need for need in importlib.metadata.requires("heptare") or [] if "extra" not in need
        ]
    except importlib.metadata.PackageNotFoundError as error:
        raise HeptareError("this heptare comes from a pack", "copy that pack") from error
    pip = [str(venv / "bin/python"), "-m", "pip", "install", "--only-binary=:all:", "--no-compile"]
    for argv in ([str(python), "-m", "venv", str(venv)], [*pip, "--target", str(target), *needs]):
        done = subprocess.run(argv, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            raise HeptareError(
                f"cannot fetch the libraries: {complaint(done.stderr)}",
                "make the pack on a machine where `pip install` works",
            )
    # pip would compile the libraries' own tests too, which are half of their source.
    compile_all = [str(python), "-m", "compileall", "-j0", "-x", "/tests/", "."]
    subprocess.run(compile_all, cwd=target, capture_output=True, check=False)


def _files_with_path(part: Path) -> dict[str, bool]:
    """The files that hold the part's own path, and whether each is binary."""
    return {
        entry["_path"]: entry.get("file_mode") == "binary"
        for metadata in part.glob("conda-meta/*.json")
        for entry in json.loads(metadata.read_bytes())["paths_data"]["paths"]
        if entry.get("prefix_placeholder")
    }


def _member(info: tarfile.TarInfo) -> tarfile.TarInfo | None:
    if UNUSED.match(info.name.removeprefix(f"{PACK_SOFTWARE}/")):
        return None
    info.uid = info.gid = 0
    info.uname = info.gname = ""
    info.mode |= 0o555 if info.mode & 0o100 else 0o444  # whatever the umask was
    return info


def _write(path: Path, prefix: Path, names: list[str], extras: dict[str, Path]) -> None:
    say(f"Packing {', '.join(names)}. That can take a minute.")
    parts = {name: _files_with_path(prefix / name) for name in names}
    manifest = json.dumps({"prefix": str(prefix), "parts": parts}).encode()
    first = tarfile.TarInfo(f"{PACK_SOFTWARE}/{MANIFEST}")
    first.size, first.mtime = len(manifest), int(time.time())
    try:
        with (
            igzip.open(path, "wb", compresslevel=1) as file,  # type: ignore[no-untyped-call]
            tarfile.TarFile(fileobj=file, mode="w", copybufsize=1 << 20) as archive,
        ):
            archive.addfile(first, io.BytesIO(manifest))
            for name in names:
                archive.add(prefix / name, f"{PACK_SOFTWARE}/{name}", filter=_member)
            for name, source in extras.items():
                archive.add(source, f"heptare/{name}", filter=_member)
    except OSError as error:
        error.filename = error.filename or path.parent
        raise


def packed_parts(path: Path) -> list[str]:
    try:
        with tarfile.open(path, "r|gz") as archive:
            first = archive.next()
            manifest = first and archive.extractfile(first)
            return list(json.loads(manifest.read() if manifest else b"")["parts"])
    except (OSError, tarfile.TarError, ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"{path} is not a pack: {error}", "make one with `heptare setup --pack FILE`"
        ) from error
