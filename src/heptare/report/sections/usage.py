"""What each arm's jobs and its runtime use of the node."""

import math
from collections.abc import Iterator

import pandas as pd

from heptare.analysis.result import Result
from heptare.analysis.usage import GROUPS, PER_COPY
from heptare.core.messages import listed
from heptare.core.spec import TURNS
from heptare.inputs.measurements import CPU_MODES
from heptare.report import grouping
from heptare.report.document import Cells, Heading, Paragraph, Part, Plot, table
from heptare.report.figures import amount, with_margin

# Each column's header and unit.
EXTRAS = {
    "node_context_switches": ("switches", ""),
    "node_page_faults": ("faults", ""),
    "runtime_cpu_s": ("own CPU", "s"),
    "runtime_pss_bytes": ("own RAM", "bytes"),
    "energy_j": ("energy", "J"),
}
SHORT = {"mode transition": "mode", "other kernel": "other"}


def parts(result: Result) -> Iterator[Part]:
    starting = result.measurements.starting
    yield from _starts(result)
    split = grouping.without_parts(result.cpu_split, result)
    yield from _split(split[~split["workload"].isin(starting)], result)
    yield from _cpu_samples(grouping.without_parts(result.cpu_samples, result))


def _starts(result: Result) -> Iterator[Part]:
    rows = grouping.single_loads(grouping.without_parts(result.arms, result))
    rows = rows[rows["workload"].isin(result.measurements.starting)]
    rows = rows[(rows["arm"] != result.comparison.design.control) | (rows["arm"] == rows["versus"])]
    cold = {workload.name for workload in result.measurements.workloads if workload.cold}
    for at, (where, part) in enumerate(grouping.split(rows, ["workload", *grouping.WHERE])):
        cache = "cold" if part["workload"].iloc[0] in cold else "warm"
        labels = dict.fromkeys([cache, *where.split(", ")])  # the workload may be named so too
        yield Heading(grouping.phrase("What one instance takes", *labels))
        if not at:
            yield Paragraph(
                f"The times run from the launch. {part['versus'].iloc[0]} has its own, and the "
                "others are in ms more than that, +/- the 95% interval. CPU and memory are those "
                "of the runtime's own processes."
            )
        groups: Iterator[list[Cells]] = (
            [
                ["" if line else str(slots), str(arm), *_instance(metrics)]
                for line, (arm, metrics) in enumerate(cell.groupby("arm", sort=False))
            ]
            for slots, cell in part.groupby("slots")
        )
        figures = ["n", "first instruction", "end of teardown", "CPU", "memory"]
        yield table(["slots", "arm"], figures, [], *groups)


def _instance(rows: pd.DataFrame) -> Iterator[str]:
    is_baseline = (rows["arm"] == rows["versus"]).all()
    yield str(rows["n"].max())
    rows = rows.set_index("metric").reindex(["launch_s", "wall_s", *PER_COPY[:2]])
    for mean, more, high in rows[["mean", "difference", "difference_high"]].to_numpy()[:2]:
        if is_baseline:
            yield amount(mean, "s")
        else:
            yield "" if math.isnan(more) else with_margin(1e3 * more, 1e3 * (high - more))
    yield from map(amount, rows["mean"].iloc[2:], ("s", "bytes"))


def _figure(value: float, unit: str) -> str:
    return amount(value, unit) if unit or math.isnan(value) else f"{value:.0f}"


def _split(rows: pd.DataFrame, result: Result) -> Iterator[Part]:
    rows = rows[rows["node_user_s"].notna() | (rows[PER_COPY] > 0).any(axis=1)]
    if rows.empty:
        return
    yield Heading("Where the CPU time goes")
    boxed = [name for name in rows["workload"].unique() if name in result.measurements.time_boxed]
    whose = "the whole node's, whatever caused them"
    if (result.trials["pairing"] == TURNS).any():
        whose = "the workload's for an arm that took turns, and otherwise the whole node's"
    set_time = f" The time of {listed(boxed)} is set, so a slower arm does less in these seconds."
    yield Paragraph(
        f"Means for one job at the fullest load. CPU seconds, switches and faults are {whose}; "
        "own is the runtime's. A column of zeros is left out." + (set_time if boxed else "")
    )
    for where, part in grouping.titled(rows, result):
        modes = [mode for mode in CPU_MODES if (part[f"node_{mode}_s"] >= 0.005).any()]
        extras = {name: look for name, look in EXTRAS.items() if (part[name] > 0).any()}
        lines: list[Cells] = [
            [
                row["arm"],
                *(_seconds(row[f"node_{mode}_s"]) for mode in modes),
                *(_figure(row[name], unit) for name, (_, unit) in extras.items()),
            ]
            for row in part.to_dict("records")
        ]
        yield table([where or "arm"], [*modes, *(name for name, _ in extras.values())], [], lines)
    yield Plot("cpu-split")


def _seconds(value: float) -> str:
    return "" if math.isnan(value) else f"{value:.{2 if value < 100 else 0}f}"


def _cpu_samples(rows: pd.DataFrame) -> Iterator[Part]:
    if rows.empty:
        return
    yield Heading("CPU profiles")
    yield Paragraph(
        "CPU seconds for one job at the fullest load, from perf's samples of the whole node. Each "
        "is one trial that was not timed, so there is no interval. mode is the transition between "
        "user, kernel and guest; other is the rest of the kernel; and application is every program "
        "but the runtime, heptare's own preparation included."
    )
    headers = [SHORT.get(group, group) for group in GROUPS]
    for where, part in grouping.split(rows, ["workload", *grouping.WHERE]):
        lines: list[Cells] = [
            [row["arm"], *(_seconds(row[group]) for group in GROUPS)]
            for row in part.to_dict("records")
        ]
        yield table([where or "arm"], headers, [], lines)
