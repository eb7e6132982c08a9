"""From a result to text, one file per format."""

from collections.abc import Callable
from typing import TextIO

from heptare.analysis.result import Result
from heptare.report import csv, json, terminal

WRITERS: dict[str, Callable[[Result, TextIO], None]] = {
    "table": terminal.write,
    "csv": csv.write,
    "json": json.write,
}
