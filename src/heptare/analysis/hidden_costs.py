"""Costs of an arm that its overhead leaves out, as shares of the baseline's undisturbed time.

A projection adds launch and teardown once, though they may grow with the job. And no time holds
what a runtime computes on a spare CPU or after it has returned, though a full node pays for it.
"""

from collections.abc import Iterator

import pandas as pd

from heptare.analysis.comparison import PROJECTED, Comparison
from heptare.analysis.projection import Slope
from heptare.analysis.sides import in_baseline
from heptare.core.messages import listed
from heptare.inputs.doubts import Doubt
from heptare.inputs.measurements import Note
from heptare.inputs.metrics import WALL

# The columns that `with_hidden_costs` adds, by the metric that lacks the cost and by its doubt.
SHARES = {
    WALL: {Doubt.OWN_CPU: "own_cpu_share"},
    PROJECTED: {Doubt.LONG_ENDS: "long_ends_share", Doubt.OWN_CPU: "growing_cpu_share"},
}
# An empty start is one sample of one copy. A cost has clearly grown only if it is this many times
# as large, and larger still by the jitter and by what a runtime may need for each other container.
CLEAR_MULTIPLE = 3
JITTER_S = 0.1
CROWDING_S = 0.002
MIN_CPU_S = 0.02  # A daemon's helpers are counted in ticks of 10 ms.
MIN_OF_BUDGET = 0.1  # A smaller cost is not worth a note.

PLACE = ["series", "kernel", "node", "slots"]
CELL = [*PLACE, "workload", "arm"]
MEASURED = [WALL, "launch_s", "loop_s", "teardown_s", "cpu_s", "runtime_cpu_s"]
EMPTY = ["empty_launch_s", "empty_teardown_s", "empty_runtime_cpu_s"]


def with_hidden_costs(trials: pd.DataFrame, arms: Comparison, slopes: list[Slope]) -> pd.DataFrame:
    """All trials of an arm at one place and load get the same shares, which come from medians."""
    if trials["empty_teardown_s"].isna().all():
        return trials
    cells = _cells(trials, arms)
    unheld_s = _unheld_cpu_s(cells)
    # A job has its slot's CPU while it waits too, and may use several.
    job_cpu_s = (cells["base_wall_s"] / cells["base_stretch"]).clip(lower=cells["base_cpu_s"])
    loop_cpu_s = job_cpu_s * cells["base_loop_s"] / cells["base_wall_s"]

    ends_s = sum(
        (cells[end] - cells[f"empty_{end}"]).where(_has_grown(cells, end), 0)
        for end in ("launch_s", "teardown_s")
    )
    long_ends = ends_s * cells["base_stretch"] / cells["base_loop_s"]
    empty_ends_s = cells["empty_launch_s"] + cells["empty_teardown_s"]
    once_s = (cells["empty_runtime_cpu_s"] - empty_ends_s).clip(lower=0)
    growing_cpu = (unheld_s - once_s) / loop_cpu_s
    for slope in slopes:  # Two real sizes say more than the empty start.
        of_family = cells.index.isin(slope.family, level="workload")
        added_s = _above_short(unheld_s, slope)
        along = added_s.where(added_s > JITTER_S).div(_above_short(job_cpu_s, slope))
        growing_cpu = growing_cpu.mask(of_family, along)
        long_ends = long_ends.mask(of_family)

    shares = pd.DataFrame(
        {
            "own_cpu_share": unheld_s.where(unheld_s > MIN_CPU_S) / job_cpu_s,
            "long_ends_share": long_ends,
            "growing_cpu_share": growing_cpu.where(_has_grown(cells, "runtime_cpu_s")),
        }
    )
    return trials.join(shares.clip(lower=0).fillna(0), on=CELL)


def _cells(trials: pd.DataFrame, arms: Comparison) -> pd.DataFrame:
    """The medians of each arm, and beside them those of its baseline."""
    of_jobs = ~trials["workload"].isin([*arms.design.starting, *arms.design.time_boxed])
    usable = (trials["failure"] == "") & trials["empty_teardown_s"].notna() & of_jobs
    values = trials.reindex(columns=[*CELL, *MEASURED, *EMPTY])
    values["stretch"] = trials["contention_stretch"].fillna(1)
    values["work_s"] = values[WALL] - values["launch_s"] - values["teardown_s"]
    by_cell = values[usable].groupby(CELL)
    cells = by_cell[[*MEASURED, "stretch", "work_s"]].median().join(by_cell[EMPTY].first())
    is_baseline = in_baseline(cells.index.to_frame(), arms.references)
    baseline = cells[is_baseline].droplevel("arm").add_prefix("base_")
    return cells.join(baseline, on=[*PLACE, "workload"])


def _has_grown(cells: pd.DataFrame, metric: str) -> "pd.Series[bool]":
    slots = cells.index.get_level_values("slots").to_numpy()
    limit_s = CLEAR_MULTIPLE * cells[f"empty_{metric}"] + JITTER_S + CROWDING_S * slots
    return cells[metric].gt(limit_s)


def _unheld_cpu_s(cells: pd.DataFrame) -> "pd.Series[float]":
    """The runtime's CPU time beyond its launch, its teardown and the workload's added waits.

    Under another kernel it is unknown: there is no `cpu_s`, and the runtime's time includes it.
    """
    cpus = (cells["base_cpu_s"] / cells["base_work_s"]).clip(lower=1)
    added_s = cpus * (cells["work_s"] - cells["base_work_s"])
    waits_s = (added_s - (cells["cpu_s"] - cells["base_cpu_s"])).clip(lower=0)
    held_s = cpus * (cells["launch_s"] + cells["teardown_s"]) + waits_s
    return (cells["runtime_cpu_s"] - held_s).clip(lower=0)


def _above_short(values: "pd.Series[float]", slope: Slope) -> "pd.Series[float]":
    of_short = values.where(values.index.isin([slope.short], level="workload"))
    return values - of_short.groupby([*PLACE, "arm"]).transform("mean")


def notes(trials: pd.DataFrame, arms: Comparison) -> Iterator[Note]:
    """Each workload is taken by the metric that its verdict is about."""
    if "own_cpu_share" not in trials:
        return
    projected = trials["workload"].isin(arms.projected)
    least = MIN_OF_BUDGET * arms.budget_pct / 100
    ends = trials["long_ends_share"].where(projected)
    if (about := ends > least).any():
        yield Note(
            Doubt.LONG_ENDS,
            "Launch or teardown took far longer with the workload than with an empty program. "
            f"If that grows with the job, it adds {_by_arm(trials, ends[about])}.",
            "Add a second size of the workload, in the same family: that will tell.",
            about=about.to_numpy(),
        )
    cpu = trials["growing_cpu_share"].where(projected, trials["own_cpu_share"])
    if (about := cpu > least).any():
        yield Note(
            Doubt.OWN_CPU,
            "A runtime used CPU time that is in none of the times, beside the job or after it. "
            f"On a full node that could add {_by_arm(trials, cpu[about])}.",
            "If a job pays it only once, job_hours and a second size of the workload will tell.",
            about=about.to_numpy(),
        )


def _by_arm(trials: pd.DataFrame, shares: "pd.Series[float]") -> str:
    largest = shares.groupby(trials["arm"]).max().dropna()
    return listed(f"{share:.1%} to {arm}" for arm, share in largest.items())
