"""The rows at a recommended slot count. Nodes will run at that, so a choice must fit there too."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from heptare.analysis.headlines import NOT_MEASURED, Answer
from heptare.analysis.rows import Headline, Row, as_table, column_for, row_identity, rows_of
from heptare.analysis.slot_choice import SlotChoice
from heptare.analysis.table import answering_rows

# A node, a node type and a workload. The first two are empty where the rows do not tell them apart.
Place = tuple[str, str, str]


def rows_at_best_counts(answer: Answer, choices: list[SlotChoice]) -> list[Headline]:
    """Each headline's counterpart at the recommended count, unless that is a headline itself."""
    counts = _best_counts(answer, choices)
    wanted = {slots for of_place in counts.values() for slots in of_place}
    candidates = [row for row in answer.rows if row["slots"] in wanted]
    by_case: dict[tuple[object, ...], list[Row]] = defaultdict(list)
    for row in rows_of(as_table(candidates, Row), Row):
        by_case[_case(row, row["slots"])].append(row)

    headlines = rows_of(answer.headlines, Headline)
    seen = {_case(row, row["slots"]) for row in headlines}
    found: list[Row] = []
    for headline in headlines:
        for slots in counts.get(_place(headline), []):
            if (case := _case(headline, slots)) not in seen:
                seen.add(case)
                found += answering_rows(by_case[case]) or [_not_measured(headline, slots)]
    compares = column_for(answer.comparison.varied)
    marks = {"headline": True, "at_best_count": True, "compares": compares}
    return rows_of(as_table([{**row, **marks} for row in found], Headline), Headline)


def with_best_counts(answer: Answer, choices: list[SlotChoice]) -> Answer:
    """Adds those rows at the recommended counts to the headlines that change the answer."""
    added = list(_changing(answer, rows_at_best_counts(answer, choices)))
    if not added:
        return answer
    promoted = set(map(row_identity, added))
    table = answer.table
    is_promoted = pd.Series([row_identity(row) in promoted for row in rows_of(table, Row)])
    return replace(
        answer,
        table=table.assign(headline=table["headline"] | is_promoted),
        headlines=pd.concat([answer.headlines, as_table(added, Headline)], ignore_index=True),
    )


def _changing(answer: Answer, rows: list[Headline]) -> Iterator[Headline]:
    """The rows that are over, and those that put a choice's `within` at the fullest load in doubt.

    A profile's single settings need not run every count, and nor need the first of two campaigns.
    """
    comparison = answer.comparison
    headlines = rows_of(answer.headlines, Row)
    fitting = {_case(row, None) for row in headlines if row["verdict"] == "within"}
    for row in rows:
        is_new_count = comparison.varied == "input" and row["n"] > 0 and row["doubts"] is None
        is_excused = is_new_count or row["kernel"] in comparison.design.parts
        is_in_doubt = row["verdict"] != "within" and _case(row, None) in fitting
        if row["verdict"] == "over" or (is_in_doubt and not is_excused):
            yield row


def _best_counts(answer: Answer, choices: list[SlotChoice]) -> dict[Place, list[int]]:
    by_type = any(row.get("node_type") for row in answer.rows)
    # A full load may differ by a slot between jobs, and the table then has it under another count.
    in_table = {(row["workload"], row["slots"]) for row in answer.rows}
    counts: dict[Place, list[int]] = defaultdict(list)
    for choice in choices:
        if choice.main and choice.slots and (choice.workload, choice.slots) in in_table:
            counts[choice.node, choice.node_type if by_type else "", choice.workload].append(
                choice.slots
            )
    return counts


def _place(row: Row) -> Place:
    return row["node"], row["node_type"], row["workload"]


def _case(row: Row, slots: int | str | None) -> tuple[object, ...]:
    return *_place(row), row["campaign"], row["metric"], row["kernel"], row["arm"], slots


def _not_measured(headline: Headline, slots: int) -> Row:
    return NOT_MEASURED | Row(
        campaign=headline["campaign"],
        node=headline["node"],
        node_type=headline["node_type"],
        workload=headline["workload"],
        metric=headline["metric"],
        unit=headline["unit"],
        kernel=headline["kernel"],
        arm=headline["arm"],
        versus=headline["versus"],
        slots=slots,
    )
