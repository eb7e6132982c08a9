"""All that a report shows."""

import functools
from dataclasses import dataclass, replace

import pandas as pd

from heptare.analysis import setting, usage
from heptare.analysis.changes import Change, changes
from heptare.analysis.checks import conditions, likeness, order_effects, replication, strays
from heptare.analysis.checks.kinds import ADVICE
from heptare.analysis.checks.residuals import log_times
from heptare.analysis.comparison import Comparison
from heptare.analysis.fleet import FleetCost, fleet_cost
from heptare.analysis.headlines import headlines
from heptare.analysis.projection import Slope
from heptare.analysis.setting import Choices
from heptare.analysis.shifts import overhead_shifts
from heptare.analysis.table import overhead_table
from heptare.analysis.throughput import throughput
from heptare.analysis.verdicts import CACHED, CARRY_OVER
from heptare.inputs.measurements import Measurements, Note


@dataclass(frozen=True)
class Across:
    """Each arm against itself, on the first kernel or in the first campaign."""

    comparison: Comparison
    table: pd.DataFrame
    shifts: pd.DataFrame


@dataclass(frozen=True)
class Result:
    table: pd.DataFrame  # the one that --compare asks for
    arms: pd.DataFrame  # each arm against the baseline
    across: Across | None
    headlines: pd.DataFrame
    throughput: pd.DataFrame
    fleet: FleetCost | None
    changes: list[Change]
    warnings: list[Note]
    notes: list[Note]
    comparison: Comparison  # of the arms
    slopes: list[Slope]
    trials: pd.DataFrame  # with codes and derived metrics
    measurements: Measurements

    @property
    def baseline(self) -> str:
        return self.comparison.order[0]

    @functools.cached_property
    def cpu_split(self) -> pd.DataFrame:
        arms = self.comparison
        return usage.cpu_split(self.trials, arms.scope, arms.design.control)

    @functools.cached_property
    def profiles(self) -> pd.DataFrame:
        return usage.profiles(self.measurements.origins, self.comparison.order)

    @property
    def inputs(self) -> list[str]:
        return list(self.trials["input"].unique())

    @property
    def remarks(self) -> list[Note]:
        return [*self.warnings, *self.notes]


def analyze(measurements: Measurements, choices: Choices = Choices()) -> Result:  # noqa: B008
    trials, arms, slopes, notes = setting.prepared(measurements, choices)
    design = arms.design
    times = log_times(trials, arms.metrics)
    carried = order_effects.carry_over(times, arms.budget_pct)
    tainted = {*carried, *(slope.long for slope in slopes if slope.short in carried)}
    spoilt = {(workload, arm): CARRY_OVER for workload in tainted for arm in arms.order}
    cached, cache_warnings = conditions.served_by_cache(trials)
    spoilt |= dict.fromkeys(cached, CACHED)
    arms = replace(arms, never_within=spoilt | arms.never_within)

    table = overhead_table(trials, arms)
    answering, across = [(table, arms)], None
    if other := setting.across(measurements.trials, trials, arms, choices):
        across = Across(other, overhead_table(trials, other), overhead_shifts(trials, arms, other))
        answering = [*answering * (choices.compare != "campaign"), (across.table, other)]
    answers = pd.concat([headlines(*each) for each in answering], ignore_index=True)
    warnings = [
        *order_effects.control(times, design),
        *order_effects.drift(times),
        *carried.values(),
        *strays.outliers(times),
        *conditions.disturbances(trials, arms),
        *cache_warnings,
        *conditions.failed_trials(trials),
        *replication.too_few(answers),
        *conditions.mixed_hardware(trials, arms.scope),
    ]
    notes = [
        *strays.odd_nodes(times, arms),
        *likeness.implausible_gains(answers[:0] if measurements.origins else answers),
        *(note for _, each in answering for note in likeness.guessed_reference(each)),
        *(note for each in answering for note in likeness.unlike_nodes(trials, *each)),
        *likeness.without_baseline(table),
        *measurements.notes,
        *notes,
        *conditions.unlike_arms(trials, arms.order[0]),
        *replication.footing(trials, table, arms.references),
        *replication.unseen_spikes(answers),
    ]
    # No node's capacity goes by a microbenchmark.
    micro = measurements.micro
    of_jobs = [
        replace(each, headlines=each.headlines | {name: [] for name in micro & set(each.headlines)})
        for _, each in answering
    ]
    return Result(
        across.table if across and choices.compare != "arm" else table,
        table,
        across,
        answers,
        throughput(
            trials[~trials["workload"].isin(micro)] if micro else trials, arms.scope, design.control
        ),
        fleet_cost(trials, of_jobs, design.fleet) if design.fleet else None,
        changes(measurements.origins, other.order) if other and other.varied == "input" else [],
        sorted(warnings, key=lambda each: list(ADVICE).index(each.kind)),
        notes,
        arms,
        slopes,
        trials,
        measurements,
    )
