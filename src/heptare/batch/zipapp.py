"""Packs `heptare.node` and the stopwatch into one file that any Python 3.9 runs."""

import zipfile
from pathlib import Path

import heptare.node

WORKER_FILE = "worker.pyz"
MAIN = "import sys\n\nfrom heptare.node.{} import main\n\nsys.exit(main())\n"


def write_worker(path: Path, module: str = "main", data: dict[str, str] | None = None) -> None:
    """It runs `main` of that module. `data` are further files for the package."""
    node = Path(heptare.node.__file__).parent
    with zipfile.ZipFile(path, "x", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        archive.writestr("__main__.py", MAIN.format(module))
        for name, text in (data or {}).items():
            archive.writestr(f"heptare/node/{name}", text)
        archive.writestr("heptare/__init__.py", "")
        for file in sorted([*node.rglob("*.py"), *node.glob("bin/stopwatch-*")]):
            archive.write(file, f"heptare/node/{file.relative_to(node)}")
