"""Keeps what a workload and its runtime print from filling the scratch folder.

They write to plain files, as real jobs do, so no reader is in their way. A file that has outgrown
the cap is emptied under them. Its end is kept for messages, and its checksum if that is compared.
"""

from __future__ import annotations

import contextlib
import ctypes
import errno
import hashlib
import os
import time
from pathlib import Path
from typing import BinaryIO

from heptare.node.trial.slot import LOGS, STDOUT_LOG, Slot
from heptare.node.trial.work_files import BLOCK_BYTES, open_plain

MAX_LOG_BYTES = 32 << 20
MAX_UNREAD_BYTES = 2 << 30  # of a compared output that grows faster than it can be read
MAX_READ_BYTES = 256 << 20  # at one look, so that a time limit still holds
TAIL_BYTES = 16384
CHUNK_BYTES = 1 << 20
QUIET_PAUSE_S, FLOOD_PAUSE_S = 0.25, 0.01
FULL_LOOK_EVERY_S = 5.0
PUNCH_HOLE = 0x03  # FALLOC_FL_PUNCH_HOLE and FALLOC_FL_KEEP_SIZE


class SlotLogs:
    """`in_order` is false under a VM, whose cache writes a file's pages back in any order."""

    def __init__(self, slot: Slot, *, compared: bool, in_order: bool = True) -> None:
        self._paths = {name: str(slot.path / name) for name in LOGS}
        self._compared = compared
        self._in_order = in_order
        self._too_fast = False
        self._digest = hashlib.sha256()
        self._read_bytes = 0  # of standard output, which are in the digest
        self._cut_tails = dict.fromkeys(LOGS, b"")

    def trim(self) -> bool:
        """Cut the logs that are over the cap, and return whether there were any."""
        trimmed = False
        for name, path in self._paths.items():
            keeps_digest = name == STDOUT_LOG and self._compared and not self._too_fast
            with contextlib.suppress(OSError):
                info = os.lstat(path)
                if keeps_digest:
                    over = self._in_order and info.st_size - self._read_bytes > MAX_LOG_BYTES
                else:
                    over = min(info.st_size, info.st_blocks * BLOCK_BYTES) > MAX_LOG_BYTES
                if over:
                    with open_plain(path, writable=True) as file:
                        self._cut(name, file, info.st_size, keeps_digest=keeps_digest)
                    trimmed = True
        return trimmed

    def _cut(self, name: str, file: BinaryIO, size: int, *, keeps_digest: bool) -> None:
        if not keeps_digest:
            self._cut_tails[name] = _tail(file)
            file.truncate(0)  # The writers append, so they go on at the new end.
        elif size - self._read_bytes > MAX_UNREAD_BYTES:
            self._too_fast = True
        else:
            # Truncating would lose what is written meanwhile. A hole frees only what was read.
            self._read(file, min(size - TAIL_BYTES, self._read_bytes + MAX_READ_BYTES))
            start, length = ctypes.c_int64(0), ctypes.c_int64(self._read_bytes)
            ctypes.CDLL(None).fallocate(file.fileno(), PUNCH_HOLE, start, length)

    def _read(self, file: BinaryIO, end: int) -> None:
        file.seek(self._read_bytes)
        while chunk := file.read(min(CHUNK_BYTES, end - self._read_bytes)):
            self._digest.update(chunk)
            self._read_bytes += len(chunk)

    def stdout_sha256(self) -> str:
        """Return the checksum of all that was printed, or raise OSError if that is not known."""
        if self._too_fast:
            raise OSError(errno.EFBIG, "it grew faster than its checksum could be taken")
        with open_plain(self._paths[STDOUT_LOG]) as file:
            size = file.seek(0, os.SEEK_END)
            if size < self._read_bytes:
                raise OSError(errno.EINVAL, "the workload truncated it")
            self._read(file, size)
        return self._digest.hexdigest()

    def tails(self) -> dict[str, str]:
        tails = dict(self._cut_tails)
        for name, path in self._paths.items():
            with contextlib.suppress(OSError), open_plain(path) as file:
                tails[name] += _tail(file)
        return {name: tail[-TAIL_BYTES:].decode(errors="replace") for name, tail in tails.items()}


def _tail(file: BinaryIO) -> bytes:
    file.seek(max(0, file.seek(0, os.SEEK_END) - TAIL_BYTES))
    return file.read(TAIL_BYTES)


class LogWatch:
    """Trims the logs of one arm's copies. While the disk does not fill, a look is one call."""

    def __init__(self, folder: Path, logs: list[SlotLogs]) -> None:
        self.pause_s = QUIET_PAUSE_S
        self.trimming_s = 0.0  # while the copies ran
        self._folder = str(folder)
        self._logs = logs
        self._looked_at = self._fully_looked_at = time.monotonic()
        self._free_bytes: int | None = None  # at the last full look, or more since

    def look(self) -> None:
        """Trim the logs while the copies run, and count the time that this takes."""
        if self._trim():
            self.trimming_s += time.monotonic() - self._looked_at

    def look_between_turns(self, now: float) -> bool:
        """This costs no arm any time. Returns whether it trimmed a log."""
        return now - self._looked_at > self.pause_s and self._trim()

    def _trim(self) -> bool:
        self._looked_at = time.monotonic()
        if not self._may_have_grown():
            return False
        self._fully_looked_at = self._looked_at
        trimmed = [logs for logs in self._logs if logs.trim()]
        if trimmed:
            self.pause_s = FLOOD_PAUSE_S
        self._free_bytes = None if trimmed else self._free_now()
        return bool(trimmed)

    def _may_have_grown(self) -> bool:
        """Others may free what the logs take, so now and then the answer is yes anyway."""
        if self._free_bytes is None or self._looked_at - self._fully_looked_at > FULL_LOOK_EVERY_S:
            return True
        free_bytes = self._free_now()
        self._free_bytes = max(self._free_bytes, free_bytes)
        return self._free_bytes - free_bytes > MAX_LOG_BYTES // 4

    def _free_now(self) -> int:
        disk = os.statvfs(self._folder)
        return disk.f_bfree * disk.f_frsize
