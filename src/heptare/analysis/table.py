"""The overhead table: one row per workload, metric, kernel, arm and slot count."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd

from heptare.analysis.estimate import Estimate
from heptare.analysis.pairs import Contrast, paired, unpaired

POOLED = "all"
EXTRAPOLATED = "projected_s"  # from one workload size, so it gets no verdict
COLUMNS = [
    *("workload", "metric", "unit", "kernel", "arm", "slots", "versus", "n", "mean"),
    *("overhead_pct", "ci_low_pct", "ci_high_pct", "verdict"),
    *("difference", "difference_low", "difference_high"),
    *("invalid", "pairs", "replicated_by", "more_needed"),
]

Row = dict[str, Any]


@dataclass(frozen=True)
class Comparison:
    baseline: str
    budget_pct: float
    arms: list[str]  # in the order of the table
    unpaired: list[str]  # those that shared no block with the baseline
    failed_warmup: set[str]  # somewhere, though they may have run elsewhere
    first_rounds: int | None  # where these decided how many more there would be


def overhead_table(
    trials: pd.DataFrame, metric_units: dict[str, str], comparison: Comparison
) -> pd.DataFrame:
    rows = []
    for (workload, kernel), group in trials.groupby(["workload", "kernel"], sort=False):
        for metric, unit in metric_units.items():
            if metric == "wall_s" or (metric in group and group[metric].notna().any()):
                labels = {"workload": workload, "metric": metric, "unit": unit, "kernel": kernel}
                rows += [{**labels, **row} for row in _metric_rows(group, metric, comparison)]
    counts = dict.fromkeys(["n", "invalid", "pairs", "more_needed"], "Int64")
    return pd.DataFrame(rows, columns=COLUMNS).astype(counts)


def verdict(overhead: Estimate, budget_pct: float, *, may_be_within: bool) -> str | None:
    if math.isnan(overhead.low):
        return None
    if overhead.low > budget_pct:
        return "over"
    return "within" if overhead.high < budget_pct and may_be_within else "undecided"


def _metric_rows(trials: pd.DataFrame, metric: str, comparison: Comparison) -> Iterator[Row]:
    failing = set(trials.loc[trials["failure"] != "", "arm"]) | comparison.failed_warmup
    over = set()
    by_slots = trials.groupby("slots")
    for slots, cell in by_slots:
        for row in _cell_rows(cell, 1, metric, comparison, failing):
            over |= {row["arm"]} if row.get("verdict") == "over" else set()
            yield {"slots": slots, **row}
    if len(by_slots) > 1:
        loads = trials["load"].nunique()
        for row in _cell_rows(trials, loads, metric, comparison, failing | over):
            yield {"slots": POOLED, **row}


def _cell_rows(
    trials: pd.DataFrame, loads: int, metric: str, comparison: Comparison, never_within: set[str]
) -> Iterator[Row]:
    by_arm = dict(iter(trials.groupby("arm")))
    baseline = by_arm.get(comparison.baseline, trials.iloc[:0])
    for arm in (name for name in comparison.arms if name in by_arm):
        own = by_arm[arm]
        values = own.loc[own["failure"] == "", metric].dropna()
        row = {
            "arm": arm,
            "versus": comparison.baseline,
            "n": len(values),
            "mean": values.groupby(own["node"]).mean().mean(),  # nodes weigh the same
            "invalid": int((own["failure"] != "").sum()),
        }
        if arm != comparison.baseline:
            if arm in comparison.unpaired:
                contrast = unpaired(own, baseline, metric, loads)
            else:
                contrast = paired(own, baseline, metric, loads, comparison.first_rounds)
            budget_pct = None if metric == EXTRAPOLATED else comparison.budget_pct
            row |= _compared(contrast, budget_pct, may_be_within=arm not in never_within)
        yield row


def _compared(contrast: Contrast, budget_pct: float | None, *, may_be_within: bool) -> Row:
    overhead, difference = contrast.overhead, contrast.difference
    row: Row = {
        "overhead_pct": overhead.value,
        "ci_low_pct": overhead.low,
        "ci_high_pct": overhead.high,
        "difference": difference.value,
        "difference_low": difference.low,
        "difference_high": difference.high,
        "pairs": contrast.pairs,
        "replicated_by": contrast.unit,
    }
    if budget_pct is not None:
        row["verdict"] = verdict(overhead, budget_pct, may_be_within=may_be_within)
        if row["verdict"] == "undecided" and (may_be_within or overhead.value > budget_pct):
            needed = overhead.units_to_clear(budget_pct)
            row["more_needed"] = needed - overhead.units
    return row
