"""The plugins' C sources, and where they end up."""

import os
import shutil
from pathlib import Path

from heptare.core.errors import InputError
from heptare.core.shipped import shipped
from heptare.core.whole_files import copy_tree, filling
from heptare.node.runtimes.real_jobs import PROGRAM

PLACES = ("/usr/local/lib/heptare", "/usr/lib64/heptare", "/usr/lib/heptare")


def copy_sources(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} exists and is not an empty folder", "name a new one")
    ignored = shutil.ignore_patterns("build")
    with filling(folder):
        copy_tree(shipped("plugins"), folder, ignored)
        shutil.copy(shipped("site-config/plugin.toml"), folder)


def folder_for(given: Path | None) -> Path:
    """Where the plugin would be on a machine that has it."""
    if not given:
        return Path(PLACES[0])
    return Path(os.path.abspath(given if given.name == "heptare" else given / "lib/heptare"))


def installed_in(given: Path | None) -> Path | None:
    """Finds the installed plugin. `given` may be its folder, or make's PREFIX."""
    places = [given, given / "lib/heptare"] if given else list(map(Path, PLACES))
    return next((place.absolute() for place in places if (place / PROGRAM).is_file()), None)
