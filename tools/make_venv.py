"""Make the checkout's virtual environment with whatever Python 3 the machine has.

Usage: python3 tools/make_venv.py FOLDER

heptare needs Python 3.11, and EL9 comes with 3.9. Debian leaves pip out of its python3.
Both are made up for here, without root.
"""

from __future__ import annotations

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

NEEDED = (3, 11)
FETCH_PYTHON = """
import asyncio, sys
from rattler import VirtualPackage, install, solve
async def main():
    node = VirtualPackage.detect()
    packages = await solve(["conda-forge"], ["python 3.11.*"], virtual_packages=node)
    await install(packages, sys.argv[1])
asyncio.run(main())
"""


def works(*argv: str | Path, cwd: str | None = None) -> bool:
    try:
        return subprocess.run(argv, cwd=cwd, capture_output=True, check=False).returncode == 0
    except OSError:
        return False


def make_venv(python: str | Path, folder: Path) -> None:
    if works(python, "-m", "venv", "--clear", folder):
        return
    subprocess.run([python, "-m", "venv", "--clear", "--without-pip", folder], check=True)
    with tempfile.TemporaryDirectory() as scratch:
        if works("apt-get", "download", "python3-pip-whl", cwd=scratch):
            works("dpkg", "--extract", next(Path(scratch).glob("*.deb")), scratch)
        wheels = [*Path(scratch).rglob("pip-*.whl")]
        if not wheels or not works(folder / "bin/python", wheels[0] / "pip", "install", wheels[0]):
            sys.exit(f"error: {python} has no pip\n  fix: install the package python3-venv")


def recent_python(beside: Path) -> str | Path:
    if sys.version_info >= NEEDED:
        return sys.executable
    for minor in range(NEEDED[1], 20):
        found = shutil.which(f"python3.{minor}")
        if found and works(found, "-c", "import venv"):
            return found
    fetched = beside.absolute()
    print(f"This Python is older than 3.11: fetching one from conda-forge into {fetched}")
    with tempfile.TemporaryDirectory() as scratch:
        make_venv(sys.executable, Path(scratch))
        python = f"{scratch}/bin/python"
        subprocess.run([python, "-m", "pip", "install", "--quiet", "py-rattler"], check=True)
        # The outcome decides: older releases of rattler can crash as the interpreter exits.
        subprocess.run([python, "-c", FETCH_PYTHON, fetched], check=False)
    if not works(fetched / "bin/python", "-c", "import venv"):
        sys.exit("error: cannot fetch Python 3.11\n  fix: install the package python3.11")
    return fetched / "bin/python"


if __name__ == "__main__":
    venv = Path(sys.argv[1])
    make_venv(recent_python(venv.with_name(f"{venv.name}-python")), venv)
