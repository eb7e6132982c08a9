"""All that a report shows."""

from dataclasses import dataclass

import pandas as pd

from heptare.analysis.notes import Note, notes
from heptare.analysis.projection import DERIVED_UNITS, with_derived
from heptare.analysis.table import Comparison, overhead_table
from heptare.inputs.measurements import Measurements
from heptare.node.errors import InputError
from heptare.plan.suggestion import nearest


@dataclass(frozen=True)
class Result:
    table: pd.DataFrame
    notes: list[Note]
    comparison: Comparison
    measurements: Measurements


def comparison_of(
    measurements: Measurements, baseline: str | None = None, budget_pct: float | None = None
) -> Comparison:
    """Against the plan's baseline and budget, unless others are given."""
    campaign = measurements.campaign
    names = [arm.name for arm in campaign.arms]
    baseline = baseline or campaign.baseline
    if baseline not in names:
        raise InputError(f'the campaign has no arm "{baseline}"', nearest(baseline, names))
    return Comparison(
        baseline,
        budget_pct or campaign.budget_pct,
        sorted(names, key=lambda name: name != baseline),
        names if baseline in campaign.arms_apart else campaign.arms_apart,
        {record["arm"] for record in measurements.unavailable if record.get("started")},
        campaign.rounds if campaign.precision_pct else None,
    )


def analyze(
    measurements: Measurements, baseline: str | None = None, budget_pct: float | None = None
) -> Result:
    comparison = comparison_of(measurements, baseline, budget_pct)
    trials = with_derived(measurements.trials, comparison.baseline, measurements.campaign.job_hours)
    table = overhead_table(trials, measurements.units | DERIVED_UNITS, comparison)
    nodes = measurements.nodes.values()
    # Without pairs, another CPU model would pass for an overhead.
    mixed = len({node["facts"]["cpu"] for node in nodes}) > 1
    withheld = table["arm"].isin(comparison.unpaired) & mixed
    withheld |= any(node["emulated"] for node in nodes)
    table.loc[withheld, ["verdict", "more_needed"]] = None
    table.loc[table["arm"] == measurements.campaign.control, "more_needed"] = None
    return Result(table, notes(measurements, comparison.baseline), comparison, measurements)
