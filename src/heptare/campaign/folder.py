"""Makes a campaign's folder, and never over another one."""

import contextlib
import errno
import fcntl
import json
import os
import shlex
import shutil
from collections.abc import Callable, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from heptare.batch.zipapp import WORKER_FILE, write_worker
from heptare.core import privacy
from heptare.core.errors import HeptareError, InputError
from heptare.core.records import record_files
from heptare.core.spec import CAMPAIGN_FILE
from heptare.core.stored import stored
from heptare.core.whole_files import copy_tree, discard, write_whole
from heptare.plan.edits import PLAN_COPY

if TYPE_CHECKING:  # `status` and `cancel` read no plan, and need not wait for pydantic.
    from heptare.plan.resolve import ResolvedPlan

LOCK_FILE = ".lock"
EXPLANATION_FILE = "explanation.json"


def resume_command(folder: Path) -> str:
    return f"heptare resume {shlex.quote(str(folder))}"


def check_unused(folder: Path) -> None:
    if (folder / CAMPAIGN_FILE).exists():
        raise InputError(
            f"{folder} already holds a campaign, and heptare never overwrites one",
            f"choose another --out, or continue it with `{resume_command(folder)}`",
        )
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} exists and is not an empty folder", "choose another --out")


def check_not_part_of(folder: Path, output: Path) -> None:
    parts = [
        folder / CAMPAIGN_FILE,
        folder / WORKER_FILE,
        folder / PLAN_COPY,
        *record_files(folder),
    ]
    if output.exists() and any(path.exists() and output.samefile(path) for path in parts):
        raise InputError(f"{output} is part of the campaign", "choose another --output")


def create(folder: Path, plan: "ResolvedPlan") -> bool:
    """Write the campaign, and return whether its folder is new.

    `campaign.json` comes last, so a folder that has it is whole.
    """
    check_unused(folder)
    new = not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    closed = privacy.closed_by(plan.path, folder)
    privacy.close(folder, closed)
    try:
        with open(folder / PLAN_COPY, "xb", opener=_opener(closed)) as copy:
            copy.write(plan.text)
        write_worker(folder / WORKER_FILE)
        for name, inputs in plan.inputs.items():
            for target, source in inputs.items():
                _copy(source, folder / name / target, folder)
        privacy.close_all(folder, closed)
        resolved = json.dumps(asdict(plan.campaign), indent=1)
        write_whole(folder / CAMPAIGN_FILE, f"{resolved}\n".encode(), closed)
    except BaseException as error:
        if isinstance(error, OSError):
            if error.errno == errno.EEXIST and error.filename == str(folder / PLAN_COPY):
                check_unused(folder)  # Of two runs at once, the other has come first.
                raise
            error.filename = error.filename or str(folder)
        discard(folder, itself=new)
        raise
    return new


def _opener(closed: int) -> Callable[[str, int], int]:
    return lambda path, flags: os.open(path, flags, 0o666 & ~closed)


@contextlib.contextmanager
def holding_campaigns(folder: Path, plan: "ResolvedPlan") -> Iterator[None]:
    """Make a folder for campaigns and their results, which is as private as the plan."""
    new = not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    closed = privacy.closed_by(plan.path, folder)
    privacy.close(folder, closed)
    try:
        yield
    except OSError as error:
        error.filename = error.filename or str(folder)
        discard(folder, itself=False)  # What it holds may be cut.
        raise
    finally:
        privacy.close_all(folder, closed)
        if new and not any(folder.iterdir()):
            folder.rmdir()


def _copy(source: Path, target: Path, campaign_folder: Path) -> None:
    def campaigns(parent: str, names: list[str]) -> list[str]:
        paths = (Path(parent, name) for name in names)
        ours = campaign_folder.resolve()
        return [p.name for p in paths if p.resolve() == ours or (p / WORKER_FILE).exists()]

    target.parent.mkdir(parents=True, exist_ok=True)
    if not source.is_dir():
        shutil.copy(source, target)
        return
    try:
        copy_tree(source, target, campaigns)
    except shutil.Error as error:
        path, _, reason = error.args[0][0]
        raise InputError(f"cannot copy the input {path}: {reason}", "leave it out") from error


@contextlib.contextmanager
def exclusively(folder: Path, *, wait: bool = False) -> Iterator[None]:
    """Only one heptare at a time adds work to a campaign."""
    with privacy.append_in(folder, folder / LOCK_FILE) as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        except BlockingIOError as error:
            raise HeptareError(
                f"another heptare is working on {folder}",
                "wait for it to end, or stop it with `heptare cancel`",
            ) from error
        lock.truncate(0)
        try:
            os.write(lock.fileno(), f"{os.uname().nodename} {os.getpid()}".encode())
            yield
        except OSError as error:
            error.filename = error.filename or str(folder)  # A failed write names no file.
            raise
        finally:
            lock.truncate(0)
            keep_private(folder)


def keep_private(folder: Path) -> None:
    privacy.close_all(folder, privacy.closed_in(folder))


def closed_at(path: Path) -> int:
    """Return the permission bits that a report must lack there. Only campaigns close any."""
    closed = 0
    for folder in Path(os.path.realpath(path)).parents:
        if stored(folder / CAMPAIGN_FILE) or (folder / EXPLANATION_FILE).exists():
            closed |= privacy.closed_in(folder)
    return closed


def working_process(folder: Path) -> tuple[str, int] | None:
    """Return the host and process ID of the heptare that holds the campaign."""
    with contextlib.suppress(OSError, ValueError), (folder / LOCK_FILE).open() as lock:
        host, pid = lock.read().split()
        try:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return host, int(pid)
    return None
