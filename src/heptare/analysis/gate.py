"""What stands between a result and a plain yes."""

import itertools
from collections.abc import Iterator

import pandas as pd

from heptare.analysis.result import Result
from heptare.analysis.table import Row
from heptare.core.messages import count


def obstacles(result: Result) -> Iterator[str]:
    """Nothing if every headline verdict is "within". What was not measured is not within."""
    if result.headlines.empty:
        yield "nothing is compared"
    for row in result.headlines.to_dict("records"):
        if row["verdict"] != "within":
            state = row["verdict"] if pd.notna(row["verdict"]) else "no verdict"
            why = f" ({row['withheld']})" if pd.notna(row["withheld"]) else ""
            yield f"{_name(row)}: {state}{why}"
    ran = set(
        result.trials[["workload", "load", "kernel"]]
        .drop_duplicates()
        .itertuples(index=False, name=None)
    )
    for origin in result.measurements.origins:
        campaign = origin.campaign
        kernels = [each.name for each in campaign.kernels if not each.part_of] or [""]
        for each, load, kernel in itertools.product(campaign.workloads, campaign.slots, kernels):
            names = each.name, f"{each.name} ({each.size})"
            if not any(
                w in names and at == str(load) and f"{k} ".startswith(f"{kernel} " * bool(kernel))
                for w, at, k in ran
            ):
                under = f" under {kernel}" * bool(kernel)
                yield f"{each.name} at slots = {load}{under}: not measured"


def _name(row: Row) -> str:
    where = (row[name] for name in ("workload", "kernel", "campaign", "node", "node_type"))
    labels = ", ".join([*filter(None, where), count(row["slots"], "slot")])
    return f"{row['arm']} ({labels}) against {row['versus']}"
