"""What other work on the node does to arms that met it alike."""

from collections.abc import Iterator

import pandas as pd

from heptare.analysis.checks.conditions import mean_above, of_baseline
from heptare.analysis.comparison import Comparison
from heptare.core.messages import listed
from heptare.inputs.doubts import Doubt
from heptare.inputs.measurements import Note

MAX_STRETCH = 1.05  # Less may be the harness's own work, or the kernel's.


def contention(trials: pd.DataFrame, arms: Comparison) -> Iterator[Note]:
    """Pairing cancels a load that is beside the copies, but not all of one that competes."""
    stretched = mean_above(of_baseline(trials, arms), "contention_stretch", MAX_STRETCH)
    if not stretched:
        return
    on_those = trials["node"].isin(stretched)
    names = listed(f"{stretch - 1:.0%} on {node}" for node, stretch in stretched.items())
    yield Note(
        Doubt.CONTENDED,
        f"Other work took CPUs from the trials, and may have lengthened them by {names}.",
        "What an arm adds by waiting then looks smaller. Measure on a node that is otherwise idle.",
        about=on_those.to_numpy(),
    )
    if (outside := on_those & trials["left_cgroup"]).any():
        yield Note(
            Doubt.LEFT_CGROUP,
            f"{listed(trials.loc[outside, 'arm'].unique())} ran outside the job's cgroup, and so "
            "had another share of the CPUs against that work.",
            about=outside.to_numpy(),
        )
