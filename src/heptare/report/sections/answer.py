"""The verdict in a sentence, and the rows that it rests on."""

import math
import shlex
from collections.abc import Iterable, Iterator

import pandas as pd

from heptare.analysis import breakage_words
from heptare.analysis.comparison import PROJECTED
from heptare.analysis.result import Result
from heptare.analysis.rows import Gap, Label, Row, rows_of
from heptare.core.messages import count, listed
from heptare.inputs.metrics import WALL
from heptare.plan.fleet import type_of
from heptare.report import grouping, unprotected
from heptare.report.baseline import if_isolated
from heptare.report.document import Command, Paragraph, Part, Plot, table
from heptare.report.figures import (
    JUDGEMENT,
    amount,
    judgement,
    percent,
    rounds_to_decide,
    with_margin,
)

# What is said of one subject, and of several.
SAYINGS = {
    "within": ("is within", "are within"),
    "over": ("is over", "are over"),
    "undecided": ("is undecided", "are undecided"),
    "none": ("gets no verdict", "get no verdict"),
    Gap.NOT_MEASURED: ("was not measured", "were not measured"),
}
MAX_METRICS = 3  # with more, this would repeat the tables below
MAX_STARTS = 8
THIS_NODE = "this node"
SUBJECTS = {"arm": "{}", "kernel": "the kernel {}", "campaign": "the campaign {}"}


def parts(result: Result) -> Iterator[Part]:
    rows = grouping.without_parts(result.headlines, result)
    if rows.empty:
        text = "There is no overhead to give: that takes a second arm, with the same workload."
        text = " ".join([text, *(f"{clause}." for clause in broken_by_kernels(result))])
        yield Paragraph(_with_breakage(text, result), "answer")
        return
    yield Paragraph(sentence(result), "answer")
    if aside := sorted(result.measurements.micro - set(rows["workload"])):
        yield Paragraph(f"This leaves out what is no whole job: {listed(aside)}.")
    if later := {note.kind.replace("-", " "): 0 for note in result.warnings if not note.first}:
        yield Paragraph(f"Mind the warnings below: {listed(later, len(later))}.")
    if only_starts(result):
        return
    spread_out = result.comparison.projected or result.across or result.arms["slots"].nunique() > 1
    spread_out = spread_out or rows["node_type"].nunique() > result.arms["node_type"].nunique()
    rows = rows.fillna({"pairing": ""})
    if spread_out and rows["metric"].nunique() <= MAX_METRICS:
        columns: list[Label] = ["workload", "metric", *grouping.WHERE, "arm"]
        columns += ["versus", "slots", "pairing"]
        shown = {"arm", *grouping.varying(rows, columns)}
        labels = [name for name in columns if name in shown]
        groups = (
            [
                [*(grouping.label(row, name) for name in labels), *judgement(row, result)]
                for row in rows_of(part, Row)
            ]
            for _, part in rows.groupby("compares", sort=False)
        )
        yield table(list(map(grouping.header, labels)), JUDGEMENT, ["verdict"], *groups)
    yield from _how_to_decide(result, rows)
    yield Plot("overheads")


def _how_to_decide(result: Result, rows: pd.DataFrame) -> Iterator[Part]:
    if command := resume_command(rows_of(rows, Row), result):
        yield Paragraph("If the figures and their spread stay, more rounds will decide:")
        yield Command(command, command, to_paste=True)


def resume_command(rows: Iterable[Row], result: Result) -> str:
    """The command whose rounds would decide these rows, or an empty text."""
    totals = [rounds_to_decide(row, result) for row in rows]
    if not (rounds := max(filter(None, totals), default=0)):
        return ""
    folder = str(result.measurements.paths[0])
    return shlex.join(["heptare", "resume", folder, "--rounds", str(rounds)])


def only_starts(result: Result) -> bool:
    rows = result.headlines
    starts = rows["workload"].isin(result.measurements.starting) & (rows["compares"] == "arm")
    return bool(starts.any() and starts.all())


def of_starts(result: Result) -> str:
    columns: list[Label] = ["workload", *grouping.WHERE]
    varied = grouping.varying(result.headlines, columns)
    added, longer = [], unprotected.names(result)
    for row in rows_of(result.headlines, Row):
        more_ms, high_ms = 1e3 * row["difference"], 1e3 * row["difference_high"]
        where = f" ({', '.join(grouping.label(row, name) for name in varied)})" if varied else ""
        figure = f"{with_margin(more_ms, high_ms - more_ms)} ms"
        if math.isnan(more_ms):
            figure = Gap.NOT_MEASURED
        added.append(f"{longer.get(row['arm'], row['arm'])}{where} {figure}")
    return (
        f"One instance from launch to teardown, against {result.baseline}, {place(result)}: "
        f"{listed(added, MAX_STARTS)}. A job pays that once, so it gets no verdict."
    )


def sentence(result: Result) -> str:
    if only_starts(result):
        return _with_breakage(of_starts(result), result)
    clauses, longer = [], unprotected.names(result)
    for compares, rows in grouping.without_parts(result.headlines, result).groupby(
        "compares", sort=False
    ):
        names: dict[str, dict[str, list[str]]] = {word: {} for word in SAYINGS}
        for name, of_subject in rows.groupby(str(compares), sort=False):
            word = _overall(of_subject)
            shown = longer.get(str(name), name) if compares == "arm" else name
            subject = SUBJECTS[str(compares)].format(shown) + _over_in(of_subject)
            names[word].setdefault(_qualifier(word, of_subject, result), []).append(subject)
        clauses += [
            f"{listed(subjects)} {SAYINGS[word][1 if len(subjects) > 1 else 0]}{qualifier}"
            for word, by_qualifier in names.items()
            for qualifier, subjects in by_qualifier.items()
        ]
    budget = f"the budget of {result.comparison.budget_pct:g}%"
    guessed = f", and with {result.baseline} as the baseline" if result.comparison.guessed else ""
    guessed = guessed or if_isolated(result)
    clauses += [*_only_alone(result), *broken_by_kernels(result)]
    text = f"Against {budget}, {_conditions(result)}{guessed}: {'; '.join(clauses)}."
    return _with_breakage(text, result)


def _only_alone(result: Result) -> Iterator[str]:
    """Names the arms and kernels that are each within the budget, but not together."""
    headlines, totals = result.headlines, result.together
    for (arm, kernel), rows in totals[totals["verdict"] != "within"].groupby(["arm", "kernel"]):
        own = (headlines["arm"] == arm) | (headlines["compares"] == "kernel")
        if (headlines.loc[own & (headlines["kernel"] == kernel), "verdict"] == "within").all():
            over = rows[rows["verdict"] == "over"]
            word, shown = ("over budget", over) if len(over) else ("undecided", rows)
            cost = percent(shown["overhead_pct"].max())
            yield f"{arm} and the kernel {kernel} together are {word} ({cost})"


def _with_breakage(text: str, result: Result) -> str:
    breakage = result.breakage
    stopped = breakage_words.stopped_pilots(breakage)
    sentences = [text, f"But {stopped}."] if stopped else [text]
    sentences += breakage_words.unfit_nodes(breakage)
    sentences += breakage_words.untried_pilots(breakage)
    # Each campaign has its own baseline, so what broke between two would go unseen.
    if not result.across or (result.compare != "campaign" and breakage.kernels):
        sentences += breakage_words.all_clear(breakage)
    return " ".join(sentences)


def broken_by_kernels(result: Result) -> Iterator[str]:
    for kernel, arms in result.comparison.design.cannot_run.items():
        ran = set(result.trials.loc[result.trials["kernel"] == kernel, "arm"].unique())
        if names := [arm for arm in arms if arm not in ran]:
            refusals = [
                refusal
                for one in result.breakage.tradeoffs
                for refusal in one.refusals
                if one.kernel == kernel and one.arm in names and refusal.blame
            ]
            yield f"{listed(names)} cannot run under {kernel}{breakage_words.cause(refusals)}"


def _qualifier(word: str, rows: pd.DataFrame, result: Result) -> str:
    """Says on which node types an arm is over, or why it is only undecided."""
    if word == "over" and result.headlines["node_type"].nunique() > 1:
        cpus = rows.loc[(rows["verdict"] == "over") & (rows["node_type"] != ""), "node_type"]
        names = dict.fromkeys(_type_name(cpu, result) for cpu in cpus)
        return f" on {listed(names, len(names))}" if names else " on the node types together"
    if word == "undecided" and len(reasons := rows["withheld"].dropna()):
        return f" ({reasons.iloc[0]})"
    return ""


def _type_name(cpu: str, result: Result) -> str:
    of_fleet = type_of(cpu, result.comparison.design.fleet)
    return f"{of_fleet.name} ({cpu})" if of_fleet else cpu


def _over_in(rows: pd.DataFrame) -> str:
    """Among many metrics, one can be over by chance."""
    over, total = rows.loc[rows["verdict"] == "over", "metric"].nunique(), rows["metric"].nunique()
    return f" (in {over} of {total} metrics)" if over and total > MAX_METRICS else ""


def _overall(rows: pd.DataFrame) -> str:
    """An arm is over if it is over in any row, and within only if it is within in all."""
    words = {
        Gap.NOT_MEASURED if row["withheld_by"] is Gap.NOT_MEASURED else row["verdict"] or "none"
        for row in rows_of(rows, Row)
    }
    if "over" in words or len(words) == 1:
        return "over" if "over" in words else str(words.pop())
    return "undecided" if words & {"within", "undecided"} else "none"


def _conditions(result: Result) -> str:
    rows, words = result.headlines, [place(result)]
    slots, metrics = rows["slots"].unique(), set(rows["metric"])
    if metrics == {PROJECTED}:
        words.insert(0, f"for jobs of {result.comparison.design.job_hours:g} h")
    elif metrics == {WALL} and len(slots) == 1:
        arms = result.arms[result.arms["workload"].isin(rows["workload"])]
        baseline = arms[(arms["arm"] == arms["versus"]) & (arms["metric"] == WALL)]
        if len(means := baseline.loc[baseline["slots"] == slots[0], "mean"].dropna()) == 1:
            words.insert(0, f"for jobs of {amount(means.iloc[0], 's')}")
    return " ".join(words)


def place(result: Result, lone_node: str = THIS_NODE) -> str:
    rows, trials = result.headlines, result.trials
    slots = rows["slots"].unique()
    load = f"at {count(slots[0], 'slot')}" if len(slots) == 1 else "at the fullest load"
    if result.answers["at_best_count"].any():
        load = "at the fullest and the recommended load"
    by_node = rows.loc[rows["replicated_by"] == "node", "replicates"]
    nodes = max(1, len(set(trials["node"].unique()) - {""}))
    if len(by_node) and rows["node_type"].nunique() == 1:
        nodes = by_node.max()
    return f"{load} on {lone_node}" if nodes == 1 else f"{load} on {nodes} nodes"
