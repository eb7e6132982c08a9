"""The time per job, by slot count and arm, with the verdicts."""

from collections.abc import Iterator

import pandas as pd
from rich.console import RenderableType
from rich.text import Text

from heptare.analysis.result import Result
from heptare.node.messages import count
from heptare.node.spec import Workload
from heptare.report.terminal.figures import percent, percent_interval, seconds
from heptare.report.terminal.layout import Cells, Row, section, table

VERDICT_STYLES = {"within": "green", "over": "red", "undecided": "yellow"}
MANY = 100  # beyond this, a forecast of further rounds is too rough to print


def parts(result: Result, workload: Workload, rows: pd.DataFrame) -> Iterator[RenderableType]:
    comparison, campaign = result.comparison, result.measurements.campaign
    title = f"{workload.name} ({workload.size})" if workload.size else workload.name
    done, planned = result.measurements.finished_blocks, result.measurements.planned_blocks
    part = f" (so far {done} of {planned} blocks)" if done < planned else ""
    scope = ", on this node" if result.measurements.trials["node"].nunique() == 1 else ""
    control = f" {campaign.control} is {campaign.baseline} again, and shows the noise."
    yield section(
        f"{title} on {_nodes(result)}{part}",
        f"Time per job against {comparison.baseline}; + is slower. slots is the number of jobs at "
        "once, and n counts trials, one a round. The verdict says whether the "
        f"whole interval is within or over the budget of {comparison.budget_pct:g}%{scope}."
        + (control if campaign.control else ""),
    )
    headers = [">slots", "arm", ">n", ">mean", ">overhead", ">95% interval", "verdict"]
    yield table(headers, _lines(rows[rows["metric"] == "wall_s"]))


def _nodes(result: Result) -> str:
    hosts = result.measurements.trials["node"].unique()
    kinds = {
        f"{facts['cpu']}, {count(facts['usable_cpus'], 'CPU')}, Linux {facts['kernel_release']}"
        for facts in (result.measurements.nodes[host]["facts"] for host in hosts)
    }
    where = hosts[0] if len(hosts) == 1 else count(len(hosts), "node")
    return f"{where}: {'; '.join(sorted(kinds))}"


def _lines(wall: pd.DataFrame) -> Iterator[Cells]:
    for number, (slots, group) in enumerate(wall.groupby("slots", sort=False)):
        if number:
            yield []
        for place, row in enumerate(group.to_dict("records")):
            yield [
                "" if place else str(slots),
                row["arm"],
                str(row["n"]),
                seconds(row["mean"]),
                "baseline" if row["arm"] == row["versus"] else percent(row["overhead_pct"]),
                percent_interval(row),
                _verdict(row),
            ]


def _verdict(row: Row) -> Text:
    verdict = row["verdict"] if isinstance(row["verdict"], str) else ""
    remark = _remark(row)
    joint = ", " if verdict and remark else ""
    return Text.assemble((verdict, VERDICT_STYLES.get(verdict, "")), joint, remark)


def _remark(row: Row) -> str:
    unit, more = row["replicated_by"], row["more_needed"]
    if row["invalid"]:
        return f"{row['invalid']} invalid" if row["n"] else "no figure: no valid trial"
    if row["arm"] == row["versus"]:
        return ""
    if pd.isna(row["overhead_pct"]):
        return "no figure: no valid pair"
    if pd.isna(row["ci_low_pct"]):
        return f"none from one {unit}"
    if pd.isna(more):
        return ""
    return "needs " + (
        f"~{count(more, f'more {unit}')}" if more <= MANY else f"over {MANY} {unit}s"
    )
