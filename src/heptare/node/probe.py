"""What the scheduler plugins ask of a node: python3 probe.pyz profile|runtimes."""

from __future__ import annotations

import json
import pkgutil
import shutil
import sys

from heptare.node.kernel_match import best_profile
from heptare.node.kernel_state import RunningKernel
from heptare.node.programs import search_path
from heptare.node.spec import kernel_from

PROFILES_FILE = "profiles.json"
PROGRAMS = ("apptainer", "docker", "podman")


def main() -> int:
    if sys.argv[1:] == ["runtimes"]:
        print(",".join(name for name in PROGRAMS if shutil.which(name, path=search_path())))
    elif sys.argv[1:] == ["profile"]:
        profiles = json.loads(pkgutil.get_data("heptare.node", PROFILES_FILE) or b"[]")
        best = best_profile(list(map(kernel_from, profiles)), RunningKernel())
        print(best.name if best else "unknown")
    else:
        print("usage: probe.pyz profile|runtimes", file=sys.stderr)
        return 2
    return 0
