"""Packs `core`, `node` and the stopwatch into one file that any Python 3.9 runs."""

import importlib.util
import marshal
import zipfile
from importlib.machinery import SourceFileLoader
from pathlib import Path

import heptare

WORKER_FILE = "worker.pyz"
PACKED = ("core/*.py", "node/**/*.py", "node/bin/stopwatch-*")
MAIN = "import sys\n\nfrom heptare.node.{} import main\n\nsys.exit(main())\n"
CHECKED_BY_HASH = (0b11).to_bytes(4, "little")  # the flags of a .pyc, from PEP 552


def write_worker(path: Path, module: str = "main", data: dict[str, str] | None = None) -> None:
    """It runs `main` of that module. `data` are further files for the package."""
    package = Path(heptare.__file__).parent
    files = [file for pattern in PACKED for file in package.glob(pattern)]
    with zipfile.ZipFile(path, "x", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        archive.writestr("__main__.py", MAIN.format(module))
        for name, text in (data or {}).items():
            archive.writestr(f"heptare/node/{name}", text)
        archive.writestr("heptare/__init__.py", "")
        for file in sorted(files):
            name = f"heptare/{file.relative_to(package)}"
            archive.write(file, name)
            if file.suffix == ".py":
                archive.writestr(f"{name}c", _bytecode(file))


def _bytecode(source: Path) -> bytes:
    """Python caches none for a zip, and would compile the worker twice at each start.

    Another release of Python passes over it, and so does this one if the source is edited.
    """
    code = SourceFileLoader(source.stem, str(source)).get_code(source.stem)
    digest = importlib.util.source_hash(source.read_bytes())
    return importlib.util.MAGIC_NUMBER + CHECKED_BY_HASH + digest + marshal.dumps(code)
