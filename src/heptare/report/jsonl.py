"""The table as one dated JSON document a line, for OpenSearch."""

import hashlib
import json
import math
import time
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from heptare.analysis.result import Result
from heptare.analysis.rows import POOLED, Headline, Row, column_for, public, row_identity, rows_of
from heptare.report.dates import measured_at
from heptare.report.summary import Summary


def render(result: Result | Summary) -> str:
    rows = _rows(result) if isinstance(result, Result) else rows_of(result.table, Headline)
    common: dict[str, Any] = {
        "warnings": list(dict.fromkeys(str(note.kind) for note in result.warnings))
    }
    if isinstance(result, Result):
        common |= _settings(result)
    now = time.time()
    lines = []
    for row, measured in zip(rows, _dates(result, rows), strict=True):
        content = _cells(row) | common
        if isinstance(result, Result):
            content["stops_pilots"] = result.breakage.stops_pilots_in(row)
        is_dated = not math.isnan(measured)
        heading = {
            "@timestamp": _moment(measured if is_dated else now),
            "dated_by": "trial" if is_dated else "export",
            # It is the same whenever these figures are exported, so an index can hold them once.
            "id": hashlib.sha256(json.dumps([measured, content]).encode()).hexdigest()[:32],
        }
        lines.append(json.dumps(heading | content | {"inputs": result.inputs}, allow_nan=False))
    return "".join(f"{line}\n" for line in lines)


def _dates(result: Result | Summary, rows: list[Headline]) -> list[float]:
    """A row that says that something was not measured belongs with the newest of the others."""
    times = measured_at(result, rows)
    newest = max(filter(math.isfinite, times), default=math.nan)
    return [newest if row.get("n") == 0 else at for row, at in zip(rows, times, strict=True)]


def _rows(result: Result) -> list[Headline]:
    """The table's rows, and then the headlines that it lacks, such as those of each node type."""
    headlines = {_identity(row): row for row in rows_of(public(result.answers), Headline)}
    across = result.across if result.compare != "arm" else None
    compares = column_for(across.comparison.varied) if across else "arm"
    rows = rows_of(result.table.assign(compares=compares), Headline)
    for row in rows:
        row["headline"] = headlines.pop(_identity(row), None) is not None
    return [*rows, *headlines.values()]


def _identity(row: Headline) -> tuple[object, ...]:
    return *row_identity(row), row["compares"]


def _settings(result: Result) -> dict[str, Any]:
    job_hours = result.comparison.design.job_hours
    return {
        "campaign_ids": [origin.campaign.id for origin in result.measurements.origins],
        "budget_pct": float(result.comparison.budget_pct),
        "job_hours": None if job_hours is None else float(job_hours),
    }


def _cells(row: Row) -> dict[str, Any]:
    """An index takes each field's type from the first document, and refuses any other type."""
    given: Mapping[str, object] = row
    cells = {name: None if _is_missing(value) else value for name, value in given.items()}
    if cells["slots"] == POOLED:
        cells["slots"] = None
    return cells


def _is_missing(value: object) -> bool:
    return value == "" or (isinstance(value, float) and not math.isfinite(value))


def _moment(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
