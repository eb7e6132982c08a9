"""How long each phase lasts, and what each arm adds to it."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from heptare.analysis.result import Result
from heptare.report import grouping
from heptare.report.plots.panels import GREY, MAX_ARMS, panels, shortened

PHASES = {
    "launch_s": ("launch", "#d55e00"),
    "init_s": ("init", "#e69f00"),
    "loop_s": ("event loop", "#0072b2"),
    "teardown_s": ("teardown", "#009e73"),
}


def draw(result: Result) -> Figure | None:
    rows = result.arms[result.arms["metric"].isin(PHASES)]
    rows = rows[~rows["workload"].isin(result.measurements.time_boxed)]  # Their time is set.
    parts = [
        (title, grouping.at_fullest(part).assign(added=added))
        for title, part in grouping.titled(rows, result)
        for added in (False, True)
    ]
    if figure := panels(parts, _bars):
        shown = [look for name, look in PHASES.items() if (rows["metric"] == name).any()]
        handles = [Patch(color=colour, label=name) for name, colour in shown]
        figure.legend(handles=handles, loc="outside lower center", ncols=len(shown))
    return figure


def _bars(axes: Axes, rows: pd.DataFrame) -> None:
    arms, added = list(rows["arm"].unique()[:MAX_ARMS]), rows["added"].iloc[0]
    places, start = np.arange(len(arms)), np.zeros(len(arms))
    for at, (phase, (_, colour)) in enumerate(PHASES.items()):
        of_phase = rows[rows["metric"] == phase].set_index("arm").reindex(arms)
        if added:
            heights = places + 0.19 * (at - 1.5)
            axes.plot(1e3 * of_phase["difference"], heights, "o", color=colour, markersize=3.5)
            axes.hlines(
                heights, 1e3 * of_phase["difference_low"], 1e3 * of_phase["difference_high"], colour
            )
        else:
            lengths = of_phase["mean"].fillna(0).to_numpy()
            axes.barh(places, lengths, 0.6, start, color=colour, zorder=2)
            start = start + lengths
    axes.set_yticks(places, ["" if added else shortened(arm, 28) for arm in arms])
    more = f"ms more than {shortened(rows['versus'].iloc[0], 28)}, with 95% intervals"
    axes.set(ylim=(len(arms) - 0.5, -0.5), xlabel=more if added else "s")
    if added:
        axes.axvline(0, color=GREY, linewidth=0.8)
