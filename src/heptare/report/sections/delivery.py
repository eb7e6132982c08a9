"""The ways of delivering the software, ranked by the time that they add."""

import math
from collections.abc import Iterator

import pandas as pd

from heptare.analysis.delivery import Delivery, deliveries, ranked
from heptare.analysis.result import Result
from heptare.analysis.rows import Row, rows_of
from heptare.core.messages import listed
from heptare.inputs.files import printable
from heptare.inputs.metrics import WALL
from heptare.report import grouping
from heptare.report.document import Cells, Heading, Paragraph, Part, table
from heptare.report.figures import amount, with_margin

WORKLOADS_ABREAST = 4
MAX_NODES = 3
SECONDS_FROM = 10  # Below this many, the added times are in ms.


def parts(result: Result) -> Iterator[Part]:
    if not (found := deliveries(result.measurements.origins)):
        return
    rows = grouping.without_parts(result.arms, result)
    rows = rows[(rows["metric"] == WALL) & ~rows["workload"].isin(result.measurements.time_boxed)]
    for at, (where, part) in enumerate(grouping.split(rows, grouping.WHERE)):
        yield Heading(grouping.phrase("How the software came, the fastest first", where))
        if not at:
            yield Paragraph(
                f"The time that each arm adds to a trial of {result.baseline}, at the fullest "
                "load, +/- the 95% interval. The order is that of their sum, and neighbours whose "
                "intervals overlap may be either way round. A method is named where it was "
                "seen on the node."
            )
        yield from _ranking(part, found, result)


def _ranking(rows: pd.DataFrame, found: list[Delivery], result: Result) -> Iterator[Part]:
    by_workload = {
        str(workload): {row["arm"]: row for row in rows_of(grouping.at_fullest(part), Row)}
        for workload, part in rows.groupby("workload", sort=False)
    }
    every = [row for by_arm in by_workload.values() for row in by_arm.values()]
    workloads = list(by_workload)
    arms = [arm for arm in ranked(every, workloads) if arm != result.comparison.design.control]
    here = [one for one in found if _is_about(one, every[0], result)]
    in_seconds = any(abs(row["difference"]) >= SECONDS_FROM for row in every)
    for start in range(0, len(workloads), WORKLOADS_ABREAST):
        shown = workloads[start : start + WORKLOADS_ABREAST]
        lines: list[Cells] = [
            [
                arm,
                _method(arm, here),
                *(_added(by_workload[name].get(arm), in_seconds=in_seconds) for name in shown),
            ]
            for arm in arms
        ]
        yield table(["arm", "software"], shown, [], lines)


def _is_about(one: Delivery, row: Row, result: Result) -> bool:
    return (
        one.kernel == result.breakage.planned_kernel(row)
        and row["campaign"] in ("", one.campaign)
        and row["node"] in ("", *one.nodes)
    )


def _method(arm: str, found: list[Delivery]) -> str:
    nodes: dict[str, list[str]] = {}
    for one in (one for one in found if one.arm == arm):
        nodes.setdefault(one.method, []).extend(one.nodes)
    texts = [
        f"{method} on {listed(dict.fromkeys(hosts), MAX_NODES)}" if len(nodes) > 1 else method
        for method, hosts in nodes.items()
    ]
    return printable("; ".join(texts))


def _added(row: Row | None, *, in_seconds: bool) -> str:
    if not row:
        return "not measured"
    if row["arm"] == row["versus"]:
        return amount(row["mean"], "s")
    if math.isnan(row["difference"]):
        return "no figure"
    scale, unit = (1, "s") if in_seconds else (1e3, "ms")
    more, high = scale * row["difference"], scale * row["difference_high"]
    invalid = f", {row['invalid']} invalid" if row["invalid"] else ""
    return f"{with_margin(more, high - more)} {unit}{invalid}"
