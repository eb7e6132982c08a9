"""Finds a table's header, and splits what stands below it into columns."""

import csv
import functools
import io
import itertools
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from heptare.inputs.limits import check_trial_count
from heptare.inputs.measurements import BASELINE_NAMES
from heptare.inputs.source import Source
from heptare.inputs.table.headers import Header, header_of
from heptare.inputs.table.numbers import FAILED, NUMBER, CellError

SEPARATORS = "\t;|,"  # The earlier is the less likely to stand inside a cell.
SPACES = " "
MAX_TITLE_LINES = 60
MAX_COLUMNS = 200
CHUNK_ROWS = 50_000
COMMENT = re.compile(r"\s*#(?!\d+$|[A-Z/0]+[!?]?$).*", re.DOTALL)  # but not #3 or #N/A
EMPTY = re.compile("")
NOT_A_RUN = "if it is no run, put # before it"
OPEN_QUOTE = "a quote is opened and never closed"
Codes = NDArray[np.int64]
Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Column:
    """Each different text is kept and read once, since a large table repeats most of them."""

    source: Source
    header: Header
    texts: list[str]
    codes: Codes  # for each row, its place in `texts`
    lines: Codes

    def read(self, meaning: Callable[[str], Any], dtype: type = object) -> NDArray[Any]:
        """What each row's cell means. A `CellError` becomes a refusal that names the line."""
        meanings: list[Any] = []
        try:
            for text in self.texts:
                meanings.append(meaning(text))
        except CellError as error:
            cause = f'{text!r:.40} under "{self.header.text}"' if text else f'"{self.header.text}"'
            line = int(self.lines[self.codes == len(meanings)][0])
            raise self.source.error(f"{cause} {error}", error.fix, line) from error
        return np.array(meanings, dtype)[self.codes]

    def where(self, test: Callable[[str], object]) -> Mask:
        return self.read(lambda text: bool(test(text)), bool)

    def matches(self, pattern: re.Pattern[str]) -> Mask:
        return self.where(pattern.fullmatch)

    def with_header(self, **changes: Any) -> Self:
        return replace(self, header=replace(self.header, **changes))

    def only(self, rows: Mask) -> Self:
        used, codes = np.unique(self.codes[rows], return_inverse=True)
        texts = [self.texts[code] for code in used.tolist()]
        return replace(self, texts=texts, codes=codes, lines=self.lines[rows])


@dataclass(frozen=True)
class Layout:
    separator: str
    line: int  # the header's, from 1
    headers: list[Header]
    known: int  # how many different things the headers are known to mean
    title: list[str]  # the lines above the header


def find_layout(text: str) -> Layout | None:
    """The first line with two known names, or else the likeliest line that has numbers below it."""
    lines = text[:1_000_000].split("\n", MAX_TITLE_LINES)[:MAX_TITLE_LINES]
    filled = [at for at, line in enumerate(lines) if re.search(r"\w", line) and line[:3] != "```"]
    best, best_score = None, (False, 0, False, 0)
    for place, at in enumerate(filled):
        separator = _separator(lines[at][:4000])
        names = _split(lines[at], separator)
        headers = [header_of(name) for name in names]
        known = len({h.label or h.stem for h in headers if _is_known(h)})
        following = (lines[later] for later in filled[place + 1 :])
        rows = (_split(line, separator) for line in following if not COMMENT.fullmatch(line))
        below = list(itertools.islice(rows, 3))
        if separator == SPACES and {len(row) for row in below[:2]} != {len(names)}:
            continue
        layout = Layout(separator, at + 1, headers, known, [lines[n] for n in filled[:place]])
        if known >= 2 and not any(map(NUMBER.fullmatch, names)):
            return layout
        is_named = (len(names) > 1 and not _has_values(names)) or (known and not place)
        if (is_named or headers[0].is_metric) and any(map(_has_values, below)):
            fits = _has_values(below[0]) and len(below[0]) >= min(len(names), 2)
            score = (fits, known, not place, sum(map(bool, names)))
            best, best_score = (layout, score) if score > best_score else (best, best_score)
    return best


def _is_known(header: Header) -> bool:
    return bool(header.label or header.is_metric or header.stem in BASELINE_NAMES)


def _has_values(cells: list[str]) -> bool:
    return any(NUMBER.fullmatch(cell) or FAILED.fullmatch(cell) for cell in cells)


@functools.lru_cache(256)
def _separator(header_line: str) -> str:
    sniffer = csv.Sniffer()
    sniffer.preferred = list(SEPARATORS)
    try:
        return sniffer.sniff(header_line, SEPARATORS).delimiter
    except csv.Error:
        is_one_column = header_of(header_line).is_metric or SPACES not in header_line.strip()
        return "\t" if is_one_column else SPACES


def _reader(text: str, separator: str) -> Any:
    lines = map(str.strip, io.StringIO(text)) if separator == SPACES else io.StringIO(text)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _split(line: str, separator: str) -> list[str]:
    return [_tidy(cell, separator) for cell in next(_reader(line[:100_000], separator), [""])]


def _tidy(cell: str, separator: str) -> str:
    """A table with bars is often Markdown, with its emphasis."""
    tidy = " ".join(cell.split()).strip("\ufeff")
    return tidy.strip("*`") if separator == "|" and not tidy.startswith("```") else tidy


def read_columns(source: Source, layout: Layout) -> list[Column]:
    width = len(layout.headers)
    if width > MAX_COLUMNS:
        fix = "write one row per run, with the columns arm and wall_s"
        raise source.error(f"it has {width} columns, and the limit is {MAX_COLUMNS}", fix)
    body = source.text.split("\n", layout.line - 1)[-1]
    check_trial_count(body.count("\n") - 1, source.path)
    if (odd := body.find("\ufffd")) >= 0:
        line = layout.line + body.count("\n", 0, odd)
        raise source.error("it is not UTF-8 text", 'save it as "CSV UTF-8"', line)

    seen: list[dict[str, int]] = [{} for _ in range(width)]
    chunks, rows = [np.empty((width + 1, 0), np.int64)], _rows(source, layout, body)
    while chunk := list(itertools.islice(rows, CHUNK_ROWS)):
        *cells, lines = zip(*chunk, strict=True)
        coded = (
            [texts.setdefault(text, len(texts)) for text in column]
            for texts, column in zip(seen, cells, strict=True)
        )
        chunks.append(np.array([*coded, lines]))
    *all_codes, all_lines = np.concatenate(chunks, axis=1)
    return [
        Column(source, header, [_tidy(text, layout.separator) for text in texts], codes, all_lines)
        for header, texts, codes in zip(layout.headers, seen, all_codes, strict=True)
    ]


def _rows(source: Source, layout: Layout, body: str) -> Iterator[tuple[Any, ...]]:
    """Each row below the header, with as many cells as that has, and then its line's number."""
    body = body.rstrip() + "\n"
    width, reader = len(layout.headers), _reader(body, layout.separator)
    line = layout.line
    try:
        header = next(reader)
        if width > 1 and _holds_rows(header, layout) and reader.line_num < body.count("\n"):
            raise source.error(OPEN_QUOTE, "close or remove it", line)
        line += reader.line_num
        for row in reader:
            text = "".join(row)
            if "\n" in text and _holds_rows(row, layout):
                raise source.error(OPEN_QUOTE, "close or remove it", line)
            if len(row) > width and "".join(row[width:]).strip() and not COMMENT.fullmatch(row[0]):
                fix = "put quotes around a value that holds the separator, such as a decimal comma"
                raise source.error(f"this row has more than the header's {width} fields", fix, line)
            if text.strip():
                yield (*row[:width], *[""] * (width - len(row)), line)
            line = layout.line + reader.line_num
    except csv.Error as error:
        raise source.error(OPEN_QUOTE, "close it", line) from error


def _holds_rows(cells: list[str], layout: Layout) -> bool:
    """A quote that nobody meant swallows the rows after it."""
    inner_lines = (line for cell in cells for line in cell.split("\n")[1:])
    return any(cell.endswith("\n") for cell in cells) or any(
        line.count(layout.separator) >= len(layout.headers) - 1 for line in inner_lines
    )
