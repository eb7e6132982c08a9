"""Units, as people write them in a header or after a number.

unit   = amount | rate
amount = time [per THING] | size | score
rate   = [size | THING] per [NUMBER] time [per THING]
"""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Unit:
    ending: str  # of a metric's name
    factor: float = 1.0  # to the unit of that ending
    clock_s: int | None = None  # what the last part of 1:13 counts, where the unit says so


SECONDS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
SIMPLE_UNITS = {
    r"s|sec(ond)?s?|h?h mm ss": Unit("s"),
    r"m?m ss": Unit("s", clock_s=1),
    r"h?h mm": Unit("s", clock_s=60),
    r"ms|(m|milli)sec(ond)?s?": Unit("ms"),
    r"us|(u|micro)sec(ond)?s?": Unit("us"),
    r"ns|(n|nano)sec(ond)?s?": Unit("ns"),
    r"m|min(ute)?s?": Unit("s", 60),
    r"h|hrs?|hours?": Unit("s", 3600),
    r"d|days?": Unit("s", 86400),
    r"weeks?": Unit("s", 7 * 86400),
    r"hz|fps": Unit("per_s"),
    r"khz": Unit("per_s", 1e3),
    r"iops": Unit("iops"),
    r"(hep)?score(23)?|hs(23|06)": Unit("score"),
}
SIZE = re.compile(r"(?i)(?:([kmgt])(i?))?(b|bytes?|bits?)")
DIVISOR = re.compile(r"([1-9]\d{0,17} )?\w+")  # as in "per 10 min"


def words_of(text: str) -> list[str]:
    """The words of a header or a unit. Every way to write a division becomes the word "per"."""
    text = re.sub("[\u00b5\u03bc]", "u", text)
    text = re.sub(r"\b(\w+)(\^?-1|\u207b\u00b9)(?!\w)", _inverted, text)
    text = re.sub(r"(?<![^\W_])([kKmMgGtT]i?)bps\b", r"\1bit/s", text).replace("Bps", "B/s")
    text = re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z])", " ", text).replace("/", " per ")
    text = re.sub(r"(?<=\w[ _])(pro|par|por|al|je|p)(?=[ _](s|se[ck]|min|h)\b)", "per", text)
    return [word if SIZE.fullmatch(word) else word.lower() for word in re.findall(r"[^\W_]+", text)]


def _inverted(power: re.Match[str]) -> str:
    return f"per {power[1]}" if time_unit(power[1]) else power[0]


def simple_unit(words: str, *, in_rate: bool = False) -> Unit | None:
    if size := SIZE.fullmatch(words):
        prefix, binary, base = size.groups("")
        factor = (1024 if binary else 1000) ** " kmgt".index(prefix.lower() or " ")
        # Gb/s are bits. People who write mb/s, or Mb of memory, mean bytes.
        bits = base.lower().startswith("bit") or (in_rate and base == "b" and prefix.isupper())
        return Unit("bytes", factor / 8 if bits else factor)
    return next((u for name, u in SIMPLE_UNITS.items() if re.fullmatch(name, words.lower())), None)


def time_unit(word: str) -> Unit | None:
    unit = simple_unit(word)
    return unit if unit and unit.ending in SECONDS else None


def unit_of(text: str) -> Unit | None:
    counted, *divisors = (part.split() for part in f" {' '.join(words_of(text))} ".split(" per "))
    for divisor in divisors:
        if DIVISOR.fullmatch(" ".join(divisor)) and (span := time_unit(divisor[-1])):
            span_s = span.factor * SECONDS[span.ending] * (int(divisor[0]) if divisor[1:] else 1)
            amount = simple_unit(" ".join(counted), in_rate=True)
            if not amount:
                return Unit("per_s", 1 / span_s)
            return Unit("bytes_per_s", amount.factor / span_s) if amount.ending == "bytes" else None
    unit = simple_unit(" ".join(counted))
    return None if divisors and unit and unit.ending == "bytes" else unit


def factor_between(given: Unit, ending: str) -> float | None:
    """None where the two measure different things."""
    if given.ending in SECONDS and ending in SECONDS:
        return given.factor * SECONDS[given.ending] / SECONDS[ending]
    return given.factor if given.ending == ending else None
