"""Ties processes together so that none outlives the campaign."""

from __future__ import annotations

import contextlib
import ctypes
import os
import signal
import time
from collections.abc import Iterator
from types import FrameType

from heptare.node.system.files import stat_fields

PR_SET_PDEATHSIG = 1
PR_SET_CHILD_SUBREAPER = 36
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class Stopped(BaseException):
    """A signal asked us to stop."""

    def __init__(self, number: int) -> None:
        super().__init__(signal.Signals(number).name)
        self.exit_status = 128 + number


def _prctl(option: int, value: int) -> None:
    ctypes.CDLL(None).prctl(option, *(ctypes.c_ulong(word) for word in (value, 0, 0, 0)))


def stop_on_signals() -> None:
    """Raise Stopped at the first signal, and ignore later ones, which would cut the clean-up."""

    def stop(number: int, _frame: FrameType | None) -> None:
        for stop_signal in STOP_SIGNALS:
            signal.signal(stop_signal, lambda *_: None)
        raise Stopped(number)

    for number in STOP_SIGNALS:
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup
            signal.signal(number, stop)


@contextlib.contextmanager
def uninterrupted() -> Iterator[None]:
    """Hold stop signals back until the block is over."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def stop_with_parent(parent: int) -> None:
    _prctl(PR_SET_PDEATHSIG, signal.SIGTERM)
    if os.getppid() != parent:
        raise Stopped(signal.SIGTERM)


def adopt_orphans() -> None:
    _prctl(PR_SET_CHILD_SUBREAPER, 1)


def _children() -> list[int]:
    return [
        int(name)
        for name in os.listdir("/proc")
        if name.isdigit() and stat_fields(name)[1:2] == [str(os.getpid())]
    ]


def end_orphans(grace_s: float = 0) -> None:
    """Kill and reap every child that is left after `grace_s`, and then their children."""
    kill_at = time.monotonic() + grace_s
    while (children := _children()) and time.monotonic() < kill_at + 10:
        for child in children:
            with contextlib.suppress(OSError):
                if os.waitpid(child, os.WNOHANG)[0] == 0 and time.monotonic() >= kill_at:
                    os.kill(child, signal.SIGKILL)
        time.sleep(0.02)
