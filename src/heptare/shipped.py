"""Finds the folders that admins read: inside an installed wheel, or in the checkout."""

from pathlib import Path

FOLDERS = ("jobs", "containers", "analysis", "site-config")


def shipped(relative: str) -> Path:
    package = Path(__file__).parent
    return (package / "files" if (package / "files").is_dir() else package.parent.parent) / relative
