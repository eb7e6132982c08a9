"""One finding about a node."""

from __future__ import annotations

from dataclasses import dataclass

OK, WARNING, ABSENT, FAILED = "ok", "warning", "absent", "failed"


@dataclass(frozen=True)
class Check:
    name: str
    status: str
    text: str
    fix: str = ""  # for any status but OK
