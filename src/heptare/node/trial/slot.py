"""One slot's folder: the stopwatch's request, the logs and the workload's own work folder."""

from __future__ import annotations

import hashlib
import os
import shutil
import time
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from heptare.core.spec import Arm, Workload
from heptare.node.context import Context
from heptare.node.trial.environment import NO_IMAGE, ImageEnv
from heptare.node.trial.work_files import BLOCK_BYTES, files_below

STDOUT_LOG = "stdout.log"
LOGS = ("runtime.log", STDOUT_LOG, "stderr.log")
INPUT_AGE_S = 60  # so that a write changes an input's time, however coarse the clock is
FLUSH_FROM_BYTES = 1 << 20


@dataclass(frozen=True)
class Slot:
    path: Path

    @property
    def work(self) -> Path:
        return self.path / "work"

    @property
    def request(self) -> Path:
        """The file that tells the stopwatch what to run."""
        return self.path / "job"

    @property
    def metrics(self) -> Path:
        return self.path / "metrics"

    @property
    def orders(self) -> Path:
        return self.path / "orders"

    @property
    def replies(self) -> Path:
        return self.path / "replies"

    def make(self, *inputs: Path | str | None) -> None:
        self.work.mkdir(parents=True)
        for folder in filter(None, inputs):
            shutil.copytree(folder, self.work, copy_function=_copy_to_disk, dirs_exist_ok=True)
            self.work.chmod(0o777)
        # The inputs of a private campaign are closed to other users, so open their copies.
        for parent, folders, files in os.walk(self.work):
            for path in (Path(parent, name) for name in (*folders, *files)):
                mode = path.stat().st_mode
                path.chmod(mode | (0o555 if mode & 0o100 else 0o444))
        (self.path / "tmp").mkdir()
        # An arm may run under another user ID. The scratch folder above keeps other users out.
        for folder in (self.path, self.work, self.path / "tmp"):
            folder.chmod(0o777)
        for name in LOGS:  # They are ours, so that we may trim them.
            (self.path / name).touch()
            (self.path / name).chmod(0o666)

    def environment(
        self,
        context: Context,
        workload: Workload,
        arm: Arm,
        *,
        in_container: bool,
        image: ImageEnv = NO_IMAGE,
    ) -> dict[str, str]:
        """Later entries override earlier ones. None is from the shell that started heptare."""
        known = {**context.software, "in_container": "yes" if in_container else ""}
        return {
            **image.over_defaults(self.path),
            "HOME": str(self.work),
            "PWD": str(self.work),
            "TMPDIR": str(self.path / "tmp"),
            "OMP_NUM_THREADS": str(workload.cpus_per_slot),
            **({"HEPTARE_METRICS": str(self.metrics)} if workload.metrics else {}),
            **{name: value.format(**known) for name, value in workload.software_env.items()},
            **workload.env,
            **arm.env,
        }

    def write_request(self, command: list[str], env: dict[str, str], settings: list[str]) -> None:
        """`settings` are further entries; src/stopwatch/request.c reads them."""
        entries = [
            f"folder={self.work}",
            f"stdout={self.path / STDOUT_LOG}",
            f"stderr={self.path / 'stderr.log'}",
            *(f"argument={word}" for word in command),
            *(f"variable={name}={value}" for name, value in env.items()),
            *settings,
        ]
        self.request.write_bytes(b"".join(os.fsencode(entry) + b"\0" for entry in entries))
        self.request.chmod(0o644)

    def size_bytes(self) -> int:
        return sum(info.st_blocks * BLOCK_BYTES for _, info in files_below(self.path))


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return stream_sha256(file)


def stream_sha256(file: BinaryIO) -> str:
    digest = hashlib.sha256()
    while chunk := file.read(1 << 20):
        digest.update(chunk)
    return digest.hexdigest()


def _copy_to_disk(source: str, target: str) -> None:
    """The kernel would otherwise write a large copy back in the middle of the trial."""
    shutil.copy(source, target)
    then = time.time() - INPUT_AGE_S
    os.utime(target, (then, then))
    if os.path.getsize(target) >= FLUSH_FROM_BYTES:
        with open(target, "rb") as file:
            os.fsync(file)
