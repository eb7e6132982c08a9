"""Finds the workloads, nodes and node types on which an arm was not measured."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from heptare.analysis.comparison import Comparison
from heptare.analysis.sides import NO_BLOCK, codes, in_baseline, with_their_like
from heptare.core.messages import count, listed
from heptare.inputs.doubts import Doubt
from heptare.inputs.measurements import Note
from heptare.plan.fleet import type_of


def unmeasured(trials: pd.DataFrame, arms: Comparison) -> Iterator[Note]:
    answering = trials["workload"].isin(
        [name for name, metrics in arms.headlines.items() if metrics]
    )
    yield from _lacking(trials, answering, "workload", arms)
    # A scheduler's log spreads its jobs by chance. Rounds were planned for every arm.
    in_rounds = (trials["block"] != NO_BLOCK) & ~trials["arm"].isin(arms.design.scheduler_started)
    yield from _lacking(trials, answering & in_rounds, "node", arms)

    fleet = arms.design.fleet
    measured = {type_of(str(cpu), fleet) for cpu in trials["node_type"].unique()}
    if missing := [kind.name for kind in fleet if kind not in measured]:
        yield Note(
            Doubt.UNMEASURED_TYPE,
            f"No trial ran on {listed(missing)} of the fleet, so no arm is within.",
            "Measure there too, or leave those types out of the fleet.",
        )


def _lacking(
    trials: pd.DataFrame, counted: "pd.Series[bool]", column: str, arms: Comparison
) -> Iterator[Note]:
    """Notes the arms that lack one of the baseline's workloads or nodes, under the same kernel."""
    place = ["input", "kernel"] if "input" in arms.scope else ["kernel"]
    keys = list(dict.fromkeys([*place, "arm", "workload", column]))
    group = codes(trials, *keys)
    cells = trials.loc[counted & ~pd.Series(group).where(counted).duplicated(), keys].astype(str)
    cells["versus"] = cells["workload"].map(arms.references)
    missing: dict[str, set[str]] = {}
    in_doubt = []
    for _, alike in cells.groupby([*place, "versus"]):
        wanted = set(alike.loc[alike["arm"] == alike["versus"], column])
        for arm, of_arm in alike.groupby("arm"):
            if arm != arms.design.control and (absent := wanted - set(of_arm[column])):
                missing.setdefault(str(arm), set()).update(absent)
                in_doubt.append(of_arm.index[0])
    if missing:
        word = "on" if column == "node" else "with"
        texts = (f"{arm} {word} {listed(sorted(names), 4)}" for arm, names in missing.items())
        yield Note(
            Doubt.NOT_EVERYWHERE,
            f"Not measured, though the baseline was: {listed(texts, 4)}.",
            f"Measure that too, or leave that {column} out of the input.",
            about=with_their_like(trials, trials.index.isin(in_doubt), *place, "arm"),
        )


def unmatched(trials: pd.DataFrame, times: pd.DataFrame, arms: Comparison) -> Iterator[Note]:
    """An arm's trials without a partner are left out of its overhead, which may flatter it."""
    is_baseline = in_baseline(trials, arms.references)
    blocks = trials["block"]
    partnered = blocks.isin(blocks[is_baseline]) & (blocks != NO_BLOCK)
    cell = codes(trials, "workload", "kernel", "arm", "slots")
    alone = ~is_baseline & ~partnered & partnered.groupby(cell).transform("any")
    if not alone.any():
        return
    log_time = times["y"].reindex(trials.index)
    excess = log_time - log_time.where(partnered).groupby(cell).transform("mean")
    slower = alone & (
        excess.where(alone).groupby(cell).transform("mean") > np.log1p(arms.budget_pct / 100)
    )
    yield Note(
        Doubt.UNMATCHED if slower.any() else "unmatched",
        f"No trial of the baseline shares round and node with {count(int(alone.sum()), 'trial')} "
        f"of {listed(trials.loc[alone, 'arm'].unique())}. They count in the means, and not in the "
        "overheads.",
        about=slower.to_numpy(),
    )
