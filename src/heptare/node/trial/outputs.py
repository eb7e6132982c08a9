"""The checksum of a trial's outputs. Only what the trial itself wrote gets one."""

from __future__ import annotations

import hashlib
import os
import time
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from heptare.core.errors import HeptareError
from heptare.core.spec import STANDARD_OUTPUT
from heptare.node.trial.slot import INPUT_AGE_S, Slot, stream_sha256
from heptare.node.trial.slot_logs import SlotLogs
from heptare.node.trial.work_files import BLOCK_BYTES, files_below, open_plain

EMPTY_CHECKSUM = hashlib.sha256().hexdigest()  # of a trial whose outputs are all empty
MAX_HOLE_BYTES = 16 << 30
FAR_AHEAD_S = 365 * 86400
NAME_A_FILE = "set the workload's output to a plain file that it writes in its working folder"
WRITE_IT = "see that the command writes it in this arm; unless it reads it too, take it from inputs"


class InvalidTrialError(HeptareError):
    """A workload has ended well, and its trial still does not count."""


@dataclass(frozen=True)
class _OldCopy:
    """An output that was there before the trial."""

    file: BinaryIO  # While it is open, no new file can get its inode number.
    digest: str

    @classmethod
    def of(cls, path: Path) -> _OldCopy:
        file = open_plain(path)
        digest = stream_sha256(file)
        # It is made older than the other inputs, so that make would build it again. Neither a read
        # nor a write moves an access time that lies ahead, but touch does.
        now = time.time()
        os.utime(path, (now + FAR_AHEAD_S, now - 2 * INPUT_AGE_S))
        return cls(file, digest)

    def was_only_touched(self, info: os.stat_result, digest: str) -> bool:
        same_file = os.path.samestat(info, os.fstat(self.file.fileno()))
        return same_file and digest == self.digest and info.st_atime_ns == info.st_mtime_ns


class Inputs:
    """What a work folder held before its trial.

    A time alone proves nothing, since gzip and tar give old times to the files that they write. So
    an input is known by its inode too, unless the folder has come back from a VM's disk.
    """

    def __init__(self, slot: Slot, outputs: list[str], *, keeps_inodes: bool) -> None:
        self._keeps_inodes = keeps_inodes
        self._made_at = time.time()
        self._old_copies = {
            name: _OldCopy.of(slot.work / name)
            for name in outputs
            if name != STANDARD_OUTPUT and os.path.isfile(slot.work / name)
        }
        self._identities = {self._identity(info) for _, info in files_below(slot.work)}

    def _identity(self, info: os.stat_result) -> int:
        """It is a single number, since each of hundreds of slots may have thousands of inputs."""
        return hash((info.st_ino if self._keeps_inodes else 0, info.st_size, int(info.st_mtime)))

    def include(self, info: os.stat_result) -> bool:
        """Whether that file is one of them, unchanged, under whatever name."""
        return self._identity(info) in self._identities

    def why_not_written(self, name: str, info: os.stat_result, digest: str) -> str | None:
        if self.include(info):
            return "it is an unchanged copy from the inputs"
        if name in self._old_copies and self._old_copies[name].was_only_touched(info, digest):
            return "it is the copy from the inputs, with only a new time"
        # A file's clock is coarse, and may be a file server's.
        if info.st_nlink > 1 and info.st_mtime < self._made_at - 2:
            return "it is a link to an older file"
        return None

    def close(self) -> None:
        for copy in self._old_copies.values():
            copy.file.close()


def checksum(slot: Slot, outputs: list[str], inputs: Inputs, logs: SlotLogs) -> str:
    """Return one checksum of all outputs, or raise InvalidTrialError."""
    digests = [
        _of_printed(logs) if name == STANDARD_OUTPUT else _of_file(slot, name, inputs)
        for name in outputs
    ]
    if len(digests) == 1 or set(digests) == {EMPTY_CHECKSUM}:
        return digests[0]
    return hashlib.sha256("".join(digests).encode()).hexdigest()


def _of_printed(logs: SlotLogs) -> str:
    try:
        return logs.stdout_sha256()
    except OSError as error:
        cause = f"cannot read the workload's standard output: {error.strerror}"
        raise InvalidTrialError(cause, NAME_A_FILE) from error


def _of_file(slot: Slot, name: str, inputs: Inputs) -> str:
    unwritten = f"the workload did not write its output {name}"
    try:
        info = os.stat(slot.work / name)  # This refuses a loop of links, or too long a chain.
        path = os.path.realpath(slot.work / name)
        if not path.startswith(f"{os.path.realpath(slot.path)}/"):
            raise InvalidTrialError(f"{unwritten}: it is a link to {path}", NAME_A_FILE)
        if info.st_size - info.st_blocks * BLOCK_BYTES > MAX_HOLE_BYTES:
            raise InvalidTrialError(f"{unwritten}: it is mostly one hole", NAME_A_FILE)
        with open_plain(path) as file:
            digest = stream_sha256(file)
    except FileNotFoundError as error:
        raise InvalidTrialError(f"{unwritten}: there is no such file", NAME_A_FILE) from error
    except PermissionError as error:
        fix = "have the command leave it readable for all, since an arm may run as another user"
        raise InvalidTrialError(f"cannot read the output {name}: {error.strerror}", fix) from error
    except OSError as error:
        cause = f"cannot read the output {name}: {error.strerror}"
        raise InvalidTrialError(cause, NAME_A_FILE) from error
    if reason := inputs.why_not_written(name, info, digest):
        raise InvalidTrialError(f"{unwritten}: {reason}", WRITE_IT)
    return digest
