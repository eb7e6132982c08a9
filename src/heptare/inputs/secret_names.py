"""Hides the secrets in names. A log names an arm by its command, which may hold a password."""

from collections import Counter
from dataclasses import replace

import pandas as pd

from heptare.core.redaction import REDACTOR
from heptare.inputs.measurements import Measurements


def without_secrets(measurements: Measurements) -> Measurements:
    trials = measurements.trials
    names = {column: _hidden(trials[column]) for column in ("arm", "workload", "failure")}
    notes = [replace(note, text=REDACTOR.text(note.text)) for note in measurements.notes]
    return replace(measurements, trials=trials.assign(**names), notes=notes)


def _hidden(names: "pd.Series[str]") -> pd.Series:
    """Two names that differ only in what is hidden get numbers, so that they are not pooled."""
    seen: Counter[str] = Counter()
    shown = []
    for name in map(REDACTOR.text, names.cat.categories):
        seen[name] += 1
        shown.append(name if seen[name] == 1 else f"{name} #{seen[name]}")
    return names.cat.rename_categories(shown)
