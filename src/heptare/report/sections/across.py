"""Each arm against itself on another kernel or in another campaign, and what changed."""

from collections.abc import Iterator

import pandas as pd

from heptare.analysis.result import Result
from heptare.analysis.rows import Label, Name, Row, column_for, rows_of
from heptare.analysis.shifts import Shift
from heptare.core.messages import listed
from heptare.report import grouping
from heptare.report.document import Bullets, Cells, Heading, Paragraph, Part, Verdict, table
from heptare.report.figures import JUDGEMENT, amount, judgement, with_margin
from heptare.report.sections import ranking
from heptare.report.sections.overheads import judged_rows

FINDINGS = {"not seen": "no change seen", "dearer": "dearer", "cheaper": "cheaper", None: "none"}


class _Beside(Row):
    mean_before: float  # on the first kernel, or in the first campaign


def parts(result: Result) -> Iterator[Part]:
    if not (across := result.across):
        return
    varied, (first, *later) = column_for(across.comparison.varied), across.comparison.order
    where = [name for name in grouping.WHERE if name != varied]
    keys = [*where, "workload", "metric", "arm", "slots", "pairing"]
    rows = judged_rows(result, across.table)
    before = rows.loc[rows[varied] == first, [*keys, "mean"]]
    rows = rows.merge(before, "left", keys, suffixes=("", "_before"))
    yield from ranking.parts(result)
    for name in (name for name in later if name not in result.comparison.design.parts):
        yield Heading(f"The {varied} {name} against {first}")
        yield Paragraph(
            f"Each arm against itself; + is slower. The two cannot take turns, so an interval "
            f"counts nodes or boots, and not trials. n is the number of those behind {name} or "
            f"{first}, whichever has fewer."
        )
        compared = rows[rows[varied] == name]
        candidates: list[Label] = ["workload", "metric", *where, "pairing"]
        labels: list[Label] = [*grouping.varying(compared, candidates), "arm"]
        groups = (
            [
                _line(row, result, labels, first=not at)
                for at, row in enumerate(rows_of(arm, _Beside))
            ]
            for _, arm in compared.groupby(labels, sort=False)
        )
        figures = ["slots", "n", "before", "after", *JUDGEMENT]
        yield table(list(map(grouping.header, labels)), figures, ["verdict"], *groups)
        yield from _shifts(result, across.shifts[across.shifts[varied] == name], name, where)
        if varied == "campaign":
            yield from _changes(result, name)


def _line(row: _Beside, result: Result, labels: list[Label], *, first: bool) -> Cells:
    before = row["mean_before"] if row["pairs"] is None else row["mean"] - row["difference"]
    means = [amount(value, row["unit"]) for value in (before, row["mean"])]
    units = "" if row["replicates"] is None else str(row["replicates"])
    return [
        *(grouping.label(row, name) if first else "" for name in labels),
        str(row["slots"]),
        units,
        *means,
        *judgement(row, result),
    ]


def _shifts(result: Result, rows: pd.DataFrame, name: str, where: list[Name]) -> Iterator[Part]:
    if rows.empty:
        return
    yield Heading(f"Is isolation dearer with {name}?")
    yield Paragraph(
        f"The change of each arm's overhead against {result.baseline}, at the fullest load. "
        "+/- is the 95% interval. A finding takes three nodes or boots a side, of one CPU model."
    )
    candidates: list[Name] = ["workload", "metric", *where]
    labels: list[Name] = [*grouping.varying(rows, candidates), "arm"]
    lines: list[Cells] = [
        [
            *(row[label] for label in labels),
            with_margin(row["change_points"], row["high_points"] - row["change_points"]),
            Verdict("", FINDINGS[row["finding"]]),
        ]
        for row in rows_of(rows, Shift)
    ]
    yield table(list(map(grouping.header, labels)), ["percentage points"], ["finding"], lines)


def _changes(result: Result, name: str) -> Iterator[Part]:
    yield Heading("What changed")
    texts = [
        f"{change.what}: from {change.old} to {change.new}"
        + (f", on {listed(change.nodes)}" if change.nodes else "")
        for change in result.changes
        if change.campaign == name
    ]
    assert result.across
    recorded = {origin.input for origin in result.measurements.origins}
    if texts:
        yield Bullets(texts)
    elif {name, result.across.comparison.order[0]} <= recorded:
        yield Paragraph(
            "Nothing that heptare records: kernel, microcode and runtimes are the same."
        )
    else:
        yield Paragraph("Not known: only campaigns record their kernel, microcode and runtimes.")
