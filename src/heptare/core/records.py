"""The record files: JSON Lines, one file per attempt, append-only. docs/formats.md has the keys."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterator
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from heptare.core.errors import InputError
from heptare.core.privacy import create_in
from heptare.core.redaction import REDACTOR
from heptare.core.stored import GZIP_ERRORS, open_stored

RECORD_FORMAT = 2
RECORDS_FOLDER = "records"
LOGS_FOLDER = "logs"

# The keys that hold words of the plan, or of another program.
TEXT_KEYS = (
    *("image", "command", "remedies", "cause", "fix", "checks"),
    *("failure", "notes", "lost_metrics"),
)

Record = dict[str, Any]


def without_secrets(record: Record) -> Record:
    keys = (*TEXT_KEYS, "facts") if record["kind"] == "arm" else TEXT_KEYS
    return {**record, **{key: REDACTOR.data(record[key]) for key in keys if record.get(key)}}


def utc_now() -> str:
    return datetime.now(timezone.utc).isoformat(timespec="milliseconds")


class RecordWriter:
    """Writes one attempt's file, or with no folder standard output. Every line has `identity`."""

    def __init__(self, campaign_folder: Path | None, identity: Record) -> None:
        self._identity = identity
        self._streaming = campaign_folder is None
        if campaign_folder is None:
            self.path, self._file = Path("standard output"), os.dup(1)
            return
        self.path = campaign_folder / RECORDS_FOLDER / f"{identity['attempt']}.jsonl"
        self._file = create_in(campaign_folder, self.path, os.O_EXCL | os.O_APPEND)

    def write(self, kind: str, fields: Record, *, durable: bool = False) -> None:
        record = {"format": RECORD_FORMAT, "kind": kind, **self._identity, "time": utc_now()}
        record = without_secrets({**record, **fields})
        line = json.dumps(record, separators=(",", ":")).encode() + b"\n"
        try:
            while line:
                line = line[os.write(self._file, line) :]
            if durable and not self._streaming:
                os.fsync(self._file)
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(self.path)) from error

    def close(self) -> None:
        os.close(self._file)


def record_files(campaign_folder: Path) -> list[Path]:
    """Oldest first: a file's name starts with its time."""
    folder = campaign_folder / RECORDS_FOLDER
    return sorted([*folder.glob("*.jsonl"), *folder.glob("*.jsonl.gz")], key=str)


def read_records(
    path: Path, on_torn: Callable[[str], None], only: str | None = None
) -> Iterator[Record]:
    """The records of one file; with `only`, those of that kind, and others are not parsed."""
    marker = f'"{only}"'.encode() if only else b""
    for number, line in enumerate(lines_of(path, on_torn), 1):
        record = record_in(line, path, number, on_torn) if marker in line else None
        if record and only in (None, record["kind"]):
            yield without_secrets(record)  # An older release recorded them.


def records_of(campaign_folder: Path, kind: str) -> Iterator[Record]:
    """Those of one kind in all files, oldest first. A torn line is passed over in silence."""
    for path in record_files(campaign_folder):
        yield from read_records(path, lambda _: None, kind)


def record_in(
    line: bytes, path: Path, number: int, on_torn: Callable[[str], None]
) -> Record | None:
    if b"{" not in line:  # a job wrapper's banner, where records were streamed
        return None
    try:
        record: Record = json.loads(line)
        version, _ = int(record["format"]), record["kind"]
    except (ValueError, KeyError, TypeError, RecursionError):
        on_torn(f"{path}, line {number}: not a whole record, skipped")
        return None
    if version > RECORD_FORMAT:
        raise InputError(
            f"{path} has record format {version}, and this heptare reads {RECORD_FORMAT}",
            "upgrade heptare",
        )
    return record


def lines_of(path: Path, on_torn: Callable[[str], None]) -> Iterator[bytes]:
    try:
        with open_stored(path) as lines:
            yield from lines
    except GZIP_ERRORS as error:
        on_torn(f"{path}: {error}; the rest is skipped")
