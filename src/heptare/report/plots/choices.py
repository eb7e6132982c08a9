"""The page's plot: each choice with its interval, beside the control and against the budget."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import SymmetricalLogLocator

from heptare.analysis.result import Result
from heptare.analysis.rows import Headline
from heptare.report.page import Page, cells
from heptare.report.page.choices import Choice, type_name, worst_of
from heptare.report.plots.forest import COLOURS
from heptare.report.plots.panels import GREY, MARKERS, WIDTH_IN, shortened

CAPTION = "The extra time of each choice with its 95% interval, against the budget."
LINEAR_BUDGETS = 40  # A larger cost would squeeze the budget out of sight on a linear axis.


def draw(page: Page, result: Result) -> Figure | None:
    starting = result.measurements.starting
    choices = [
        choice
        for choice in page.choices
        if not math.isnan(choice.worst["overhead_pct"])
        and not (choice.compares == "arm" and choice.worst["workload"] in starting)
    ]
    if not choices:
        return None
    types = list(dict.fromkeys(r["node_type"] for c in choices for r in c.rows if r["node_type"]))
    types = types if 1 < len(types) <= len(MARKERS) else []
    shown = [*choices, *filter(None, [page.control])]
    figure = Figure((WIDTH_IN, 0.8 + (0.13 + 0.055 * max(len(types), 2)) * len(shown)))
    axes = figure.add_subplot()
    for at, choice in enumerate(shown):
        _draw_choice(axes, at, choice, types, is_control=choice is page.control)
    names = [choice.full_name if choice is page.control else choice.name for choice in shown]
    axes.set_yticks(range(len(shown)), list(map(shortened, names)))
    axes.set_ylim(len(shown) - 0.5, -0.5)
    _draw_scale(axes, result.comparison.budget_pct)
    if types:
        keys = [Line2D([], [], color="black", marker=mark, linestyle="") for mark in MARKERS]
        labels = [shortened(type_name(cpu, result), 24) for cpu in types]
        figure.legend(keys[: len(types)], labels, loc="outside right center", title="node type")
    return figure


def _draw_choice(
    axes: Axes, at: int, choice: Choice, types: list[str], *, is_control: bool
) -> None:
    """Each node type has an interval of its own: that of its worst row."""
    points: list[tuple[float, str, Headline]] = []
    for offset, marker, cpu in zip(
        np.linspace(-0.26, 0.26, len(types)), MARKERS, types, strict=False
    ):
        if rows := [row for row in choice.rows if row["node_type"] == cpu]:
            points.append((at + offset, marker, worst_of(rows)))
    if not any(row is choice.worst for _, _, row in points):
        points = [(at, "P" if types else "o", choice.worst)]
    for height, marker, row in points:
        colour = COLOURS[row["verdict"]] if row["verdict"] and not is_control else GREY
        look: dict[str, Any] = {"color": colour, "linewidth": 1.6, "markersize": 4}
        axes.plot([row["ci_low_pct"], row["ci_high_pct"]], [height, height], **look)
        axes.plot(row["overhead_pct"], height, marker, **look)
    verdict = cells.verdict(choice)
    word = "the noise" if is_control else verdict.word
    colour = COLOURS["over"] if choice.stops_pilots else COLOURS.get(verdict.tone, "#555d66")
    axes.text(1.01, at, word, color=colour, va="center", transform=axes.get_yaxis_transform())
    if at % 2:
        axes.axhspan(at - 0.5, at + 0.5, color="#f4f5f6", zorder=0)


def _draw_scale(axes: Axes, budget_pct: float) -> None:
    axes.axvline(0, color=GREY, linewidth=0.8)
    axes.axvline(budget_pct, color="black", linestyle="--", linewidth=1)
    above = axes.get_xaxis_transform()
    axes.text(
        budget_pct, 1.01, f"budget {budget_pct:g}%", ha="center", va="bottom", transform=above
    )
    label = "extra time, %"
    low, high = axes.dataLim.intervalx
    if max(-low, high) > LINEAR_BUDGETS * budget_pct:
        linear_pct = 10 ** math.ceil(math.log10(budget_pct))
        axes.set_xscale("symlog", linthresh=linear_pct)
        axes.xaxis.set_major_locator(
            SymmetricalLogLocator(subs=[1, 3], linthresh=linear_pct, base=10)
        )
        axes.xaxis.set_major_formatter("{x:g}")
        label += " (the scale is compressed towards its ends)"
    axes.set_xlabel(label)
