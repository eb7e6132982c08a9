"""A tool's own table, also after a spreadsheet has saved it in its way."""

from heptare.inputs.source import Source
from heptare.inputs.table.cells import find_layout, read_columns
from heptare.inputs.table.rows import run_rows

TOP_CHARS = 16384


def tool_rows(source: Source, *names: str) -> list[dict[str, str]] | None:
    """The rows by their headers in lower case, if it has these columns."""
    top = source.text[:TOP_CHARS].lower().replace(" ", "")
    layout = all(name in top for name in names) and not source.is_json and find_layout(source.text)
    if not layout:
        return None
    keys = [header.text.lower().replace(" ", "") for header in layout.headers]
    if "arm" in keys or not set(names) <= set(keys):
        return None
    columns = [column.read(str) for column in run_rows(read_columns(source, layout), layout)]
    return [dict(zip(keys, row, strict=True)) for row in zip(*columns, strict=True)]
