"""Splits a trial into what grows with the job and what does not."""

import pandas as pd

DERIVED_UNITS = {"fixed_s": "s", "projected_s": "s"}
SHORTEST_LOOP_S = 0.1  # of a shorter one, too much is the process's start and exit


def with_derived(trials: pd.DataFrame, baseline: str, job_hours: float | None) -> pd.DataFrame:
    """Add `fixed_s`, and `projected_s`: the loop stretched until the baseline lasts `job_hours`."""
    if "loop_s" not in trials:
        return trials
    trials = trials.assign(fixed_s=trials["wall_s"] - trials["loop_s"])
    if not job_hours:
        return trials
    counts = (trials["arm"] == baseline) & (trials["failure"] == "")
    cell = [trials["workload"], trials["kernel"], trials["slots"]]
    fixed_s = trials["fixed_s"].where(counts).groupby(cell).transform("mean")
    loop_s = trials["loop_s"].where(counts).groupby(cell).transform("mean")
    stretch = (job_hours * 3600 - fixed_s) / loop_s
    return trials.assign(
        projected_s=trials["fixed_s"]
        + stretch.where((stretch > 0) & (loop_s >= SHORTEST_LOOP_S)) * trials["loop_s"]
    )
