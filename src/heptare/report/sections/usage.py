"""What each arm's jobs and its runtime use of the node."""

import math
from collections.abc import Iterator

import pandas as pd

from heptare.analysis.result import Result
from heptare.analysis.usage import GROUPS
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
    yield from _starts(result.arms[result.arms["workload"].isin(starting)])
    split = grouping.without_parts(result.cpu_split, result)
    yield from _split(split[~split["workload"].isin(starting)])
    yield from _profiles(result.profiles)


def _starts(rows: pd.DataFrame) -> Iterator[Part]:
    for where, own in grouping.split(grouping.single_loads(rows), ["workload", *grouping.WHERE]):
        yield Heading(grouping.phrase("What one instance takes", where))
        yield Paragraph(
            f"Times are in ms more than {own['versus'].iloc[0]}, +/- the 95% interval. CPU and "
            "memory are those of the runtime's own processes."
        )
        groups: Iterator[list[Cells]] = (
            [
                [str(slots) * (not at), str(arm), *_instance(metrics.set_index("metric"))]
                for at, (arm, metrics) in enumerate(cell.groupby("arm", sort=False))
            ]
            for slots, cell in own[own["arm"] != own["versus"]].groupby("slots")
        )
        figures = ["first instruction", "end of teardown", "CPU", "memory"]
        yield table(["slots", "arm"], figures, [], *groups)


def _instance(rows: pd.DataFrame) -> Iterator[str]:
    rows = rows.reindex(["launch_s", "wall_s", "runtime_cpu_s", "runtime_pss_bytes"])
    for more_ms, high_ms in 1e3 * rows[["difference", "difference_high"]].to_numpy()[:2]:
        yield "" if math.isnan(more_ms) else with_margin(more_ms, high_ms - more_ms)
    yield from map(amount, rows["mean"].iloc[2:], ("s", "bytes"))


def _figure(value: float, unit: str) -> str:
    return amount(value, unit) if unit or math.isnan(value) else f"{value:.0f}"


def _split(rows: pd.DataFrame) -> Iterator[Part]:
    if rows.empty:
        return
    yield Heading("Where the CPU time goes")
    yield Paragraph(
        "Means for one job at the fullest load. CPU seconds, switches and faults are the whole "
        "node's, whatever caused them; own is the runtime's. A column of zeros is left out."
    )
    for where, own in grouping.split(rows, ["workload", *grouping.WHERE]):
        modes = [mode for mode in CPU_MODES if (own[f"node_{mode}_s"] >= 0.005).any()]
        extras = {name: look for name, look in EXTRAS.items() if (own[name] > 0).any()}
        lines: list[Cells] = [
            [
                row["arm"],
                *(_seconds(row[f"node_{mode}_s"]) for mode in modes),
                *(_figure(row[name], unit) for name, (_, unit) in extras.items()),
            ]
            for row in own.to_dict("records")
        ]
        yield table([where or "arm"], [*modes, *(name for name, _ in extras.values())], [], lines)
    yield Plot("cpu-split")


def _seconds(value: float) -> str:
    return "" if math.isnan(value) else f"{value:.{2 if value < 100 else 0}f}"


def _profiles(rows: pd.DataFrame) -> Iterator[Part]:
    if rows.empty:
        return
    yield Heading("CPU profiles")
    yield Paragraph(
        "CPU seconds for one job at the fullest load, from perf's samples of the whole node. Each "
        "is one trial that was not timed, so there is no interval. mode is the transition between "
        "user, kernel and guest, and other is the rest of the kernel."
    )
    headers = [SHORT.get(group, group) for group in GROUPS]
    for where, own in grouping.split(rows, ["workload", *grouping.WHERE]):
        lines: list[Cells] = [
            [row["arm"], *(_seconds(row[group]) for group in GROUPS)]
            for row in own.to_dict("records")
        ]
        yield table([where or "arm"], headers, [], lines)
