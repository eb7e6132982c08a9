"""Splits a trial into what grows with the job and what does not, and projects it to a long job.

One factor serves all kernels and campaigns, or the baseline would last `job_hours` in each.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from heptare.analysis.comparison import PROJECTED
from heptare.analysis.sides import codes, in_baseline, valid_values
from heptare.inputs.metrics import WALL, Metric

DERIVED = {"fixed_s": Metric("s"), PROJECTED: Metric("s")}
SHORTEST_LOOP_S = 0.1  # of a shorter one, too much is the process's start and exit
LEAST_GROWTH = 1.5  # sizes that are closer give a slope that is mostly noise
SAME_ROUND = ["series", "kernel", "node", "round", "load", "arm"]


@dataclass(frozen=True)
class Slope:
    """The smallest and the largest size of one job. The projection stands with the largest."""

    short: str
    long: str
    family: list[str]


def with_derived(
    trials: pd.DataFrame, baselines: dict[str, str], job_hours: float | None
) -> tuple[pd.DataFrame, list[Slope]]:
    if "loop_s" in trials and WALL in trials:
        trials = trials.assign(fixed_s=trials[WALL] - trials["loop_s"])
    if not job_hours or WALL not in trials:
        return trials, []
    counts = in_baseline(trials, baselines) & (trials["failure"] == "")
    projected = _extrapolated(trials, counts, job_hours * 3600)
    slopes = []
    for slope in _slopes(trials[counts]):
        along = _along(trials, counts, slope, job_hours * 3600)
        if along.notna().any():
            projected = projected.mask(trials["workload"].isin(slope.family), along)
            slopes.append(slope)
    return trials.assign(**{PROJECTED: projected}), slopes


def _extrapolated(trials: pd.DataFrame, counts: pd.Series, job_s: float) -> "pd.Series[float]":
    """The loop, stretched until the baseline lasts `job_s`."""
    if "loop_s" not in trials:
        return pd.Series(np.nan, trials.index)
    cell = codes(trials, "workload", "slots")
    fixed_s = trials["fixed_s"].where(counts).groupby(cell).transform("mean")
    loop_s = trials["loop_s"].where(counts).groupby(cell).transform("mean")
    stretch = ((job_s - fixed_s) / loop_s).where(loop_s >= SHORTEST_LOOP_S)
    return trials["fixed_s"] + stretch.where(stretch > 0) * trials["loop_s"]


def _slopes(baseline: pd.DataFrame) -> list[Slope]:
    related = baseline[baseline["family"] != ""]
    by_slots = related.groupby(["family", "workload", "slots"])[WALL].mean()
    slopes = []
    for _, family in by_slots.groupby("family"):
        sizes = family.droplevel("family").unstack("slots").dropna(axis=1).mean(axis=1)
        names = [str(name) for name in sizes.sort_values().index]
        if sizes.max() >= LEAST_GROWTH * sizes.min():
            slopes.append(Slope(names[0], names[-1], names))
    return slopes


def _along(
    trials: pd.DataFrame, counts: pd.Series, slope: Slope, job_s: float
) -> "pd.Series[float]":
    """Each long trial with the short one of its round, on the line through the two."""
    times = trials[[*SAME_ROUND, "slots"]].assign(s=valid_values(trials, WALL), counts=counts)
    short, long = (
        times[(trials["workload"] == name) & (trials["round"] != "")]
        for name in (slope.short, slope.long)
    )
    both = long.reset_index().merge(short[[*SAME_ROUND, "s"]], on=SAME_ROUND, suffixes=("", "_0"))
    both = both.set_index("index").dropna(subset=["s", "s_0"])
    means = (
        both[["s_0", "s"]].where(both["counts"], axis=0).groupby(both["slots"]).transform("mean")
    )
    share = (job_s - means["s_0"]) / (means["s"] - means["s_0"])
    share = share.where(means["s"] > means["s_0"])
    return (both["s_0"] + share * (both["s"] - both["s_0"])).reindex(trials.index)
