"""From a result to a file's content, one module per format."""

import importlib
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from heptare.analysis.result import Result
    from heptare.report.summary import Summary


class Format(NamedTuple):
    # The module has a function `render`. It is imported late, so that --help needs no pandas.
    module: str
    endings: list[str]  # of the files that --output writes in this format
    for_programs: bool = False  # Warnings and notes then also go to standard error.


FORMATS = {
    "table": Format("terminal", ["txt"]),
    "csv": Format("csv", ["csv"], for_programs=True),
    "json": Format("json", ["json"], for_programs=True),
    "jsonl": Format("jsonl", ["jsonl", "ndjson"], for_programs=True),
    "prometheus": Format("prometheus", ["prom"], for_programs=True),
    "md": Format("markdown", ["md", "markdown"]),
    "latex": Format("latex", ["tex"]),
    "html": Format("html", ["html", "htm"]),
    "pdf": Format("pdf", ["pdf"]),
    "root": Format("root", ["root"], for_programs=True),
}


def format_for(ending: str) -> str | None:
    return next((name for name, form in FORMATS.items() if ending.lower() in form.endings), None)


def render(result: "Result | Summary", form: str) -> bytes:
    module = importlib.import_module(f"{__name__}.{FORMATS[form].module}")
    content: str | bytes = module.render(result)
    return content if isinstance(content, bytes) else content.encode(errors="replace")
