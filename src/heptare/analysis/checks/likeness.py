"""Whether like was compared with like, as far as the input shows."""

from collections.abc import Iterator

import pandas as pd

from heptare.analysis.comparison import Comparison
from heptare.analysis.headlines import Answer
from heptare.analysis.rows import Row, column_for
from heptare.core.messages import listed
from heptare.inputs.doubts import Doubt
from heptare.inputs.measurements import Note

OPTIONS = {"arm": "--baseline", "kernel": "--baseline-kernel"}


def notes(trials: pd.DataFrame, answer: Answer) -> Iterator[Note]:
    """These tell of doubts that the comparison has found, and has already acted on."""
    comparison = answer.comparison
    if comparison.guessed and len(comparison.order) > 1:
        text = f"Nothing says which {comparison.varied} is the baseline, so it is the first: "
        advice = f"{OPTIONS[comparison.varied]} names another."
        yield Note(Doubt.GUESSED, f"{text}{comparison.order[0]}.", advice)
    if rows := _in_doubt(answer, Doubt.IMPLAUSIBLE):
        main = [row for row in rows if comparison.measures_work(row["workload"], row["metric"])]
        yield Note(
            Doubt.IMPLAUSIBLE,
            f"{_names(rows, comparison)} took up to "
            f"{-min(row['overhead_pct'] for row in main):.0f}% less time than what it is compared "
            "with, and nothing shows that it did the same work.",
            "Check the work, the units and which is the baseline. A plan proves the work with "
            "`output`.",
            first=True,
        )
    if comparison.varied != "arm" and (rows := _in_doubt(answer, Doubt.CHANGED_OUTPUT)):
        text = f"The output of {_names(rows, comparison)} differs from {comparison.order[0]}'s."
        yield Note(Doubt.CHANGED_OUTPUT, text, "So they may not have done the same work.")
    yield from _unlike_nodes(trials, answer)


def _in_doubt(answer: Answer, doubt: Doubt) -> list[Row]:
    return [row for row in answer.judged if doubt in (row["doubts"] or ())]


def _names(rows: list[Row], comparison: Comparison) -> str:
    return listed(dict.fromkeys(row[column_for(comparison.varied)] for row in rows))


def _unlike_nodes(trials: pd.DataFrame, answer: Answer) -> Iterator[Note]:
    comparison, varied = answer.comparison, answer.comparison.varied
    if rows := _in_doubt(answer, Doubt.UNLIKE_NODES):
        yield Note(
            Doubt.UNLIKE_NODES,
            f"{_names(rows, comparison)} ran on other nodes than {comparison.order[0]}, and a "
            "difference between the nodes can pass for a cost or a gain.",
            "Run both on the same nodes. If the nodes are alike, say so in a column node_type.",
        )
        return
    valid = trials.loc[(trials["failure"] == "") & (trials["node"] != ""), [varied, "node"]]
    nodes = valid.drop_duplicates().astype(str).groupby(varied)["node"].agg(set)
    first = nodes.get(comparison.order[0], set())
    alone = sorted(set().union(*(names ^ first for names in nodes)))
    if alone and first:
        yield Note(
            "shared-nodes-only",
            f"Not every {column_for(varied)} ran on {listed(alone)}.",
            "Arms are compared on the nodes that they share; kernels and campaigns are, if they "
            "share three.",
        )


def without_baseline(table: pd.DataFrame) -> Iterator[Note]:
    compared = table["replicated_by"].notna().groupby(table["arm"]).any()
    others = table.loc[(table["arm"] != table["versus"]) & (table["n"] > 0), "arm"].unique()
    if alone := [arm for arm in others if not compared[arm]]:
        yield Note(
            "no-baseline",
            f"The baseline has none of the workloads and slot counts of {listed(alone)}.",
            "A log's commands become workloads under NAME=, so they must be the same text.",
        )
