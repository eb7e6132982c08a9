"""Headings and tables."""

from collections.abc import Iterable
from typing import Any

from rich import box
from rich.table import Table
from rich.text import Text

WIDTH = 100
RULE_UNDER_HEADER = box.Box("    \n    \n -- \n    \n    \n    \n    \n    \n", ascii=True)

Cells = list[str | Text]
Row = dict[Any, Any]  # of the overhead table


def section(heading: str, text: str) -> Text:
    return Text.assemble((heading, "bold"), "\n", text)


def table(headers: list[str], rows: Iterable[Cells]) -> Table:
    """A header that starts with ">" stands over figures, which are never wrapped or cut."""
    made = Table(box=RULE_UNDER_HEADER, show_edge=False, padding=(0, 0, 0, 1), header_style="")
    for header in headers:
        figures = header.startswith(">")
        justify: Any = "right" if figures else "left"
        made.add_column(header.lstrip(">"), justify=justify, overflow="fold", no_wrap=figures)
    for row in rows:
        made.add_row(*row)
    return made
