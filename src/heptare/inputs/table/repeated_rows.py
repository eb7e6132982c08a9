"""Finds the rows that stand in several tables, because one is a copy or a part of another.

Two runs can take the same time by chance. So a table's rows count as copied only if it is the
beginning or the whole of another, or shares far more rows with the others than chance would give.
"""

import numpy as np
import pandas as pd
from scipy.special import pdtrc

from heptare.inputs.table.headers import CONDITIONS

CHANCE = 1e-4
DIGITS = 6  # A spreadsheet, or a change of unit, may round what follows.
LABELS = ["scope", "arm", *CONDITIONS, "round"]


def first_metric(rows: pd.DataFrame, metrics: list[str]) -> "pd.Series[float]":
    """The value of the first metric that each row has."""
    return rows[metrics].bfill(axis=1).iloc[:, 0]


def copied_rows(rows: pd.DataFrame, metrics: list[str]) -> "pd.Series[bool]":
    """A table that begins again with its header is taken for two, since `cat` makes such."""
    tables = rows.groupby(["table", "part"]).ngroup()
    if not tables.any():
        return pd.Series(False, rows.index)
    values = first_metric(rows, metrics).round(DIGITS)
    rows = rows.assign(table=tables, value=values, is_rounded=False)
    copied = _copied(rows)
    # A spreadsheet saves its numbers as it shows them, which may be with fewer decimals.
    for scale in (1, 10, 100):
        scaled = values * scale
        is_rounded = (~((scaled - scaled.round()).abs() > 1e-7)).groupby(tables).transform("all")
        if is_rounded.any() and not is_rounded.all():
            coarse = rows.assign(value=np.floor(scaled + 0.5 + 1e-7) / scale, is_rounded=is_rounded)
            copied |= is_rounded & _copied(coarse[~copied]).reindex(rows.index, fill_value=False)
    return copied


def _copied(rows: pd.DataFrame) -> "pd.Series[bool]":
    """Where two tables have a run, the larger keeps it, and with it all of its rounds."""
    size = rows.groupby("table")["table"].transform("size")
    ordered = rows.assign(rows=-size).sort_values(["is_rounded", "rows", "table"], kind="stable")
    table, labels = ordered["table"], [name for name in LABELS if name in rows]
    value = ordered["value"]
    content = ordered[labels].assign(value=value, failed=ordered["failure"] != "")
    key = pd.util.hash_pandas_object(content, index=False)
    occurrence = key.groupby([table, key]).cumcount()
    shared = pd.DataFrame({"key": key, "occurrence": occurrence}).duplicated()
    if not shared.any():
        return shared.sort_index()

    # Sums of hashes are the same in any order of the rows.
    so_far = (
        pd.Series(key.to_numpy() >> np.uint64(24), key.index).astype(int).groupby(table).cumsum()
    )
    is_last = ~table.duplicated(keep="last")
    is_beginning = (so_far.duplicated() & is_last & (size > 1)).groupby(table).transform("any")

    alike = ordered.groupby(labels, dropna=False).ngroup()
    earlier = alike.groupby(alike).cumcount() - alike.groupby([alike, table]).cumcount()
    cell = ordered.groupby([name for name in labels if name != "round"], dropna=False).ngroup()
    # Two values of a normal distribution fall on one step with a chance of step / (3.5 sd).
    spread = value.groupby(cell).transform("std")
    by_chance = (earlier * _step(value) / (3.5 * spread)).fillna(1).clip(upper=1)
    expected, seen = (part.groupby(table).transform("sum") for part in (by_chance, shared))
    is_unlikely = (seen > 1) & (pdtrc((seen - 1).clip(lower=0), expected) < CHANCE)
    return (shared & (is_beginning | is_unlikely)).sort_index()


def _step(values: "pd.Series[float]") -> float:
    """The coarsest step to which all may have been rounded."""
    whole = (values.dropna() * 10**DIGITS).clip(upper=1e18).round().astype(int)
    return float(np.gcd.reduce(whole.to_numpy()) / 10**DIGITS)
