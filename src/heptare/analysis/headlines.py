"""The rows that answer the question, and what stands in the way of a yes."""

from collections import defaultdict

import pandas as pd

from heptare.analysis.comparison import Comparison
from heptare.analysis.table import COLUMNS, PLACES, Row, column_for

NOT_MEASURED = "not measured"


def headlines(table: pd.DataFrame, comparison: Comparison) -> pd.DataFrame:
    """The table's headline rows, and an empty one for each that should be there and is not."""
    varied = column_for(comparison.varied)
    keys = [*map(column_for, comparison.fixed), "metric", "unit", "slots", "versus"]
    answering = table[table["arm"] != comparison.design.control]
    everywhere = set(answering[varied])
    never = [name for name in comparison.order if name not in everywhere]
    expected: dict[str, set[str]] = defaultdict(set)
    for workload, name in zip(answering["workload"], answering[varied], strict=True):
        expected[workload].add(name)
    groups: dict[tuple[object, ...], dict[str, Row]] = defaultdict(dict)
    for row in _fullest(answering, comparison).dropna(subset=keys).to_dict("records"):
        own = groups[tuple(row[name] for name in keys)]
        if row[varied] not in own or _answers_before(row, own[row[varied]]):
            own[row[varied]] = row
    rows = []
    for key, own in groups.items():
        labels = dict(zip(keys, key, strict=True))
        wanted = {*expected[str(labels["workload"])], *never}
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
