"""Sets aside the rows that are shown to be no runs, and refuses those that may be either."""

import re

import numpy as np

from heptare.core.messages import count, listed
from heptare.inputs.table.cells import COMMENT, EMPTY, NOT_A_RUN, Codes, Column, Layout, Mask
from heptare.inputs.table.headers import SECTION, header_of
from heptare.inputs.table.numbers import FAILED, NUMBER

SUMMARY = re.compile(
    r"(?i)(grand |sub)?(totals?|sum|mean|geo ?mean|average|avg|median|min(imum)?|max(imum)?|all"
    r"|count|n|st(an)?d?(ard)?[. ]*(dev(iation)?|err(or)?)([.][sp])?|std|sd|sigma|sem|var(iance)?"
    r"|(overhead|ratio|diff(erence)?)( ?\(?%\)?)?)[.:]?"
)
RULE = re.compile(r"|:?[-=+]{2,}:?|:-:?|-:|```\w*")
DASH = re.compile("-")
WITH_DIGIT_FIRST = re.compile(r"\d.*")  # a number or a date
COUNTERS = ("round", "trial", "slots", "copy")


def run_rows(columns: list[Column], layout: Layout) -> list[Column]:
    first, source = columns[0], columns[0].source
    filled = np.array([~column.matches(EMPTY) for column in columns])
    # A single dash stands for a missing value, except in the rule below Markdown's header.
    is_markdown = (first.lines == layout.line + 1) & (layout.separator == "|")
    rule = np.all([c.matches(RULE) | (c.matches(DASH) & is_markdown) for c in columns], axis=0)
    again = _repeated_headers(columns)
    comment = first.matches(COMMENT) & ~again
    rest = ~(rule | again | comment)

    # A lone sentence at the end is a footnote. Above runs it may be a heading that divides them.
    lead = columns[int(filled.any(axis=1).argmax())]
    is_sentence = lead.where(lambda text: " " in text and not NUMBER.fullmatch(text))
    is_name = np.isin(lead.codes, lead.codes[filled.sum(axis=0) > 1])
    remark = rest & is_sentence & ~is_name & (filled.sum(axis=0) == 1)
    summary = rest & _summaries(columns, rest & ~remark)
    runs = rest & ~remark & ~summary
    unclear = remark & (_has_later(runs) | lead.where(FAILED.search))
    if unclear.any():
        line = int(first.lines[unclear][0])
        raise source.error("this row may say something of the runs around it", NOT_A_RUN, line)
    if len(lines := first.lines[comment | remark | summary]):
        text = f"skipped {count(len(lines), 'row')} of remarks or totals: line {listed(lines)}"
        source.note("skipped", text)
    _check_title(columns, layout)
    return columns if runs.all() else [column.only(runs) for column in columns]


def divisions(every_row: list[Column], lines: Codes) -> tuple[Codes, list[Column]]:
    """Counts, for each run at `lines`, how often the header was repeated above it.

    Sections between headers or comments may hold other work, so they become one more column.
    """
    first = every_row[0]
    if len(first.lines) == len(lines):
        return np.zeros_like(lines), []
    again = _repeated_headers(every_row)
    parts = np.searchsorted(first.lines[again], lines)
    dividers = np.searchsorted(first.lines[again | first.matches(COMMENT)], lines)
    _, starts, sections = np.unique(dividers, return_index=True, return_inverse=True)
    names = [f"from line {line}" for line in lines[starts]]
    column = Column(first.source, header_of(SECTION), names, sections, lines)
    return parts, [column] if len(names) > 1 else []


def _repeated_headers(columns: list[Column]) -> Mask:
    same = [c.read(lambda text: text.removeprefix("#").strip()) == c.header.text for c in columns]
    return np.asarray(np.all(same, axis=0))


def _has_later(rows: Mask) -> Mask:
    return np.asarray(np.cumsum(rows[::-1])[::-1] > 0)


def _summaries(columns: list[Column], rows: Mask) -> Mask:
    """A word such as "mean" shows a summary where a number belongs. An arm or a workload may have
    such a name too, so there it takes rows at the end that have no number of a run."""
    in_counter, in_name, numbered = np.zeros((3, len(rows)), bool)
    for at, column in enumerate(columns):
        label = column.header.label
        is_lead = at == 0 and not label
        is_numbers = is_lead and 2 * column.matches(WITH_DIGIT_FIRST).sum() >= len(rows)
        if label in (*COUNTERS, "node") or is_numbers or (is_lead and not column.header.text):
            in_counter |= column.matches(SUMMARY)
            numbered |= column.matches(NUMBER) & (label in ("round", "trial"))
        elif label in ("arm", "workload", "kernel") or is_lead:
            in_name |= column.matches(SUMMARY)
    in_name &= ~numbered & ~_has_later(rows & ~in_name & ~in_counter)
    names = [c.codes[in_name & rows] for c in columns if c.header.label or c is columns[0]]
    is_repeated = in_name.any() and len(set(zip(*names, strict=True))) < len(names[0])
    return np.asarray(in_counter if is_repeated else in_counter | in_name)


def _check_title(columns: list[Column], layout: Layout) -> None:
    source = columns[0].source
    title = [line for line in layout.title if not line.lstrip('"').startswith("sep=")]
    for line in (line for line in title if not COMMENT.fullmatch(line)):
        cells = [cell.strip(' "') for cell in line.split(layout.separator)]
        numbers = sum(bool(NUMBER.fullmatch(cell)) for cell in cells)
        if numbers > 1 or (numbers and cells[0] and cells[0] in columns[0].texts):
            number = source.text.split("\n", layout.line).index(line) + 1
            raise source.error(
                "this looks like a run, but stands above the header", NOT_A_RUN, number
            )
    if title:
        source.note("skipped", f"skipped what stands above the header: {title[0].strip()!r:.60}")
