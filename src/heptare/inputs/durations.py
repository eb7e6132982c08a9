"""Durations as clocks and schedulers print them."""

import re

import pandas as pd

CLOCK = re.compile(r"(?:(\d+)[-+ ])?(?:(\d+):)?(\d+):([0-5]\d(?:[.,]\d+)?)")
# 1d 2h 3m, 73m26s, "1 day, 2:03:04" and PT1H2M. pandas reads far more, and some of it wrongly.
SPELT_OUT = re.compile(
    r"(?:\d+(?:[.,]\d+)? ?(?:days?|d|hours?|hr|h|minutes?|min|ms|m|seconds?|sec|s)"
    r"(?:,? |(?=\d)|$))+"
    r"|\d+ days?,? \d+:\d\d:\d\d(?:\.\d+)?|P(?:\d+D)?T(?:\d+H)?(?:\d+M)?(?:\d+(?:\.\d+)?S)?"
)


def spelt_out_s(text: str) -> float:
    """The seconds in a text that matches `SPELT_OUT`."""
    text = re.sub(r"(?<=\d),(?=\d)", ".", re.sub(r"(?<![a-z])d(?![a-z])", "D", text))
    return pd.Timedelta(text) / pd.Timedelta(seconds=1)


def clock_s(text: str) -> float:
    """The seconds in a text of the form [days-][hours:]minutes:seconds."""
    found = CLOCK.fullmatch(text.strip())
    if not found or (found[1] and not found[2]) or (found[2] and int(found[3]) > 59):
        raise ValueError(f"{text!r:.40} is not a duration")
    days, hours, minutes, seconds = (float(part.replace(",", ".")) for part in found.groups("0"))
    return 86400 * days + 3600 * hours + 60 * minutes + seconds
