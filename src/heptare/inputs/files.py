"""From the command line's inputs to campaigns and files, within the limits."""

import gzip
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from heptare.core.errors import InputError
from heptare.core.spec import CAMPAIGN_FILE
from heptare.core.stored import GZIP_ERRORS, stored
from heptare.plan.suggestion import nearest

MAX_FILE_BYTES = 256 << 20
MAX_FILES = 100_000
MAX_FOLDER_DEPTH = 16
GZIP_MAGIC = b"\x1f\x8b"


@dataclass(frozen=True)
class Input:
    path: Path
    name: str | None = None

    @property
    def label(self) -> str:
        return self.name or printable(str(self.path))


def printable(text: str) -> str:
    """A control character in a name would act on the terminal, or end a row of a table."""
    return text if text.isprintable() else "".join(c if c.isprintable() else " " for c in text)


def parse_input(argument: str | os.PathLike[str]) -> Input:
    """FILE, or NAME=FILE. Either may hold a "=" of its own."""
    text = os.fspath(argument)
    splits = [(text[:at], text[at + 1 :]) for at, char in enumerate(text) if char == "="]
    for name, path in [("", text), *splits]:
        if path and os.path.exists(expanded := os.path.expanduser(path)):
            return Input(Path(expanded), printable(name).strip() or None)
    missing = Path(splits[-1][1] if splits else text)
    neighbours = os.listdir(missing.parent) if os.path.isdir(missing.parent) else []
    fix = "name a campaign, a file or a folder of files"
    if splits and any(char in missing.name for char in "*?"):
        fix = "the shell does not expand a pattern after NAME=: name the folder, or each file"
    raise InputError(
        f"there is no file or folder {missing}", nearest(missing.name, neighbours, fix)
    )


def is_campaign(path: Path) -> bool:
    return stored(path / CAMPAIGN_FILE) is not None


def walk(path: Path) -> list[Path]:
    """The campaigns and other files at or below `path`, without the hidden ones."""
    if path.name in (CAMPAIGN_FILE, f"{CAMPAIGN_FILE}.gz") and path.with_name("records").is_dir():
        return [path.parent]
    found = []
    for below in _below(path, 0, set()):
        found.append(below)
        if len(found) > MAX_FILES:
            raise InputError(f"{path} has over {MAX_FILES} files, the limit", "name a part of it")
    return found


def _below(path: Path, depth: int, seen: set[Path]) -> Iterator[Path]:
    if path.is_dir() and not os.access(path, os.R_OK | os.X_OK):
        raise InputError(f"you may not read the folder {path}", "run this as its owner, or as root")
    if not path.is_dir() or is_campaign(path):
        yield path
    elif depth > MAX_FOLDER_DEPTH:
        raise InputError(
            f"{path} lies over {MAX_FOLDER_DEPTH} folders deep, the limit", "name a deeper folder"
        )
    elif (real := path.resolve()) not in seen:
        seen.add(real)
        for entry in sorted(path.iterdir()):
            if not entry.name.startswith(".") and (entry.is_dir() or entry.is_file()):
                yield from _below(entry, depth + 1, seen)


def content_of(path: Path) -> bytes:
    too_large = InputError(
        f"{path} is over {MAX_FILE_BYTES >> 20} MB, the limit for one file",
        "split it, or leave it out",
    )
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise too_large
        with path.open("rb") as file:
            compressed = file.peek(2).startswith(GZIP_MAGIC)
            content = (gzip.open(file) if compressed else file).read(MAX_FILE_BYTES + 1)  # noqa: SIM115
    except GZIP_ERRORS as error:
        raise InputError(f"{path} is a damaged gzip file: {error}", "copy it again") from error
    except OSError as error:
        raise InputError(
            f"cannot read {path}: {error.strerror}", "check its permissions"
        ) from error
    if len(content) > MAX_FILE_BYTES:
        raise too_large
    return content
