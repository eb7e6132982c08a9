"""Whether like was compared with like, as far as the input shows."""

from collections.abc import Iterator

import pandas as pd

from heptare.analysis.comparison import Comparison
from heptare.inputs.measurements import Note
from heptare.node.messages import listed

IMPLAUSIBLE_PCT = -30
OPTIONS = {"arm": "--baseline", "kernel": "--baseline-kernel"}


def guessed_reference(comparison: Comparison) -> Iterator[Note]:
    if comparison.guessed and len(comparison.order) > 1:
        text = f"Nothing says which {comparison.varied} is the baseline, so it is the first: "
        yield Note(
            "assumed",
            f"{text}{comparison.order[0]}.",
            f"{OPTIONS[comparison.varied]} names another.",
        )


def implausible_gains(headlines: pd.DataFrame) -> Iterator[Note]:
    gains = headlines[
        (headlines["overhead_pct"] < IMPLAUSIBLE_PCT) & (headlines["metric"] == "wall_s")
    ]
    if len(gains):
        yield Note(
            "implausible",
            f"{listed(gains['arm'].unique())} took up to {-gains['overhead_pct'].min():.0f}% less "
            "time than what it is compared with.",
            "Check that both did the same work, that the units agree, and which is the baseline.",
            first=True,
        )


def unlike_nodes(
    trials: pd.DataFrame, table: pd.DataFrame, comparison: Comparison
) -> Iterator[Note]:
    """For sides that share no blocks."""
    varied = comparison.varied
    valid = trials.loc[(trials["failure"] == "") & (trials["node"] != ""), [varied, "node"]]
    nodes = valid.drop_duplicates().astype(str).groupby(varied)["node"].agg(set)
    first = nodes.get(comparison.order[0], set())
    alone = sorted(set().union(*(own ^ first for own in nodes)))
    if alone and first and (table["replicated_by"] == "node").any():
        yield Note(
            "unlike-nodes",
            f"Not every {'campaign' if varied == 'input' else varied} ran on {listed(alone)}.",
            "With three nodes in common, or with rounds, the others are left out. Else a "
            "difference between the nodes can pass for a cost.",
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
