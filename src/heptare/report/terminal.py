"""The report for a terminal, within 100 columns."""

import io
import textwrap
from collections.abc import Iterable, Iterator
from itertools import groupby

from rich import box
from rich import table as rich_table
from rich.console import Console, Group, RenderableType
from rich.text import Text

from heptare.analysis.result import Result
from heptare.report import sections
from heptare.report.document import Bullets, Command, Heading, Paragraph, Part, Plot, Table, Verdict
from heptare.report.page import layouts, page_of
from heptare.report.summary import Summary

WIDTH = 100
ANSWER_LINES = 30
RULE_UNDER_HEADER = box.Box("    \n    \n -- \n    \n    \n    \n    \n    \n", ascii=True)
STYLES = {"within": "green", "over": "red", "undecided": "yellow", "stopped": "bold red"}
STYLES |= {"answer": "bold", "alarm": "bold red"}
LONGEST_NAME = 20  # An arm's name up to this length is never wrapped.
LONGEST_CHOICE = 32  # The page has fewer columns, and so more room.


def render(result: Result | Summary, *, colour: bool = False) -> str:
    return _printed(sections.parts(result, node_facts=False), colour=colour)


def render_answer(result: Result, just_ran: str = "", *, colour: bool = False) -> str:
    """The page alone. It says as much about each doubt as its lines allow."""
    page = page_of(result)
    table = layouts.narrow_table(page, result, WIDTH)
    steps = layouts.next_steps(page, result, just_ran)
    for detail in layouts.details(page, with_advice=True):
        text = _printed(layouts.for_terminal(page, table, detail, steps), colour=colour)
        if text.count("\n") <= ANSWER_LINES:
            break
    return text


def _printed(parts: Iterable[Part], *, colour: bool) -> str:
    out = io.StringIO()
    console = Console(
        file=out, width=WIDTH, force_terminal=colour, highlight=False, markup=False, emoji=False
    )
    joined = True
    for part in parts:
        if isinstance(part, Plot):
            continue
        if not joined and not isinstance(part, Command):
            console.print()
        console.print(_shown(part), soft_wrap=isinstance(part, Command) and part.to_paste)
        joined = isinstance(part, Heading)
    return "\n".join(line.rstrip() for line in out.getvalue().splitlines()) + "\n"


def _shown(part: Heading | Paragraph | Bullets | Command | Table) -> RenderableType:
    match part:
        case Heading():
            return Text(part.text, "bold")
        case Paragraph():
            return Text(_wrapped(part.text, "", ""), STYLES.get(part.tone, ""))
        case Bullets():
            return Text("\n".join(_wrapped(item, "- ", "  ") for item in part.items))
        case Command(to_paste=True):
            return Text(f"    {part.short}")
        case Command():
            return Text(_wrapped(part.short, "    ", "    "))
        case Table() if _grouped_by_metric(part) and part.width() > WIDTH:
            return Group(*_by_metric(part))
        case Table():
            return _table(part)


def _wrapped(text: str, first: str, later: str) -> str:
    return textwrap.fill(
        text, WIDTH, initial_indent=first, subsequent_indent=later, break_on_hyphens=False
    )


def _grouped_by_metric(table: Table) -> bool:
    return table.headers[0] == "metric" and not any(
        row[0] for group in table.groups for row in group[1:]
    )


def _by_metric(table: Table) -> Iterator[RenderableType]:
    """Makes room: each metric's name goes above its rows."""
    runs = groupby(table.groups, lambda group: str(group[0][0]))
    for number, (metric, groups) in enumerate(runs):
        yield Text(f"\n {metric}" if number else f" {metric}", "bold")
        rest = [[row[1:] for row in group] for group in groups]
        yield _table(Table(table.headers[1:], table.figures[1:], rest))


def _table(table: Table) -> rich_table.Table:
    made = rich_table.Table(
        box=RULE_UNDER_HEADER, show_edge=False, padding=(0, 0, 0, 1), header_style=""
    )
    for header, width, figures in zip(table.headers, table.widths(), table.figures, strict=True):
        names = width <= {"arm": LONGEST_NAME, "choice": LONGEST_CHOICE}.get(header, -1)
        whole = names or (figures and len(header) <= LONGEST_NAME)
        made.add_column(
            Text(header), justify="right" if figures else "left", overflow="fold", no_wrap=whole
        )
    spaced = any(len(group) > 1 for group in table.groups)
    for number, group in enumerate(table.groups):
        if number and spaced:
            made.add_row()
        for row in group:
            made.add_row(*map(_cell, row))
    return made


def _cell(cell: str | Verdict) -> Text:
    if isinstance(cell, str):
        return Text(cell)
    return Text.assemble((cell.word, STYLES.get(cell.tone or cell.word, "")), cell.tail)
