"""From a table's columns to its runs."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from heptare.inputs.doubts import Doubt, Kind
from heptare.inputs.files import printable
from heptare.inputs.limits import check_trial_count
from heptare.inputs.measurements import USUAL_BASELINES
from heptare.inputs.metrics import WALL, metric_named
from heptare.inputs.source import UNKNOWN, Source
from heptare.inputs.table.cells import SPACES, Column, Layout, find_layout, read_columns
from heptare.inputs.table.headers import RATE_NAME
from heptare.inputs.table.labels import failures, label_values
from heptare.inputs.table.meanings import Meanings, meanings_of, option, question, sample
from heptare.inputs.table.numbers import FAILED, Numbers, number_and_unit
from heptare.inputs.table.rows import EMPTY, run_rows
from heptare.inputs.table.units import SECONDS, Unit, unit_of
from heptare.node.messages import count

NEVER_ROUNDED_TO_0_S = 5  # Beside longer runs, a 0 stands for one that failed.
Arrays = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class TableRuns:
    """Columns of trials and metrics; `line`; `identity`; and each unknown one after `UNKNOWN`."""

    columns: Arrays

    def __len__(self) -> int:
        return len(self.columns.get("line", ()))


def read_table(source: Source) -> TableRuns | None:
    layout = None if source.is_json else find_layout(source.text)
    if not layout or (source.in_folder and _may_hold_anything(source, layout)):
        return None
    columns = run_rows(read_columns(source, layout), layout)
    if not len(lines := columns[0].lines):
        return TableRuns({})
    found = meanings_of(columns)
    if not found.values:
        return None
    values = _with_units(found, layout)
    runs: Arrays = {label: label_values(label, column) for label, column in found.labels.items()}
    runs |= {"line": lines, "failure": failures(found.outcomes, len(lines))}
    runs |= {UNKNOWN + column.header.text: column.read(printable) for column in found.unknown}
    if found.identifiers:
        runs["identity"] = np.sum([column.read(" {}".format) for column in found.identifiers], 0)
    numbers = Numbers(source, layout.separator, (t for column in values for t in column.texts))
    runs = _wide(runs, values, numbers) if found.is_wide else _long(runs, values, numbers)
    if WALL in runs and not (runs[WALL][runs[WALL] > 0] <= NEVER_ROUNDED_TO_0_S).any():
        runs["failure"][(runs[WALL] == 0) & (runs["failure"] == "")] = "its time is 0"
    return TableRuns(runs)


def _may_hold_anything(source: Source, layout: Layout) -> bool:
    """Such as a job's physics results."""
    return layout.known < 2 and not any(
        header.is_wall
        or header.stem in (*USUAL_BASELINES, "slots")
        or (header.unit and layout.separator != SPACES)
        or source.columns.meaning_of(header.text)
        for header in layout.headers
    )


def _with_units(found: Meanings, layout: Layout) -> list[Column]:
    """Each column of values, with the unit of its bare numbers in its header."""
    columns = found.values
    for column in (column for column in columns if column.header.odd_unit):
        raise question(column, f'the unit of "{column.header.text}" is unknown', "s", "events/s")
    if units := found.labels.pop("unit", None):
        if all(column.header.unit for column in columns):
            found.unknown.append(units)
        columns = [c if c.header.unit else _with_units_of_rows(c, units) for c in columns]
    stated = [column.header.unit for column in columns if column.header.unit and found.is_wide]
    bare = [column for column in columns if not column.header.unit]
    for column in (c for c in columns if bare and stated and c.header.unit):
        if column.header.text[-1] not in ")]" and not column.source.columns.meanings:
            cause = f'"{column.header.text}" may end in a unit, and "{bare[0].header.text}" not'
            raise question(bare[0], cause, "s")
    if len(set(stated)) > 1 and bare:
        raise question(bare[0], f'"{bare[0].header.text}" has no unit, and the others differ', "s")
    unit = next(iter(stated), None) or (_unit_of_bare(bare, layout) if bare else None)
    return [replace(c, header=replace(c.header, unit=c.header.unit or unit)) for c in columns]


def _with_units_of_rows(column: Column, units: Column) -> Column:
    cells = column.read(str) + np.where(column.read(_is_bare, bool), " " + units.read(str), "")
    texts, codes = np.unique(cells, return_inverse=True)
    return replace(column, texts=[text.strip() for text in texts], codes=codes)


def _is_bare(text: str) -> bool:
    return text[-1:].isdigit() and ":" not in text


def _unit_of_bare(columns: list[Column], layout: Layout) -> Unit:
    first, texts = columns[0], [text for column in columns for text in sample(column)]
    in_cells = [unit for _, word in map(number_and_unit, texts) if word and (unit := unit_of(word))]
    if in_cells and in_cells[0].ending not in SECONDS:
        return in_cells[0]
    if any(map(_is_bare, texts)):
        if len(set(in_cells)) == 1 and in_cells[0].factor > 1:
            raise question(first, "some of its times have a unit, and some have none", "s", "min")
        if rate := RATE_NAME.search(" ".join(layout.title)) if not first.header.is_wall else None:
            cause = f'"{rate[0]}" stands above it, so its numbers may not be times'
            raise question(first, cause, "score", "events/s", "s")
        advice = f"{option(first.header.text, 's')} confirms that, or gives another unit."
        kind: Kind = "assumed" if first.header.is_wall else Doubt.NO_UNIT
        first.source.note(kind, "its bare numbers are taken as times in seconds", advice)
    return Unit("s")


def _values(column: Column, numbers: Numbers, ending: str) -> NDArray[np.float64]:
    unit = column.header.unit
    assert unit
    return column.read(lambda text: numbers.value(text, unit, ending), float)


def _long(runs: Arrays, columns: list[Column], numbers: Numbers) -> Arrays:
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


def _wide(rows: Arrays, columns: list[Column], numbers: Numbers) -> Arrays:
    source, unit, length = columns[0].source, columns[0].header.unit, len(rows["line"])
    check_trial_count(len(columns) * length, source.path)
    ending = "s" if not unit or unit.ending in SECONDS else unit.ending
    runs = {name: np.tile(values, len(columns)) for name, values in rows.items()}
    runs["arm"] = np.repeat(np.array([printable(c.header.title) for c in columns], object), length)
    values = runs[WALL if ending == "s" else ending] = np.concatenate(
        [_values(column, numbers, ending) for column in columns]
    )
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
