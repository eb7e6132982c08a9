"""Each valid trial beside the baseline's of its block, for analyses outside heptare."""

import numpy as np
import pandas as pd

from heptare.analysis.comparison import Comparison
from heptare.analysis.own_load import comparable_values, overfull
from heptare.analysis.sides import NO_BLOCK

LABELS = ["workload", "kernel", "arm", "slots", "node", "node_type", "later_stage"]
LABELS += ["pairing", "sequential"]


def paired_trials(trials: pd.DataFrame, arms: Comparison) -> pd.DataFrame:
    """The baseline is paired with itself. `round` numbers the rounds of all inputs from 1."""
    metrics = list({name: 0 for names in arms.metrics.values() for name in names if name in trials})
    if trials["own_slots"].any():
        trials = trials.assign(**{name: comparable_values(trials, name, arms) for name in metrics})
        trials = trials[~overfull(trials, arms)]
    versus = trials["workload"].astype(object).map(arms.references)
    is_baseline = trials["arm"].astype(object) == versus
    valid = trials["failure"] == ""
    in_block = trials["block"] != NO_BLOCK
    baseline = trials.loc[is_baseline & in_block, metrics].where(valid, axis=0)
    baseline = baseline.groupby(trials["block"]).mean(skipna=False).dropna(how="all")
    names = arms.design.scheduler_started
    scheduler_started = trials["arm"].isin(names) | versus.isin(names)
    kept = trials[valid & trials["block"].isin(baseline.index) & (is_baseline | ~scheduler_started)]
    paired = kept[LABELS].assign(
        campaign=kept["input"] if "input" in arms.scope else "",
        versus=versus[kept.index],
        round=np.asarray(kept["round_code"] + 1),
    )
    beside = baseline.reindex(kept["block"]).set_axis(kept.index).astype(float)
    paired = pd.concat([paired, kept[metrics], beside.add_prefix("baseline_")], axis=1)
    place = {arm: at for at, arm in enumerate(arms.order)}
    return paired.sort_values("arm", key=lambda arm: arm.astype(object).map(place), kind="stable")
