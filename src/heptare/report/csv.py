"""The table as CSV."""

from heptare.analysis.result import Result
from heptare.report.summary import Summary

USERS_TEXT = ("workload", "metric", "kernel", "arm", "versus", "campaign", "node", "node_type")


def as_text(cell: str) -> str:
    """A spreadsheet would take these first characters for the start of a formula."""
    return f"'{cell}" if cell.startswith(("=", "+", "-", "@")) else cell


def render(result: Result | Summary) -> str:
    texts = {name: result.table[name].map(as_text) for name in USERS_TEXT if name in result.table}
    table = result.table.assign(**texts)
    return table.to_csv(index=False, float_format="%.10g", lineterminator="\n")
