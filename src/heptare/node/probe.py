"""What the scheduler plugins ask of a node: python3 probe.pyz COMMAND."""

from __future__ import annotations

import json
import os
import pkgutil
import shutil
import sys
from pathlib import Path

from heptare.core.errors import HeptareError, from_os_error
from heptare.core.messages import listed, say
from heptare.core.programs import search_path
from heptare.core.spec import Kernel, kernel_from
from heptare.node.system import kernel_once
from heptare.node.system.kernel_match import best_profile
from heptare.node.system.kernel_state import RunningKernel
from heptare.node.system.weakening import weakening

PROFILES_FILE = "profiles.json"
PROGRAMS = ("apptainer", "docker", "podman")
OWN_FEATURE = "kernel_stock"  # To Slurm it means the node's own kernel, however hardened that is.
ROOT = Path("/")
USAGE = (
    "usage: probe.pyz profile | runtimes | features LIST | check LIST FEATURE | boot LIST FEATURE"
)


def main() -> int:
    command, *arguments = sys.argv[1:] or [""]
    try:
        if (command, len(arguments)) == ("runtimes", 0):
            print(",".join(name for name in PROGRAMS if shutil.which(name, path=search_path())))
        elif (command, len(arguments)) == ("profile", 0):
            print(_best_profile())
        elif (command, len(arguments)) == ("features", 1):
            _report_features(Path(arguments[0]))
        elif (command, len(arguments)) == ("check", 2):
            _boot_words(Path(arguments[0]), arguments[1])
            kernel_once.boots_from_entries(ROOT)
        elif (command, len(arguments)) == ("boot", 2):
            _set_next_boot(Path(arguments[0]), arguments[1])
        else:
            print(USAGE, file=sys.stderr)
            return 2
    except (HeptareError, OSError) as error:
        say(f"error: {from_os_error(error) if isinstance(error, OSError) else error}")
        return 1
    return 0


def _profiles() -> list[Kernel]:
    stored = json.loads(pkgutil.get_data("heptare.node", PROFILES_FILE) or b"[]")
    return [kernel_from(profile) for profile in stored]


def _best_profile() -> str:
    best = best_profile(_profiles(), RunningKernel())
    return best.name if best else "unknown"


def _report_features(allowed: Path) -> None:
    """slurmd asks this when it starts, and so before any job of this boot.

    Slurm drains a node that does not report what it was rebooted for. So that is reported even if
    it has not worked: the campaign's worker then refuses, and the node can go back.
    """
    asked = kernel_once.asked_feature(ROOT)
    if os.geteuid() == 0:
        if asked and (sysctls := allowed / f"{asked}.sysctl").is_file():
            or_more = {s.name for profile in _profiles() for s in profile.settings if s.or_more}
            kernel_once.raise_sysctls(ROOT, sysctls.read_text().splitlines(), or_more)
        try:
            kernel_once.take_back(ROOT, only_used=True)
        except (HeptareError, OSError) as error:
            say(f"warning: the next boot would again be {asked or 'that of a profile'}: {error}")
    if asked:
        print(asked)
        return
    best = f"kernel_{_best_profile().replace('-', '_')}"
    print(OWN_FEATURE)
    if best != OWN_FEATURE and (allowed / f"{best}.boot").is_file():
        print(best)


def _boot_words(allowed: Path, feature: str) -> list[str]:
    words = (allowed / f"{feature}.boot").read_text().split()
    if weak := weakening(words):
        raise HeptareError(f"{feature} has {listed(weak)}", "boot that by hand")
    architecture = RunningKernel().architecture
    settings = [setting for profile in _profiles() for setting in profile.settings]
    foreign = {setting.label for setting in settings if not setting.is_for(architecture)}
    return [word for word in words if word not in foreign]


def _set_next_boot(allowed: Path, feature: str) -> None:
    if feature == OWN_FEATURE:
        kernel_once.take_back(ROOT)
    else:
        kernel_once.set_next_boot(ROOT, feature, _boot_words(allowed, feature))
