"""Cells to numbers. Where a cell can be read in two ways, the other cells decide, or the user."""

import contextlib
import math
import re
from collections.abc import Iterable

from heptare.inputs.durations import CLOCK, SPELT_OUT, clock_s, spelt_out_s
from heptare.inputs.source import Source
from heptare.inputs.table.units import Unit, factor_between, unit_of

BLANK = re.compile(r"|[-\u2013\u2014]+|n/?a|#n/a|nan|null|none", re.IGNORECASE)
FAILED = re.compile(
    r"(?i)(?<![a-z])(fail\w*|errors?|time[d _-]*out|kill\w*|crash\w*|abort\w*|cancel\w*|dnf|oom"
    r"|invalid|segfault|out.of.memory|preempted|evicted|incomplete)(?![a-z])"
)
NUMBER = re.compile(
    r"[-+]?[\d.,:' \u2019]*\d([eE][-+]?\d+)?( ?[^\W\d_]{1,7}(/\w+)?)?( ?\u00b1.*)?"
    rf"|{CLOCK.pattern}|{SPELT_OUT.pattern}"
)
AMBIGUOUS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")  # 4,406
PLAIN = re.compile(r"\+?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?")
GROUPED = re.compile(r"[1-9]\d{0,2}([ '\u2019.,])\d{3}(?:\1\d{3})*(?:(?!\1)([.,])\d+)?")
WITH_UNIT = re.compile(r"([^a-df-zA-DF-Z]*?\d)(?: ?(?![eE][-+]?\d)([^\W\d_].*)| (1?/.+))")
MAX_VALUE = 1e18
FAR_LONGER = 5


class CellError(ValueError):
    def __init__(self, cause: str, fix: str) -> None:
        super().__init__(cause)
        self.fix = fix


def number_and_unit(cell: str) -> tuple[str, str]:
    """What follows a ± is not a run, and gives no interval."""
    cell = re.sub(r"(?<=\S) ?(?:\u00b1|\+/?-) ?[\d.,]+%?", "", cell)
    found = WITH_UNIT.fullmatch(cell)
    return (found[1], found[2] or found[3]) if found else (cell, "")


def _sure_mark(number: str) -> str | None:
    """The decimal mark that a number can only have."""
    if AMBIGUOUS.fullmatch(number):
        return None
    if grouped := GROUPED.fullmatch(number):
        return grouped[2] or {".": ",", ",": "."}.get(grouped[1])
    return next((mark for mark in ".," if mark in number and PLAIN.fullmatch(number)), None)


def _spelt_out_s(cell: str) -> float:
    try:
        return spelt_out_s(cell)
    except (ValueError, OverflowError):
        raise CellError("is not a duration", "write h:mm:ss, or seconds") from None


class Numbers:
    """Reads the cells of one table."""

    def __init__(self, source: Source, separator: str, cells: Iterable[str]) -> None:
        self._source, self._separator = source, separator
        self._marks: set[str | None] = set()
        self._has_hundreds = False
        self._longest_s = 0.0  # of the times with hours, minutes and seconds
        for cell in cells:
            if "." in self._marks and len(cell) > 7 and cell.replace(".", "", 1).isdigit():
                continue  # it can add nothing, and a large table is made of such
            number = number_and_unit(cell)[0]
            self._marks.add(_sure_mark(number))
            self._has_hundreds |= len(number) == 3 and number.isdigit()
            if number.count(":") == 2:
                with contextlib.suppress(ValueError):
                    self._longest_s = max(self._longest_s, clock_s(number))
        self._marks.discard(None)

    def value(self, cell: str, unit: Unit, ending: str) -> float:
        """The cell in the unit of `ending`, or NaN if it has none. A bare number is in `unit`."""
        if len(cell) > 7 and not self._source.decimal:
            with contextlib.suppress(ValueError):
                if 0 <= (plain := float(cell)) <= MAX_VALUE and "_" not in cell:
                    return plain * (factor_between(unit, ending) or math.nan)
        if BLANK.fullmatch(cell) or FAILED.fullmatch(cell):
            return math.nan
        number, word = number_and_unit(cell)
        given = unit_of(word) if word else unit
        if CLOCK.fullmatch(number) and given:
            amount, given = self._clock_s(number, given), Unit("s")
        elif not (word and given) and SPELT_OUT.fullmatch(cell):
            amount, given = _spelt_out_s(cell), Unit("s")
        else:
            amount = self._number(number)
        if amount > MAX_VALUE:
            raise CellError("is too large", "correct it")
        factor = given and factor_between(given, ending)
        if not factor:
            raise CellError("is not in the column's unit", "give the column one kind of value")
        return amount * factor

    def _clock_s(self, text: str, unit: Unit) -> float:
        try:
            seconds = clock_s(text)
        except ValueError:
            raise CellError("is not a duration", "write h:mm:ss, or seconds") from None
        if not re.fullmatch(r"\d+:\d\d", text):
            return seconds
        # Beside 1:01:10, 59:30 has minutes, and 1:02 may have hours.
        if not unit.clock_s and not 0 < FAR_LONGER * self._longest_s < 60 * seconds:
            raise CellError(
                "may be hours and minutes, or minutes and seconds",
                "write h:mm:ss, or end the header with (h:mm) or (m:ss)",
            )
        return seconds * (unit.clock_s or 1)

    def _number(self, text: str) -> float:
        if not (PLAIN.fullmatch(text) or GROUPED.fullmatch(text)):
            cause = "is below zero" if re.match(r"[-\u2212]\d", text) else "is not a number"
            raise CellError(cause, 'write a time, or "failed" for a run that failed')
        mark = self._unsure_mark(text) if AMBIGUOUS.fullmatch(text) else _sure_mark(text)
        if mark and self._source.decimal not in (None, mark):
            raise CellError("has another decimal mark than --decimal says", "correct either")
        digits = re.sub(r"[ '\u2019]" + {".": "|,", ",": r"|\.", None: ""}[mark], "", text)
        return float(digits.replace(",", "."))

    def _unsure_mark(self, text: str) -> str:
        mark = "," if "," in text else "."
        if self._source.decimal:
            return self._source.decimal
        if len(self._marks) == 1:
            return str(*self._marks)
        if mark == "." and self._separator not in ";\t":
            return mark
        # Spreadsheets separate with semicolons where the comma is the decimal mark.
        if self._marks or self._has_hundreds or (mark == ",") != (self._separator == ";"):
            raise CellError(
                f"may be {text.replace(',', '.')} or {re.sub(r'[.,]', '', text)}",
                "say which the decimal mark is, with --decimal point or --decimal comma",
            )
        self._marks.add(mark)
        if self._separator == ";":
            advice = "If it marks thousands, pass --decimal point."
            self._source.note(
                "assumed", f'the "{mark}" in {text} is taken as a decimal mark', advice
            )
        return mark
