"""Compares an arm whose `pin` gives it another full load than the baseline has.

With one slot a core, each job is faster and the node runs half as many. What the site gains or
loses is the node's output. So such an arm's times are scaled to the baseline's number of jobs.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from heptare.analysis.comparison import PROJECTED, Comparison
from heptare.analysis.estimate import Samples
from heptare.analysis.sides import Mask, valid_values, with_their_like
from heptare.core.messages import listed
from heptare.core.spec import FULL
from heptare.inputs.measurements import Note, copies_run
from heptare.inputs.metrics import WALL

# The others, such as a launch's time or a job's memory, are compared job for job.
TIMES_OF_THE_WORK = (WALL, "loop_s", "steady_s", PROJECTED)
TIME_UNITS = ("h", "min", "s", "ms", "us", "ns")


def comparable_values(trials: pd.DataFrame, name: str, comparison: Comparison) -> Samples:
    """The valid values of a metric, as they count towards an overhead."""
    values = valid_values(trials, name)
    if not trials["own_slots"].any():
        return values
    metric = next(metrics[name] for metrics in comparison.metrics.values() if name in metrics)
    of_job = ~trials["workload"].isin(comparison.design.starting)
    share = np.where(of_job, copies_run(trials) / trials["slots"], 1)
    if metric.better == "higher":
        return values * share
    if name in TIMES_OF_THE_WORK or (metric.reported and metric.unit in TIME_UNITS):
        return values / share
    return values


def overfull(trials: pd.DataFrame, comparison: Comparison) -> Mask:
    """Marks the trials that must not be averaged with their arm's own full load.

    A plan may name the baseline's full load as a number too, which is twice such an arm's.
    """
    has_own = trials["own_slots"] > 0
    if not has_own.any():
        return has_own.to_numpy()
    alike = with_their_like(trials, has_own, *comparison.fixed, comparison.varied, "slots")
    return alike & (trials["load"] != FULL).to_numpy()


def notes(trials: pd.DataFrame, arms: Comparison) -> Iterator[Note]:
    own = trials.loc[trials["own_slots"] > 0, ["arm", "own_slots", "slots"]].drop_duplicates()
    own = own[own["arm"] != arms.design.control]
    if len(own):
        texts = (f"{arm} ran {its} in place of {usual}" for arm, its, usual in own.to_numpy())
        yield Note(
            "own-load",
            f"A full node held another number of jobs than the baseline's: {listed(texts, 4)}.",
            "The overhead is then the extra time that the node needs for the same jobs, and the "
            "mean is that of one job.",
        )
