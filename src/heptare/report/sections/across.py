"""Each arm against itself on another kernel or in another campaign, and what changed."""

from collections.abc import Iterator

import pandas as pd

from heptare.analysis.result import Result
from heptare.analysis.table import Row, column_for
from heptare.core.messages import listed
from heptare.report import grouping
from heptare.report.document import Bullets, Cells, Heading, Paragraph, Part, Verdict, table
from heptare.report.figures import JUDGEMENT, amount, judgement, with_margin
from heptare.report.sections import ranking
from heptare.report.sections.overheads import judged_rows

FINDINGS = {"not seen": "no change seen", "dearer": "dearer", "cheaper": "cheaper"}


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
    for name in (each for each in later if each not in result.comparison.design.parts):
        yield Heading(f"The {varied} {name} against {first}")
        yield Paragraph(
            f"Each arm against itself; + is slower. The two cannot take turns, so an interval "
            f"counts nodes or boots, and not trials. n is the number of those behind {name} or "
            f"{first}, whichever has fewer."
        )
        own = rows[rows[varied] == name]
        labels = [*grouping.varying(own, ["workload", "metric", *where, "pairing"]), "arm"]
        groups = (
            [
                _line(row, result, labels, first=not at)
                for at, row in enumerate(arm.to_dict("records"))
            ]
            for _, arm in own.groupby(labels, sort=False)
        )
        figures = ["slots", "n", "before", "after", *JUDGEMENT]
        yield table(list(map(grouping.header, labels)), figures, ["verdict"], *groups)
        yield from _shifts(result, across.shifts[across.shifts[varied] == name], name, where)
        if varied == "campaign":
            yield from _changes(result, name)


def _line(row: Row, result: Result, labels: list[str], *, first: bool) -> Cells:
    before: float = row["mean_before"] if pd.isna(row["pairs"]) else row["mean"] - row["difference"]
    means = [amount(value, row["unit"]) for value in (before, row["mean"])]
    units: str = "" if pd.isna(row["replicates"]) else str(row["replicates"])
    return [
        *(row[n] * first for n in labels),
        str(row["slots"]),
        units,
        *means,
        *judgement(row, result),
    ]


def _shifts(result: Result, rows: pd.DataFrame, name: str, where: list[str]) -> Iterator[Part]:
    if rows.empty:
        return
    yield Heading(f"Is isolation dearer with {name}?")
    yield Paragraph(
        f"The change of each arm's overhead against {result.baseline}, at the fullest load. "
        "+/- is the 95% interval. A finding takes three nodes or boots a side, of one CPU model."
    )
    labels = [*grouping.varying(rows, ["workload", "metric", *where]), "arm"]
    lines: list[Cells] = [
        [
            *(row[label] for label in labels),
            with_margin(row["change_points"], row["high_points"] - row["change_points"]),
            Verdict("", FINDINGS.get(row["finding"], "none")),
        ]
        for row in rows.to_dict("records")
    ]
    yield table(list(map(grouping.header, labels)), ["percentage points"], ["finding"], lines)


def _changes(result: Result, name: str) -> Iterator[Part]:
    yield Heading("What changed")
    texts = [
        f"{each.what}: from {each.old} to {each.new}"
        + f", on {listed(each.nodes)}" * bool(each.nodes)
        for each in result.changes
        if each.campaign == name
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
