"""Which setting of a kernel profile costs what."""

from collections.abc import Iterator

from heptare.analysis.result import Result
from heptare.analysis.rows import Row, rows_of
from heptare.report import grouping
from heptare.report.document import Cells, Heading, Paragraph, Part, table
from heptare.report.figures import JUDGEMENT, judgement


def parts(result: Result) -> Iterator[Part]:
    headlines = result.headlines
    rows = headlines[(headlines["compares"] == "kernel") & ~headlines["at_best_count"]]
    rows = rows[rows["kernel"].isin(result.comparison.design.parts)]
    for at, (where, part) in enumerate(grouping.split(rows, ["workload", "node_type", "node"])):
        yield Heading(grouping.phrase("Which setting costs what", where))
        if not at:
            yield Paragraph(
                f"Each one alone against {part['versus'].iloc[0]}, at the fullest load, the "
                "dearest first. Settings whose intervals overlap may be in either order, and their "
                "costs need not add up to the profile's."
            )
        ranked = (
            rows_of(arm.sort_values("overhead_pct", ascending=False, na_position="first"), Row)
            for _, arm in part.groupby("arm", sort=False)
        )
        groups: list[list[Cells]] = [
            [
                ["" if place else row["arm"], row["kernel"], *judgement(row, result)]
                for place, row in enumerate(arm)
            ]
            for arm in ranked
        ]
        yield table(["arm", "setting"], JUDGEMENT, ["verdict"], *groups)
