"""Finds the unit of each column of values: in its header, its cells, or the table around it."""

from dataclasses import replace

import numpy as np

from heptare.inputs.doubts import Doubt, Kind
from heptare.inputs.table.cells import Column, Layout
from heptare.inputs.table.choices import option
from heptare.inputs.table.headers import RATE_NAME, header_of
from heptare.inputs.table.meanings import Meanings, question, sample
from heptare.inputs.table.numbers import number_and_unit
from heptare.inputs.table.units import SECONDS, Unit, unit_of


def with_units(found: Meanings, layout: Layout) -> list[Column]:
    """Each column of values, with the unit of its bare numbers in its header."""
    columns = found.values
    if odd := next((column for column in columns if column.header.odd_unit), None):
        raise question(odd, f'the unit of "{odd.header.text}" is unknown', "s", "events/s")
    if units := found.labels.pop("unit", None):
        if all(column.header.unit for column in columns):
            found.unknown.append(units)
        columns = [c if c.header.unit else _with_units_of_rows(c, units) for c in columns]
    stated = [column.header.unit for column in columns if column.header.unit and found.is_wide]
    bare = [column for column in columns if not column.header.unit]
    unsure = [c.header.text for c in columns if c.header.unit and not c.header.has_brackets]
    if bare and stated and unsure and not bare[0].source.columns.meanings:
        cause = f'"{unsure[0]}" may end in a unit, and "{bare[0].header.text}" not'
        raise question(bare[0], cause, "s")
    if len(set(stated)) > 1 and bare:
        raise question(bare[0], f'"{bare[0].header.text}" has no unit, and the others differ', "s")
    others = [*found.unknown, *found.labels.values()]
    cells = (text for other in others for text in other.texts[:20])
    around = " ".join([*layout.title, *(text for text in cells if "/" not in text)])
    unit = next(iter(stated), None) or (_unit_of_bare(bare, around) if bare else None)
    if not found.is_wide and not any(column.header.is_wall for column in columns):
        _note_if_perhaps_rates(columns)
    return [column if column.header.unit else _with_unit(column, unit) for column in columns]


def _with_unit(column: Column, unit: Unit | None) -> Column:
    """A column that was taken for the time may turn out to hold a rate."""
    is_rate = column.header.is_wall and unit and unit.ending not in SECONDS
    return column.with_header(unit=unit, stem="rate" if is_rate else column.header.stem)


def _with_units_of_rows(column: Column, units: Column) -> Column:
    cells = column.read(str) + np.where(column.where(_is_bare), " " + units.read(str), "")
    texts, codes = np.unique(cells, return_inverse=True)
    return replace(column, texts=[text.strip() for text in texts], codes=codes)


def _is_bare(text: str) -> bool:
    return text[-1:].isdigit() and ":" not in text


def _note_if_perhaps_rates(columns: list[Column]) -> None:
    for column in columns:
        header, source = column.header, column.source
        is_timed = header.unit and header.unit.ending in SECONDS
        if is_timed and not header.is_surely_time and not source.columns.meaning_of(header.text):
            advice = f"{option(header.text, 'wall_s')} or a rate such as events/h settles that."
            source.note(Doubt.NO_UNIT, f'"{header.text}" is taken as a time', advice)


def _unit_of_bare(columns: list[Column], around: str) -> Unit:
    """`around` is what else the table says, which may name what its numbers are."""
    first, texts = columns[0], [text for column in columns for text in sample(column)]
    in_cells = [unit for _, word in map(number_and_unit, texts) if word and (unit := unit_of(word))]
    if in_cells and in_cells[0].ending not in SECONDS:
        return in_cells[0]
    if any(map(_is_bare, texts)):
        if len(set(in_cells)) == 1 and in_cells[0].factor > 1:
            raise question(first, "some of its times have a unit, and some have none", "s", "min")
        # A column such as "value" is taken for the time only for want of another.
        told = first.source.columns.meaning_of(first.header.text)
        is_time = header_of(told or first.header.text).is_wall
        if not is_time and (rate := RATE_NAME.search(around)):
            cause = f'it says "{rate[0]}", so its numbers may not be times'
            raise question(first, cause, "score", "events/s", "s")
        advice = f"{option(first.header.text, 's')} confirms that, or gives another unit."
        kind: Kind = "assumed" if is_time else Doubt.NO_UNIT
        first.source.note(kind, "its bare numbers are taken as times in seconds", advice)
    return Unit("s")
