"""The report of `heptare explain`."""

import math
from collections.abc import Iterator

import pandas as pd

from heptare.core.messages import count
from heptare.explain.prediction import ESTIMATES, Traced
from heptare.inputs.measurements import Note
from heptare.report.document import Cells, Heading, Paragraph, Part, table
from heptare.report.figures import amount, percent, with_margin
from heptare.report.summary import Summary

MAX_CAUSES = 4
MIN_SHARE = 0.02


def summary(
    traces: list[Traced], rows: pd.DataFrame, causes: pd.DataFrame, notes: list[Note], source: str
) -> Summary:
    parts: list[Part] = []
    for traced in traces:
        of_workload = rows[rows["workload"] == traced.workload]
        if len(of_workload):
            parts += _section(traced, of_workload, causes[causes["workload"] == traced.workload])
    data = {"causes": causes, "counts": {traced.workload: traced.counts for traced in traces}}
    alarms: list[Part] = [Paragraph(f"WARNING: {note}", "alarm") for note in notes if note.first]
    return Summary([*alarms, *parts], rows, notes, [source], data, {"causes": causes})


def _ms(value_s: float, high_s: float) -> str:
    return "" if math.isnan(value_s) else with_margin(1e3 * value_s, 1e3 * (high_s - value_s))


def _section(traced: Traced, rows: pd.DataFrame, causes: pd.DataFrame) -> Iterator[Part]:
    first, measured = rows.iloc[0], bool(rows["measured_s"].notna().any())
    read_mb = traced.counts.get("read bytes", 0) / 1e6
    written_mb = traced.counts.get("write bytes", 0) / 1e6
    yield Heading(f"{traced.workload}, at {count(first['slots'], 'slot')}")
    yield Paragraph(
        f"In {first['versus']} it takes {amount(first['baseline_s'], 's')}, makes {traced.calls} "
        f"system calls and {traced.counts['faults']:.0f} page faults, reads {read_mb:.1f} MB "
        f"of files and writes {written_mb:.1f} MB. Times are in ms more than that. +/- is the 95% "
        "interval; a prediction's holds the noise of the unit costs, and not the error of the "
        "model."
    )
    names = ESTIMATES if measured else ESTIMATES[:1]
    lines: list[Cells] = [
        [
            row["arm"],
            *(percent(row[f"{name}_pct"]) for name in names[:2]),
            *(_ms(row[f"{name}_s"], row[f"{name}_high_s"]) for name in names),
        ]
        for row in rows.to_dict("records")
    ]
    yield table(["arm"], [*names[:2], *(f"{name} ms" for name in names)], [], lines)
    yield Paragraph("The largest causes, of those whose interval lies above 0:")
    groups = [_causes(arm, causes[causes["arm"] == arm]) for arm in rows["arm"]]
    yield table(["arm", "cause"], ["how many", "ms", "of the prediction"], [], *groups)


def _causes(arm: str, causes: pd.DataFrame) -> list[Cells]:
    total_s = causes["added_s"].clip(lower=0).sum()
    sure = causes[(causes["low_s"] > 0) & (causes["added_s"] >= MIN_SHARE * total_s)]
    lines: list[Cells] = [
        [
            arm if at == 0 else "",
            f"{cause['cause']} in {cause['place']}" if cause["place"] else cause["cause"],
            str(cause["operations"]),
            _ms(cause["added_s"], cause["high_s"]),
            f"{cause['added_s'] / total_s:.0%}",
        ]
        for at, cause in enumerate(sure.head(MAX_CAUSES).to_dict("records"))
    ]
    return lines or [[arm, "none is sure", "", "", ""]]
