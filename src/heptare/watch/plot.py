"""The history: a panel for each measure, and a line for each node against its normal."""

import itertools
import textwrap
from collections import defaultdict
from datetime import datetime

import matplotlib.dates
import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from heptare.core.messages import count, listed
from heptare.report.plots import STYLE, saved
from heptare.watch.findings import Finding, Replay, State, percent
from heptare.watch.report import subject

MAX_PANELS = 6
COLOURS = (
    "#d55e00",
    "#0072b2",
    "#cc79a7",
    "#009e73",
    "#e69f00",
)  # More slow nodes share the first.
GREY = "#999999"


def plotted(replay: Replay, findings: list[Finding], ending: str) -> bytes:
    slow = [finding for finding in findings if finding.state == State.SLOW]
    shown = [finding.measure for finding in slow if finding.measure]
    shown += [measure for measure in replay.measures if measure.plan == replay.plan]
    shown = list(dict.fromkeys(shown))[:MAX_PANELS]
    with matplotlib.style.context(["default", STYLE]):
        figure = Figure(figsize=(9, 0.6 + 2.6 * len(shown)))
        panels = figure.subplots(len(shown), sharex=True, squeeze=False)[:, 0]
        for axes, measure in zip(panels, shown, strict=True):
            its_slow = [finding for finding in slow if finding.measure == measure]
            _panel(axes, replay, replay.measures.index(measure), its_slow)
            _mark_changes(axes, its_slow)
            earlier = "" if measure.plan == replay.plan else " (an earlier plan)"
            axes.set_title(subject(measure) + earlier, loc="left")
        locator = matplotlib.dates.AutoDateLocator()  # type: ignore[no-untyped-call]
        dates = matplotlib.dates.ConciseDateFormatter(locator)  # type: ignore[no-untyped-call]
        dates.offset_formats[2] = "%Y"  # The last tick's month would pass for that of all.
        panels[-1].xaxis.set(major_locator=locator, major_formatter=dates)
    return saved(figure, ending)


def _local(times: list[datetime]) -> np.ndarray:
    return np.array([time.astimezone().replace(tzinfo=None) for time in times], "datetime64[s]")


def _panel(axes: Axes, replay: Replay, row: int, slow: list[Finding]) -> None:
    times = _local([look.time for look in replay.looks])
    percents = 100 * np.expm1(replay.slowdowns[:, row])
    is_measured = ~np.isnan(percents).all(axis=0)
    measured = list(itertools.compress(replay.nodes, is_measured))

    def lines(nodes: list[str], label: str, colour: str, width: float) -> None:
        alpha = max(0.25, min(1, 10 / max(len(nodes), 1)))
        for node in nodes:
            line = percents[:, replay.nodes.index(node)]
            seen = ~np.isnan(line)
            axes.plot(times[seen], line[seen], ".-", c=colour, lw=width, ms=2 * width, alpha=alpha)
        if nodes:
            axes.plot([], [], c=colour, label=label)

    names = [finding.node for finding in slow]
    others = [node for node in measured if node not in names]
    lines(others, count(len(others), "other node" if slow else "node"), GREY, 0.7)
    if len(slow) > len(COLOURS):
        lines(names, f"{len(slow)} slow nodes", COLOURS[0], 0.8)
    else:
        for finding, colour in zip(slow, COLOURS, strict=False):
            against = " against its kind" if finding.behind_kind else ""
            label = f"{finding.node}: {finding.slowdown_pct:+.1f}%{against}"
            lines([finding.node], label, colour, 1.4)
    limit = percent(np.median(replay.chart.limit[row, is_measured]))
    axes.axhline(limit, c="black", lw=0.8, ls="--", label=f"a usual node's limit: {limit:.1f}%")
    axes.axhline(0, c="black", lw=0.5)
    axes.set_ylabel("% slower than its normal")
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1))


def _mark_changes(axes: Axes, slow: list[Finding]) -> None:
    """Each change stands where it was first seen on any of these nodes."""
    first: dict[str, datetime] = {}
    for change in sorted((c for finding in slow for c in finding.changes), key=lambda c: c.time):
        first.setdefault(change.name, change.time)
    by_day: dict[object, list[str]] = defaultdict(list)
    for what, time in first.items():
        by_day[time.date()].append(what)
    for names in by_day.values():
        (when,) = _local([first[names[0]]])
        axes.axvline(when, c="black", lw=0.8, ls=":")
        text = textwrap.fill(f"new {listed(names, 3)}", 30)
        axes.annotate(
            text,
            (when, 1),
            (-3, -2),
            ("data", "axes fraction"),
            "offset points",
            ha="right",
            va="top",
        )
