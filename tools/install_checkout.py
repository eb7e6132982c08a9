"""Install this checkout, editable, into the virtual environment that runs this file.

Usage: .venv/bin/python tools/install_checkout.py [EXTRA]...

Zig takes a minute over musl, and pip as long over the libraries, so both work at once. Zig stays in
the environment: its cache goes by its own path, which pip's isolated builds change every time.
"""

import subprocess
import sys
import tomllib
from pathlib import Path

CHECKOUT = Path(__file__).absolute().parent.parent
PIP = [sys.executable, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
BUILD_HOOK = """import sys
from hatchling.builders.wheel import WheelBuilder
list(WheelBuilder(sys.argv[1]).build(versions=["editable"], hooks_only=True))"""


def run(*argv: str) -> None:
    if status := subprocess.call(argv, cwd=CHECKOUT):
        sys.exit(status)


def main() -> None:
    settings = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())
    project = settings["project"]
    extras = [need for name in sys.argv[1:] for need in project["optional-dependencies"][name]]
    run(*PIP, *settings["build-system"]["requires"], "editables")
    # From a folder above it, Zig would cache under a relative path that no other build shares.
    # If the hook fails, it fails again in the last step, which shows why.
    hook = [sys.executable, "-c", BUILD_HOOK, str(CHECKOUT)]
    with subprocess.Popen(hook, cwd=CHECKOUT / "tools", stderr=subprocess.DEVNULL):
        run(*PIP, *project["dependencies"], *extras)
    run(*PIP, "--no-build-isolation", "--editable", ".")


if __name__ == "__main__":
    main()
