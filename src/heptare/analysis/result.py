"""All that a report shows."""

import functools
from dataclasses import dataclass, replace

import pandas as pd

from heptare.analysis import breakage_words, hidden_costs, own_load, setting, usage
from heptare.analysis.at_best_count import with_best_counts
from heptare.analysis.breakage import Breakage, breakage
from heptare.analysis.changes import Change, changes
from heptare.analysis.checks import (
    conditions,
    gaps,
    likeness,
    neighbours,
    order_effects,
    replication,
    strays,
    stretched,
    userland,
)
from heptare.analysis.checks.kinds import ADVICE
from heptare.analysis.checks.residuals import log_times
from heptare.analysis.comparison import Comparison
from heptare.analysis.fleet import FleetCost, fleet_cost
from heptare.analysis.headlines import answer_to
from heptare.analysis.projection import Slope, growing_ends
from heptare.analysis.rows import public
from heptare.analysis.setting import Choices, Compare
from heptare.analysis.shifts import overhead_shifts
from heptare.analysis.slot_choice import SlotChoice, slot_choices
from heptare.analysis.stacking import with_their_kernels
from heptare.analysis.throughput import curves, throughput
from heptare.inputs.measurements import Measurements, Note, with_doubts


@dataclass(frozen=True)
class Across:
    """Each arm against itself, on the first kernel or in the first campaign."""

    comparison: Comparison
    table: pd.DataFrame
    shifts: pd.DataFrame


@dataclass(frozen=True, kw_only=True)
class Result:
    compare: Compare
    arms: pd.DataFrame  # each arm against the baseline
    across: Across | None
    headlines: pd.DataFrame
    together: pd.DataFrame  # each arm under a later kernel, against the baseline under the first
    throughput: pd.DataFrame
    slots: list[SlotChoice]  # empty unless several slot counts were run
    fleet: FleetCost | None
    changes: list[Change]
    breakage: Breakage
    warnings: list[Note]
    notes: list[Note]
    comparison: Comparison  # of the arms
    slopes: list[Slope]
    trials: pd.DataFrame  # with codes and derived metrics
    measurements: Measurements

    @functools.cached_property
    def table(self) -> pd.DataFrame:
        """The table that --compare asks for, as users get it."""
        return public(self.across.table if self.across and self.compare != "arm" else self.arms)

    @functools.cached_property
    def answers(self) -> pd.DataFrame:
        """Every row that a script or an alert should act on."""
        return pd.concat([self.headlines, self.together], ignore_index=True)

    @property
    def baseline(self) -> str:
        return self.comparison.order[0]

    @functools.cached_property
    def cpu_split(self) -> pd.DataFrame:
        arms = self.comparison
        return usage.cpu_split(self.trials, arms.scope, arms.design.control)

    @functools.cached_property
    def cpu_samples(self) -> pd.DataFrame:
        return usage.cpu_samples(self.measurements.origins, self.comparison.order)

    @property
    def inputs(self) -> list[str]:
        return list(self.trials["input"].unique())

    @property
    def remarks(self) -> list[Note]:
        return [*self.warnings, *self.notes]


def analyze(measurements: Measurements, choices: Choices = Choices()) -> Result:  # noqa: B008
    trials, arms, slopes, notes = setting.prepared(measurements, choices)
    design, by_input = arms.design, choices.compare == "campaign"
    other = setting.across(measurements.trials, trials, arms, choices)

    # What the trials show comes first, since it marks them for the verdicts.
    trials = hidden_costs.with_hidden_costs(trials, arms, slopes)
    times = log_times(trials, arms.metrics)
    warnings = [
        *order_effects.control(times, design),
        *order_effects.drift(trials, times),
        *order_effects.carry_over(trials, times, arms.budget_pct),
        *strays.outliers(trials, times),
        *conditions.disturbances(trials, arms),
        *conditions.served_by_cache(trials),
        *conditions.failed_trials(trials, arms),
        *conditions.mixed_hardware(trials, arms.scope),
    ]
    alike = userland.same_isolation(measurements.origins, arms.order[0])
    notes += [
        *strays.odd_nodes(trials, times, arms),
        *conditions.unlike_arms(trials, arms.order[0], alike, measurements.origins),
        *neighbours.contention(trials, arms),
        *gaps.unmeasured(trials, arms),
        *gaps.unmatched(trials, times, arms),
        *growing_ends(trials, slopes),
        *stretched.unlike_parts(trials, arms, slopes, measurements.origins),
        *hidden_costs.notes(trials, arms),
        *own_load.notes(trials, arms),
    ]
    trials = with_doubts(trials, [*warnings, *notes])

    by_slots = curves(trials, arms, measurements)
    best_counts = slot_choices(by_slots, arms, other, measurements)

    of_arms = with_best_counts(answer_to(trials, arms), best_counts)
    table, answering, across = of_arms.table, [of_arms], None
    if other:
        of_other = with_best_counts(answer_to(trials, other), best_counts)
        across = Across(other, of_other.table, overhead_shifts(trials, arms, other))
        answering = [of_other] if by_input else [of_arms, of_other]
    headlines = pd.concat([answer.headlines for answer in answering], ignore_index=True)
    warnings += replication.too_few(headlines)
    broken = breakage(measurements, arms, other, choices)
    notes = [
        *breakage_words.notes(broken),
        *(note for answer in answering for note in likeness.notes(trials, answer)),
        *likeness.without_baseline(table),
        *measurements.notes,
        *notes,
        *replication.footing(table),
        *replication.unseen_spikes(headlines),
    ]
    of_jobs = [_without_headlines(answer.comparison, measurements.micro) for answer in answering]
    return Result(
        compare=choices.compare,
        arms=table,
        across=across,
        headlines=headlines,
        together=with_their_kernels(answering, best_counts, arms),
        throughput=throughput(by_slots, arms.scope),
        slots=best_counts,
        fleet=fleet_cost(trials, of_jobs, design.fleet) if design.fleet else None,
        changes=changes(measurements.origins, other.order) if other and by_input else [],
        breakage=broken,
        warnings=sorted(warnings, key=lambda warning: list(ADVICE).index(warning.kind)),
        notes=notes,
        comparison=arms,
        slopes=slopes,
        trials=trials,
        measurements=measurements,
    )


def _without_headlines(comparison: Comparison, workloads: set[str]) -> Comparison:
    emptied: dict[str, list[str]] = {name: [] for name in workloads & set(comparison.headlines)}
    return replace(comparison, headlines=comparison.headlines | emptied)
