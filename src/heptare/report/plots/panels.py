"""What all plots share: a panel for each part of a table, and a look for each arm."""

from collections.abc import Callable, Iterable
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from heptare.analysis.result import Result

WIDTH_IN = 9
MAX_PANELS = 12
MAX_ARMS = 24
LONGEST_NAME = 48
# Okabe and Ito's colours, which the colour-blind can tell apart.
COLOURS = ["#000000", "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"]
MARKERS = "os^Dv"
GREY = "#8a9199"


def shortened(name: str, most: int = LONGEST_NAME) -> str:
    """Commands differ at either end."""
    return name if len(name) <= most else f"{name[: most // 2]}\u2026{name[1 - most // 2 :]}"


def looks(result: Result) -> dict[str, dict[str, Any]]:
    control = result.comparison.design.control
    return {
        arm: {
            "color": GREY if arm == control else COLOURS[at % len(COLOURS)],
            "marker": MARKERS[at % len(MARKERS)],
            "markersize": 4,
        }
        for at, arm in enumerate(result.comparison.order)
    }


def panels(
    parts: Iterable[tuple[str, pd.DataFrame]],
    draw: Callable[[Axes, pd.DataFrame], None],
    abreast: int = 2,
) -> Figure | None:
    every = list(parts)
    if not (shown := every[:MAX_PANELS]):
        return None
    columns = min(abreast, len(shown))
    rows = -(-len(shown) // columns)
    figure = Figure((WIDTH_IN, 0.5 + 2.9 * rows))
    for number, (title, part) in enumerate(shown, 1):
        axes = figure.add_subplot(rows, columns, number)
        axes.set_title(shortened(title, 120 // columns), loc="left")
        axes.grid(color="#e6e8ea")
        draw(axes, part)
    if len(shown) < len(every):
        figure.suptitle(f"The first {len(shown)} of {len(every)}")
    return figure


def with_legend(figure: Figure | None, result: Result, arms: Iterable[str]) -> Figure | None:
    present = set(arms)
    shown = {arm: look for arm, look in looks(result).items() if arm in present}
    names = [shortened(arm) for arm in shown][:MAX_ARMS]
    if figure and names:
        handles = [Line2D([], [], **look) for look in shown.values()][:MAX_ARMS]
        abreast = max(1, min(6, 120 // (max(map(len, names)) + 8)))
        figure.legend(handles, names, loc="outside lower center", ncols=abreast)
    return figure
