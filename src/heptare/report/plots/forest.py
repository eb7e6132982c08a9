"""Each headline overhead with its interval, against the budget."""

from matplotlib.figure import Figure

from heptare.analysis.result import Result
from heptare.analysis.rows import Gap, Headline, Label, rows_of
from heptare.inputs.doubts import Doubt
from heptare.report import grouping
from heptare.report.figures import STOPS_PILOTS, misleads
from heptare.report.plots.panels import GREY, WIDTH_IN, shortened

COLOURS = {"within": "#176b32", "over": "#b3261e", "undecided": "#b07a00"}
MAX_ROWS = 80


def draw(result: Result) -> Figure | None:
    every = result.headlines
    every = every[every["withheld_by"] != Doubt.NO_JOB]
    if every["overhead_pct"].isna().all():
        return None
    columns: list[Label] = ["workload", "metric", *grouping.WHERE, "slots"]
    keys = grouping.varying(every, columns)
    rows = rows_of(every.head(MAX_ROWS), Headline)
    figure = Figure((WIDTH_IN, 1.1 + 0.27 * len(rows)))
    axes = figure.add_subplot()
    for at, row in enumerate(rows):
        colour = COLOURS[row["verdict"]] if row["verdict"] else GREY
        axes.plot([row["ci_low_pct"], row["ci_high_pct"]], [at, at], color=colour, linewidth=2)
        axes.plot(row["overhead_pct"], at, "o", color=colour)
        word: str = row["verdict"] or "no verdict"
        if row["withheld_by"] in (Gap.NOT_MEASURED, Gap.CANNOT_RUN):
            word = str(row["withheld_by"])
        if misleads(row, result):
            word, colour = f"{word}, {STOPS_PILOTS}", COLOURS["over"]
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
    part = f" (the first {len(rows)} of {len(every)})" if len(rows) < len(every) else ""
    axes.set(ylim=(len(rows) - 0.5, -0.5), xlabel=f"overhead, %{part}")
    return figure


def _label(row: Headline, keys: list[Label]) -> str:
    where = [f"{row[key]} slots" if key == "slots" else grouping.label(row, key) for key in keys]
    against = f"against {row['versus']}" if row["compares"] != "arm" else ""
    return shortened(
        grouping.phrase(row["arm"], " ".join([grouping.phrase(*where), against]).strip()), 64
    )
