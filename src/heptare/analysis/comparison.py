"""What is compared with what, and under which conditions."""

from dataclasses import dataclass, field

import pandas as pd

from heptare.core.errors import InputError
from heptare.core.redaction import REDACTOR
from heptare.inputs.doubts import Doubt
from heptare.inputs.measurements import BASELINE_NAMES, Design
from heptare.inputs.metrics import WALL, Metric
from heptare.plan.suggestion import nearest

BASELINE_KERNEL_NAMES = (
    "stock",
    "default",
    "vanilla",
    "baseline",
    "standard",
    "plain",
    "unhardened",
)
DEFAULT_BUDGET_PCT = 2.0
PROJECTED = "projected_s"


@dataclass(frozen=True, kw_only=True)
class Comparison:
    varied: str  # the column of the trials whose values are compared: arm, kernel or input
    references: dict[str, str]  # for each workload, the value that the others are compared with
    order: list[str]  # of those values in the table
    budget_pct: float
    metrics: dict[str, dict[str, Metric]]  # those that each workload has
    headlines: dict[str, list[str]]  # the metrics that answer for each workload
    design: Design
    scope: list[str] = field(default_factory=list)  # further columns that split the table
    guessed: bool = False  # nothing said which is the reference, so it is the first
    unprojected: dict[str, Doubt] = field(default_factory=dict)  # why a projection has no verdict
    # Workloads whose trials are only the means to a figure for the plan's job.
    projected: frozenset[str] = frozenset()

    @property
    def fixed(self) -> list[str]:
        """The columns that are the same on both sides, besides the slot count."""
        return [name for name in (*self.scope, "workload", "kernel", "arm") if name != self.varied]

    def measures_work(self, workload: str, metric: str) -> bool:
        """Whether a large gain in this metric may mean that less work was done."""
        return metric in (*main_metrics(self.metrics[workload]), PROJECTED)


def chosen(name: str, names: list[str], what: str) -> str:
    """Returns `name` as the input spells it."""
    name = name if name in names else REDACTOR.text(name)
    same = [spelling for spelling in names if spelling.casefold() == name.strip().casefold()]
    if name in names or len(same) == 1:
        return name if name in names else same[0]
    raise InputError(f'there is no {what} "{name}"', nearest(name, names[:200]))


def arms_of(trials: pd.DataFrame, design: Design, baseline: str | None) -> list[str]:
    """Lists the arms, with the baseline first.

    The baseline is the arm that was asked for, or else the plan's, one named like native, a command
    that another one wraps, or the first arm.
    """
    arms = list(dict.fromkeys([*design.arms, *trials["arm"].unique()]))
    usual = [arm for name in BASELINE_NAMES for arm in arms if arm.casefold() == name]
    usual += [arm for arm in arms[:100] if any(other.endswith(f" {arm}") for other in arms[:100])]
    first = chosen(baseline, arms, "arm") if baseline else design.baseline or [*usual, *arms][0]
    return sorted(arms, key=first.__ne__)


def baselines(trials: pd.DataFrame, arms: list[str], design: Design) -> dict[str, str]:
    """Names each workload's baseline.

    If none of a workload's arms ever ran beside the baseline, as in a scan, it is the first arm.
    """
    present: dict[str, set[str]] = {}
    for workload, arm in trials[["workload", "arm"]].drop_duplicates().to_numpy():
        present.setdefault(workload, set()).add(arm)
    met = set(design.arms).union(
        *(its_arms for its_arms in present.values() if arms[0] in its_arms)
    )
    place = {arm: at for at, arm in enumerate(arms)}
    return {
        workload: arms[0]
        if its_arms & met or len(its_arms) < 2
        else min(its_arms, key=place.__getitem__)
        for workload, its_arms in present.items()
    }


def metrics_by_workload(
    trials: pd.DataFrame, metrics: dict[str, Metric]
) -> dict[str, dict[str, Metric]]:
    """A workload with no value at all gets the wall time, so that its empty rows are shown."""
    counts = trials.groupby("workload", sort=False)[[m for m in metrics if m in trials]].count()
    return {
        str(workload): {str(name): metrics[str(name)] for name, n in by_metric.items() if n}
        or {WALL: Metric("s")}
        for workload, by_metric in counts.to_dict("index").items()
    }


def main_metrics(metrics: dict[str, Metric]) -> list[str]:
    """Prefers the metrics that the workload reports, then the time, then all with a direction."""
    if reported := [name for name, metric in metrics.items() if metric.reported]:
        return reported
    directed = [name for name, metric in metrics.items() if metric.better]
    return [WALL] if WALL in metrics else directed or list(metrics)
