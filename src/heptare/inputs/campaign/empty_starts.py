"""What each arm cost around a program that does nothing, which is a second size of any job."""

import numpy as np
import pandas as pd

from heptare.core.record_types import ArmRecord

COLUMNS = {
    "launch_s": "empty_launch_s",
    "teardown_s": "empty_teardown_s",
    "runtime_cpu_s": "empty_runtime_cpu_s",
}


def with_empty_starts(trials: pd.DataFrame, records: list[ArmRecord]) -> pd.DataFrame:
    """Gives each trial the empty start of its arm, on its node and kernel."""
    starts = {
        (record["arm"], record["host"], record.get("kernel", "")): record["empty_start"]
        for record in records
        if "empty_start" in record
    }
    if not starts:
        return trials
    places = pd.MultiIndex.from_tuples(list(starts)).get_indexer(
        pd.MultiIndex.from_frame(trials[["arm", "node", "kernel"]])
    )
    columns = {}
    for metric, column in COLUMNS.items():
        values = [start.get(metric, np.nan) for start in starts.values()]
        # A trial with no such record has the place -1.
        columns[column] = np.array([*values, np.nan], float)[places]
    return trials.assign(**columns)
