"""Finds the folders that admins read: inside an installed wheel, or in the checkout."""

from pathlib import Path

FOLDERS = ("jobs", "containers", "plugins", "analysis", "site-config", "cvmfs")


def shipped(relative: str) -> Path:
    package = Path(__file__).parent.parent
    return (package / "files" if (package / "files").is_dir() else package.parent.parent) / relative
