"""A result as scripts ask about it: what stands in the way of a yes, and what is a plain no."""

import itertools
from collections.abc import Iterator

import pandas as pd

from heptare.analysis.breakage_words import labels
from heptare.analysis.result import Result
from heptare.analysis.rows import POOLED, Row, rows_of
from heptare.core.messages import count


def obstacles(result: Result) -> Iterator[str]:
    """Yields nothing if every headline verdict is "within". What was not measured is not within."""
    if result.headlines.empty:
        yield "nothing is compared"
    # Where an arm or a kernel fails by itself, their sum would only repeat that.
    yield from _not_within(result.headlines) or _not_within(result.together)
    ran = set(
        result.trials[["workload", "load", "kernel"]]
        .drop_duplicates()
        .itertuples(index=False, name=None)
    )
    for origin in result.measurements.origins:
        campaign = origin.campaign
        kernels = [kernel.name for kernel in campaign.kernels if not kernel.part_of] or [""]
        for workload, load, kernel in itertools.product(
            campaign.workloads, campaign.slots, kernels
        ):
            names = workload.name, f"{workload.name} ({workload.size})"
            ran_under = [
                label for name, slots, label in ran if name in names and slots == str(load)
            ]
            # A kernel that ran on several releases has the release after its name.
            if not any(not kernel or f"{label} ".startswith(f"{kernel} ") for label in ran_under):
                under = f" under {kernel}" if kernel else ""
                yield f"{workload.name} at slots = {load}{under}: not measured"


def _not_within(rows: pd.DataFrame) -> list[str]:
    found = []
    for row in rows_of(rows[rows["verdict"] != "within"], Row):
        why = f" ({row['withheld']})" if row["withheld"] else ""
        found.append(f"{_name(row)}: {row['verdict'] or 'no verdict'}{why}")
    return found


def pilot_obstacles(result: Result) -> Iterator[str]:
    """Yields what a later campaign has lost of pilots' needs.

    Within one campaign the gate is about cost alone, since a site may time arms that it keeps for
    other jobs.
    """
    if result.compare == "campaign":
        for one, needs in result.breakage.newly_stopping_pilots():
            where = ", ".join(filter(None, [one.kernel, one.campaign]))
            yield f"{one.arm} ({where}) has lost {labels(needs)}"


def slowdowns(rows: pd.DataFrame) -> Iterator[str]:
    """Yields the headlines that are shown to be over the budget."""
    for row in rows_of(rows, Row):
        if row["headline"] and row["verdict"] == "over":
            yield f"{_name(row)}: {row['overhead_pct']:+.2f}% in {row['metric']}"


def _name(row: Row) -> str:
    where = row["workload"], row["kernel"], row["campaign"], row["node"], row["node_type"]
    slots = "" if row["slots"] == POOLED else count(int(row["slots"]), "slot")
    labels = ", ".join(filter(None, [*where, slots]))
    return f"{row['arm']} ({labels}) against {row['versus']}"
