"""What the node's counters say of work other than a trial's."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

MIN_SPAN_S = 0.2  # The kernel counts in ticks of 10 ms.
MAX_STRETCH = 20  # Rounding can make it seem that other work left the copies nothing.

Numbers = NDArray[np.float64]


def other_work(
    counters: dict[str, Numbers],
    *,
    is_bare: pd.Series,
    own_cpu_s: Numbers,
    computing_share: Numbers,
    wanted_cpus: Numbers,
    allowed_cpus: Numbers,
) -> dict[str, pd.Series]:
    """The columns that say how much else ran, and by what factor it can have slowed the copies.

    Other work slows them only where it leaves them fewer CPUs than they want, of those allowed.
    And it slows only their computing: `computing_share` is a copy's CPU time over its wall time.
    """
    counted = pd.DataFrame(counters, copy=False)
    steal_share = counted["steal_s"] / (counted["busy_s"] + counted["steal_s"])
    span_s = counted["work_elapsed_s"]
    on_node = (counted["work_busy_s"] - own_cpu_s) / span_s
    # Format 1 counted the launches too, so only a bare arm says anything there.
    with_launches = (counted["busy_s"] - own_cpu_s) / counted["elapsed_s"]

    in_cpu_set = (counted["work_cpu_set_busy_s"] - own_cpu_s) / span_s
    left_share = (in_cpu_set.rsub(allowed_cpus) / wanted_cpus).clip(upper=1).fillna(1)
    left_share *= 1 - steal_share.fillna(0)
    slowdown = 1 / left_share.clip(lower=1 / MAX_STRETCH)
    # Each second of CPU time can have been delayed by `slowdown - 1` seconds at most.
    undisturbed_share = np.fmax(1 - computing_share * (slowdown - 1), 1 / slowdown)
    return {
        "steal_share": steal_share,
        "other_cpus": on_node.fillna(with_launches.where(is_bare)),
        "contention_stretch": pd.Series(1 / undisturbed_share).where(span_s >= MIN_SPAN_S),
    }
