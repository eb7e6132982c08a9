"""The table as CSV."""

from typing import TextIO

from heptare.analysis.result import Result

USERS_TEXT = ("workload", "kernel", "arm", "versus")


def as_text(cell: str) -> str:
    """A spreadsheet would take these first characters for the start of a formula."""
    return f"'{cell}" if cell.startswith(("=", "+", "-", "@")) else cell


def write(result: Result, out: TextIO) -> None:
    table = result.table.assign(**{name: result.table[name].map(as_text) for name in USERS_TEXT})
    table.to_csv(out, index=False, float_format="%.10g", lineterminator="\n")
