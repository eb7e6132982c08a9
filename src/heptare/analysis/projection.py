"""Splits a trial into what grows with the job and what does not, and projects it to a long job.

One factor serves all kernels and campaigns, or the baseline would last `job_hours` in each.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from heptare.analysis.comparison import PROJECTED
from heptare.analysis.estimate import paired_difference
from heptare.analysis.sides import codes, in_baseline, valid_values
from heptare.core.messages import listed
from heptare.inputs.doubts import Doubt
from heptare.inputs.measurements import Note
from heptare.inputs.metrics import WALL, Metric
from heptare.plan.prospects import MIN_GROWTH

DERIVED = {"fixed_s": Metric("s"), PROJECTED: Metric("s")}
MIN_LOOP_S = 0.1  # In a shorter loop, the process's start and exit weigh too much.
# A wrapper that stages its output out has a teardown that grows with the job. These are the
# one-sided p-values at which that is put into the line, and at which it only withholds `within`.
GROWS, MAY_GROW = 0.002, 0.025
MIN_GROWING_SHARE = 0.002  # of what the longer size adds
SAME_ROUND = ["series", "kernel", "node", "round", "load", "arm"]


@dataclass(frozen=True)
class Slope:
    """The smallest and the largest size of one job. The projection stands with the largest."""

    short: str
    long: str
    family: list[str]
    doubtful: frozenset[str] = frozenset()  # arms whose launch or teardown may grow with the job


def with_derived(
    trials: pd.DataFrame, baselines: dict[str, str], job_hours: float | None
) -> tuple[pd.DataFrame, list[Slope]]:
    if "loop_s" in trials and WALL in trials:
        trials = trials.assign(fixed_s=trials[WALL] - trials["loop_s"])
    if not job_hours or WALL not in trials:
        return trials, []
    counts = in_baseline(trials, baselines) & (trials["failure"] == "")
    projected = _stretched(trials, counts, job_hours * 3600)
    slopes = []
    for slope in _slopes(trials[counts]):
        chances = _chance_of_fixed_cost(trials, slope)
        growing = [arm for arm, chance in chances.items() if chance < GROWS]
        doubtful = (arm for arm, chance in chances.items() if GROWS <= chance < MAY_GROW)
        along = _along(trials, counts, slope, growing, job_hours * 3600)
        if along.notna().any():
            projected = projected.mask(trials["workload"].isin(slope.family), along)
            slopes.append(replace(slope, doubtful=frozenset(doubtful)))
    return trials.assign(**{PROJECTED: projected}), slopes


def lacking_for_a_line(trials: pd.DataFrame) -> str:
    """Says why these trials give no line through two sizes of one job."""
    related = trials[trials["family"] != ""]
    if not (related.groupby("family")["workload"].nunique() > 1).any():
        return "that takes two sizes of one workload, in the same rounds"
    if (related["round"] == "").all():
        return "the sizes must have run in the same rounds, and the input names no rounds"
    return f"the longer size must last {MIN_GROWTH:g} times the shorter, in the same rounds"


def growing_ends(trials: pd.DataFrame, slopes: list[Slope]) -> Iterator[Note]:
    for slope in (slope for slope in slopes if slope.doubtful):
        about = (trials["workload"] == slope.long) & trials["arm"].isin(slope.doubtful)
        yield Note(
            Doubt.GROWING_ENDS,
            f"The launch or teardown of {listed(sorted(slope.doubtful))} may grow with the job.",
            "More rounds, or sizes that lie further apart, will tell.",
            about=about.to_numpy(),
        )


def without_verdict(
    trials: pd.DataFrame, baselines: dict[str, str], sloped: frozenset[str]
) -> dict[str, Doubt]:
    """The workloads whose projection cannot carry a verdict, and why."""
    if PROJECTED not in trials:
        return {}
    valid = trials["failure"] == ""
    workloads = trials["workload"][valid]
    reasons = {
        str(name): Doubt.EXTRAPOLATED
        for name, held in trials["held"][valid].groupby(workloads).all().items()
        if not held
    }
    if "loop_s" in trials:
        counts = valid & in_baseline(trials, baselines)
        baseline = trials[counts]
        sizes = baseline.groupby("family")["workload"].nunique()
        marked = _has_steady_part(trials, counts)
        for name, of_workload in baseline.groupby("workload"):
            family = of_workload["family"].iloc[0]
            spans = of_workload.reindex(columns=["loop_s", "steady_s"])
            if (spans.groupby(of_workload["slots"]).mean() < MIN_LOOP_S).any(axis=None):
                reasons.setdefault(str(name), Doubt.SHORT_LOOP)
            elif spans["steady_s"].notna().any() and not marked[of_workload.index].all():
                reasons.setdefault(str(name), Doubt.UNEVEN_MARKS)
            elif family and sizes[family] > 1 and not marked[of_workload.index].all():
                reasons.setdefault(str(name), Doubt.CLOSE_SIZES)
    return {name: reason for name, reason in reasons.items() if name not in sloped}


def with_marked_events(trials: pd.DataFrame, baselines: dict[str, str]) -> set[str]:
    """Names the workloads whose marked events are stretched, rather than their whole loop."""
    counts = in_baseline(trials, baselines) & (trials["failure"] == "")
    return set(trials.loc[_has_steady_part(trials, counts), "workload"].unique())


def _has_steady_part(trials: pd.DataFrame, counts: pd.Series) -> "pd.Series[bool]":
    """Marks the trials of workloads whose baseline always marked its events, over long enough.

    An arm that did not mark them then has no projection, and leaves the others' as they are.
    """
    if "steady_s" not in trials:
        return pd.Series(False, trials.index)
    workload, steady_s = trials["workload"], trials["steady_s"]
    everywhere = (steady_s.notna() | ~counts).groupby(workload).transform("all")
    return everywhere & (steady_s.where(counts).groupby(workload).transform("mean") >= MIN_LOOP_S)


def _stretched(trials: pd.DataFrame, counts: pd.Series, job_s: float) -> "pd.Series[float]":
    """Stretches what grows with a job until the baseline lasts `job_s`. The rest is paid once."""
    if "loop_s" not in trials:
        return pd.Series(np.nan, trials.index)
    growing_s = trials["loop_s"]
    if (marked := _has_steady_part(trials, counts)).any():
        growing_s = growing_s.mask(marked, trials["steady_s"])
    once_s = trials[WALL] - growing_s
    cell = codes(trials, "workload", "slots")
    usual_once_s = once_s.where(counts).groupby(cell).transform("mean")
    usual_growing_s = growing_s.where(counts).groupby(cell).transform("mean")
    stretch = (job_s - usual_once_s) / usual_growing_s
    wanted = (stretch > 0) & (trials["held"] | (usual_growing_s >= MIN_LOOP_S))
    return once_s + stretch.where(wanted) * growing_s


def _slopes(baseline: pd.DataFrame) -> list[Slope]:
    related = baseline[baseline["family"] != ""]
    by_slots = related.groupby(["family", "workload", "slots"])[WALL].mean()
    slopes = []
    for _, family in by_slots.groupby("family"):
        sizes = family.droplevel("family").unstack("slots").dropna(axis=1).mean(axis=1)
        names = [str(name) for name in sizes.sort_values().index]
        if sizes.max() >= MIN_GROWTH * sizes.min():
            slopes.append(Slope(names[0], names[-1], names))
    return slopes


def _around_s(trials: pd.DataFrame) -> "pd.Series[float]":
    """Launch and teardown together, where they were timed without a queue."""
    return trials.reindex(columns=["launch_s", "teardown_s"]).sum(axis=1).where(trials["held"], 0)


def _chance_of_fixed_cost(trials: pd.DataFrame, slope: Slope) -> dict[str, float]:
    """The p-value of each arm whose launch and teardown are longer with the longer size."""
    valid = trials.assign(around_s=_around_s(trials))[trials["failure"] == ""]
    rounds = ["arm", "series", "kernel", "node", "round"]
    short, long = (
        valid[valid["workload"] == name].groupby(rounds)[["around_s", WALL]].mean()
        for name in (slope.short, slope.long)
    )
    chances = {}
    for arm, added in (long - short).dropna().groupby("arm"):
        growth = paired_difference(added["around_s"].to_numpy(), np.zeros(len(added)))
        if growth.value > MIN_GROWING_SHARE * added[WALL].mean():
            chances[str(arm)] = growth.p_value() / 2
    return chances


def _along(
    trials: pd.DataFrame, counts: pd.Series, slope: Slope, growing: list[str], job_s: float
) -> "pd.Series[float]":
    """Projects each long trial along the line through it and the short one of its round."""
    # A line through launch and teardown would stretch their jitter. They are added once.
    once_s = _around_s(trials).mask(trials["arm"].isin(growing), 0)
    times = trials[[*SAME_ROUND, "slots", "pairing"]].assign(
        long_s=valid_values(trials, WALL) - once_s, once_s=once_s, counts=counts
    )
    short, long = (
        times[(trials["workload"] == name) & (trials["round"] != "")].dropna(subset="long_s")
        for name in (slope.short, slope.long)
    )
    # The short size may have been too short for turns.
    alike, any_pairing = (
        long.join(short.groupby(keys)["long_s"].mean().rename("short_s"), on=keys)["short_s"]
        for keys in ([*SAME_ROUND, "pairing"], SAME_ROUND)
    )
    both = long.assign(short_s=alike.fillna(any_pairing)).dropna(subset="short_s")
    of_baseline = both[["once_s", "short_s", "long_s"]].where(both["counts"], axis=0)
    means = of_baseline.groupby(both["slots"]).transform("mean")
    growth_s = means["long_s"] - means["short_s"]
    share = ((job_s - means["once_s"] - means["short_s"]) / growth_s).where(growth_s > 0)
    projected = both["once_s"] + both["short_s"] + share * (both["long_s"] - both["short_s"])
    return projected.reindex(trials.index)
