"""Finds a table's separator and header, and splits it into cells."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from heptare.inputs.limits import MAX_TRIALS, check_trial_count
from heptare.inputs.measurements import USUAL_BASELINES, text_column
from heptare.inputs.source import Source
from heptare.inputs.table.headers import Header, header_of

SPACES = " "
SEPARATORS = ("\t", ";", "|", ",", SPACES)
TOP_LINES = 60
MOST_TITLE_ROWS = 12  # above a header that has too few known names to be sure of
MAX_COLUMNS = 200
NUMBER = re.compile(
    r"[-+]?[\d.,:' \u00a0\u202f]*\d([eE][-+]?\d+)?( ?[^\W\d_]{1,7})?( ?\u00b1.*)?|\d+m[\d.]+s"
)


@dataclass(frozen=True)
class Layout:
    separator: str
    line: int  # the header's, from 1
    headers: list[Header]

    @property
    def score(self) -> tuple[int, int]:
        known = {h.label or h.metric for h in self.headers if h.label or h.is_metric}
        return len(known), sum(bool(header.text) for header in self.headers)

    @property
    def is_guess(self) -> bool:
        """Whether its columns could hold any numbers at all, such as a job's physics results."""
        ruled = self.separator != SPACES
        timed = (h.is_wall or h.stem in USUAL_BASELINES or (h.unit and ruled) for h in self.headers)
        return (
            self.score[0] < 2 and not any(timed) and all(h.label != "slots" for h in self.headers)
        )


def find_layout(text: str) -> Layout | None:
    """The line that looks most like a header. A title may stand above it."""
    lines = text[:1_000_000].split("\n", TOP_LINES)[:TOP_LINES]
    found = [layout for separator in SEPARATORS for layout in _candidates(lines, separator)]
    return max(found, key=_likeness, default=None)


def _likeness(layout: Layout) -> tuple[bool, bool, int, int]:
    """A row of data may hold known words too, and any header splits at its spaces."""
    wordy = not _numbers([header.text for header in layout.headers])
    return wordy, layout.separator != SPACES and layout.score[0] >= 2, *layout.score


def _split(line: str, separator: str) -> list[str]:
    if separator == SPACES:
        return [] if re.search(r"[\t;|,]\S", re.sub(r"\d,\d", "", line)) else line.split()
    try:
        return [
            c.strip() for c in next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        ]
    except csv.Error:
        return []


def _candidates(lines: list[str], separator: str) -> Iterator[Layout]:
    rows = [
        (number, cells)
        for number, line in enumerate(lines, 1)
        if re.search(r"\w", "".join(cells := _split(line, separator)))
    ]
    for at, (number, cells) in enumerate(rows):
        layout = Layout(separator, number, [header_of(cell[:200]) for cell in cells])
        known, width = layout.score
        below = [row for _, row in rows[at + 1 :] if not row[0].startswith("#")]
        if separator == SPACES and {len(row) for row in below[:2]} != {width}:
            continue
        least = 1 if known else width / 2
        filled = [len(row) >= min(width, 2) and _numbers(row) >= least for row in below]
        tabular = any(filled[:3]) and 2 * sum(filled) >= len(filled) and at <= MOST_TITLE_ROWS
        named = (width > 1 and not _numbers(cells)) or (known and layout.headers[0].is_metric)
        if known >= 2 or (tabular and (named or (known and not at))):
            yield layout


def _numbers(row: list[str]) -> int:
    return sum(bool(NUMBER.fullmatch(cell)) for cell in row)


def read_cells(source: Source, layout: Layout) -> pd.DataFrame:
    """The rows below the header, by line number, and the columns by position. All are text."""
    width = len(layout.headers)
    if width > MAX_COLUMNS:
        fix = "write one row per run, with the columns arm and wall_s"
        raise source.error(f"it has {width} columns, and the limit is {MAX_COLUMNS}", fix)
    *above, body = source.text.split("\n", layout.line - 1)
    if (lines := body.count("\n")) > MAX_TRIALS + 1:
        check_trial_count(lines, source.path)
    if (odd := body.find("\ufffd")) >= 0:
        line = layout.line + body.count("\n", 0, odd)
        raise source.error("it is not UTF-8 text", 'save it as "CSV UTF-8"', line)
    if title := [line for line in above if re.search(r"\w", line) and not line.startswith("sep=")]:
        source.note("skipped", f"skipped what stands above the header: {title[0].strip()!r:.60}")
    too_long = f"this row has more than the header's {width} fields"
    too_long_fix = "put quotes around a value that holds the separator, such as a decimal comma"
    try:
        cells = pd.read_csv(
            io.BytesIO(body.encode()),
            sep=r"\s+" if layout.separator == SPACES else layout.separator,
            names=range(width + 2),
            dtype=object,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    except pd.errors.ParserError as error:
        if found := re.search(r"in line (\d+)", str(error)):
            raise source.error(too_long, too_long_fix, layout.line - 1 + int(found[1])) from error
        raise source.error("a quote is opened and never closed", "close or remove it") from error
    cells = pd.DataFrame(
        {name: _stripped(cells.pop(name)) for name in cells.columns},
        index=cells.index + layout.line,
    ).iloc[1:]
    surplus = ((cells[width] != "") | (cells[width + 1] != "")) & ~comments(cells)
    if surplus.any():
        raise source.error(too_long, too_long_fix, first_line(surplus))
    return cells.iloc[:, :width]


def _stripped(column: "pd.Series[str]") -> "pd.Categorical[str]":
    texts = text_column(column)
    tidy = text_column(
        pd.Series([" ".join(name.split()) for name in texts.categories], dtype=object)
    )
    return tidy[texts.codes]


def matching(column: "pd.Series[str]", pattern: str) -> "pd.Series[bool]":
    """Each different text is tried once."""
    match = re.compile(pattern, re.IGNORECASE).fullmatch
    return column.isin([name for name in column.cat.categories.tolist() if match(name)])


def first_line(chosen: "pd.Series[bool]") -> int:
    return int(chosen.index[chosen][0])


def comments(cells: pd.DataFrame) -> "pd.Series[bool]":
    return matching(cells.iloc[:, 0], r"#(?!\d+$|[A-Z/0]+[!?]?$).*")
