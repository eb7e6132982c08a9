"""Numbers and verdicts as people read them. What does not apply is empty."""

import math

from heptare.analysis.result import Result
from heptare.analysis.rows import Row
from heptare.core.messages import count
from heptare.inputs.doubts import Doubt
from heptare.report.document import Cells, Verdict

MANY = 100  # beyond this, a forecast of further rounds is too rough to print
JUDGEMENT = ["overhead", "95% interval"]
STOPS_PILOTS = "but stops pilots"


def number(value: float) -> str:
    """Rounds to four digits, but keeps all that stand before the point."""
    if not 1e-6 <= abs(value) < 1e12:
        return f"{value:.4g}"
    return f"{value:.{max(3 - math.floor(math.log10(abs(value))), 0)}f}"


def amount(value: float, unit: str) -> str:
    if math.isnan(value):
        return ""
    if unit == "s" and 0 < value < 1:
        return f"{number(value * 1e3)} ms"
    if unit == "ns" and value >= 1e4:
        return f"{number(value / 1e3)} us"
    if unit in ("bytes", "bytes/s"):
        return f"{number(value / 1e6)} MB{unit.removeprefix('bytes')}"
    return number(value) + {"score": "", "1/s": "/s"}.get(unit, f" {unit}")


def without_unit(metric: str) -> str:
    """A built-in workload's metric, for a table that has the unit elsewhere."""
    return metric.removesuffix("_ns").replace("_bytes_per_s", " rate")


def percent(value: float) -> str:
    return "" if math.isnan(value) else f"{value:+z.{2 if abs(value) < 1000 else 0}f}%"


def interval(low: float, high: float) -> str:
    return "" if math.isnan(low) else f"{percent(low)} to {percent(high)}"


def with_margin(value: float, margin: float) -> str:
    """Shows as many digits as half the interval's width warrants."""
    digits = 0 if margin >= 3 or abs(value) >= 1000 else 2 if 0 < margin < 0.1 else 1
    return f"{value:+z.{digits}f}" + ("" if math.isnan(margin) else f" +/-{margin:.{digits}f}")


def judgement(row: Row, result: Result) -> Cells:
    """The overhead, its interval and the verdict."""
    span = interval(row["ci_low_pct"], row["ci_high_pct"])
    remark = STOPS_PILOTS if misleads(row, result) else _remark(row, result)
    return [percent(row["overhead_pct"]), span, Verdict(row["verdict"] or "", remark)]


def misleads(row: Row, result: Result) -> bool:
    """Whether the row is within, and yet about a choice that the site cannot make."""
    return row["verdict"] == "within" and result.breakage.stops_pilots_in(row)


def figures_alone(row: Row, result: Result) -> Cells:
    """A trial that only serves a projection gets no verdict, but its flaws are still named."""
    flawed = row["invalid"] or math.isnan(row["overhead_pct"])
    span = interval(row["ci_low_pct"], row["ci_high_pct"])
    return [percent(row["overhead_pct"]), span, Verdict("", _remark(row, result) if flawed else "")]


def rounds_to_decide(row: Row, result: Result) -> int | None:
    """The total that `heptare resume --rounds` would need, if the row comes from one campaign."""
    measurements, more = result.measurements, row["more_needed"]
    if len(measurements.origins) != 1 or len(measurements.paths) != 1:
        return None
    if more is None or more > MANY or row["replicated_by"] != "round":
        return None
    trials = result.trials
    return int(trials.loc[trials["workload"] == row["workload"], "round"].nunique() + more)


def _remark(row: Row, result: Result) -> str:
    unit, more, withheld = row["replicated_by"], row["more_needed"], row["withheld"]
    unit = "run" if unit == "round" and row["pairs"] is None else unit
    if row["invalid"]:
        return f"{row['invalid']} invalid" if row["n"] else "no figure: no valid trial"
    if not row["n"] and withheld:
        return withheld
    if math.isnan(row["overhead_pct"]):
        if not math.isnan(row["difference"]):
            return "no figure: divides by 0"
        return "no figure: no valid pair" if unit else "nothing to compare with"
    if math.isnan(row["ci_low_pct"]) and row["withheld_by"] is not Doubt.EMULATED:
        return f"none from one {unit}"
    if withheld:
        return withheld if row["verdict"] else f"none: {withheld}"
    if more is None:
        return ""
    if rounds := rounds_to_decide(row, result):
        return f"try resume --rounds {rounds}"
    return "needs " + (
        f"~{count(more, f'more {unit}')}" if more <= MANY else f"over {MANY} {unit}s"
    )
