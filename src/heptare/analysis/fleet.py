"""An overhead as lost capacity, in HS23 and in nodes."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TypedDict

import numpy as np
import pandas as pd

from heptare.analysis.comparison import PROJECTED, Comparison
from heptare.analysis.node_sizes import model_and_size
from heptare.analysis.rows import POOLED, Row, as_table, columns_of, rows_of
from heptare.analysis.table import overhead_rows
from heptare.core.spec import NodeType
from heptare.inputs.doubts import Doubt, Effect
from heptare.inputs.measurements import text_column
from heptare.plan.fleet import type_of

KEYS = ["campaign", "workload", "metric", "kernel", "arm", "versus", "compares"]


class FleetRow(TypedDict):
    """The loss on one node type, or on all measured types. A margin is half the 95% interval."""

    campaign: str
    workload: str
    metric: str
    kernel: str
    arm: str
    versus: str
    compares: str
    node_type: str  # its name in the fleet, or POOLED
    nodes: int
    hs23: float
    overhead_pct: float
    lost_hs23: float
    lost_hs23_margin: float
    lost_nodes: float
    lost_nodes_margin: float
    withheld: str | None


@dataclass(frozen=True)
class FleetCost:
    table: pd.DataFrame  # a row for each measured node type, and one for all of those
    fleet: list[NodeType]
    measured: dict[str, int]  # how many nodes, by type
    strangers: list[str]  # measured CPUs that match no type

    @property
    def unmeasured(self) -> list[NodeType]:
        return [kind for kind in self.fleet if kind.name not in self.measured]


def fleet_cost(
    trials: pd.DataFrame, comparisons: list[Comparison], fleet: list[NodeType]
) -> FleetCost:
    types = {str(cpu): type_of(str(cpu), fleet) for cpu in trials["node_type"].unique()}
    uses = Counter(kind.name for cpu, kind in types.items() if kind and model_and_size(cpu)[1])
    # One type of the fleet does not say how many of its nodes have each size.
    types = {cpu: None if kind and uses[kind.name] > 1 else kind for cpu, kind in types.items()}
    names = {cpu: kind.name if kind else "" for cpu, kind in types.items()}
    trials = trials.assign(node_type=text_column(trials["node_type"].map(names)))
    trials = trials[trials["node_type"] != ""].reset_index(drop=True)
    nodes = trials[trials["failure"] == ""].groupby("node_type")["node"].nunique()
    tables = [_losses(trials, comparison, fleet) for comparison in comparisons]
    return FleetCost(
        table=pd.concat(tables, ignore_index=True),
        fleet=fleet,
        measured={str(name): int(number) for name, number in nodes.items()},
        strangers=[cpu or "an unnamed CPU" for cpu, kind in types.items() if not kind],
    )


def _losses(trials: pd.DataFrame, comparison: Comparison, fleet: list[NodeType]) -> pd.DataFrame:
    # A site's jobs last hours, so even an extrapolation says more than a trial of seconds.
    # A score is the capacity itself.
    headlines = {
        workload: [PROJECTED]
        if names and names[0] != "score" and PROJECTED in comparison.metrics[workload]
        else names[:1]
        for workload, names in comparison.headlines.items()
    }
    by_type = replace(
        comparison,
        scope=[*(name for name in comparison.scope if name == "input"), "node_type"],
        headlines=headlines,
        metrics={w: {m: comparison.metrics[w][m] for m in names} for w, names in headlines.items()},
    )
    found = [row for row in overhead_rows(trials, by_type) if row["headline"] and "doubts" in row]
    telling = np.array([_says_something(row, comparison.budget_pct) for row in found], bool)
    rows = as_table(found, Row).assign(compares=comparison.varied, telling=telling)
    rows = rows.drop_duplicates([*KEYS, "node_type"], keep="last")
    rows = rows.assign(
        nodes=rows["node_type"].map({kind.name: kind.nodes for kind in fleet}),
        hs23=rows["node_type"].map({kind.name: kind.nodes * kind.hs23 for kind in fleet}),
    ).astype({"nodes": int, "hs23": float})
    # A job that takes 1 + x as long leaves 1 / (1 + x) of the capacity.
    slowdown = (1 + rows["overhead_pct"] / 100).where(rows["telling"])
    margin = (rows["ci_high_pct"] - rows["overhead_pct"]) / 100 / slowdown**2
    for what in ("hs23", "nodes"):
        rows[f"lost_{what}"] = rows[what] * (1 - 1 / slowdown)
        rows[f"lost_{what}_margin"] = rows[what] * margin
    parts: list[Mapping[str, object]] = []
    for _, types in rows[columns_of(FleetRow)].groupby(KEYS, sort=False):
        parts += [*rows_of(types, FleetRow), _total(types)]
    return as_table(parts, FleetRow)


def _says_something(row: Row, budget_pct: float) -> bool:
    """Whether the interval shows a loss or bounds it by the budget, and can be trusted to."""
    shows_loss = row["ci_low_pct"] > 0
    if not (shows_loss or row["ci_high_pct"] < budget_pct):
        return False
    if not row.get("withheld"):
        return True
    # The fleet asks for a projection, and a type that is missing says nothing against this one.
    others = set(row["doubts"] or ()) - {Doubt.EXTRAPOLATED, Doubt.UNMEASURED_TYPE}
    stopping = {Effect.NO_VERDICT} if shows_loss else set(Effect)
    return not any(doubt.effect in stopping for doubt in others)


def _total(types: pd.DataFrame) -> dict[str, object]:
    """The types are independent, so their margins add in quadrature."""
    sums = types[["nodes", "hs23", "lost_hs23", "lost_nodes"]].sum(skipna=False)
    margins = np.sqrt((types[["lost_hs23_margin", "lost_nodes_margin"]] ** 2).sum(skipna=False))
    return {
        **{name: types[name].iloc[0] for name in KEYS},
        **dict(sums),
        **dict(margins),
        "nodes": int(sums["nodes"]),
        "node_type": POOLED,
        "overhead_pct": 100 * sums["lost_hs23"] / (sums["hs23"] - sums["lost_hs23"]),
        "withheld": next(iter(types["withheld"].dropna()), None),
    }
