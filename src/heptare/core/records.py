"""Writes and reads the record files, which are append-only JSON Lines, one for each attempt."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterator
from datetime import datetime, timezone
from pathlib import Path
from typing import Literal, cast, overload

from heptare.core.errors import InputError
from heptare.core.privacy import create_in
from heptare.core.record_types import (
    AnyRecord,
    ArmRecord,
    DoctorRecord,
    Header,
    Identity,
    NodeRecord,
    TrialRecord,
    UnavailableRecord,
    UnderKernel,
)
from heptare.core.redaction import REDACTOR
from heptare.core.stored import GZIP_ERRORS, open_stored

RECORD_FORMAT = 2
RECORDS_FOLDER = "records"
LOGS_FOLDER = "logs"

# The keys that hold words of the plan, or of another program.
TEXT_KEYS = (
    *("image", "command", "remedies", "cause", "fix", "checks"),
    *("failure", "notes", "lost_metrics", "attempts"),
)


def without_secrets(record: AnyRecord) -> AnyRecord:
    keys = (*TEXT_KEYS, "facts") if record["kind"] == "arm" else TEXT_KEYS
    hidden = {key: REDACTOR.data(value) for key, value in record.items() if value and key in keys}
    return cast(AnyRecord, {**record, **hidden})


def utc_now() -> str:
    return datetime.now(timezone.utc).isoformat(timespec="milliseconds")


class RecordWriter:
    """Writes the records of one attempt to its file, or to standard output if it has no folder."""

    def __init__(self, campaign_folder: Path | None, identity: Identity) -> None:
        self._identity = identity
        self._streaming = campaign_folder is None
        if campaign_folder is None:
            self.path, self._file = Path("standard output"), os.dup(1)
            return
        self.path = campaign_folder / RECORDS_FOLDER / f"{identity['attempt']}.jsonl"
        self._file = create_in(campaign_folder, self.path, os.O_EXCL | os.O_APPEND)

    def header(self, kernel: str = "") -> Header:
        """The keys with which a record begins, with the present time."""
        under: UnderKernel = {"kernel": kernel} if kernel else {}
        return {"format": RECORD_FORMAT, **self._identity, "time": utc_now(), **under}

    def write(self, record: AnyRecord, *, durable: bool = False) -> None:
        """Append one line, which begins with the format and the kind, and has no secrets."""
        ordered = {"format": record["format"], "kind": record["kind"], **without_secrets(record)}
        line = json.dumps(ordered, separators=(",", ":")).encode() + b"\n"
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
    """List them oldest first. A file's name starts with its time."""
    folder = campaign_folder / RECORDS_FOLDER
    return sorted([*folder.glob("*.jsonl"), *folder.glob("*.jsonl.gz")], key=str)


def read_records(
    path: Path, on_torn: Callable[[str], None], only: str | None = None
) -> Iterator[AnyRecord]:
    """Yield the records of one file. With `only`, lines of other kinds are not even parsed."""
    marker = f'"{only}"'.encode() if only else b""
    for number, line in enumerate(lines_of(path, on_torn), 1):
        record = record_in(line, path, number, on_torn) if marker in line else None
        if record and only in (None, record["kind"]):
            yield without_secrets(record)  # Format 1 recorded them.


@overload
def records_of(folder: Path, kind: Literal["node"]) -> Iterator[NodeRecord]: ...
@overload
def records_of(folder: Path, kind: Literal["arm"]) -> Iterator[ArmRecord]: ...
@overload
def records_of(folder: Path, kind: Literal["unavailable"]) -> Iterator[UnavailableRecord]: ...
@overload
def records_of(folder: Path, kind: Literal["trial"]) -> Iterator[TrialRecord]: ...
@overload
def records_of(folder: Path, kind: Literal["doctor"]) -> Iterator[DoctorRecord]: ...
def records_of(folder: Path, kind: str) -> Iterator[AnyRecord]:
    """Yield a campaign's records of one kind, oldest first. Torn lines are silently skipped."""
    for path in record_files(folder):
        yield from read_records(path, lambda _: None, kind)


def record_in(
    line: bytes, path: Path, number: int, on_torn: Callable[[str], None]
) -> AnyRecord | None:
    if b"{" not in line:  # Streamed records may follow the banner of a job wrapper.
        return None
    try:
        record: AnyRecord = json.loads(line)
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
