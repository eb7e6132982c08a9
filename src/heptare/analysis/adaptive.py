"""Stein's two stages: the first rounds fix how many there will be in all.

Stopping as soon as an interval looks narrow enough would pick the lucky ones, and cover too rarely.
"""

import math
from dataclasses import replace

import pandas as pd

from heptare.analysis.comparison import main_metrics
from heptare.analysis.setting import Choices, prepared
from heptare.analysis.table import overhead_table
from heptare.inputs.measurements import Measurements
from heptare.plan.blocks import Totals


def total_rounds(first_stage: Measurements) -> Totals:
    """For each workload and slot count, enough for its least precise arm, up to the plan's most."""
    campaign, trials = first_stage.origins[0].campaign, first_stage.trials
    # "full" is another number on each kind of node, and is planned as one.
    place = {str(slots): at for at, slots in enumerate(campaign.slots)}
    by_load = trials.assign(slots=trials["load"].map(place).astype(int))
    trials, arms, _, _ = prepared(replace(first_stage, trials=by_load), Choices())
    table = overhead_table(trials, arms)
    mains = [(name, each) for name, own in arms.metrics.items() for each in main_metrics(own)]
    table = table[table.set_index(["workload", "metric"]).index.isin(mains)]
    if len(campaign.arms) > 2:
        table = table[table["arm"] != campaign.control]
    half_widths = table["ci_high_pct"] - table["overhead_pct"]
    widest = half_widths.groupby([table["workload"], table["slots"].astype(str)]).max()

    def total(half_width_pct: float) -> int:
        if pd.isna(half_width_pct) or not campaign.precision_pct:
            return campaign.rounds
        needed = math.ceil(campaign.rounds * (half_width_pct / campaign.precision_pct) ** 2)
        return max(campaign.rounds, min(needed, campaign.max_rounds or 0))

    return {
        workload.name: {
            load: total(widest.get((workload.name, str(at)), math.nan))
            for load, at in place.items()
        }
        for workload in campaign.workloads
    }
