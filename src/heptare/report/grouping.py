"""Splits a table by the labels that vary in it, and names the parts."""

from collections.abc import Iterator, Sequence
from typing import TypeVar

import pandas as pd

from heptare.analysis.result import Result
from heptare.analysis.rows import POOLED, Label, Name, Row

WHERE: tuple[Name, ...] = ("campaign", "node_type", "node", "kernel")
WORDS = {"kernel": "{} kernel", "campaign": "in {}", "node": "on {}", "node_type": "on {}"}

Column = TypeVar("Column", bound=str)


def varying(rows: pd.DataFrame, columns: Sequence[Column]) -> list[Column]:
    return [name for name in columns if name in rows and rows[name].nunique() > 1]


def split(rows: pd.DataFrame, columns: Sequence[str]) -> Iterator[tuple[str, pd.DataFrame]]:
    """Yields each part, with words for those of `columns` that vary."""
    if not (keys := varying(rows, columns)):
        if not rows.empty:
            yield "", rows
        return
    for values, part in rows.groupby(keys, sort=False):
        labels = zip(keys, values, strict=True)
        yield phrase(*(WORDS.get(key, "{}").format(v) for key, v in labels if v)), part


def titled(rows: pd.DataFrame, result: Result) -> Iterator[tuple[str, pd.DataFrame]]:
    """Splits by workload and place. A lone workload is named too, if the report has others."""
    several = len(result.comparison.metrics) > 1 and rows["workload"].nunique() == 1
    for where, part in split(rows, ["workload", *WHERE]):
        yield phrase(part["workload"].iloc[0] if several else "", where), part


def phrase(*parts: str) -> str:
    return ", ".join(filter(None, parts))


def without_parts(rows: pd.DataFrame, result: Result) -> pd.DataFrame:
    """The single settings of a profile have their ranking, and no tables of their own."""
    return rows[~rows["kernel"].isin(result.comparison.design.parts)]


def header(column: str) -> str:
    return column.replace("_", " ")


def label(row: Row, column: Label) -> str:
    value = row[column]
    return "" if value is None else str(value)


def single_loads(rows: pd.DataFrame) -> pd.DataFrame:
    """An arm that has both pairings at a slot count keeps its headline, or else its larger row."""
    rows = rows[rows["slots"] != POOLED].astype({"slots": int})
    if rows["pairing"].nunique() < 2:
        return rows
    keys = [name for name in (*WHERE, "workload", "metric", "arm", "slots") if name in rows]
    ranked = rows.sort_values(["headline", "n"], ascending=False, kind="stable")
    return ranked.drop_duplicates(keys).sort_index()


def at_fullest(rows: pd.DataFrame) -> pd.DataFrame:
    rows = single_loads(rows)
    return rows.loc[rows["slots"].eq(rows["slots"].max())]


def of_metrics(rows: pd.DataFrame, metrics: dict[str, list[str]]) -> pd.DataFrame:
    """Keeps the rows whose metric is among those that `metrics` lists for their workload."""
    pairs = zip(rows["workload"], rows["metric"], strict=True)
    return rows[pd.Series([metric in metrics[w] for w, metric in pairs], rows.index, bool)]
