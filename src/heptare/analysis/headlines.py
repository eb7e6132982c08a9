"""A comparison's table, and the rows that answer the question."""

from collections import defaultdict
from dataclasses import dataclass, replace

import pandas as pd

from heptare.analysis.comparison import Comparison
from heptare.analysis.table import (
    COLUMNS,
    PLACES,
    Row,
    as_table,
    column_for,
    overhead_rows,
    row_key,
)

NOT_MEASURED = "not measured"


@dataclass(frozen=True)
class Answer:
    comparison: Comparison
    table: pd.DataFrame
    headlines: pd.DataFrame
    judged: list[Row]  # all rows that compare something, each with its `doubts`


def answer_to(trials: pd.DataFrame, comparison: Comparison) -> Answer:
    """Where the table pools several node types, each type answers for itself."""
    if trials["node_type"].nunique() < 2 or {"node", "node_type"} & set(comparison.scope):
        rows = overhead_rows(trials, comparison)
        table = as_table(rows)
        return Answer(comparison, table, _headlines(table, comparison), _judged(rows))

    by_type = answer_to(trials, replace(comparison, scope=[*comparison.scope, "node_type"]))
    of_types = by_type.headlines.to_dict("records")
    unsettled = {
        row_key(row) for row in (*by_type.judged, *of_types) if row.get("verdict") != "within"
    }
    rows = overhead_rows(trials, comparison, unsettled)
    table = as_table(rows)
    # The types together can show a cost that none has enough nodes to show alone.
    shown = {row_key(row) for row in of_types if row["verdict"] == "over"}
    pooled = _headlines(table, comparison)
    adds_something = [
        row["verdict"] == "over" and row_key(row) not in shown for row in pooled.to_dict("records")
    ]
    headlines = pd.concat([by_type.headlines, pooled.loc[adds_something]], ignore_index=True)
    return Answer(comparison, table, headlines, [*_judged(rows), *by_type.judged])


def _judged(rows: list[Row]) -> list[Row]:
    return [row for row in rows if "doubts" in row]


def _headlines(table: pd.DataFrame, comparison: Comparison) -> pd.DataFrame:
    """The table's headline rows, and an empty one for each that should be there and is not."""
    varied = column_for(comparison.varied)
    keys = [*map(column_for, comparison.fixed), "metric", "unit", "slots", "versus"]
    answering = table[table["arm"] != comparison.design.control]
    everywhere = set(answering[varied])
    never = [name for name in comparison.order if name not in everywhere]
    expected = answering.groupby("versus")[varied].agg(set)
    groups: dict[tuple[object, ...], dict[str, Row]] = defaultdict(dict)
    for row in _fullest(answering, comparison).dropna(subset=keys).to_dict("records"):
        own = groups[tuple(row[name] for name in keys)]
        if row[varied] not in own or _answers_before(row, own[row[varied]]):
            own[row[varied]] = row
    rows = []
    for key, own in groups.items():
        labels = dict(zip(keys, key, strict=True))
        wanted = {*expected[str(labels["versus"])], *never}
        wanted -= {labels["versus"], comparison.design.control}
        absent = {"n": 0, "invalid": 0, "withheld": NOT_MEASURED, "emulated": False}
        absent |= dict.fromkeys(PLACES, "") | labels
        rows += [own.get(n, absent | {varied: n}) for n in comparison.order if n in wanted]
    found = pd.DataFrame(rows, columns=COLUMNS).assign(headline=True, compares=varied)
    return found.astype(table.dtypes.to_dict())


def _answers_before(row: Row, other: Row) -> bool:
    """The two are one arm's rows in its two pairings."""
    return bool(row["headline"] and (not other["headline"] or row["verdict"] == "over"))


def _fullest(table: pd.DataFrame, comparison: Comparison) -> pd.DataFrame:
    """With the baseline's rows, which may be the only ones there."""
    answers = [
        metric in comparison.headlines[workload]
        for workload, metric in zip(table["workload"], table["metric"], strict=True)
    ]
    table = table[pd.Series(answers, table.index, bool)]
    fixed = [table[column_for(name)] for name in comparison.fixed]
    slots = pd.to_numeric(table["slots"], errors="coerce")
    has_headline = table["headline"].groupby([*fixed, slots.fillna(0)]).transform("any")
    return table[has_headline | (slots == slots.groupby(fixed).transform("max"))]
