"""The row of the overhead table, and the way from rows to a DataFrame and back.

A table's columns, their order and their dtypes all follow from the TypedDict of its row.
"""

import functools
from collections.abc import Mapping, Sequence
from enum import StrEnum
from types import NoneType
from typing import Any, Literal, TypedDict, TypeVar, cast, get_args, get_origin, get_type_hints

import pandas as pd

from heptare.inputs.doubts import Doubt

POOLED = "all"

VerdictWord = Literal["within", "over", "undecided"]
# The columns that name what a row is about.
Name = Literal["campaign", "node", "node_type", "workload", "metric", "kernel", "arm", "versus"]
Label = Literal[Name, "slots", "pairing"]


class Gap(StrEnum):
    """A cause for withholding a verdict that is not a `Doubt`."""

    NOT_MEASURED = "not measured"
    CANNOT_RUN = "cannot run"
    ROUNDED = "the times are rounded too much"


class PublicRow(TypedDict, total=False):
    """The columns that users get, in their order.

    A row is built in steps, so it may lack keys. One from `rows_of` has them all: a figure that
    does not apply is NaN, a name is empty, and anything else is None.
    """

    workload: str
    metric: str
    unit: str
    kernel: str
    arm: str
    slots: int | str  # a count, or POOLED
    versus: str
    n: int
    mean: float
    overhead_pct: float
    ci_low_pct: float
    ci_high_pct: float
    verdict: VerdictWord | None
    difference: float
    difference_low: float
    difference_high: float
    invalid: int | None
    pairs: int | None
    replicated_by: str | None
    more_needed: int | None
    replicates: int | None
    withheld: str | None
    headline: bool
    campaign: str
    node: str
    node_type: str
    emulated: bool
    pairing: str | None
    pairing_reason: str | None
    without: str | None
    own_slots: int | None  # what the arm ran, if its full load is not `slots`


class Row(PublicRow, total=False):
    """Adds the columns that only heptare's own decisions use."""

    withheld_by: Doubt | Gap | None  # the cause that `withheld` puts into words
    doubts: frozenset[Doubt] | None  # None for a row that compares nothing
    at_best_count: bool  # It is a headline at the recommended slot count, below the fullest load.


class Headline(Row, total=False):
    """A row that answers the user's question."""

    compares: Literal[Name, "together"]  # arm, kernel, campaign, or an arm with its kernel


AnyRow = TypeVar("AnyRow", bound=Mapping[str, object])


@functools.cache
def _hints(kind: type) -> dict[str, Any]:
    return get_type_hints(kind)


def columns_of(kind: type) -> list[str]:
    return list(_hints(kind))


def _value_types(hint: Any) -> frozenset[type]:
    """The types that an annotation allows, besides None."""
    if get_origin(hint) is Literal:
        return frozenset(map(type, get_args(hint)))
    if members := get_args(hint):
        return frozenset().union(*map(_value_types, members))
    return frozenset({hint}) - {NoneType}


def _typed(column: "pd.Series[Any]", hint: Any) -> "pd.Series[Any]":
    types = _value_types(hint)
    if hint is bool:
        return column.eq(True)
    if hint is float:
        return column.astype("float")
    if hint is str:
        return column.astype("str").fillna("")
    if types == {str}:
        return column.astype("str")
    if types == {int}:
        return column.astype("Int64")
    return column.infer_objects() if types == {int, str} else column


def as_table(rows: Sequence[Mapping[str, object]], kind: type) -> pd.DataFrame:
    """Makes a table that has a column for each key of the TypedDict `kind`."""
    table = pd.DataFrame(list(rows), columns=columns_of(kind), dtype=object)
    return pd.DataFrame({name: _typed(table[name], hint) for name, hint in _hints(kind).items()})


def rows_of(table: pd.DataFrame, kind: type[AnyRow]) -> list[AnyRow]:
    """Turns a table back into rows of the TypedDict `kind`."""
    rows = table.to_dict("records")
    for name, hint in _hints(cast(type, kind)).items():
        if name in table and NoneType in get_args(hint):
            for row, is_missing in zip(rows, table[name].isna().tolist(), strict=True):
                if is_missing:
                    row[name] = None
    return cast(list[AnyRow], rows)


def public(table: pd.DataFrame) -> pd.DataFrame:
    """Drops the columns that users do not get."""
    return table.drop(columns=list(_hints(Row).keys() - _hints(PublicRow).keys()))


def column_for(trial_column: str) -> Name:
    """The overhead table's name for a column of the trials."""
    return "campaign" if trial_column == "input" else cast(Name, trial_column)


RowKey = tuple[str | int, ...]


def row_key(row: Row) -> RowKey:
    """Tells a row from the others, whichever nodes it is about."""
    campaign = row.get("campaign", "")
    return campaign, row["workload"], row["metric"], row["kernel"], row["arm"], row["slots"]


def row_identity(row: Row) -> tuple[object, ...]:
    """Tells a row from all the others of its comparison."""
    return *row_key(row), row["node"], row["node_type"], row["pairing"]
