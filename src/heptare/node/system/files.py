"""Reads the small files of /proc, /sys and /etc, any of which a node may lack."""

from __future__ import annotations

import re
from pathlib import Path


def read_text(path: Path | str) -> str:
    try:
        return Path(path).read_text(encoding="utf-8", errors="replace").strip()
    except OSError:
        return ""


def read_fields(path: Path | str, separator: str = ":") -> dict[str, str]:
    """The "key: value" lines up to the first empty one, which in /proc/cpuinfo is one CPU."""
    lines = read_text(path).split("\n\n")[0].splitlines()
    pairs = (line.partition(separator) for line in lines)
    return {key.strip(): value.strip() for key, _, value in pairs}


def stat_fields(process: int | str) -> list[str]:
    """What follows the name in /proc/PID/stat, so the state comes first. Empty if it is gone."""
    return read_text(f"/proc/{process}/stat").rpartition(")")[2].split()


def os_name(root: Path) -> str:
    found = re.search(
        r'^PRETTY_NAME="?([^"\n]*)', read_text(root / "usr/lib/os-release"), re.MULTILINE
    )
    return found[1] if found else ""


def unescaped(word: str) -> str:
    """In its lists of mounts the kernel writes a space, and the like, as an octal code."""
    return re.sub(r"\\([0-7]{3})", lambda code: chr(int(code[1], 8)), word)


def mounts() -> dict[Path, str]:
    """Each mount point's file system type."""
    found = {}
    for line in read_text("/proc/self/mounts").splitlines():
        _, point, kind = line.split()[:3]
        found[Path(unescaped(point))] = kind
    return found


def file_system_of(folder: Path) -> str | None:
    kinds = mounts()
    return next((kinds[point] for point in folder.parents if point in kinds), None)
