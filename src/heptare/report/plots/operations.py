"""A heat map of a workload's own metrics by arm."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from heptare.analysis.result import Result
from heptare.report import grouping
from heptare.report.figures import without_unit
from heptare.report.plots.panels import MAX_ARMS, MAX_PANELS, WIDTH_IN, shortened

MAX_METRICS = 40
FULL_COLOUR = 10  # times as slow


def draw(result: Result) -> Figure | None:
    several = {
        workload: [name for name, metric in metrics.items() if metric.reported][:MAX_METRICS]
        for workload, metrics in result.comparison.metrics.items()
    }
    rows = grouping.of_metrics(grouping.without_parts(result.arms, result), several)
    parts = [
        (title, grouping.at_fullest(part))
        for title, part in grouping.split(
            rows[rows["overhead_pct"] > -100], ["workload", *grouping.WHERE]
        )
        if part["metric"].nunique() > 1
    ][:MAX_PANELS]
    if not parts:
        return None
    heights = [1.3 + 0.26 * part["metric"].nunique() for _, part in parts]
    figure = Figure((WIDTH_IN, sum(heights)))
    grid = figure.add_gridspec(len(parts), height_ratios=heights)
    for at, (title, part) in enumerate(parts):
        _cells(axes := figure.add_subplot(grid[at]), part)
        against = f"cost, with {shortened(part['versus'].iloc[0])} as 1"
        axes.set_title(grouping.phrase(shortened(title), against), loc="left")
    return figure


def _cells(axes: Axes, rows: pd.DataFrame) -> None:
    metrics, arms = list(rows["metric"].unique()), list(rows["arm"].unique()[:MAX_ARMS])
    by_cell = rows.set_index(["metric", "arm"])
    value, low, high = (
        by_cell[name].unstack().reindex(index=metrics, columns=arms).to_numpy()
        for name in ("overhead_pct", "ci_low_pct", "ci_high_pct")
    )
    ratios, sure = 1 + value / 100, (low > 0) | (high < 0)
    norm = LogNorm(1 / FULL_COLOUR, FULL_COLOUR)
    axes.pcolormesh(np.where(sure, ratios, 1), cmap="RdBu_r", norm=norm, ec="white", lw=1)
    for row, column in zip(*np.nonzero(~np.isnan(ratios)), strict=True):
        ratio, known = ratios[row, column], sure[row, column]
        text = f"{ratio:.{2 if ratio < 10 else 0}f}"
        dark = known and not 0.25 < ratio < 4
        look = {"color": "white" if dark else "black" if known else "#6b7280", "fontsize": 8}
        axes.text(
            column + 0.5, row + 0.5, text if known else f"({text})", look, ha="center", va="center"
        )
    slant: dict[str, Any] = (
        {"rotation": 30, "ha": "left", "rotation_mode": "anchor"} if len(arms) > 5 else {}
    )
    axes.xaxis.tick_top()
    axes.set_xticks(np.arange(len(arms)) + 0.5, [shortened(arm, 22) for arm in arms], **slant)
    axes.set_yticks(np.arange(len(metrics)) + 0.5, list(map(without_unit, metrics)))
    axes.set_ylim(len(metrics), 0)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
