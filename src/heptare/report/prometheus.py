"""The headline rows as gauges for Prometheus."""

from collections.abc import Iterator, Mapping

from heptare.analysis.result import Result
from heptare.analysis.rows import Headline, rows_of
from heptare.core.errors import InputError
from heptare.report import textfile
from heptare.report.dates import measured_at
from heptare.report.summary import Summary
from heptare.report.textfile import Gauge

NAMES = ("arm", "versus", "workload", "metric", "slots", "kernel", "campaign", "node", "node_type")


def render(result: Result | Summary) -> bytes:
    return textfile.text_of(gauges(result))


def gauges(result: Result | Summary) -> Iterator[Gauge]:
    rows = _headlines(result)
    yield Gauge(
        "heptare_verdict_info",
        "The verdict of each headline: within, over, undecided or none.",
        [(_names(row) | _verdict(row) | _caveats(row, result), 1) for row in rows],
    )
    yield from _figures(rows)
    yield textfile.measured(list(zip(map(_names, rows), measured_at(result, rows), strict=True)))
    if isinstance(result, Result):
        budget = result.comparison.budget_pct / 100
        yield Gauge("heptare_budget_ratio", "The overhead that the site accepts.", [({}, budget)])
    kinds = dict.fromkeys(warning.kind for warning in result.warnings)
    yield Gauge(
        "heptare_warning_info",
        "Each kind of warning that the report has.",
        [({"kind": kind}, 1) for kind in kinds],
    )


def _headlines(result: Result | Summary) -> list[Headline]:
    if isinstance(result, Result):
        return rows_of(result.answers, Headline)
    if "verdict" not in result.table:
        raise InputError(
            "this report has no verdicts, and the format for Prometheus holds nothing else",
            "give its folder to the same command, with --format jsonl",
        )
    return rows_of(result.table[result.table["headline"]].assign(compares="arm"), Headline)


def _figures(rows: list[Headline]) -> Iterator[Gauge]:
    """A figure whose verdict is withheld has a name of its own, so no query takes it for a cost."""
    judged = [(_names(row) | _verdict(row), row) for row in rows if _is_judged(row)]
    yield Gauge(
        "heptare_overhead_ratio",
        "The overhead, where it has a verdict. 0.02 is 2% slower.",
        [(labels, row["overhead_pct"] / 100) for labels, row in judged],
    )
    yield Gauge(
        "heptare_overhead_low_ratio",
        "The lower end of the overhead's 95% interval.",
        [(labels, row["ci_low_pct"] / 100) for labels, row in judged],
    )
    yield Gauge(
        "heptare_overhead_high_ratio",
        "The upper end of the overhead's 95% interval.",
        [(labels, row["ci_high_pct"] / 100) for labels, row in judged],
    )
    withheld = [(_names(row) | _verdict(row), row) for row in rows if not _is_judged(row)]
    yield Gauge(
        "heptare_withheld_overhead_ratio",
        "A figure that has no verdict, or is in doubt. Do not act on it.",
        [(labels, row["overhead_pct"] / 100) for labels, row in withheld],
    )


def _is_judged(row: Headline) -> bool:
    return row["verdict"] is not None and not row["withheld"]


def _names(row: Headline) -> dict[str, object]:
    cells: Mapping[str, object] = row
    return {name: cells[name] for name in (*NAMES, "compares")}


def _verdict(row: Headline) -> dict[str, object]:
    return {"verdict": row["verdict"] or "none", "withheld": row["withheld"]}


def _caveats(row: Headline, result: Result | Summary) -> dict[str, object]:
    stops_pilots = isinstance(result, Result) and result.breakage.stops_pilots_in(row)
    # The column's own name is a keyword of Prometheus's queries.
    return {"switched_off": row["without"], "pilots": "stopped" if stops_pilots else ""}
