"""The capacity that the site would lose."""

import math
from collections.abc import Iterator
from typing import Literal

import pandas as pd

from heptare.analysis.comparison import PROJECTED
from heptare.analysis.fleet import FleetCost, FleetRow
from heptare.analysis.node_sizes import model_and_size
from heptare.analysis.result import Result
from heptare.analysis.rows import POOLED, rows_of
from heptare.core.messages import count, listed
from heptare.report import grouping
from heptare.report.document import Cells, Heading, Paragraph, Part, table
from heptare.report.figures import percent, with_margin

FleetLabel = Literal["workload", "campaign", "kernel", "arm", "versus"]


def parts(result: Result) -> Iterator[Part]:
    if not (cost := result.fleet):
        return
    yield Heading("What the fleet would lose")
    rows = cost.table
    if len(cost.measured) == 1:
        rows = rows[rows["node_type"] != POOLED]
    yield Paragraph(" ".join([*_basis(result, rows), *_reach(cost)]))
    if not rows.empty:
        labels: list[FleetLabel] = ["workload", "campaign", "kernel", "arm", "versus"]
        labels = [name for name in labels if name == "arm" or grouping.varying(rows, [name])]
        groups = (
            [_line(row, labels) for row in rows_of(part, FleetRow)]
            for _, part in rows.groupby(
                labels if len(cost.measured) > 1 else "compares", sort=False
            )
        )
        yield table(
            [*labels, "node type"], ["nodes", "overhead", "HS23 lost", "nodes lost"], [], *groups
        )


def _basis(result: Result, rows: pd.DataFrame) -> Iterator[str]:
    if rows.empty:
        return
    yield "At the fullest load; + is a loss, and +/- the 95% interval."
    if rows["lost_hs23"].isna().any():
        yield "A loss is known only where its interval lies above zero, or below the budget."
    hours = result.comparison.design.job_hours
    if (rows["metric"] == PROJECTED).any():
        yield f"The jobs are projected to {hours:g} h."
    if (rows["metric"] != PROJECTED).any():
        yield "It holds for jobs as long as those that were timed."
    if reasons := list(rows["withheld"].dropna().unique()):
        yield f"Take it with care: {listed(reasons)}."


def _reach(cost: FleetCost) -> Iterator[str]:
    if cost.measured:
        names = listed(f"{count(n, 'node')} of {name}" for name, n in cost.measured.items())
        yield f"Measured: {names}."
    if missing := cost.unmeasured:
        share = sum(t.nodes * t.hs23 for t in missing) / sum(t.nodes * t.hs23 for t in cost.fleet)
        names = listed(
            (f"{kind.name} ({count(kind.nodes, 'node')})" for kind in missing), len(missing)
        )
        yield f"Not measured, and so not counted: {names}, with {share:.0%} of the fleet's HS23."
    if cost.strangers:
        yield f"No type in [fleet] matches {listed(cost.strangers)}."
    if any(model_and_size(cpu)[1] for cpu in cost.strangers):
        yield "Give each size a type of its own, whose match is that whole name."


def _line(row: FleetRow, labels: list[FleetLabel]) -> Cells:
    losses = (
        "not known" if math.isnan(loss) else with_margin(loss, margin)
        for loss, margin in (
            (row["lost_hs23"], row["lost_hs23_margin"]),
            (row["lost_nodes"], row["lost_nodes_margin"]),
        )
    )
    kind = "all measured" if row["node_type"] == POOLED else row["node_type"]
    return [
        *(row[n] for n in labels),
        kind,
        str(row["nodes"]),
        percent(row["overhead_pct"]),
        *losses,
    ]
