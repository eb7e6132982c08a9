"""From a result to a file's content, one module per format."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from heptare.analysis.result import Result
    from heptare.report.summary import Summary

# Each format's module, which has a function `render`, and the endings of its files.
FORMATS = {
    "table": ("terminal", "txt"),
    "csv": ("csv", "csv"),
    "json": ("json", "json"),
    "md": ("markdown", "md markdown"),
    "latex": ("latex", "tex"),
    "html": ("html", "html htm"),
    "root": ("root", "root"),
}


def format_for(ending: str) -> str:
    matching = (name for name, (_, own) in FORMATS.items() if ending.lower() in own.split())
    return next(matching, "table")


def render(result: "Result | Summary", form: str) -> bytes:
    content: str | bytes = importlib.import_module(f"{__name__}.{FORMATS[form][0]}").render(result)
    return content if isinstance(content, bytes) else content.encode(errors="replace")
