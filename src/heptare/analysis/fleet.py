"""An overhead as lost capacity, in HS23 and in nodes."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from heptare.analysis.comparison import PROJECTED, Comparison
from heptare.analysis.table import POOLED, Row, as_table, overhead_rows
from heptare.core.spec import NodeType
from heptare.inputs.doubts import Doubt, Effect
from heptare.inputs.measurements import text_column
from heptare.plan.fleet import type_of

KEYS = ["campaign", "workload", "metric", "kernel", "arm", "versus", "compares"]
LOSSES = ["lost_hs23", "lost_hs23_margin", "lost_nodes", "lost_nodes_margin"]
COLUMNS = [*KEYS, "node_type", "nodes", "hs23", "overhead_pct", *LOSSES, "withheld"]


@dataclass(frozen=True)
class FleetCost:
    table: pd.DataFrame  # a row for each measured node type, and one for all of those
    fleet: list[NodeType]
    measured: dict[str, int]  # how many nodes, by type
    strangers: list[str]  # measured CPUs that match no type

    @property
    def unmeasured(self) -> list[NodeType]:
        return [each for each in self.fleet if each.name not in self.measured]


def fleet_cost(
    trials: pd.DataFrame, comparisons: list[Comparison], fleet: list[NodeType]
) -> FleetCost:
    types = {str(cpu): type_of(str(cpu), fleet) for cpu in trials["node_type"].unique()}
    names = {cpu: each.name if each else "" for cpu, each in types.items()}
    trials = trials.assign(node_type=text_column(trials["node_type"].map(names)))
    trials = trials[trials["node_type"] != ""].reset_index(drop=True)
    nodes = trials[trials["failure"] == ""].groupby("node_type")["node"].nunique()
    tables = [_losses(trials, comparison, fleet) for comparison in comparisons]
    return FleetCost(
        pd.concat(tables, ignore_index=True),
        fleet,
        {str(name): int(number) for name, number in nodes.items()},
        [cpu or "an unnamed CPU" for cpu, each in types.items() if not each],
    )


def _losses(trials: pd.DataFrame, comparison: Comparison, fleet: list[NodeType]) -> pd.DataFrame:
    # A site's jobs last hours, so even an extrapolation says more than a trial of seconds.
    # A score is the capacity itself.
    headlines = {
        workload: [PROJECTED]
        if own and own[0] != "score" and PROJECTED in comparison.metrics[workload]
        else own[:1]
        for workload, own in comparison.headlines.items()
    }
    by_type = replace(
        comparison,
        scope=[*(name for name in comparison.scope if name == "input"), "node_type"],
        headlines=headlines,
        metrics={w: {m: comparison.metrics[w][m] for m in own} for w, own in headlines.items()},
    )
    found = [row for row in overhead_rows(trials, by_type) if row["headline"] and "doubts" in row]
    telling = np.array([_says_something(row, comparison.budget_pct) for row in found], bool)
    rows = as_table(found).assign(compares=comparison.varied, telling=telling)
    rows = rows.drop_duplicates([*KEYS, "node_type"], keep="last")
    rows = rows.assign(
        nodes=rows["node_type"].map({each.name: each.nodes for each in fleet}),
        hs23=rows["node_type"].map({each.name: each.nodes * each.hs23 for each in fleet}),
    ).astype({"nodes": int, "hs23": float})
    # A job that takes 1 + x as long leaves 1 / (1 + x) of the capacity.
    slowdown = (1 + rows["overhead_pct"] / 100).where(rows["telling"])
    margin = (rows["ci_high_pct"] - rows["overhead_pct"]) / 100 / slowdown**2
    for what in ("hs23", "nodes"):
        rows[f"lost_{what}"] = rows[what] * (1 - 1 / slowdown)
        rows[f"lost_{what}_margin"] = rows[what] * margin
    parts = [
        each
        for _, own in rows[COLUMNS].groupby(KEYS, sort=False)
        for each in (*own.to_dict("records"), _total(own))
    ]
    return pd.DataFrame(parts, columns=COLUMNS)


def _says_something(row: Row, budget_pct: float) -> bool:
    """Whether the interval shows a loss or bounds it by the budget, and can be trusted to."""
    shows_loss = row["ci_low_pct"] > 0
    if not (shows_loss or row["ci_high_pct"] < budget_pct):
        return False
    if not row.get("withheld"):
        return True
    # The fleet asks for a projection, and a type that is missing says nothing against this one.
    others = row["doubts"] - {Doubt.EXTRAPOLATED, Doubt.UNMEASURED_TYPE}
    stopping = {Effect.NO_VERDICT} if shows_loss else set(Effect)
    return not any(doubt.effect in stopping for doubt in others)


def _total(types: pd.DataFrame) -> dict[str, object]:
    """The types are independent, so their margins add in quadrature."""
    sums = types[["nodes", "hs23", "lost_hs23", "lost_nodes"]].sum(skipna=False)
    margins = np.sqrt((types[LOSSES[1::2]] ** 2).sum(skipna=False))
    return {
        **{name: types[name].iloc[0] for name in KEYS},
        **dict(sums),
        **dict(margins),
        "nodes": int(sums["nodes"]),
        "node_type": POOLED,
        "overhead_pct": 100 * sums["lost_hs23"] / (sums["hs23"] - sums["lost_hs23"]),
        "withheld": next(iter(types["withheld"].dropna()), None),
    }
