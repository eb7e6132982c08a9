"""Each arm against the baseline, by slot count, with the verdicts."""

from collections.abc import Iterator

import pandas as pd

from heptare.analysis.comparison import main_metrics
from heptare.analysis.result import Result
from heptare.analysis.table import POOLED, Row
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
        {name: main_metrics(own) for name, own in metrics.items()},
    )


def judged_rows(result: Result, rows: pd.DataFrame) -> pd.DataFrame:
    """Like `main_rows`, with the plan's job in place of the trials that stand for it."""
    comparison = result.comparison
    metrics = {
        name: comparison.headlines[name] if name in comparison.projected else main_metrics(own)
        for name, own in comparison.metrics.items()
    }
    return grouping.of_metrics(grouping.without_parts(rows, result), metrics)


def parts(result: Result) -> Iterator[Part]:
    every = main_rows(result, result.arms)
    many = every.groupby("workload")["metric"].transform("nunique") > MAX_POOLED
    rows = every[~many | (every["slots"] != POOLED)]
    rows = rows[~rows["workload"].isin(result.measurements.starting)]  # see sections.usage
    # Microbenchmarks come by the dozen, each at one slot count: they share a table.
    apart = rows["workload"].nunique() <= 3 or rows.groupby("workload")["slots"].nunique().max() > 1
    apart |= bool(many.any() and result.measurements.origins)
    tables = (
        (where, own)
        for _, each in grouping.split(rows, ["workload"] if apart else [])
        for where, own in grouping.split(each, grouping.WHERE)
    )
    for number, (where, own) in enumerate(tables):
        yield Heading(_title(result, own, where))
        if not number:
            yield Paragraph(_legend(result, rows))
        labels = grouping.varying(own, ["workload", "metric"])
        pairings = grouping.varying(own, ["pairing"])
        judged = not own["workload"].isin(result.comparison.projected).all()
        groups = (
            [
                _line(row, result, [*labels, "slots"], pairings, first=not at)
                for at, row in enumerate(cell.to_dict("records"))
            ]
            for _, cell in own.groupby(["workload", "metric", "slots"], sort=False)
        )
        yield table(
            [*labels, "slots", "arm", *pairings],
            ["n", "mean", *JUDGEMENT],
            ["verdict" if judged else ""],
            *groups,
        )
    if not result.measurements.origins:  # a campaign's other metrics have their own section
        yield from _other_metrics(result.arms.drop(index=every.index))


def _other_metrics(rows: pd.DataFrame) -> Iterator[Part]:
    if len(rows := rows[rows["overhead_pct"].notna()]):
        over = rows.loc[rows["verdict"] == "over", "metric"].unique()
        among = f" An arm is over in {listed(over)}." * bool(len(over))
        yield Paragraph(f"--format csv also has {listed(rows['metric'].unique())}.{among}")


def _title(result: Result, rows: pd.DataFrame, where: str) -> str:
    origins, workloads = result.measurements.origins, list(rows["workload"].unique())
    sizes = {w.size for each in origins for w in each.campaign.workloads if [w.name] == workloads}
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
            for each in origins
            for node in each.nodes.values()
            if node["host"] in hosts
        )
    }
    done, planned = (
        sum(each.finished_blocks for each in origins),
        sum(each.planned_blocks for each in origins),
    )
    part = f" (so far {done} of {planned} blocks)" if done < planned else ""
    place = hosts[0] if len(hosts) == 1 else count(len(hosts), "node")
    return f"{title} on {place}: {'; '.join(sorted(kinds))}{part}"


def _legend(result: Result, rows: pd.DataFrame) -> str:
    design = result.comparison.design
    what = "Time per job" if set(rows["metric"]) == {WALL} else "Each metric"
    metrics = result.measurements.metrics
    rates = any(metrics[name].better == "higher" for name in rows["metric"].unique())
    sign = "+ is slower" + ", so for a rate it is the extra time" * rates
    verdict = (
        "The verdict says whether the whole interval is within or over the budget of "
        f"{result.comparison.budget_pct:g}%."
    )
    if rows["workload"].isin(result.comparison.projected).all():
        what = "Time per trial"
        verdict = "Launch and init weigh far more here than in a long job, so there is no verdict."
    return (
        f"{what} against {listed(rows['versus'].unique(), 3)}; {sign}. slots is the number of "
        f"jobs at once, and n counts valid trials. {verdict}"
    ) + (
        f" {design.control} is {design.baseline} again, and shows the noise." * bool(design.control)
    )


def _line(
    row: Row, result: Result, labels: list[str], pairings: list[str], *, first: bool
) -> Cells:
    only_a_means = row["workload"] in result.comparison.projected
    own = figures_alone(row, result) if only_a_means else judgement(row, result)
    if row["arm"] == row["versus"]:
        own = ["baseline", "", own[2] if row["invalid"] else Verdict("", "")]
    names = [(without_unit(row[n]) if n == "metric" else str(row[n])) * first for n in labels]
    names += [row["arm"], *(row[name] if pd.notna(row[name]) else "" for name in pairings)]
    return [*names, str(row["n"]), amount(row["mean"], row["unit"]), *own]
