"""A node's throughput against its slots, and how many it should have."""

from collections.abc import Iterator

import pandas as pd

from heptare.analysis.result import Result
from heptare.analysis.slot_choice import SlotChoice
from heptare.core.messages import listed
from heptare.report import grouping
from heptare.report.document import Cells, Heading, Paragraph, Part, Plot, table
from heptare.report.figures import number

ARMS_ABREAST = 6
PLACE = ["workload", *grouping.WHERE]
LEGEND = (
    "The best count is the smallest that fits in memory and yields 98% of the most jobs per hour. "
    "Scaling stops where further slots each add less than half of what a slot yields on the "
    "emptiest node."
)
# The table's columns for the baseline, with their headers and the factor of their unit.
OF_BASELINE = {
    "memory_bytes": ("memory, MB", 1e-6),
    "cpu_stall_pct": ("CPU stalls, %", 1),
    "memory_stall_pct": ("memory stalls, %", 1),
    "io_stall_pct": ("I/O stalls, %", 1),
}


def parts(result: Result) -> Iterator[Part]:
    by_place: dict[tuple[str, ...], list[SlotChoice]] = {}
    for choice in result.slots:
        by_place.setdefault(tuple(getattr(choice, name) for name in PLACE), []).append(choice)
    explained = False
    for where, rows in grouping.split(grouping.without_parts(result.throughput, result), PLACE):
        yield Heading(grouping.phrase("Throughput against slots", where))
        place = tuple(rows[name].iloc[0] if name in rows else "" for name in PLACE)
        if choices := by_place.get(place):
            if not explained:
                yield Paragraph(LEGEND)
                explained = True
            yield from _advice(choices)
        yield from _by_arm(rows, "jobs_per_hour", "Jobs per hour of one node:", result)
        title = "Jobs per kWh of the CPU packages and their memory:"
        yield from _by_arm(rows, "jobs_per_kwh", title, result)
        yield from _conditions(rows, result)
    yield from (Plot("time"), Plot("overhead-by-slots"), Plot("throughput"))


def _advice(choices: list[SlotChoice]) -> Iterator[Part]:
    """Arms that agree with an earlier one are only named."""
    by_advice: dict[tuple[object, ...], list[SlotChoice]] = {}
    by_knee: dict[tuple[object, ...], list[SlotChoice]] = {}
    for choice in choices:
        advice = (choice.slots, choice.withheld, choice.may_be_more, choice.may_be_fewer)
        by_advice.setdefault(advice, []).append(choice)
        if choice.knee_sentence:
            knee = (choice.knee, choice.knee_on) if choice.knee else (choice.knee_sentence,)
            by_knee.setdefault(knee, []).append(choice)
    for first, *others in by_advice.values():
        same = f" The advice is the same for {listed(c.arm for c in others)}." if others else ""
        yield Paragraph(first.sentence + same)
    for alike in by_knee.values():
        names = f"{listed(choice.arm for choice in alike)}: " if len(by_knee) > 1 else ""
        yield Paragraph(names + alike[0].knee_sentence)


def _by_arm(rows: pd.DataFrame, column: str, title: str, result: Result) -> Iterator[Part]:
    if rows[column].isna().all():
        return
    yield Paragraph(title)
    figures = rows.pivot(index="slots", columns="arm", values=column)
    arms = [arm for arm in result.comparison.order if arm in figures]
    for start in range(0, len(arms), ARMS_ABREAST):
        shown = arms[start : start + ARMS_ABREAST]
        lines: list[Cells] = [
            [str(slots), *("" if pd.isna(figure) else number(figure) for figure in line)]
            for slots, line in figures[shown].iterrows()
        ]
        yield table([], ["slots", *shown], [], lines)


def _conditions(rows: pd.DataFrame, result: Result) -> Iterator[Part]:
    baseline = result.comparison.references[rows["workload"].iloc[0]]
    rows = rows[rows["arm"] == baseline]
    known = {name: look for name, look in OF_BASELINE.items() if rows[name].notna().any()}
    if len(rows) < 2 or not known:
        return
    yield Paragraph(f"What all slots together need with {baseline}, and how long tasks stall:")
    lines: list[Cells] = [
        [str(row["slots"]), *(_whole(row[name] * factor) for name, (_, factor) in known.items())]
        for row in rows.to_dict("records")
    ]
    yield table([], ["slots", *(header for header, _ in known.values())], [], lines)


def _whole(value: float) -> str:
    return "" if pd.isna(value) else f"{value:.0f}"
