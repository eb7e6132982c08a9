"""Sets an arm against the baseline, and decides what the independent units are."""

from dataclasses import dataclass

import pandas as pd

from heptare.analysis import estimate
from heptare.analysis.estimate import Estimate

BLOCK = ["node", "round", "load"]


@dataclass(frozen=True)
class Contrast:
    overhead: Estimate
    difference: Estimate
    unit: str
    pairs: int | None


def _valid(trials: pd.DataFrame, metric: str, name: str) -> pd.DataFrame:
    valid = trials.loc[(trials["failure"] == "") & trials[metric].notna(), [*BLOCK, metric]]
    return valid.rename(columns={metric: name})


def _unit(*sides: pd.DataFrame) -> str:
    """Blocks on one node share that node's quirks, so with several nodes the node is the unit."""
    return (
        "node" if len({node for side in sides for node in side["node"].unique()}) > 1 else "round"
    )


def _by_unit(values: pd.DataFrame, unit: str, loads: int) -> pd.DataFrame:
    """One row per unit that has all `loads` slot counts, averaged over them."""
    columns = [name for name in values if name not in BLOCK]
    if loads == 1:  # a number and "full" can be the same slot count
        return values.groupby(unit)[columns].mean()
    cells = values.groupby([unit, "load"])[columns].mean().groupby(level=unit)
    return cells.mean()[cells.size() == loads]


def paired(
    arm: pd.DataFrame, baseline: pd.DataFrame, metric: str, loads: int, first_rounds: int | None
) -> Contrast:
    """From the blocks in which both are valid."""
    pairs = _valid(arm, metric, "arm").merge(_valid(baseline, metric, "baseline"), on=BLOCK)
    unit = _unit(pairs)
    units = _by_unit(pairs, unit, loads)
    sides = units["arm"].to_numpy(float), units["baseline"].to_numpy(float)
    first = int((units.index <= first_rounds).sum()) if first_rounds and unit == "round" else None
    return Contrast(
        estimate.paired_overhead_pct(*sides, first),
        estimate.paired_difference(*sides, first),
        unit,
        int(pairs[unit].isin(units.index).sum()),
    )


def unpaired(arm: pd.DataFrame, baseline: pd.DataFrame, metric: str, loads: int) -> Contrast:
    valid = [_valid(trials, metric, "value") for trials in (arm, baseline)]
    unit = _unit(*valid)
    sides = [_by_unit(side, unit, loads)["value"].to_numpy(float) for side in valid]
    return Contrast(
        estimate.unpaired_overhead_pct(*sides), estimate.unpaired_difference(*sides), unit, None
    )
