"""Reads what `stopwatch try` prints. src/stopwatch/try.h describes the lines."""

from __future__ import annotations

import os
import signal
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from heptare.core.abilities import FAILS, UNTRIED, WORKS

Outcome = Literal["works", "fails", "untried"]


@dataclass(frozen=True)
class Answer:
    outcome: Outcome
    detail: str = ""
    error: int = 0  # the errno of the call that failed
    cure: str = ""  # what would let it be tried, or work, where the try itself tells


def read_answers(printed: str, names: Iterable[str]) -> dict[str, Answer]:
    answers: dict[str, Answer] = {}
    steps: dict[str, str] = {}
    for line in printed.splitlines():
        name, _, rest = line.partition(" ")
        kind, _, text = rest.partition(" ")
        if kind == "step":
            steps[name] = text
        elif answer := _answer(kind, text, steps.get(name)):
            answers.setdefault(name, answer)
    return {name: answers.get(name, Answer(UNTRIED, "the try gave no answer")) for name in names}


def _answer(kind: str, text: str, step: str | None) -> Answer | None:
    """A try that hangs may only have met a busy node, and so has shown nothing."""
    for outcome in (WORKS, FAILS, UNTRIED):
        if kind == outcome:
            return Answer(outcome, text)
    if not text.isdecimal():
        return None
    number = int(text)
    if kind == "error":
        return Answer(FAILS, f"cannot {step}: {os.strerror(number)}", number)
    if kind == "signal" and number == signal.SIGSYS and step:
        return Answer(FAILS, f"cannot {step}: a seccomp filter kills the process")
    if kind == "signal":
        return Answer(UNTRIED, f"signal {number} ended the try")
    if kind == "late":
        return Answer(UNTRIED, f"the try did not end within {number} s")
    return None
