"""The table for people, within 100 columns."""

import textwrap
from collections.abc import Iterator
from typing import TextIO

from rich.console import Console, RenderableType
from rich.text import Text

from heptare.analysis.notes import Note
from heptare.analysis.result import Result
from heptare.report.terminal import arms, costs, overheads
from heptare.report.terminal.layout import WIDTH, section


def write(result: Result, out: TextIO) -> None:
    console = Console(file=out, width=WIDTH, highlight=False, markup=False, emoji=False)
    with console.capture() as captured:
        for part in _parts(result):
            console.print(part)
            console.print()
    out.write("\n".join(line.rstrip() for line in captured.get().rstrip().splitlines()) + "\n")


def _parts(result: Result) -> Iterator[RenderableType]:
    yield from (Text(_wrapped(n, "WARNING: "), "bold red") for n in result.notes if n.first)
    for workload in result.measurements.campaign.workloads:
        rows = result.table[result.table["workload"] == workload.name]
        if not rows.empty:
            yield from overheads.parts(result, workload, rows)
            yield from costs.parts(result, rows)
    if not result.table.empty:
        yield from arms.parts(result)
    if later := [_wrapped(note, "- ") for note in result.notes if not note.first]:
        yield section("Notes", "\n".join(later))


def _wrapped(note: Note, lead: str) -> str:
    text = f"{lead}{note.text} {note.advice}"
    return textwrap.fill(text, WIDTH, subsequent_indent="  ", break_on_hyphens=False)
