"""Durations as clocks and schedulers print them."""

import re

CLOCK = re.compile(r"(?:(\d+)[-+ ])?(?:(\d+):)?(\d+):([0-5]\d(?:[.,]\d+)?)")


def clock_s(text: str) -> float:
    """[days-][hours:]minutes:seconds"""
    found = CLOCK.fullmatch(text.strip())
    if not found or (found[1] and not found[2]) or (found[2] and int(found[3]) > 59):
        raise ValueError(f"{text!r:.40} is not a duration")
    days, hours, minutes, seconds = (float(part.replace(",", ".")) for part in found.groups("0"))
    return 86400 * days + 3600 * hours + 60 * minutes + seconds
