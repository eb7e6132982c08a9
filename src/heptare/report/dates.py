"""When the trials behind each row ran, for formats that are read long afterwards."""

import functools
import math
import time
from collections.abc import Sequence

from heptare.analysis.result import Result
from heptare.analysis.rows import Row, column_for
from heptare.report.summary import Summary

# The columns of the trials that tell which of them a row is about.
PLACES = ("input", "node", "node_type", "workload", "kernel", "arm")
# Where an input has no clock, a trial's `order` is a count, which stays far below this date.
EARLIEST_S = 1e9
MAX_AHEAD_S = 2 * 86400  # A log's clock may be of another time zone.


def measured_at(result: Result | Summary, rows: Sequence[Row]) -> list[float]:
    """For each row, its newest trial's time in seconds since 1970, or NaN if it has none."""
    if isinstance(result, Summary):
        return [result.measured_at.get(row["workload"], math.nan) for row in rows]
    trials = result.trials
    is_dated = trials["order"].between(EARLIEST_S, time.time() + MAX_AHEAD_S)
    dated = trials.loc[is_dated, [*PLACES, "order"]]

    @functools.cache
    def newest_by(columns: tuple[str, ...]) -> dict[tuple[object, ...], float]:
        newest = dated.groupby(list(columns), observed=True)["order"].max().reset_index()
        return {found[:-1]: found[-1] for found in newest.itertuples(index=False, name=None)}

    times = []
    for row in rows:
        # A row with no node, for example, is about all of them.
        labels = {name: row[column_for(name)] for name in PLACES if row[column_for(name)]}
        times.append(newest_by(tuple(labels)).get(tuple(labels.values()), math.nan))
    return times
