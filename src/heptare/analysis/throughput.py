"""Jobs per hour of a whole node, against its slots."""

import pandas as pd

from heptare.analysis.sides import of_main_pairing
from heptare.inputs.metrics import WALL

CURVE = ["input", "node", "node_type", "workload", "kernel", "arm"]
WORTHWHILE = 0.5  # of what a slot yields on the emptiest node


def throughput(trials: pd.DataFrame, scope: list[str], control: str | None) -> pd.DataFrame:
    """`knee` marks where a curve stops scaling, unless that is its last slot count.

    The knee is where the curve is furthest above the line on which a further slot is just
    worthwhile. Unlike the first step that falls short, that point is not moved by one noisy mean.
    """
    keys = [name for name in CURVE if name in scope or name not in ("input", "node")]
    if WALL not in trials:
        return pd.DataFrame(columns=[*keys, "slots", WALL, "jobs_per_hour", "knee"])
    trials = of_main_pairing(trials, [*keys, "slots"])
    counted = (trials["failure"] == "") & (trials["arm"] != control) & (trials[WALL] > 0)
    nodes = list(dict.fromkeys([*keys, "slots", "node"]))
    by_node = trials.loc[counted, [*nodes, WALL]].groupby(nodes)[WALL].mean()
    points = by_node.groupby([*keys, "slots"]).mean().reset_index()
    points = points[points.groupby(keys)["slots"].transform("size") > 1]
    points = points.assign(jobs_per_hour=3600 * points["slots"] / points[WALL])
    curves = points.groupby(keys)
    one_slot = 3600 / curves[WALL].transform("first")
    gain = points["jobs_per_hour"] - WORTHWHILE * one_slot * points["slots"]
    best = points.index.isin(gain.groupby(curves.ngroup()).idxmax())
    points = points.assign(knee=best & (points["slots"] < curves["slots"].transform("max")))
    return points.astype(dict.fromkeys(keys, str)).rename(columns={"input": "campaign"})
