"""Multiplies the counts by the unit costs, and sets the result beside what was measured."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypedDict

import numpy as np
import pandas as pd

from heptare.analysis.estimate import NO_ESTIMATE, Estimate, paired_difference, unpaired_difference
from heptare.analysis.paired_trials import paired_trials
from heptare.analysis.result import Result
from heptare.analysis.rows import columns_of
from heptare.explain.costs import AMOUNTS, COSTS

ESTIMATES = ("predicted", "measured", "unexplained")
COLUMNS = ["workload", "arm", "versus", "slots", "baseline_s"]
COLUMNS += [f"{name}_{end}" for name in ESTIMATES for end in ("s", "low_s", "high_s", "pct")]
COLUMNS += ["emulated"]


class Cause(TypedDict):
    """What one kind of operation adds to a job's time, with the 95% interval."""

    cause: str
    operations: int
    added_s: float
    low_s: float
    high_s: float


CAUSE_COLUMNS = ["workload", "arm", *columns_of(Cause)]


@dataclass(frozen=True)
class Traced:
    """One native run of a workload."""

    workload: str
    wall_s: float
    calls: int
    counts: dict[str, float]
    not_in_gvisor: dict[str, int]


def predictions(
    traces: list[Traced], units: Result, name: str, measured: Result | None
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return a row for each workload and arm, and a row for each of their causes.

    `name` is the name of the workload that measured the unit costs.
    """
    rounds = paired_trials(units.trials, units.comparison)
    rounds = rounds[(rounds["workload"] == name) & (rounds["arm"] != units.baseline)]
    emulated = set(units.trials.loc[units.trials["emulated"], "arm"])
    rows, causes = [], []
    for traced in traces:
        for arm, of_arm in rounds.groupby("arm", sort=False):
            labels = {"workload": traced.workload, "arm": arm}
            added = _added_s(traced, of_arm)
            causes += [labels | cause for cause in _causes(traced, added)]
            row = _compared(
                added.sum(axis=1, skipna=False).to_numpy(),
                traced,
                str(arm),
                measured,
                of_arm["slots"].iloc[0],
            )
            rows.append({**labels, "versus": units.baseline, **row, "emulated": arm in emulated})
    return pd.DataFrame(rows, columns=COLUMNS), pd.DataFrame(causes, columns=CAUSE_COLUMNS)


def _added_s(traced: Traced, rounds: pd.DataFrame) -> pd.DataFrame:
    """Return the added time by cause and round. The rounds' spread gives the interval.

    A cause is not known if the workload has an operation whose unit cost could not be measured.
    """
    added: dict[str, pd.Series[float]] = {}
    for name, number in traced.counts.items():
        cost = COSTS[name]
        for metric, factor in cost.terms.items():
            costs = rounds.reindex(columns=[metric, f"baseline_{metric}"])
            more_ns = costs[metric] - costs[f"baseline_{metric}"]
            more_s = number * factor * (more_ns if number else more_ns.fillna(0)) / 1e9
            added[cost.cause] = added.get(cost.cause, 0) + more_s
    return pd.DataFrame(added)


def _mean(samples: "np.typing.NDArray[np.float64]") -> Estimate:
    return paired_difference(samples, np.zeros(len(samples)))


def _causes(traced: Traced, added: pd.DataFrame) -> Iterator[Cause]:
    for cause in added.mean().sort_values(ascending=False).index:
        counts = (
            n
            for name, n in traced.counts.items()
            if COSTS[name].cause == cause and name not in AMOUNTS
        )
        mean = _mean(added[cause].to_numpy())
        yield Cause(
            cause=cause,
            operations=round(sum(counts)),
            added_s=mean.value,
            low_s=mean.low,
            high_s=mean.high,
        )


def _compared(
    predicted_s: "np.typing.NDArray[np.float64]",
    traced: Traced,
    arm: str,
    measured: Result | None,
    slots: int,
) -> dict[str, float]:
    baseline_s, estimates = traced.wall_s, [_mean(predicted_s), NO_ESTIMATE, NO_ESTIMATE]
    if measured and "wall_s" in (pairs := paired_trials(measured.trials, measured.comparison)):
        pairs = pairs[pairs["workload"] == traced.workload]
        pairs = pairs[(pairs["arm"] == arm) & (pairs["slots"] == slots)]
        unit = "node" if pairs["node"].nunique() > 1 else "round"
        means = pairs.groupby(unit)[["wall_s", "baseline_wall_s"]].mean()
        if len(means):
            baseline_s = float(means["baseline_wall_s"].mean())
            more_s = (means["wall_s"] - means["baseline_wall_s"]).to_numpy()
            estimates[1:] = _mean(more_s), unpaired_difference(more_s, predicted_s)
    row: dict[str, float] = {"slots": slots, "baseline_s": baseline_s}
    for name, estimate in zip(ESTIMATES, estimates, strict=True):
        row |= {
            f"{name}_s": estimate.value,
            f"{name}_low_s": estimate.low,
            f"{name}_high_s": estimate.high,
        }
        row[f"{name}_pct"] = 100 * estimate.value / baseline_s
    return row
