"""Reads the records that the scheduler plugins leave. HTCondor's users write their own."""

import re
import stat
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import Annotated, Literal

import msgspec

from heptare.core.errors import InputError
from heptare.core.messages import count, listed
from heptare.core.stored import GZIP_ERRORS, open_stored
from heptare.inputs.files import Input, printable, walk
from heptare.inputs.limits import check_trial_count
from heptare.inputs.measurements import Note

SPOOL_FORMAT = 1
START = b'{"format":'
MARK = re.compile(rb'\{"format":(\d+),"kind":"(?:step|task)","scheduler":')
MAX_LINE_BYTES = 1 << 16
Amount = Annotated[float, msgspec.Meta(ge=0, le=1e19)]
Count = Annotated[int, msgspec.Meta(ge=0, le=1 << 40)]


class Values(msgspec.Struct, gc=False):
    values: tuple[Amount]


class SelfReported(msgspec.Struct, gc=False):
    isolation: list[str]
    launch_failed: bool
    metrics: dict[str, Values]


class SurveySettings(msgspec.Struct):
    id: str
    baseline: str
    jobs: Annotated[int, msgspec.Meta(ge=1, le=1 << 40)]
    budget_pct: Amount
    shares: dict[str, Count]
    pilot_accounts: list[str]
    pilot_names: list[str]


class Entry(msgspec.Struct, tag_field="kind", gc=False, kw_only=True):
    format: Literal[1]
    scheduler: str
    recorded_by: str
    cluster: str
    job: str
    step: str
    host: str
    arm: str
    chosen_by: str
    user: Count
    attempt: Count
    time: Annotated[datetime, msgspec.Meta(tz=True)]
    partition: str
    account: str
    name: str
    limit_s: Annotated[int, msgspec.Meta(ge=-(1 << 40), le=1 << 40)]
    tasks: Count
    boot_id: str
    node_type: str
    emulated: bool
    spool_pct: int
    # HTCondor's only. A job that makes checkpoints has several segments in one attempt.
    segment: str = ""
    slot: str = ""


class Step(Entry, tag="step"):
    survey: SurveySettings | None = None


class Task(Entry, tag="task"):
    task: Count
    exit_code: int
    signal: int
    time_limit: bool
    metrics: dict[Literal["wall_s"], Values]
    self_reported: SelfReported
    checkpoint: bool = False


_decode = msgspec.json.Decoder(Step | Task).decode


def spool_files(inputs: Sequence[Input]) -> list[Path]:
    """The files of records, or an empty list if the inputs are no spools."""
    found = {given: walk(given.path) for given in inputs}
    candidates = {
        given: [path for path in paths if path == given.path or ".jsonl" in path.name]
        for given, paths in found.items()
    }
    spools = [given for given, paths in candidates.items() if any(map(_is_spool, paths))]
    if not spools:
        for given in (given for given in inputs if not found[given]):
            if (given.path / "slurm").is_dir() or (given.path / "htcondor").is_dir():
                raise InputError(f"{given.path} holds no records yet", "wait for an isolated job")
        return []
    for given in inputs:
        if given.name:
            raise InputError("records of jobs name their own arms", f'leave out "{given.name}="')
        if given not in spools and any(path.stat().st_size for path in found[given]):
            cause = f"{spools[0].path} holds records of real jobs, and {given.path} does not"
            raise InputError(cause, "analyze each on its own")
    return list(
        dict.fromkeys(path for given in spools for path in candidates[given] if path.is_file())
    )


def _is_spool(path: Path) -> bool:
    if not path.is_file():
        return False
    try:
        with open_stored(path) as file:
            return MARK.search(file.read(4096)) is not None
    except (OSError, *GZIP_ERRORS):
        return False


def read_entries(paths: list[Path]) -> tuple[list[Step | Task], list[Note]]:
    entries: list[Step | Task] = []
    skipped: Counter[Path] = Counter()
    for path in paths:
        for entry in _entries_of(path):
            if entry:
                entries.append(entry)
                check_trial_count(len(entries), path)
            else:
                skipped[path] += 1
    text = (
        f"Skipped {count(skipped.total(), 'line')} of {printable(listed(skipped, 3))}: damaged, "
        "or not the writer's own."
    )
    return entries, [Note("damaged", text)] if skipped else []


def _entries_of(path: Path) -> Iterator[Step | Task | None]:
    """Yields None for a line that does not count."""
    public = bool(path.parent.stat().st_mode & stat.S_ISVTX)
    users = path.parent.name == "htcondor"
    if users and path.is_symlink():
        yield None
        return
    owner = path.stat().st_uid if users and public else None
    try:
        with open_stored(path) as file:
            while line := file.readline(MAX_LINE_BYTES):
                # A full disk leaves half a record, and the next one follows on its line.
                *torn, last = line.split(START)[1:] or [line]
                yield from [None] * len(torn)
                if line.strip():
                    entry = _entry(START + last, path, trusted=not users)
                    yield _as_users(entry, owner) if entry and users else entry
    except GZIP_ERRORS:
        yield None


def _entry(line: bytes, path: Path, *, trusted: bool) -> Step | Task | None:
    try:
        entry: Step | Task = _decode(line.decode(errors="replace"))
    except (ValueError, RecursionError):
        if trusted and (found := MARK.match(line)) and int(found[1]) > SPOOL_FORMAT:
            cause = f"{path} has record format {int(found[1])}, and this heptare reads"
            raise InputError(f"{cause} {SPOOL_FORMAT}", "upgrade heptare") from None
        return None
    return entry if isinstance(entry, Step) or entry.metrics else None


def _as_users(entry: Step | Task, owner: int | None) -> Step | Task | None:
    """Root's files are a copy that lost its owners."""
    entry.recorded_by = "user"
    return entry if entry.scheduler == "htcondor" and owner in (None, 0, entry.user) else None
