"""What an arm and a later kernel cost together. Each was judged alone."""

import math
from dataclasses import dataclass

from heptare.analysis.rows import Headline


@dataclass(frozen=True, kw_only=True)
class Total:
    """Against the baseline under the first kernel, in the worst case.

    The ends are those of both intervals at once, so they are further apart than they need be.
    """

    overhead_pct: float
    low_pct: float
    high_pct: float


def total_of(arm_rows: list[Headline], kernel_rows: list[Headline]) -> Total | None:
    """Returns None unless the kernel has a figure for each of the arm's cases."""
    # The arm is measured against the baseline under that kernel, so that row is the one to add.
    of_kernel = {(row["arm"], *_case(row)): row for row in kernel_rows}
    totals = []
    for row in arm_rows:
        kernel = of_kernel.get((row["versus"], *_case(row)))
        if kernel is None or math.isnan(row["ci_high_pct"] + kernel["ci_high_pct"]):
            return None
        totals.append(
            Total(
                overhead_pct=_compounded(row["overhead_pct"], kernel["overhead_pct"]),
                low_pct=_compounded(row["ci_low_pct"], kernel["ci_low_pct"]),
                high_pct=_compounded(row["ci_high_pct"], kernel["ci_high_pct"]),
            )
        )
    return Total(
        overhead_pct=max(total.overhead_pct for total in totals),
        low_pct=max(total.low_pct for total in totals),
        high_pct=max(total.high_pct for total in totals),
    )


def _case(row: Headline) -> tuple[str, ...]:
    return row["kernel"], row["workload"], row["metric"], row["node_type"], row["node"]


def _compounded(first_pct: float, second_pct: float) -> float:
    return first_pct + second_pct + first_pct * second_pct / 100
