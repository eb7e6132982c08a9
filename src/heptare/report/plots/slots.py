"""Time, overhead and throughput against slots."""

from collections.abc import Iterator
from dataclasses import asdict

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from heptare.analysis.result import Result
from heptare.inputs.metrics import WALL
from heptare.report import grouping
from heptare.report.plots.panels import GREY, looks, panels, with_legend

DODGE = 0.015  # of the axis, between arms, so that their intervals do not hide each other


def _curves(rows: pd.DataFrame, result: Result) -> Iterator[tuple[str, pd.DataFrame]]:
    parts = grouping.titled(rows, result)
    return ((title, part) for title, part in parts if part["slots"].nunique() > 1)


def _times(result: Result) -> pd.DataFrame:
    return grouping.single_loads(result.arms[result.arms["metric"] == WALL])


def _lines(axes: Axes, result: Result, rows: pd.DataFrame, column: str, label: str) -> None:
    look = looks(result)
    for arm, part in rows.groupby("arm", sort=False):
        axes.plot(part["slots"], part[column], linewidth=1.2, **look[str(arm)])
    axes.set(xlabel="slots", ylabel=label)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))


def time(result: Result) -> Figure | None:
    rows = _times(result)
    figure = panels(
        _curves(rows, result),
        lambda axes, part: _lines(axes, result, part, "mean", "time per job, s"),
    )
    return with_legend(figure, result, rows["arm"])


def overhead(result: Result) -> Figure | None:
    def draw(axes: Axes, rows: pd.DataFrame) -> None:
        place = rows.groupby("arm", sort=False).ngroup()
        step = DODGE * (rows["slots"].max() - rows["slots"].min())
        rows = rows.assign(slots=rows["slots"] + step * (place - place.max() / 2))
        _lines(axes, result, rows, "overhead_pct", "overhead, %")
        look = looks(result)
        colours = [look[arm]["color"] for arm in rows["arm"]]
        axes.vlines(rows["slots"], rows["ci_low_pct"], rows["ci_high_pct"], colours, linewidth=1)
        axes.axhline(0, color=GREY, linewidth=0.8)
        axes.axhline(result.comparison.budget_pct, color="black", linestyle="--", linewidth=1)

    rows = _times(result).dropna(subset="overhead_pct")
    rows = rows[~rows["workload"].isin(result.measurements.starting)]
    return with_legend(panels(_curves(rows, result), draw), result, rows["arm"])


def throughput(result: Result) -> Figure | None:
    labels = [name for name in (*grouping.WHERE, "workload", "arm") if name in result.throughput]
    recommended = pd.DataFrame(
        [asdict(choice) for choice in result.slots if choice.main and choice.slots],
        columns=[*labels, "slots", "low", "high"],
    ).astype({**dict.fromkeys(labels, str), "slots": int, "low": float, "high": float})

    def draw(axes: Axes, rows: pd.DataFrame) -> None:
        _lines(axes, result, rows, "jobs_per_hour", "jobs per hour")
        look = looks(result)
        for knee in rows[rows["knee"]].to_dict("records"):
            colour = look[knee["arm"]]["color"]
            axes.plot(knee["slots"], knee["jobs_per_hour"], "o", ms=11, mfc="none", color=colour)
        for best in rows.merge(recommended).to_dict("records"):
            axes.axvline(best["slots"], color=GREY, linestyle=":", linewidth=1)
            axes.text(best["slots"], 0, " recommended", rotation=90, ha="right", va="bottom")
            if best["low"] < best["high"]:
                axes.axvspan(best["low"], best["high"], color=GREY, alpha=0.15, linewidth=0)
        axes.set_ylim(0, 1.08 * rows["jobs_per_hour"].max())

    figure = panels(_curves(result.throughput, result), draw)
    return with_legend(figure, result, result.throughput["arm"])
