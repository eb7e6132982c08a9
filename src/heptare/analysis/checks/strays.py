"""Trials far from their like, and nodes that disagree with their kind."""

from collections.abc import Iterator
from typing import Literal

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from heptare.analysis.checks.kinds import LEVEL, warning
from heptare.analysis.checks.residuals import change
from heptare.analysis.comparison import Comparison
from heptare.analysis.sides import NO_BLOCK, codes, in_baseline
from heptare.core.messages import count, listed
from heptare.inputs.doubts import Doubt
from heptare.inputs.measurements import Note

MAD_TO_SD = 1.4826
MAD_EFFICIENCY = 0.37
FAR_SDS = 10
FAR = 0.05  # nearer than this, no trial is an outlier and no node's speed is odd
MIN_TRIALS = 5
MIN_NODES = 3


def outliers(trials: pd.DataFrame, times: pd.DataFrame) -> Iterator[Note]:
    """A few trials may agree by luck, so the spread is at least that of all arms at that load."""
    times = times[times.groupby("cell")["y"].transform("size") >= MIN_TRIALS]
    away = times["y"] - times.groupby("cell")["y"].transform("median")
    spreads = [
        away.abs().groupby(groups).transform("median")
        for groups in (times["cell"].to_numpy(), codes(times, "workload", "slots"))
    ]
    spread = MAD_TO_SD * np.maximum(spreads[0], spreads[1])
    far = away[(away.abs() > np.maximum(FAR_SDS * spread, FAR)) & (spread > 0)]
    if len(far):
        arms = times.loc[far.index, "arm"].astype(str).value_counts()
        which = listed(f"{count(n, 'trial')} of {arm}" for arm, n in arms.items())
        most = change(max(far, key=abs))
        text = f"Far from the others: {which}, by up to {most}."
        yield warning(Doubt.OUTLIERS, text, trials.index.isin(far.index))


def odd_nodes(trials: pd.DataFrame, times: pd.DataFrame, arms: Comparison) -> Iterator[Note]:
    """Compares nodes at the fullest load, by the baseline's time and each arm's ratio to it."""
    kind = ["workload", "kernel", "node_type", *(name for name in arms.scope if name == "input")]
    times = times[times["slots"] == times.groupby(kind)["slots"].transform("max")]
    is_baseline = in_baseline(times, arms.references)
    base = times["y"].where(is_baseline & (times["block"] != NO_BLOCK))
    ratio = times["y"] - base.groupby(times["block"]).transform("max")
    times = times.assign(y=times["y"].where(is_baseline, ratio), is_baseline=is_baseline)
    times = times[times["y"].notna() & (times["arm"] != arms.design.control)]
    kind = [*kind, "arm", "is_baseline", "pairing"]
    nodes = times.groupby([*kind, "node"])["y"].agg(["mean", "var", "size"]).reset_index()
    nodes = nodes[nodes.groupby(kind)["node"].transform("size") >= MIN_NODES]
    if nodes.empty:
        return

    def among_kind(values: pd.Series, how: Literal["median", "sum", "size"]) -> pd.Series:
        return values.groupby(codes(nodes, *kind)).transform(how)

    away = nodes["mean"] - among_kind(nodes["mean"], "median")
    rounds = among_kind(nodes["size"] - 1, "sum")
    within = among_kind(nodes["var"].fillna(0) * (nodes["size"] - 1), "sum") / rounds
    peers = among_kind(away, "size")
    noise = np.fmax(
        np.sqrt(within / nodes["size"] * (1 + 1 / peers)),
        MAD_TO_SD * among_kind(away.abs(), "median"),
    )
    freedom = np.maximum(rounds, MAD_EFFICIENCY * (peers - 1))
    far = stdtrit(freedom, 1 - LEVEL / (2 * len(nodes))) * noise
    least = np.where(nodes["is_baseline"], FAR, arms.budget_pct / 100)
    odd = nodes.assign(away=away, size=away.abs())[away.abs() > np.maximum(far, least)]
    worst = odd.sort_values("size", ascending=False).drop_duplicates(["node", "arm"])
    for node, of_node in worst.groupby("node", sort=False):
        texts = (
            f"{arm} is {change(by)}" + ("" if alone else " against its baseline")
            for arm, by, alone in of_node[["arm", "away", "is_baseline"]].to_numpy()
        )
        yield Note(
            Doubt.ODD_NODE,
            f"{node} disagrees with the other nodes of its kind: there, {listed(texts, 3)}.",
            "Check that node; --by node shows each.",
            about=(trials["node"] == node).to_numpy(),
        )
