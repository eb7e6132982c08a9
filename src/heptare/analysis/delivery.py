"""How each arm's software really reached it, and the arms in the order of what that costs."""

import math
from dataclasses import dataclass

from heptare.analysis.rows import Row
from heptare.inputs.measurements import Origin

FACT = "delivery"


@dataclass(frozen=True)
class Delivery:
    """One method, and the nodes on which an arm was seen to use it."""

    campaign: str  # the input
    kernel: str
    arm: str
    method: str
    nodes: list[str]


def deliveries(origins: list[Origin]) -> list[Delivery]:
    nodes: dict[tuple[str, str, str, str], list[str]] = {}
    for origin in origins:
        for record in (record for record in origin.arms if record["facts"].get(FACT)):
            key = origin.input, record.get("kernel", ""), record["arm"], record["facts"][FACT]
            nodes.setdefault(key, []).append(record["host"])
    return [Delivery(*key, hosts) for key, hosts in nodes.items()]


def ranked(rows: list[Row], workloads: list[str]) -> list[str]:
    """Orders the arms by the time that they add to all the workloads together.

    An arm with a figure missing or a trial invalid comes after the others, since a time limit is
    what the slowest arm meets.
    """
    added_s: dict[str, dict[str, float]] = {row["arm"]: {} for row in rows}
    for row in rows:
        if row["arm"] == row["versus"]:
            added_s[row["arm"]][row["workload"]] = 0
        elif not math.isnan(row["difference"]):
            added_s[row["arm"]][row["workload"]] = row["difference"]
    flawed = {row["arm"] for row in rows if row["invalid"] and row["arm"] != row["versus"]}

    def place(arm: str) -> tuple[int, bool, float]:
        return len(workloads) - len(added_s[arm]), arm in flawed, sum(added_s[arm].values())

    return sorted(added_s, key=place)
