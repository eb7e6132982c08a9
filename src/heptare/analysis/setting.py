"""From the input and the user's choices to the comparisons that are to be made."""

from dataclasses import dataclass, replace
from typing import Literal

import pandas as pd

from heptare.analysis import comparison
from heptare.analysis.comparison import PROJECTED, Comparison
from heptare.analysis.node_sizes import with_sized_types
from heptare.analysis.projection import (
    DERIVED,
    Slope,
    lacking_for_a_line,
    with_derived,
    without_verdict,
)
from heptare.analysis.sides import with_codes
from heptare.core.errors import InputError
from heptare.core.messages import listed
from heptare.core.spec import NodeType
from heptare.inputs.doubts import Doubt
from heptare.inputs.limits import check_cell_count
from heptare.inputs.measurements import BASELINE_NAMES, Measurements, Note, text_column
from heptare.inputs.metrics import WALL

Compare = Literal["arm", "kernel", "campaign"]
By = Literal["node", "node-type"]


@dataclass(frozen=True)
class Choices:
    """The user's choices. For one that is None the plan decides, or else the default."""

    baseline: str | None = None
    budget_pct: float | None = None
    compare: Compare = "arm"
    by: By | None = None
    job_hours: float | None = None
    fleet: list[NodeType] | None = None
    baseline_kernel: str | None = None


def prepared(
    measurements: Measurements, choices: Choices
) -> tuple[pd.DataFrame, Comparison, list[Slope], list[Note]]:
    """Returns the trials with codes and derived metrics, and the comparison of their arms."""
    trials = with_sized_types(measurements.trials)
    notes: list[Note] = []
    design = replace(
        measurements.design,
        job_hours=choices.job_hours or measurements.design.job_hours,
        fleet=choices.fleet or measurements.design.fleet,
    )
    scope = _scope(measurements.trials, choices)
    if choices.compare == "campaign":  # This comparison is meant to show a new release.
        trials = trials.assign(series=_joined(trials, "input", "series"))
    else:
        trials, notes = _split_by_release(trials)
    check_cell_count(trials, [*scope, "workload", "kernel", "arm", "slots"])
    arms = comparison.arms_of(trials, design, choices.baseline)
    baselines = comparison.baselines(trials, arms, design)
    trials, slopes = with_derived(with_codes(trials), baselines, design.job_hours)
    metrics = comparison.metrics_by_workload(trials, measurements.metrics | DERIVED)
    if choices.job_hours and not any(PROJECTED in measured for measured in metrics.values()):
        notes.append(Note("no-projection", f"No projection: {lacking_for_a_line(trials)}."))

    headlines = {
        workload: comparison.main_metrics(measured) for workload, measured in metrics.items()
    }
    headlines |= {name: [] for name in _only_explaining(measurements, set(metrics))}
    sloped = frozenset(slope.long for slope in slopes)
    unprojected = without_verdict(trials, baselines, sloped)
    projected = {
        workload
        for workload, measured in metrics.items()
        if PROJECTED in measured
        and headlines[workload] == [WALL]
        and workload not in measurements.micro
        and unprojected.get(workload) != Doubt.EXTRAPOLATED
    }
    headlines |= {workload: [PROJECTED] for workload in projected}
    for slope in slopes:
        projected |= {name for name in slope.family if name in metrics}
        headlines |= {name: [PROJECTED] if name == slope.long else [] for name in slope.family}
    budget_pct = choices.budget_pct or design.budget_pct or comparison.DEFAULT_BUDGET_PCT
    known = choices.baseline or design.baseline or arms[0].casefold() in BASELINE_NAMES
    is_wrapped = any(arm.endswith(f" {arms[0]}") for arm in arms)
    made = Comparison(
        varied="arm",
        references=baselines,
        order=arms,
        budget_pct=budget_pct,
        metrics=metrics,
        headlines=headlines,
        design=design,
        scope=scope,
        unprojected=unprojected,
        projected=frozenset(projected),
        guessed=not known and not is_wrapped,
    )
    return trials, made, slopes, notes


def _only_explaining(measurements: Measurements, measured: set[str]) -> set[str]:
    """Names the workloads that get no headline.

    Whole jobs give the answer. Without them microbenchmarks do, and without those the start-up.
    """
    planned = measured | {workload.name for workload in measurements.workloads}
    lesser = (names for names in (measurements.micro, measurements.starting) if planned - names)
    return measured & next(lesser, set())


def across(
    given: pd.DataFrame, trials: pd.DataFrame, arms: Comparison, choices: Choices
) -> Comparison | None:
    """Compares campaigns if asked to. Compares kernels if asked to, or if there are several."""
    guessed = False
    if choices.compare == "campaign":
        varied, scope, order = "input", arms.scope[1:], list(given["input"].cat.categories)
        order = [name for name in order if (given["input"] == name).any()]
    elif choices.compare == "kernel" or choices.baseline_kernel or given["kernel"].nunique() > 1:
        varied, scope = "kernel", arms.scope
        order = [
            name for name in trials["kernel"].cat.categories if (trials["kernel"] == name).any()
        ]
        if choices.baseline_kernel:
            order.sort(key=comparison.chosen(choices.baseline_kernel, order, "kernel").__ne__)
        elif arms.design.kernels:
            order.sort(key=lambda name: _place_in(arms.design.kernels, name))
        else:
            order.sort(key=lambda name: name.casefold() not in comparison.BASELINE_KERNEL_NAMES)
            guessed = order[0].casefold() not in comparison.BASELINE_KERNEL_NAMES
    else:
        return None
    if len(order) < 2:
        fix = (
            "name the old and the new one: heptare analyze --compare campaign OLD NEW"
            if varied == "input"
            else "give a table a column kernel, or name campaigns that ran on other releases; "
            "for two campaigns on one release, use --compare campaign"
        )
        what = "campaign" if varied == "input" else "kernel"
        raise InputError(f"there is only one {what}, and so nothing to compare it with", fix)
    references = dict.fromkeys(arms.references, order[0])
    return replace(
        arms, varied=varied, references=references, order=order, scope=scope, guessed=guessed
    )


def planned_name(label: str, planned: list[str]) -> str:
    """A kernel that ran on several releases has those after its name."""
    return label if label in planned else label.rpartition(" ")[0]


def _place_in(planned: list[str], name: str) -> int:
    kernel = planned_name(name, planned)
    return planned.index(kernel) if kernel in planned else len(planned)


def _scope(trials: pd.DataFrame, choices: Choices) -> list[str]:
    scope = ["input"] if choices.compare == "campaign" else []
    if choices.by:
        scope.append(column := choices.by.replace("-", "_"))
        if (trials[column] == "").all():
            fix = f"leave out --by, or give the table a column {column}"
            raise InputError(f"the input names no {column.replace('_', ' ')}", fix)
    return scope


def _joined(trials: pd.DataFrame, *columns: str) -> "pd.Categorical[str]":
    groups = trials.groupby(list(columns), sort=False)
    names = [" ".join(key).strip() for key in groups.size().index]
    return text_column(pd.Series(names, dtype=object))[groups.ngroup().to_numpy()]


def _split_by_release(trials: pd.DataFrame) -> tuple[pd.DataFrame, list[Note]]:
    known = trials["release"].where(trials["release"] != "")
    mixed = known.groupby(trials["kernel"]).transform("nunique") > 1
    if not mixed.any():
        return trials, []
    releases = text_column(trials["release"].astype(object).where(mixed, ""))
    kernel = _joined(trials.assign(release=releases), "kernel", "release")
    names = listed(known[mixed].dropna().unique())
    text = f"Kernel releases are never pooled, so {names} stand apart."
    return trials.assign(kernel=kernel), [Note("releases", text)]
