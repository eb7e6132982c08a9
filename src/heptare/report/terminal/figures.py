"""Numbers as people read them. What does not apply is empty."""

import math

from heptare.report.terminal.layout import Row


def seconds(value: float) -> str:
    if math.isnan(value):
        return ""
    if value < 1:
        return f"{value * 1e3:.{2 if value < 0.1 else 1}f} ms"
    return f"{value:.{3 if value < 10 else 2 if value < 1000 else 0}f} s"


def percent(value: float) -> str:
    return "" if math.isnan(value) else f"{value:+z.{2 if abs(value) < 1000 else 0}f}%"


def percent_interval(row: Row) -> str:
    low, high = percent(row["ci_low_pct"]), percent(row["ci_high_pct"])
    return f"{low} to {high}" if low else ""


def difference_ms(row: Row) -> str:
    """With half the width of its interval, to as many digits as that warrants."""
    value, half = row["difference"] * 1e3, (row["difference_high"] - row["difference"]) * 1e3
    digits = 0 if half >= 3 or abs(value) >= 1000 else 2 if 0 < half < 0.1 else 1
    return f"{value:+z.{digits}f}" + ("" if math.isnan(half) else f" +/-{half:.{digits}f}")
