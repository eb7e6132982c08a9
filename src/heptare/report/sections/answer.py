"""The verdict in a sentence, and the rows that it rests on."""

from collections.abc import Iterator

import pandas as pd

from heptare.analysis.comparison import PROJECTED
from heptare.analysis.headlines import NOT_MEASURED
from heptare.analysis.result import Result
from heptare.inputs.metrics import WALL
from heptare.node.messages import count, listed
from heptare.report import grouping
from heptare.report.document import Paragraph, Part, Plot, table
from heptare.report.figures import JUDGEMENT, amount, judgement

# What is said of one, and of several.
SAYINGS = {
    "within": ("is within", "are within"),
    "over": ("is over", "are over"),
    "undecided": ("is undecided", "are undecided"),
    "none": ("gets no verdict", "get no verdict"),
    NOT_MEASURED: ("was not measured", "were not measured"),
}
MOST_METRICS = 3  # with more, this would repeat the tables below
SUBJECTS = {"arm": "{}", "kernel": "the kernel {}", "campaign": "the campaign {}"}


def parts(result: Result) -> Iterator[Part]:
    rows = grouping.without_parts(result.headlines, result)
    if rows.empty:
        text = "There is no overhead to give: that takes a second arm, with the same workload."
        yield Paragraph(" ".join([text, *(f"{each}." for each in _broken(result))]), "answer")
        return
    yield Paragraph(sentence(result), "answer")
    if later := {note.kind.replace("-", " "): 0 for note in result.warnings if not note.first}:
        yield Paragraph(f"Mind the warnings below: {listed(later, len(later))}.")
    spread_out = result.slopes or result.across or result.arms["slots"].nunique() > 1
    if spread_out and rows["metric"].nunique() <= MOST_METRICS:
        varied = grouping.varying(rows, ["workload", "metric", *grouping.WHERE])
        labels = [*varied, "arm", *grouping.varying(rows, ["versus", "slots"])]
        groups = (
            [
                [*(str(row[name]) for name in labels), *judgement(row)]
                for row in own.to_dict("records")
            ]
            for _, own in rows.groupby("compares", sort=False)
        )
        yield table(list(map(grouping.header, labels)), JUDGEMENT, ["verdict"], *groups)
    yield Plot("overheads")


def sentence(result: Result) -> str:
    clauses = []
    for compares, rows in grouping.without_parts(result.headlines, result).groupby(
        "compares", sort=False
    ):
        names: dict[str, list[str]] = {word: [] for word in SAYINGS}
        for name, own in rows.groupby(str(compares), sort=False):
            names[_overall(own)].append(SUBJECTS[str(compares)].format(name))
        clauses += [f"{listed(own)} {SAYINGS[w][len(own) > 1]}" for w, own in names.items() if own]
    budget = f"the budget of {result.comparison.budget_pct:g}%"
    guessed = f", and with {result.baseline} as the baseline" * result.comparison.guessed
    clauses += _broken(result)
    return f"Against {budget}, {_conditions(result)}{guessed}: {'; '.join(clauses)}."


def _broken(result: Result) -> Iterator[str]:
    for kernel, arms in result.comparison.design.cannot_run.items():
        ran = set(result.trials.loc[result.trials["kernel"] == kernel, "arm"].unique())
        if names := [arm for arm in arms if arm not in ran]:
            yield f"{listed(names)} cannot run under {kernel}"


def _overall(rows: pd.DataFrame) -> str:
    """Over anywhere is over, and within means everywhere."""
    words = set(rows["verdict"].fillna("none").mask(rows["withheld"] == NOT_MEASURED, NOT_MEASURED))
    if "over" in words or len(words) == 1:
        return "over" if "over" in words else str(words.pop())
    return "undecided" if words & {"within", "undecided"} else "none"


def _conditions(result: Result) -> str:
    rows, trials = result.headlines, result.trials
    slots, metrics = rows["slots"].unique(), set(rows["metric"])
    words = [f"at {count(slots[0], 'slot')}" if len(slots) == 1 else "at the fullest load"]
    if metrics == {PROJECTED}:
        words.insert(0, f"for jobs of {result.comparison.design.job_hours:g} h")
    elif metrics == {WALL} and len(slots) == 1:
        arms = result.arms[result.arms["workload"].isin(rows["workload"])]
        own = arms[(arms["arm"] == arms["versus"]) & (arms["metric"] == WALL)]
        if len(means := own.loc[own["slots"] == slots[0], "mean"].dropna()) == 1:
            words.insert(0, f"for jobs of {amount(means.iloc[0], 's')}")
    by_node = rows.loc[rows["replicated_by"] == "node", "replicates"]
    nodes = by_node.max() if len(by_node) else max(1, len(set(trials["node"].unique()) - {""}))
    return " ".join([*words, "on this node" if nodes == 1 else f"on {nodes} nodes"])
