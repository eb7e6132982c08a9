"""From a table's columns to its runs."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from heptare.core.messages import count
from heptare.inputs.doubts import Doubt, Kind
from heptare.inputs.files import printable
from heptare.inputs.limits import check_trial_count
from heptare.inputs.measurements import BASELINE_NAMES
from heptare.inputs.metrics import WALL, metric_named
from heptare.inputs.source import UNKNOWN, Source
from heptare.inputs.table.cells import (
    EMPTY,
    NOT_A_RUN,
    SPACES,
    Column,
    Layout,
    find_layout,
    read_columns,
)
from heptare.inputs.table.column_units import with_units
from heptare.inputs.table.labels import failures, label_values
from heptare.inputs.table.meanings import meanings_of
from heptare.inputs.table.numbers import FAILED, Numbers
from heptare.inputs.table.rows import divisions, run_rows
from heptare.inputs.table.units import SECONDS

NEVER_ROUNDED_TO_0_S = 5  # Beside longer runs, a 0 stands for one that failed.
MAX_SUMMARY_ROWS = 6
Arrays = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class TableRuns:
    """The columns of trials and metrics, `line`, `part` and `identity`, and the unknown ones."""

    columns: Arrays

    def __len__(self) -> int:
        return len(self.columns.get("line", ()))


def read_table(source: Source) -> TableRuns | None:
    layout = None if source.is_json else find_layout(source.text)
    if not layout or (source.in_folder and _may_hold_anything(source, layout)):
        return None
    every_row = read_columns(source, layout)
    columns = run_rows(every_row, layout)
    if not len(lines := columns[0].lines):
        return TableRuns({})
    parts, sections = divisions(every_row, lines)
    found = meanings_of([*columns, *sections])
    if not found.values:
        return None
    values = with_units(found, layout)
    runs: Arrays = {label: label_values(label, column) for label, column in found.labels.items()}
    runs |= {"line": lines, "part": parts, "failure": failures(found.outcomes, len(lines))}
    runs |= {UNKNOWN + column.header.text: column.read(printable) for column in found.unknown}
    if found.identifiers:
        runs["identity"] = np.sum([column.read(" {}".format) for column in found.identifiers], 0)
    numbers = Numbers(source, layout.separator, (t for column in values for t in column.texts))
    with_values = _column_per_arm if found.is_wide else _row_per_run
    runs = with_values(runs, values, numbers)
    if WALL in runs and not (runs[WALL][runs[WALL] > 0] <= NEVER_ROUNDED_TO_0_S).any():
        runs["failure"][(runs[WALL] == 0) & (runs["failure"] == "")] = "its time is 0"
    return TableRuns(runs)


def _may_hold_anything(source: Source, layout: Layout) -> bool:
    """A table with no sign of timings may hold something else, such as physics results."""
    return layout.known < 2 and not any(
        header.is_wall
        or header.stem in (*BASELINE_NAMES, "slots")
        or (header.unit and layout.separator != SPACES)
        or source.columns.meaning_of(header.text)
        for header in layout.headers
    )


def _values(column: Column, numbers: Numbers, ending: str) -> NDArray[np.float64]:
    unit = column.header.unit
    assert unit
    return column.read(lambda text: numbers.value(text, unit, ending), float)


def _row_per_run(runs: Arrays, columns: list[Column], numbers: Numbers) -> Arrays:
    """A run with no timing has failed, or was lost: either way it counts against its arm."""
    metrics = {}
    for column in columns:
        name, unit = str(column.header.metric), column.header.unit
        metrics[name] = _values(column, numbers, "s" if name == WALL or not unit else unit.ending)
        runs["failure"][column.matches(FAILED)] = f"its {column.header.text} says that it failed"
    timings = [v for name, v in metrics.items() if (kind := metric_named(name)) and kind.better]
    missing = np.isnan([metrics[WALL]] if WALL in metrics else timings).all(axis=0)
    runs["failure"][missing & (runs["failure"] == "")] = "its row has no time"
    return runs | metrics


def _check_last_rows(first: Column, values: NDArray[np.float64]) -> None:
    """Below a table's only empty row, a spreadsheet often has means or sums with no label."""
    gaps = np.flatnonzero(np.diff(first.lines) > 1) + 1
    if len(gaps) != 1 or not 2 < gaps[0] >= values.shape[1] - MAX_SUMMARY_ROWS:
        return
    above, row = np.nan_to_num(values[:, : gaps[0]]), values[:, gaps[0]]
    digits = next((digits for digits in range(8) if np.array_equal(row.round(digits), row)), 8)
    for summary in (above.mean(axis=1), above.sum(axis=1)):
        if (np.abs(summary - row) <= 10.0**-digits).all():
            cause = "this row is the mean or the sum of those above it"
            raise first.source.error(cause, NOT_A_RUN, first.lines[gaps[0]])


def _column_per_arm(rows: Arrays, columns: list[Column], numbers: Numbers) -> Arrays:
    source, unit, length = columns[0].source, columns[0].header.unit, len(rows["line"])
    check_trial_count(len(columns) * length, source.path)
    ending = "s" if not unit or unit.ending in SECONDS else unit.ending
    runs = {name: np.tile(values, len(columns)) for name, values in rows.items()}
    runs["arm"] = np.repeat(np.array([printable(c.header.title) for c in columns], object), length)
    values = runs[WALL if ending == "s" else ending] = np.concatenate(
        [_values(column, numbers, ending) for column in columns]
    )
    if "round" not in rows and "trial" not in rows:
        _check_last_rows(columns[0], values.reshape(len(columns), length))
    failed = np.concatenate([column.matches(FAILED) for column in columns])
    runs["failure"][failed] = "its cell says that it failed"
    is_run = (failed | ~np.isnan(values)).reshape(len(columns), length)
    for column, has_run in zip(columns, is_run, strict=True):
        # A column may be shorter than the others. A gap may be a run that failed.
        end = len(np.trim_zeros(has_run | ~column.matches(EMPTY), "b")) or length
        if empty := length - int(has_run.sum()):
            text = f'{count(empty, "cell")} under "{column.header.text}" taken as not measured'
            kind: Kind = "skipped" if has_run[:end].all() else Doubt.MISSING_RUNS
            arm = printable(column.header.title) if has_run.any() else None
            source.note(kind, text, 'Write "failed" for a run that failed.', arm=arm)
    return {name: values[is_run.ravel()] for name, values in runs.items()}
