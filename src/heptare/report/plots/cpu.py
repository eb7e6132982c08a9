"""The node's CPU time for one job, by mode."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from heptare.analysis.result import Result
from heptare.inputs.measurements import CPU_MODES
from heptare.report import grouping
from heptare.report.plots.panels import COLOURS, MAX_ARMS, panels, shortened

LOOKS = dict(zip(CPU_MODES, COLOURS[1:], strict=True))


def draw(result: Result) -> Figure | None:
    rows = grouping.without_parts(result.cpu_split, result).dropna(subset="node_user_s")
    rows = rows[~rows["workload"].isin(result.measurements.starting)]
    if figure := panels(grouping.titled(rows, result), _bars):
        seen = [mode for mode in LOOKS if mode == "user" or (rows[f"node_{mode}_s"] > 0).any()]
        handles = [Patch(color=LOOKS[mode], label=mode) for mode in seen]
        figure.legend(handles=handles, loc="outside lower center", ncols=len(handles))
    return figure


def _bars(axes: Axes, rows: pd.DataFrame) -> None:
    rows = rows.head(MAX_ARMS)
    places, start = np.arange(len(rows)), np.zeros(len(rows))
    for mode, colour in LOOKS.items():
        lengths = rows[f"node_{mode}_s"].to_numpy()
        axes.barh(places, lengths, 0.6, start, color=colour, zorder=2)
        start = start + lengths
    axes.set_yticks(places, [shortened(arm, 28) for arm in rows["arm"]])
    axes.grid(visible=False, axis="y")
    axes.set(ylim=(len(rows) - 0.5, -0.5), xlabel="the node's CPU seconds for one job")
