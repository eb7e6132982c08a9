"""Stein's two stages: the first rounds fix how many there will be in all.

Stopping as soon as an interval looks narrow enough would pick the lucky ones, and cover too rarely.
"""

import math

import pandas as pd

from heptare.analysis.result import comparison_of
from heptare.analysis.table import overhead_table
from heptare.inputs.measurements import Measurements
from heptare.plan.blocks import Totals


def total_rounds(first_stage: Measurements) -> Totals:
    """For each workload and slot count, enough for its least precise arm, up to the plan's most."""
    campaign = first_stage.campaign
    trials = first_stage.trials
    # "full" is another number on each kind of node, and is planned as one.
    by_load = trials.assign(slots=trials["load"])
    table = overhead_table(by_load, {"wall_s": "s"}, comparison_of(first_stage))
    if len(campaign.arms) > 2:
        table = table[table["arm"] != campaign.control]
    half_widths = (table["ci_high_pct"] - table["overhead_pct"]).astype(float)
    widest = half_widths.groupby([table["workload"], table["slots"]]).max()

    def total(half_width_pct: float) -> int:
        if pd.isna(half_width_pct) or not campaign.precision_pct:
            return campaign.rounds
        needed = math.ceil(campaign.rounds * (half_width_pct / campaign.precision_pct) ** 2)
        return max(campaign.rounds, min(needed, campaign.max_rounds or 0))

    return {
        workload.name: {
            str(slots): total(widest.get((workload.name, str(slots)), math.nan))
            for slots in campaign.slots
        }
        for workload in campaign.workloads
    }
