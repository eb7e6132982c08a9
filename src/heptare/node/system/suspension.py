"""Notices that the job was suspended, whether by signals or by a cgroup's freezer.

A freezer sends no signal, and a gap in a heartbeat may only be a busy node. But the kernel breaks
off epoll_wait(2) for every stop and every freeze, and does not restart it: see signal(7). So a
thread that takes no signals sleeps in that call, and wakes with an error only after a suspension.
"""

from __future__ import annotations

import contextlib
import ctypes
import os
import select
import signal
import threading
from collections.abc import Iterator

from heptare.core.errors import HeptareError

EPOLL_EVENT_BYTES = 16


class SuspendedError(HeptareError):
    """What was just timed has a pause in it."""

    def __init__(
        self,
        cause: str = "the job was suspended",
        fix: str = "run it where nothing suspends jobs",
    ) -> None:
        super().__init__(cause, fix)


class _Sleeper(threading.Thread):
    def __init__(self, poller: int) -> None:
        super().__init__(daemon=True)
        self.going_to_sleep = threading.Event()
        self.interrupted = False
        self._poller = poller

    def run(self) -> None:
        signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        # Python's own epoll would make the call again, and say nothing.
        epoll_wait = ctypes.CDLL(None).epoll_wait
        event = ctypes.create_string_buffer(EPOLL_EVENT_BYTES)
        self.going_to_sleep.set()
        self.interrupted = epoll_wait(self._poller, event, 1, -1) < 0


@contextlib.contextmanager
def unsuspended() -> Iterator[None]:
    """Raise SuspendedError after the block, if this process was stopped or frozen during it."""
    woken, waker = os.pipe()
    with open(woken, "rb"), open(waker, "wb", buffering=0) as wake, select.epoll() as poller:
        poller.register(woken, select.EPOLLIN)
        sleeper = _Sleeper(poller.fileno())
        sleeper.start()
        try:
            sleeper.going_to_sleep.wait()
            yield
        finally:
            wake.write(b"\n")
            sleeper.join()
    if sleeper.interrupted:
        raise SuspendedError
