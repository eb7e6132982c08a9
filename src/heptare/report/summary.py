"""A report on something other than trials, in a form that every format can write."""

from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from heptare.inputs.measurements import Note
from heptare.report.document import Part


@dataclass(frozen=True)
class Summary:
    parts: list[Part]
    table: pd.DataFrame
    notes: list[Note]
    inputs: list[str]
    data: dict[str, Any] = field(default_factory=dict)  # further keys of the JSON
    trees: dict[str, pd.DataFrame] = field(default_factory=dict)  # further TTrees
    warnings: list[Note] = field(default_factory=list)
    measured_at: dict[str, float] = field(default_factory=dict)  # by workload; seconds since 1970
