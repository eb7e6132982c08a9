"""Splits the trials into the cells within which they are compared."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import cast

import numpy as np
import pandas as pd

from heptare.analysis.comparison import Comparison
from heptare.analysis.own_load import overfull
from heptare.analysis.rows import POOLED, Row, column_for
from heptare.analysis.sides import Codes, Mask, Side, all_of, codes
from heptare.core.spec import FULL


@dataclass(frozen=True)
class Cell:
    """The sides that are compared at one slot count, or pooled over all slot counts."""

    slots: int | str
    loads: int  # how many slot counts are pooled
    fullest: bool
    sides: dict[str, Side]


@dataclass(frozen=True)
class Group:
    labels: Row  # the values of the comparison's fixed columns
    cells: list[Cell]


def groups_of(trials: pd.DataFrame, comparison: Comparison) -> Iterator[Group]:
    everything, slots = all_of(trials), trials["slots"].to_numpy()
    full, averaged = _at_full_load(trials, comparison), ~overfull(trials, comparison)
    place = {name: at for at, name in enumerate(comparison.order)}
    names = trials[comparison.varied].cat
    varied = np.array([place.get(name, -1) for name in names.categories], int)[names.codes]

    def sides(rows: Codes) -> dict[str, Side]:
        return {comparison.order[at]: everything[part] for at, part in _split(rows, varied)}

    found = trials.groupby(comparison.fixed).indices
    known = [{n: at for at, n in enumerate(trials[c].cat.categories)} for c in comparison.fixed]
    for key in sorted(found, key=lambda key: list(map(dict.get, known, key))):  # type: ignore[call-overload]
        rows = np.asarray(found[key])
        cells = [
            Cell(count, 1, bool(full[part].any()), sides(part[averaged[part]]))
            for count, part in _split(rows, slots)
        ]
        if len(cells) > 1:
            cells.append(Cell(POOLED, len(pd.unique(everything.load[rows])), False, sides(rows)))
        labels = dict(zip(map(column_for, comparison.fixed), key, strict=True))  # type: ignore[call-overload]
        yield Group(cast(Row, labels), cells)


def _at_full_load(trials: pd.DataFrame, comparison: Comparison) -> Mask:
    """Each node type has a full load of its own. Only a campaign gives all its nodes one plan."""
    of_campaign = trials["image"] != ""
    node = trials["node"].cat.codes.mask(of_campaign, -1)
    kinds = codes(trials.assign(node=node), *comparison.fixed, "node_type", "node")
    most = trials["slots"].groupby(kinds).transform("max")
    return ((trials["slots"] == most) | (trials["load"] == FULL)).to_numpy()


def _split(rows: Codes, by: Codes) -> Iterator[tuple[int, Codes]]:
    order = np.argsort(by[rows], kind="stable")
    ordered = by[rows][order]
    starts = np.flatnonzero(np.diff(ordered)) + 1
    return zip(ordered[np.r_[0, starts]].tolist(), np.split(rows[order], starts), strict=True)
