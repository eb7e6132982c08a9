"""A node's throughput against its slots."""

from collections.abc import Iterator

import pandas as pd

from heptare.analysis.result import Result
from heptare.core.messages import count, listed
from heptare.report import grouping
from heptare.report.document import Cells, Heading, Paragraph, Part, Plot, table
from heptare.report.figures import number

ARMS_ABREAST = 6
LEGEND = (
    "Jobs per hour of one node, from the mean times. It stops scaling where further slots each add "
    "less than half of what a slot yields on the emptiest node. That point has no interval, so "
    "with noisy times it is rough."
)


def parts(result: Result) -> Iterator[Part]:
    curves = grouping.split(
        grouping.without_parts(result.throughput, result), ["workload", *grouping.WHERE]
    )
    for at, (where, rows) in enumerate(curves):
        yield Heading(grouping.phrase("Throughput against slots", where))
        yield Paragraph(_knees(rows) if at else f"{LEGEND} {_knees(rows)}")
        rates = rows.pivot(index="slots", columns="arm", values="jobs_per_hour")
        arms = [arm for arm in result.comparison.order if arm in rates]
        for start in range(0, len(arms), ARMS_ABREAST):
            shown = arms[start : start + ARMS_ABREAST]
            lines: list[Cells] = [
                [str(slots), *("" if pd.isna(rate) else number(rate) for rate in line)]
                for slots, line in rates[shown].iterrows()
            ]
            yield table([], ["slots", *shown], [], lines)
    yield from (Plot("time"), Plot("overhead-by-slots"), Plot("throughput"))


def _knees(rows: pd.DataFrame) -> str:
    knees = rows[rows["knee"]]
    texts = [
        f"Scaling stops at {count(int(part['slots'].iloc[0]), 'slot')} for {listed(part['arm'])}."
        for _, part in knees.groupby("slots")
    ]
    if rest := list(rows.loc[~rows["arm"].isin(knees["arm"]), "arm"].unique()):
        texts.append(f"It goes on to the last slot count for {listed(rest)}.")
    return " ".join(texts)
