"""What stands between a result and a plain yes."""

from collections.abc import Iterator

import pandas as pd

from heptare.analysis.result import Result
from heptare.analysis.table import Row
from heptare.node.messages import count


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
        result.trials[["workload", "load"]].drop_duplicates().itertuples(index=False, name=None)
    )
    for campaign in (origin.campaign for origin in result.measurements.origins):
        for each in campaign.workloads:
            for load in campaign.slots:
                if not {(each.name, str(load)), (f"{each.name} ({each.size})", str(load))} & ran:
                    yield f"{each.name} at slots = {load}: not measured"


def _name(row: Row) -> str:
    where = (row[name] for name in ("workload", "kernel", "campaign", "node", "node_type"))
    labels = ", ".join([*filter(None, where), count(row["slots"], "slot")])
    return f"{row['arm']} ({labels}) against {row['versus']}"
