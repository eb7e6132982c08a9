"""File throughput against block size."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from heptare.analysis.result import Result
from heptare.report import grouping
from heptare.report.plots.panels import looks, panels, with_legend

METRIC = r"^(?P<pattern>(?:rand)?(?:read|write))_(?P<number>\d+)(?P<prefix>[km])_bytes_per_s$"


def draw(result: Result) -> Figure | None:
    def lines(axes: Axes, rows: pd.DataFrame) -> None:
        for arm, of_arm in grouping.at_fullest(rows).groupby("arm", sort=False):
            axes.plot(of_arm["kib"], of_arm["mean"] / 1e6, linewidth=1.2, **look[str(arm)])
        axes.set(xscale="log", yscale="log", xlabel="block size", ylabel="MB/s for one job")
        sizes = rows.drop_duplicates("kib")
        axes.set_xticks(sizes["kib"], sizes["number"] + sizes["prefix"].str.upper())
        axes.set_xticks([], minor=True)
        axes.yaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_minor_formatter(
            lambda value, _: f"{value:g}" if f"{value:e}"[0] in "25" else ""
        )

    look, rows = looks(result), grouping.without_parts(result.arms, result)
    rows = rows.join(rows["metric"].str.extract(METRIC)).dropna(subset=["pattern", "mean"])
    rows = rows.assign(kib=rows["number"].astype(int) * rows["prefix"].map({"k": 1, "m": 1024}))
    parts = grouping.split(rows, ["workload", *grouping.WHERE, "pattern"])
    return with_legend(panels(parts, lines), result, rows["arm"])
