"""A comparison's table, and the rows that answer the question."""

from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Literal, cast

import pandas as pd

from heptare.analysis.comparison import Comparison
from heptare.analysis.rows import (
    Gap,
    Headline,
    Label,
    Row,
    as_table,
    column_for,
    row_key,
    rows_of,
)
from heptare.analysis.table import overhead_rows

NOT_MEASURED: Row = {
    "n": 0,
    "invalid": 0,
    "withheld": Gap.NOT_MEASURED.value,
    "withheld_by": Gap.NOT_MEASURED,
}


@dataclass(frozen=True)
class Answer:
    comparison: Comparison
    table: pd.DataFrame
    headlines: pd.DataFrame
    rows: list[Row]  # those among which the headlines were chosen, so of each node type by itself
    judged: list[Row]  # all rows that compare something, each with its `doubts`


def answer_to(trials: pd.DataFrame, comparison: Comparison) -> Answer:
    """Where the table pools several node types, each type answers for itself."""
    if trials["node_type"].nunique() < 2 or {"node", "node_type"} & set(comparison.scope):
        rows = overhead_rows(trials, comparison)
        table = as_table(rows, Row)
        return Answer(comparison, table, _headlines(table, comparison), rows, _judged(rows))

    by_type = answer_to(trials, replace(comparison, scope=[*comparison.scope, "node_type"]))
    of_types = rows_of(by_type.headlines, Row)
    unsettled = {
        row_key(row) for row in (*by_type.judged, *of_types) if row.get("verdict") != "within"
    }
    rows = overhead_rows(trials, comparison, unsettled)
    table = as_table(rows, Row)
    # The types together can show a cost that none has enough nodes to show alone.
    shown = {row_key(row) for row in of_types if row["verdict"] == "over"}
    pooled = _headlines(table, comparison)
    adds_something = [
        row["verdict"] == "over" and row_key(row) not in shown for row in rows_of(pooled, Row)
    ]
    headlines = pd.concat([by_type.headlines, pooled.loc[adds_something]], ignore_index=True)
    return Answer(comparison, table, headlines, by_type.rows, [*_judged(rows), *by_type.judged])


def _judged(rows: list[Row]) -> list[Row]:
    return [row for row in rows if "doubts" in row]


def _headlines(table: pd.DataFrame, comparison: Comparison) -> pd.DataFrame:
    """Returns the table's headline rows, and an empty row for any that is missing."""
    varied = column_for(comparison.varied)
    keys: list[Literal[Label, "unit"]] = ["metric", "unit", "slots", "versus"]
    keys += map(column_for, comparison.fixed)
    answering = table[table["arm"] != comparison.design.control]
    everywhere = set(answering[varied])
    never = [name for name in comparison.order if name not in everywhere]
    expected = answering.groupby("versus")[varied].agg(set)
    groups: dict[tuple[object, ...], dict[str, Row]] = defaultdict(dict)
    for row in rows_of(_fullest(answering, comparison), Row):
        by_name = groups[tuple(row[key] for key in keys)]
        if row[varied] not in by_name or _answers_before(row, by_name[row[varied]]):
            by_name[row[varied]] = row
    rows: list[Row] = []
    for values, by_name in groups.items():
        labels = cast(Row, dict(zip(keys, values, strict=True)))
        wanted = {*expected[labels["versus"]], *never}
        wanted -= {labels["versus"], comparison.design.control}
        for name in (name for name in comparison.order if name in wanted):
            absent = labels | NOT_MEASURED
            absent[varied] = name
            rows.append(by_name.get(name, absent))
    return as_table([{**row, "headline": True, "compares": varied} for row in rows], Headline)


def _answers_before(row: Row, other: Row) -> bool:
    """Whether `row` is the better answer of one arm's rows in its two pairings."""
    return bool(row["headline"] and (not other["headline"] or row["verdict"] == "over"))


def _fullest(table: pd.DataFrame, comparison: Comparison) -> pd.DataFrame:
    """Selects the fullest load. The baseline's rows stay, since they may be the only ones."""
    answers = [
        metric in comparison.headlines[workload]
        for workload, metric in zip(table["workload"], table["metric"], strict=True)
    ]
    table = table[pd.Series(answers, table.index, bool)]
    fixed = [table[column_for(name)] for name in comparison.fixed]
    slots = pd.to_numeric(table["slots"], errors="coerce")
    has_headline = table["headline"].groupby([*fixed, slots.fillna(0)]).transform("any")
    return table[has_headline | (slots == slots.groupby(fixed).transform("max"))]
