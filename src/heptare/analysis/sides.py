"""Trials as arrays of codes, which are quick to split and to match."""

from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from heptare.analysis.estimate import Samples
from heptare.core.spec import TURNS, WHOLE

Codes = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]
NO_BLOCK = -1


@dataclass(frozen=True, kw_only=True)
class Side:
    """Some trials, in the order of their blocks."""

    row: Codes  # in the table of trials
    block: Codes
    round: Codes
    load: Codes
    node: Codes
    boot: Codes
    later_stage: Mask
    sequential: Mask
    in_turns: Mask
    value: Samples  # NaN for a trial that is invalid, or lacks the metric

    def __len__(self) -> int:
        return len(self.row)

    def __getitem__(self, chosen: Codes | Mask) -> Self:
        return replace(self, **{f.name: getattr(self, f.name)[chosen] for f in fields(self)})

    def measuring(self, values: Samples) -> Self:
        """`values` has one for each row of the table of trials."""
        return replace(self, value=values.take(self.row))

    def by_pairing(self) -> dict[str, Self]:
        """Times in turns and times of whole trials are never pooled."""
        if not self.in_turns.any():
            return {WHOLE: self}
        if self.in_turns.all():
            return {TURNS: self}
        return {TURNS: self[self.in_turns], WHOLE: self[~self.in_turns]}

    @property
    def valid(self) -> Self:
        missing = np.isnan(self.value)
        return self[~missing] if missing.any() else self


def codes(trials: pd.DataFrame, *columns: str) -> Codes:
    """Numbers the combinations in the order in which they first appear, faster than `ngroup`."""
    combined, span = np.zeros(len(trials), np.int64), 1
    for column in (trials[name] for name in columns):
        is_text = isinstance(column.dtype, pd.CategoricalDtype)
        numbers = column.cat.codes.to_numpy() if is_text else pd.factorize(column)[0]
        if (width := int(numbers.max(initial=0)) + 1) == 1:
            continue
        if span * width >= 1 << 62:
            combined, span = pd.factorize(combined)[0], len(trials)
        combined, span = combined * width + numbers, span * width
    return pd.factorize(combined)[0]


def with_their_like(trials: pd.DataFrame, chosen: "pd.Series[bool] | Mask", *columns: str) -> Mask:
    """Marks the chosen trials, and all that agree with one of them in these columns."""
    groups = codes(trials, *columns)
    return np.asarray(np.bincount(groups, np.asarray(chosen, float))[groups] > 0)


def with_their_sizes(trials: pd.DataFrame, chosen: "pd.Series[bool] | Mask", *columns: str) -> Mask:
    """Does what `with_their_like` does, within each workload.

    The sizes of a workload go together, since one is projected from the others.
    """
    related = np.asarray(chosen) & (trials["family"] != "").to_numpy()
    same_size = with_their_like(trials, chosen, "workload", *columns)
    return same_size | with_their_like(trials, related, "family", *columns)


def blocks(trials: pd.DataFrame) -> Codes:
    place = ("series", "node_type", "node")
    numbers = codes(trials, "workload", "kernel", *place, "round", "load", "turn_group")
    return np.where(trials["round"] == "", NO_BLOCK, numbers)


def with_codes(trials: pd.DataFrame) -> pd.DataFrame:
    """Adds `block` and sorts by it. A trial with no round is numbered within its cell."""
    trials = trials.assign(block=blocks(trials))
    rounds = codes(trials, "series", "round")
    if (unpaired := trials["block"] == NO_BLOCK).any():
        cell = ["workload", "kernel", "arm", "slots", "node", "failure"]
        rounds = np.where(unpaired, len(trials) + trials.groupby(cell).cumcount(), rounds)
    trials = trials.assign(round_code=rounds)
    if trials["block"].is_monotonic_increasing:
        return trials
    return trials.sort_values("block", kind="stable", ignore_index=True)


def all_of(trials: pd.DataFrame) -> Side:
    return Side(
        row=np.arange(len(trials)),
        block=trials["block"].to_numpy(),
        round=trials["round_code"].to_numpy(),
        load=codes(trials, "load"),
        node=codes(trials, "node", "node_type"),
        boot=codes(trials, "node", "boot"),
        later_stage=trials["later_stage"].to_numpy(),
        sequential=trials["sequential"].to_numpy(),
        in_turns=(trials["pairing"] == TURNS).to_numpy(),
        value=np.full(len(trials), np.nan),
    )


def in_baseline(trials: pd.DataFrame, references: dict[str, str]) -> "pd.Series[bool]":
    """`references` names each workload's baseline."""
    arms, workloads = trials["arm"].cat, trials["workload"].cat
    names = pd.Index([references.get(workload) for workload in workloads.categories])
    return arms.codes == arms.categories.get_indexer(names)[workloads.codes]


def of_main_pairing(trials: pd.DataFrame, cell: list[str]) -> pd.DataFrame:
    """Where a cell has both pairings, this keeps the pairing that has more trials."""
    in_turns = trials["pairing"] == TURNS
    if in_turns.all() or not in_turns.any():
        return trials
    return trials[in_turns == (in_turns.groupby(codes(trials, *cell)).transform("mean") >= 0.5)]


def valid_values(trials: pd.DataFrame, metric: str) -> Samples:
    if metric not in trials:
        return np.full(len(trials), np.nan)
    return np.where(trials["failure"] == "", trials[metric], np.nan)


def means_by(groups: Codes, *values: Samples) -> tuple[Codes, list[Samples]]:
    """Returns the groups in the order of their first appearance, and their means."""
    starts = np.flatnonzero(np.r_[len(groups) > 0, groups[1:] != groups[:-1]])
    if 4 * len(starts) < len(groups):  # Neighbours are summed far faster than they are looked up.
        dense, names = pd.factorize(groups[starts])
        sizes = np.bincount(dense, np.diff(np.r_[starts, len(groups)]))
        return names, [
            np.bincount(dense, np.add.reduceat(column, starts)) / sizes for column in values
        ]
    dense, names = pd.factorize(groups)
    sizes = np.bincount(dense)
    return names, [np.bincount(dense, column) / sizes for column in values]


def varies(*groups: Codes) -> bool:
    together = np.concatenate(groups)
    return bool(len(together) and together.min() != together.max())
