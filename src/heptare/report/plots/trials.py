"""Each trial in the order in which it ran, where a drift or a spike is plain to see."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from heptare.analysis.comparison import main_metrics
from heptare.analysis.result import Result
from heptare.analysis.sides import codes, in_baseline, valid_values
from heptare.report import grouping
from heptare.report.plots.panels import GREY, looks, panels, with_legend

MAX_DRAWN_AS_SHAPES = 2000


def draw(result: Result) -> Figure | None:
    trials, comparison = result.trials, result.comparison
    values = pd.Series(np.nan, trials.index)
    mains = pd.Series({name: main_metrics(found)[0] for name, found in comparison.metrics.items()})
    for metric in mains.unique():
        chosen = trials["workload"].isin(mains.index[mains == metric])
        values = values.mask(chosen, pd.Series(valid_values(trials, metric), trials.index))
    is_baseline = in_baseline(trials, comparison.references)
    cells = codes(trials, *comparison.scope, "workload", "kernel", "slots")
    usual = values.where(is_baseline).groupby(cells).transform("mean")
    ratios = values / usual.where(usual > 0)
    rates = [w for w, name in mains.items() if comparison.metrics[str(w)][name].better == "higher"]
    ratios = ratios.mask(trials["workload"].isin(rates), 1 / ratios.where(ratios > 0))
    if set(mains.index) - (starting := result.measurements.starting):  # or all else would be flat
        ratios = ratios.mask(trials["workload"].isin(starting))
    points = trials[["arm", "kernel", "node", "order"]].assign(
        campaign=trials["input"] if "input" in comparison.scope else "",
        y=100 * (ratios - 1),
        invalid=trials["failure"] != "",
    )
    if (
        points["y"].isna().all()
        or not trials.duplicated(["workload", "kernel", "arm", "slots"]).any()
    ):
        return None

    def scatter(axes: Axes, rows: pd.DataFrame) -> None:
        rows = rows.assign(x=rows["order"].rank(method="first", na_option="bottom"))
        many = len(rows) > MAX_DRAWN_AS_SHAPES
        for arm, of_arm in rows.groupby("arm", sort=False):
            style: dict[str, Any] = (
                look[str(arm)] | {"rasterized": many} | ({"markersize": 1} if many else {})
            )
            axes.plot(of_arm["x"], of_arm["y"], linestyle="", **style)
            failed = of_arm.loc[of_arm["invalid"], "x"]
            top: dict[str, Any] = {
                "transform": axes.get_xaxis_transform(),
                "clip_on": False,
                "in_layout": False,
                "marker": "x",
            }
            axes.plot(failed, np.ones(len(failed)), linestyle="", **style | top)
        axes.axhline(0, color=GREY, linewidth=0.8)
        label = "trial (x marks an invalid one)" if rows["invalid"].any() else "trial"
        axes.set(xlabel=label, ylabel="against the baseline's mean, %")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))

    look = looks(result)
    abreast = 1 if points["node"].nunique() < 3 else 2
    figure = panels(grouping.split(points, ["campaign", "kernel", "node"]), scatter, abreast)
    return with_legend(figure, result, trials["arm"].unique())
