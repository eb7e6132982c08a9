"""Writes a shipped plan or macro, and the files that it needs. It never overwrites one."""

import contextlib
import os
from pathlib import Path

from heptare.core.errors import InputError
from heptare.core.whole_files import write_whole
from heptare.plan.catalogue import needed_by
from heptare.plan.template import site_plan

SITE_PLAN = "site.toml"


def text_of(source: Path) -> str:
    return site_plan() if source.name == SITE_PLAN else source.read_text(encoding="utf-8")


def hand_out(source: Path, file: Path) -> list[Path]:
    """Write all files or none, and return those that were written beside `file`."""
    if os.path.lexists(file):
        raise InputError(f"{file} exists", "name another FILE as the command's last word")
    if source.suffix == ".C" and file.name != source.name:
        raise InputError(
            f"ROOT runs the function that has the file's name, so {file.name} would not start",
            f"keep the name, in any folder: {file.parent / source.name}",
        )
    others = {}
    for place, path in needed_by(source).items():
        target, content = file.parent / place, path.read_bytes()
        if target == file or (os.path.lexists(target) and not _holds(target, content)):
            raise InputError(
                f"{source.name} needs its own {place}, and {target} is taken",
                "move that away, or name a FILE in another folder",
            )
        if not target.exists():
            others[target] = content
    with contextlib.ExitStack() as undo:
        for target, content in {file: text_of(source).encode(), **others}.items():
            if target != file:
                _make_folder(target.parent, undo)
            write_whole(target, content)
            undo.callback(target.unlink)
        undo.pop_all()
    return list(others)


def _holds(path: Path, content: bytes) -> bool:
    return path.is_file() and path.stat().st_size == len(content) and path.read_bytes() == content


def _make_folder(folder: Path, undo: contextlib.ExitStack) -> None:
    if not folder.is_dir():
        _make_folder(folder.parent, undo)
        folder.mkdir()
        undo.callback(folder.rmdir)
