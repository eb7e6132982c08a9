"""Multiplies the counts by the unit costs, and sets the result beside what was measured."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TypedDict

import numpy as np
import pandas as pd

from heptare.analysis.estimate import NO_ESTIMATE, Estimate, paired_difference, unpaired_difference
from heptare.analysis.paired_trials import paired_trials
from heptare.analysis.result import Result
from heptare.analysis.rows import columns_of
from heptare.core.spec import HOST_IMAGE, Arm
from heptare.explain.costs import AMOUNTS, COSTS, OF_FILES
from heptare.explain.places import REPLAYED, Place, metric_of

ESTIMATES = ("predicted", "measured", "unexplained")
COLUMNS = ["workload", "arm", "versus", "slots", "baseline_s"]
COLUMNS += [f"{name}_{end}" for name in ESTIMATES for end in ("s", "low_s", "high_s", "pct")]
COLUMNS += ["emulated"]
WORK_FOLDER = "the work folder"
OPENS = ("first opens", "opens after a look", "opens")


class Cause(TypedDict):
    """What one kind of operation adds to a job's time, with the 95% interval."""

    cause: str
    place: str  # where its files lie; empty if it has none
    operations: int
    added_s: float
    low_s: float
    high_s: float


CAUSE_COLUMNS = ["workload", "arm", *columns_of(Cause)]


@dataclass(frozen=True)
class Traced:
    """One run of a workload in the baseline."""

    workload: str
    wall_s: float
    calls: int
    counts: dict[str, float]
    not_in_gvisor: dict[str, int]
    places: list[Place] = field(default_factory=list)  # Format 1 has none.

    @property
    def replay(self) -> str:
        """The name of the workload that measures the unit costs of its places."""
        return f"files of {self.workload}"


@dataclass(frozen=True)
class _Priced:
    cause: str
    place: str
    operations: float
    added_s: "pd.Series[float]"  # by round. The rounds' spread gives the interval.


def predictions(
    traces: list[Traced], units: Result, name: str, measured: Result | None, arms: list[Arm]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return a row for each workload and arm, and a row for each of their causes.

    `name` is the name of the workload that measured the unit costs.
    """
    rounds = paired_trials(units.trials, units.comparison)
    rounds = rounds[rounds["arm"] != units.baseline]
    by_name = {arm.name: arm for arm in arms}
    emulated = set(units.trials.loc[units.trials["emulated"], "arm"])
    rows, causes = [], []
    for traced in traces:
        for arm, of_arm in rounds[rounds["workload"] == name].groupby("arm", sort=False):
            labels = {"workload": traced.workload, "arm": arm}
            replays = rounds[(rounds["workload"] == traced.replay) & (rounds["arm"] == arm)]
            costs = _joined(of_arm, replays)
            priced = _by_cause(_priced(traced, by_name[str(arm)], costs))
            causes += [labels | cause for cause in _causes(priced)]
            added = pd.concat([part.added_s for part in priced], axis=1)
            row = _compared(
                added.sum(axis=1, skipna=False).to_numpy(),
                traced,
                str(arm),
                measured,
                of_arm["slots"].iloc[0],
            )
            rows.append({**labels, "versus": units.baseline, **row, "emulated": arm in emulated})
    return pd.DataFrame(rows, columns=COLUMNS), pd.DataFrame(causes, columns=CAUSE_COLUMNS)


def _joined(units: pd.DataFrame, replays: pd.DataFrame) -> pd.DataFrame:
    """All unit costs of one arm, with a row for each round."""
    of_places = replays.set_index("round").filter(regex=r"^(baseline_)?place\d+_")
    return units.set_index("round").drop(columns=of_places.columns).join(of_places)


def _more_s(number: float, terms: dict[str, float], costs: pd.DataFrame) -> "pd.Series[float]":
    """It is not known in a round that could not measure one of the terms."""
    more_s = pd.Series(0.0, index=costs.index)
    for metric, factor in terms.items() if number else ():
        both = costs.reindex(columns=[metric, f"baseline_{metric}"])
        more_s += number * factor * (both[metric] - both[f"baseline_{metric}"]) / 1e9
    return more_s


def _priced(traced: Traced, arm: Arm, costs: pd.DataFrame) -> Iterator[_Priced]:
    """A place's unit costs hold its path steps and bytes, since they are of the job's own calls."""
    for name, total in traced.counts.items():
        cost = COSTS[name]
        number = total - sum(place.counts.get(name, 0) for place in traced.places)
        where = WORK_FOLDER if traced.places and cost.cause in OF_FILES else ""
        operations = 0 if name in AMOUNTS else number
        yield _Priced(cost.cause, where, operations, _more_s(number, cost.terms, costs))
    for at, place in enumerate(traced.places):
        for name, number in place.counts.items():
            if name in REPLAYED:
                # An open is timed with its close, which the trace counts among the other calls.
                terms = {
                    metric_of(at, name): 1.0,
                    **({"null_call_ns": -1} if name in OPENS else {}),
                }
                as_in_slot = _more_s(number, COSTS[name].terms, costs)
                added_s = _more_s(number, terms, costs).fillna(as_in_slot)
                yield _Priced(COSTS[name].cause, _name_of(place, arm), number, added_s)


def _name_of(place: Place, arm: Arm) -> str:
    if place.kind == "cvmfs":
        return place.folder
    if place.kind == "system":
        return "the node's system" if arm.image == HOST_IMAGE else "the image"
    if arm.holds_software:
        return "the image"
    return arm.software_from or ("the stack's folder" if place.kind == "software" else place.folder)


def _by_cause(parts: Iterator[_Priced]) -> list[_Priced]:
    sums: dict[tuple[str, str], _Priced] = {}
    for part in parts:
        key = (part.cause, part.place)
        if known := sums.get(key):
            sums[key] = _Priced(
                *key, known.operations + part.operations, known.added_s + part.added_s
            )
        else:
            sums[key] = part
    return list(sums.values())


def _mean(samples: "np.typing.NDArray[np.float64]") -> Estimate:
    return paired_difference(samples, np.zeros(len(samples)))


def _causes(priced: list[_Priced]) -> Iterator[Cause]:
    """The largest comes first."""
    for part in sorted(priced, key=lambda part: -np.nan_to_num(part.added_s.mean(), nan=-np.inf)):
        mean = _mean(np.asarray(part.added_s, np.float64))
        yield Cause(
            cause=part.cause,
            place=part.place,
            operations=round(part.operations),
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
