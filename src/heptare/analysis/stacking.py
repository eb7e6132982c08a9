"""What an arm and a later kernel cost together. The table judges each of them alone."""

import math

import pandas as pd

from heptare.analysis.at_best_count import rows_at_best_counts
from heptare.analysis.comparison import Comparison
from heptare.analysis.headlines import Answer
from heptare.analysis.rows import Headline, VerdictWord, as_table, rows_of
from heptare.analysis.slot_choice import SlotChoice


def with_their_kernels(
    answers: list[Answer], best_counts: list[SlotChoice], arms: Comparison
) -> pd.DataFrame:
    """Sets each arm under a later kernel against the baseline under the first.

    As with headlines, that is at the fullest load, and at a recommended slot count where the two
    are not known to fit together.
    """
    headlines = [row for answer in answers for row in rows_of(answer.headlines, Headline)]
    totals = _totals([row for row in headlines if not row["at_best_count"]], arms)
    at_best = [row for answer in answers for row in rows_at_best_counts(answer, best_counts)]
    for slots in dict.fromkeys(row["slots"] for row in at_best):
        of_count = _totals([row for row in at_best if row["slots"] == slots], arms)
        totals += [total for total in of_count if total["verdict"] != "within"]
    return as_table(totals, Headline)


def _totals(headlines: list[Headline], arms: Comparison) -> list[Headline]:
    """A profile's single settings are left out, since they only explain the profile's cost."""
    rows = [
        row
        for row in headlines
        if row["kernel"] not in arms.design.parts and not math.isnan(row["ci_high_pct"])
    ]
    # The arm is measured against the baseline under that kernel, so that row is the one to add.
    of_kernel = {(row["arm"], *_case(row)): row for row in rows if row["compares"] == "kernel"}
    return [
        _total(row, kernel, arms.budget_pct)
        for row in rows
        if row["compares"] == "arm" and (kernel := of_kernel.get((row["versus"], *_case(row))))
    ]


def _case(row: Headline) -> tuple[str, ...]:
    place = row["campaign"], row["node_type"], row["node"]
    return *place, row["kernel"], row["workload"], row["metric"]


def _total(arm: Headline, kernel: Headline, budget_pct: float) -> Headline:
    """The ends are those of both intervals at once, so they are further apart than they need be."""
    low_pct = _compounded(arm["ci_low_pct"], kernel["ci_low_pct"])
    high_pct = _compounded(arm["ci_high_pct"], kernel["ci_high_pct"])
    verdicts = {arm["verdict"], kernel["verdict"]}
    verdict: VerdictWord | None = "undecided"
    if None in verdicts:
        verdict = None
    elif low_pct > budget_pct:
        verdict = "over"
    elif high_pct < budget_pct and verdicts == {"within"}:
        verdict = "within"
    return Headline(
        compares="together",
        headline=True,
        campaign=arm["campaign"],
        node_type=arm["node_type"],
        node=arm["node"],
        workload=arm["workload"],
        metric=arm["metric"],
        unit=arm["unit"],
        kernel=arm["kernel"],
        arm=arm["arm"],
        slots=arm["slots"],
        versus=f"{arm['versus']} under {kernel['versus']}",
        overhead_pct=_compounded(arm["overhead_pct"], kernel["overhead_pct"]),
        ci_low_pct=low_pct,
        ci_high_pct=high_pct,
        verdict=verdict,
        withheld=None if verdict == "over" else arm["withheld"] or kernel["withheld"],
        emulated=arm["emulated"] or kernel["emulated"],
        without=arm["without"],
        at_best_count=arm["at_best_count"],
    )


def _compounded(first_pct: float, second_pct: float) -> float:
    return first_pct + second_pct + first_pct * second_pct / 100
