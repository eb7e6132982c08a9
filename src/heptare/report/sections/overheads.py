"""Each arm against the baseline, by slot count, with the verdicts."""

from collections.abc import Iterator

import pandas as pd

from heptare.analysis.comparison import main_metrics
from heptare.analysis.result import Result
from heptare.analysis.rows import POOLED, Label, Row, rows_of
from heptare.core.messages import count, listed
from heptare.inputs.metrics import WALL
from heptare.report import grouping
from heptare.report.document import Cells, Heading, Paragraph, Part, Verdict, table
from heptare.report.figures import JUDGEMENT, amount, figures_alone, judgement, without_unit

MAX_POOLED = 3  # of a workload with more metrics, the pooled rows are left to --format csv


def main_rows(result: Result, rows: pd.DataFrame) -> pd.DataFrame:
    metrics = result.comparison.metrics
    return grouping.of_metrics(
        grouping.without_parts(rows, result),
        {name: main_metrics(measured) for name, measured in metrics.items()},
    )


def judged_rows(result: Result, rows: pd.DataFrame) -> pd.DataFrame:
    """Works like `main_rows`, but puts the plan's job in place of the trials that stand for it."""
    comparison = result.comparison
    metrics = {
        name: comparison.headlines[name] if name in comparison.projected else main_metrics(measured)
        for name, measured in comparison.metrics.items()
    }
    return grouping.of_metrics(grouping.without_parts(rows, result), metrics)


def parts(result: Result) -> Iterator[Part]:
    every = main_rows(result, result.arms)
    many = every.groupby("workload")["metric"].transform("nunique") > MAX_POOLED
    rows = every[~many | (every["slots"] != POOLED)]
    rows = rows[~rows["workload"].isin(result.measurements.starting)]  # see sections.usage
    # Microbenchmarks come by the dozen, each at one slot count: they share a table.
    by_workload = (
        rows["workload"].nunique() <= 3 or rows.groupby("workload")["slots"].nunique().max() > 1
    )
    by_workload |= bool(many.any() and result.measurements.origins)
    tables = (
        (where, part)
        for _, of_workload in grouping.split(rows, ["workload"] if by_workload else [])
        for where, part in grouping.split(of_workload, grouping.WHERE)
    )
    for number, (where, part) in enumerate(tables):
        yield Heading(_title(result, part, where))
        if not number:
            yield Paragraph(_legend(result, rows))
        columns: list[Label] = ["workload", "metric"]
        labels: list[Label] = [*grouping.varying(part, columns), "slots"]
        names: list[Label] = ["arm", "pairing"] if grouping.varying(part, ["pairing"]) else ["arm"]
        judged = not part["workload"].isin(result.comparison.projected).all()
        groups = (
            [
                _line(row, result, labels, names, first=not at)
                for at, row in enumerate(rows_of(cell, Row))
            ]
            for _, cell in part.groupby(["workload", "metric", "slots"], sort=False)
        )
        yield table(
            [*labels, *names], ["n", "mean", *JUDGEMENT], ["verdict" if judged else ""], *groups
        )
    if not result.measurements.origins:  # a campaign's other metrics have their own section
        yield from _other_metrics(result.arms.drop(index=every.index))


def _other_metrics(rows: pd.DataFrame) -> Iterator[Part]:
    if len(rows := rows[rows["overhead_pct"].notna()]):
        over = rows.loc[rows["verdict"] == "over", "metric"].unique()
        among = f" An arm is over in {listed(over)}." if len(over) else ""
        yield Paragraph(f"--format csv also has {listed(rows['metric'].unique())}.{among}")


def _title(result: Result, rows: pd.DataFrame, where: str) -> str:
    origins, workloads = result.measurements.origins, list(rows["workload"].unique())
    sizes = {
        w.size for origin in origins for w in origin.campaign.workloads if [w.name] == workloads
    }
    title = (workloads[0] if len(workloads) == 1 else "") or "Each arm"
    title += f" ({sizes.pop()})" if len(sizes) == 1 and None not in sizes else ""
    title = grouping.phrase(
        title,
        *(
            f"{k} kernel"
            for k in rows["kernel"].unique()
            if k and not grouping.varying(result.arms, ["kernel"])
        ),
    )
    if where or not origins:
        return grouping.phrase(title, where)
    hosts = result.trials["node"].unique()
    kinds = {
        f"{facts['cpu']}, {count(facts['usable_cpus'], 'CPU')}, Linux {facts['kernel_release']}"
        for facts in (
            node["facts"]
            for origin in origins
            for node in origin.nodes.values()
            if node["host"] in hosts
        )
    }
    done, planned = (
        sum(origin.finished_blocks for origin in origins),
        sum(origin.planned_blocks for origin in origins),
    )
    part = f" (so far {done} of {planned} blocks)" if done < planned else ""
    place = hosts[0] if len(hosts) == 1 else count(len(hosts), "node")
    return f"{title} on {place}: {'; '.join(sorted(kinds))}{part}"


def _legend(result: Result, rows: pd.DataFrame) -> str:
    design = result.comparison.design
    what = "Time per job" if set(rows["metric"]) == {WALL} else "Each metric"
    metrics = result.measurements.metrics
    rates = any(metrics[name].better == "higher" for name in rows["metric"].unique())
    sign = "+ is slower, so for a rate it is the extra time" if rates else "+ is slower"
    verdict = (
        "The verdict says whether the whole interval is within or over the budget of "
        f"{result.comparison.budget_pct:g}%."
    )
    if rows["workload"].isin(result.comparison.projected).all():
        what = "Time per trial"
        verdict = "Launch and init weigh far more here than in a long job, so there is no verdict."
    control = f" {design.control} is {design.baseline} again, and shows the noise."
    return (
        f"{what} against {listed(rows['versus'].unique(), 3)}; {sign}. slots is the number of "
        f"jobs at once, and n counts valid trials. {verdict}{control if design.control else ''}"
    )


def _line(
    row: Row, result: Result, labels: list[Label], names: list[Label], *, first: bool
) -> Cells:
    """The `labels` stand only in the first line of a group, and the `names` in every line."""
    only_a_means = row["workload"] in result.comparison.projected
    figures = figures_alone(row, result) if only_a_means else judgement(row, result)
    if row["arm"] == row["versus"]:
        figures = ["baseline", "", figures[2] if row["invalid"] else Verdict("", "")]
    shown = row | {"metric": without_unit(row["metric"])}
    texts = [grouping.label(shown, label) if first else "" for label in labels]
    texts += [grouping.label(row, name) for name in names]
    return [*texts, str(row["n"]), amount(row["mean"], row["unit"]), *figures]
