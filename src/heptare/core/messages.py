"""Progress and warnings, on standard error."""

from __future__ import annotations

import contextlib
import os
import sys
import time
from collections.abc import Iterable

from heptare.core.redaction import REDACTOR


def say(text: str) -> None:
    """Print a line, without secrets.

    A closed terminal or a full disk under the log does not stop a campaign.
    """
    erase = "\r\x1b[K" if os.isatty(2) else ""
    with contextlib.suppress(OSError):
        sys.stderr.write(f"{erase}{REDACTOR.text(text)}\n")
        sys.stderr.flush()


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(seconds, 1):.0f} s"
    if seconds < 5400:
        return f"{seconds / 60:.0f} min"
    if seconds < 72 * 3600:
        return f"{seconds / 3600:.1f} h"
    return f"{seconds / 86400:.1f} days"


def job_length(seconds: float) -> str:
    """Like `duration`, but a short job keeps two digits."""
    return duration(seconds) if seconds >= 10 else f"{seconds:.2g} s"


def count(number: int, noun: str) -> str:
    return f"{number} {noun}" + ("" if number == 1 else "s")


def listed(names: Iterable[object], most: int = 8) -> str:
    words = [str(name) for name in names]
    if len(words) > most:
        words[most - 1 :] = [f"{len(words) - most + 1} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


class ProgressLine:
    """One line, redrawn between trials only: each second on a terminal, each 30 s in a log."""

    def __init__(self) -> None:
        self._terminal = os.isatty(2)
        self._drawn = -float("inf")

    def show(self, text: str) -> None:
        if time.monotonic() - self._drawn < (1 if self._terminal else 30):
            return
        self._drawn = time.monotonic()
        if not self._terminal:
            say(text)
            return
        with contextlib.suppress(OSError):
            width = os.get_terminal_size(2).columns or 80
            sys.stderr.write(f"\r\x1b[K{text[: width - 1]}")
            sys.stderr.flush()
