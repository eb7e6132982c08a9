"""Makes a campaign's folder, and never over another one."""

import contextlib
import fcntl
import json
import os
import shlex
import shutil
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from heptare.batch.zipapp import WORKER_FILE, write_worker
from heptare.node.errors import HeptareError, InputError
from heptare.node.records import record_files
from heptare.node.spec import CAMPAIGN_FILE

if TYPE_CHECKING:  # `status` and `cancel` read no plan, and need not wait for pydantic
    from heptare.plan.resolve import ResolvedPlan

PLAN_COPY = "plan.toml"
LOCK_FILE = ".lock"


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
    own = [folder / CAMPAIGN_FILE, folder / WORKER_FILE, folder / PLAN_COPY, *record_files(folder)]
    if output.exists() and any(path.exists() and output.samefile(path) for path in own):
        raise InputError(f"{output} is part of the campaign", "choose another --output")


def create(folder: Path, plan: "ResolvedPlan") -> bool:
    """Whether the folder itself is new. `campaign.json` comes last, so one that has it is whole."""
    check_unused(folder)
    new = not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with (folder / PLAN_COPY).open("xb") as copy:  # of two runs at once, one gets this far
            copy.write(plan.text)
    except FileExistsError:
        check_unused(folder)
        raise
    try:
        write_worker(folder / WORKER_FILE)
        for name, inputs in plan.inputs.items():
            for target, source in inputs.items():
                _copy(source, folder / name / target, folder)
        partial = folder / f".{CAMPAIGN_FILE}"
        partial.write_text(json.dumps(asdict(plan.campaign), indent=1) + "\n")
        partial.rename(folder / CAMPAIGN_FILE)
    except BaseException:
        discard(folder, itself=new)
        raise
    return new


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
        shutil.copytree(source, target, ignore=campaigns, dirs_exist_ok=True)
    except shutil.Error as error:
        path, _, reason = error.args[0][0]
        raise InputError(f"cannot copy the input {path}: {reason}", "leave it out") from error


def discard(folder: Path, *, itself: bool) -> None:
    """Undo `create`, for a campaign that was refused before it measured anything."""
    for path in folder.iterdir():
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()
    if itself:
        folder.rmdir()


@contextlib.contextmanager
def exclusively(folder: Path, *, wait: bool = False) -> Iterator[None]:
    """Only one heptare at a time adds work to a campaign."""
    with (folder / LOCK_FILE).open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        except BlockingIOError as error:
            raise HeptareError(
                f"another heptare is working on {folder}",
                "wait for it to end, or stop it with `heptare cancel`",
            ) from error
        lock.truncate(0)
        os.write(lock.fileno(), f"{os.uname().nodename} {os.getpid()}".encode())
        try:
            yield
        finally:
            lock.truncate(0)


def working_process(folder: Path) -> tuple[str, int] | None:
    """The host and process ID of the heptare that holds the campaign."""
    with contextlib.suppress(OSError, ValueError), (folder / LOCK_FILE).open() as lock:
        host, pid = lock.read().split()
        try:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return host, int(pid)
    return None
