"""Each headline overhead with its interval, against the budget."""

import pandas as pd
from matplotlib.figure import Figure

from heptare.analysis.result import Result
from heptare.analysis.table import Row
from heptare.inputs.doubts import Doubt
from heptare.report import grouping
from heptare.report.plots.panels import GREY, WIDTH_IN, shortened

COLOURS = {"within": "#176b32", "over": "#b3261e", "undecided": "#b07a00"}
MAX_ROWS = 80


def draw(result: Result) -> Figure | None:
    every = result.headlines
    every = every[every["withheld"] != Doubt.NO_JOB.reason]
    if every["overhead_pct"].isna().all():
        return None
    keys = grouping.varying(every, ["workload", "metric", *grouping.WHERE, "slots"])
    rows = every.head(MAX_ROWS).to_dict("records")
    figure = Figure((WIDTH_IN, 1.1 + 0.27 * len(rows)))
    axes = figure.add_subplot()
    for at, row in enumerate(rows):
        colour = COLOURS.get(row["verdict"], GREY)
        axes.plot([row["ci_low_pct"], row["ci_high_pct"]], [at, at], color=colour, linewidth=2)
        axes.plot(row["overhead_pct"], at, "o", color=colour)
        word = row["verdict"] if pd.notna(row["verdict"]) else "no verdict"
        word = word if row["n"] or pd.isna(row["withheld"]) else row["withheld"].partition(":")[0]
        axes.text(1.01, at, word, color=colour, va="center", transform=axes.get_yaxis_transform())
    budget_pct = result.comparison.budget_pct
    axes.axvline(0, color=GREY, linewidth=0.8)
    axes.axvline(budget_pct, color="black", linestyle="--", linewidth=1)
    above = axes.get_xaxis_transform()
    axes.text(
        budget_pct, 1.01, f"budget {budget_pct:g}%", ha="center", va="bottom", transform=above
    )
    if every["overhead_pct"].max() > 200 * budget_pct:
        axes.set_xscale("symlog", linthresh=10 * budget_pct)
        axes.xaxis.set_major_formatter("{x:g}")
    axes.set_yticks(range(len(rows)), [_label(row, keys) for row in rows])
    part = f" (the first {len(rows)} of {len(every)})" * (len(rows) < len(every))
    axes.set(ylim=(len(rows) - 0.5, -0.5), xlabel=f"overhead, %{part}")
    return figure


def _label(row: Row, keys: list[str]) -> str:
    where = [f"{row[key]} slots" if key == "slots" else row[key] for key in keys]
    against = f"against {row['versus']}" * (row["compares"] != "arm")
    return shortened(
        grouping.phrase(row["arm"], " ".join([grouping.phrase(*where), against]).strip()), 64
    )
