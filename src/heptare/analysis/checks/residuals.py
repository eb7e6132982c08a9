"""The valid trials on a log scale, on which a slowdown is the same step for any job."""

import numpy as np
import pandas as pd

from heptare.analysis.comparison import main_metrics
from heptare.analysis.estimate import Samples
from heptare.analysis.sides import Codes, codes
from heptare.inputs.metrics import Metric

KEPT = ["input", "series", "workload", "kernel", "node", "node_type", "arm", "slots", "pairing"]


def log_times(trials: pd.DataFrame, metrics: dict[str, dict[str, Metric]]) -> pd.DataFrame:
    """`y` is the log of the main metric, with higher for worse. One `cell` should agree in it."""
    mains = {workload: main_metrics(chosen)[0] for workload, chosen in metrics.items()}
    y = np.full(len(trials), np.nan)
    for name in set(mains.values()) & set(trials):
        workloads = [workload for workload, main in mains.items() if main == name]
        chosen = trials["workload"].isin(workloads) & (trials[name] > 0) & (trials["failure"] == "")
        sign = -1 if metrics[workloads[0]][name].better == "higher" else 1
        y[chosen] = sign * np.log(trials.loc[chosen, name])
    times: pd.DataFrame = trials[[*KEPT, "block", "order", "previous_arm"]].assign(y=y)[
        ~np.isnan(y)
    ]
    return times.assign(cell=codes(times, *(name for name in KEPT if name != "input")))


class Grouping:
    def __init__(self, groups: Codes) -> None:
        self._groups = groups
        self.sizes = np.maximum(np.bincount(groups), 1)

    def centred(self, values: Samples) -> Samples:
        """Subtracts the mean of each group."""
        means = np.bincount(self._groups, values) / self.sizes
        return np.asarray(values - means.take(self._groups))

    def explained_squares(self, values: Samples) -> float:
        """How much of the sum of squares `centred` would remove."""
        return float((np.bincount(self._groups, values) ** 2 / self.sizes).sum())


def change(log_ratio: float) -> str:
    return f"{100 * abs(np.expm1(log_ratio)):.1f}% {'slower' if log_ratio > 0 else 'faster'}"
