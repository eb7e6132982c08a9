"""The nearest valid name, for a mistyped one."""

import difflib
from collections.abc import Iterable


def closest(name: str, valid: Iterable[str]) -> str | None:
    by_lower_case = {known.lower(): known for known in valid}
    matches = difflib.get_close_matches(name.lower(), by_lower_case, n=1)
    return by_lower_case[matches[0]] if matches else None


def nearest(name: str, valid: Iterable[str], otherwise: str | None = None) -> str:
    """A fix that names the closest of `valid`, or else all of them."""
    names = list(valid)
    if match := closest(name, names):
        return f'did you mean "{match}"?'
    return otherwise or f"use one of {', '.join(names)}"
