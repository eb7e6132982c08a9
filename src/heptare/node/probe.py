"""What the scheduler plugins ask of a node: python3 probe.pyz profile|runtimes|weakening."""

from __future__ import annotations

import json
import pkgutil
import shutil
import sys

from heptare.core.programs import search_path
from heptare.core.spec import kernel_from
from heptare.node.system.kernel_match import best_profile
from heptare.node.system.kernel_state import RunningKernel
from heptare.node.system.weakening import weakening

PROFILES_FILE = "profiles.json"
PROGRAMS = ("apptainer", "docker", "podman")


def main() -> int:
    if sys.argv[1:] == ["runtimes"]:
        print(",".join(name for name in PROGRAMS if shutil.which(name, path=search_path())))
    elif sys.argv[1:] == ["profile"]:
        profiles = json.loads(pkgutil.get_data("heptare.node", PROFILES_FILE) or b"[]")
        best = best_profile(list(map(kernel_from, profiles)), RunningKernel())
        print(best.name if best else "unknown")
    elif sys.argv[1:2] == ["weakening"]:
        print(" ".join(weakening(" ".join(sys.argv[2:]).split())))
    else:
        print("usage: probe.pyz profile|runtimes|weakening LINE", file=sys.stderr)
        return 2
    return 0
