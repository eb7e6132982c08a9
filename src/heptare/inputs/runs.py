"""From the runs that the readers found in files to trials: names arms, and counts each run once."""

import os
import unicodedata
from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from heptare.core.errors import InputError
from heptare.core.messages import listed
from heptare.inputs.files import printable
from heptare.inputs.logs.run import Run
from heptare.inputs.logs.together import reconciled
from heptare.inputs.measurements import (
    TRIAL_COLUMNS,
    Measurements,
    Note,
    as_trials,
    joined,
    with_doubts,
)
from heptare.inputs.metrics import metric_named
from heptare.inputs.source import Source
from heptare.inputs.table.numbers import MAX_VALUE
from heptare.inputs.table.reader import Arrays, TableRuns
from heptare.inputs.table.trials import trials_of
from heptare.plan.values import MAX_SLOTS

LABELS = ("arm", "workload", "node", "node_type", "failure")  # the texts that come from a log


@dataclass(frozen=True, kw_only=True)
class Runs:
    """What a reader found in one file, or in one sheet of a workbook."""

    source: Source
    input: str
    unnamed: str  # the arm, if neither the file nor the user names one
    found: list[Run] | TableRuns
    labels: dict[str, Any] = field(default_factory=dict)  # for all of its runs

    @property
    def lacks_arm(self) -> bool:
        if "arm" in self.labels:
            return False
        if isinstance(self.found, TableRuns):
            return "arm" not in self.found.columns
        return not all(run.arm for run in self.found)


def measurements_of(files: list[Runs], *, by_input: bool) -> Measurements:
    parts: list[pd.DataFrame] = []
    notes = _notes_of(files)
    tables = [
        _table_rows(file, file.found, by_input=by_input)
        for file in files
        if isinstance(file.found, TableRuns)
    ]
    if tables:
        trials, of_tables = trials_of(tables)
        parts.append(trials)
        notes += of_tables
    logs: dict[Hashable, list[list[Run]]] = {}
    for file in files:
        if not isinstance(file.found, TableRuns):
            runs = _named(file, file.found)
            logs.setdefault((file.input if by_input else None, file.source.name), []).append(runs)
    if logs:
        runs, of_logs = reconciled(logs)
        trials = as_trials([_row(run, place) for place, run in enumerate(runs)])
        parts.append(with_doubts(trials, of_logs))
        notes += of_logs
    trials = joined(parts)
    metrics = {
        name: metric
        for name in trials.columns
        if name not in TRIAL_COLUMNS and (metric := metric_named(name))
    }
    nameless = [file.unnamed for file in files if file.lacks_arm and not file.source.name]
    if nameless and not by_input:
        text = f"Where a file names no arm, its own name is the arm: {listed(nameless)}."
        notes.append(Note("unnamed", text, "NAME=FILE or NAME=FOLDER gives another."))
    return Measurements(trials, metrics, notes=notes)


def _notes_of(files: list[Runs]) -> list[Note]:
    """What many files say alike is said once."""
    paths: dict[Note, list[str]] = {}
    for file in files:
        path = printable(os.fspath(file.source.path))
        for note in file.source.notes:
            text = note.text.removeprefix(f"{file.source.path}: ")
            paths.setdefault(replace(note, text=text), []).extend(
                [path] if text != note.text else []
            )
    return [
        replace(note, text=f"{listed(dict.fromkeys(where), 3)}: {note.text}") if where else note
        for note, where in paths.items()
    ]


def _doubts(source: Source, arm: object) -> str:
    return " ".join(sorted({doubt for doubt, about in source.doubts if about in (None, arm)}))


def _table_rows(file: Runs, table: TableRuns, *, by_input: bool) -> Arrays:
    source, rows = file.source, dict(table.columns)
    arms = list(dict.fromkeys(rows.get("arm", ())))
    if source.name and len(arms) > 1:
        fix = f'leave out "{source.name}=" before it'
        raise InputError(f"{source.path} names its own arms: {listed(arms)}", fix)
    constants: dict[str, Any] = {
        "input": file.input,
        "scope": file.input if by_input else "",
        "path": printable(os.fspath(source.path)),
        "doubts": _doubts(source, None),
    }
    if source.name or not arms:
        constants["arm"] = source.name or file.unnamed
    for name, value in (constants | file.labels).items():
        rows[name] = np.broadcast_to(np.array(value, object), len(table))
    if any(arm for _, arm in source.doubts):
        rows["doubts"] = np.array([_doubts(source, arm) for arm in table.columns["arm"]], object)
    return rows


def _named(file: Runs, runs: list[Run]) -> list[Run]:
    """NAME= replaces a log's one name. Where it has several, they tell its workloads by_input."""
    several = len({run.arm for run in runs}) > 1
    named = []
    for run in runs:
        _check_numbers(file, run)
        labels: dict[str, Any] = {name: _as_name(getattr(run, name)) for name in LABELS}
        if file.source.name and several:
            labels["workload"] = labels["arm"]
        labels["arm"] = file.source.name or labels["arm"] or file.unnamed
        labels |= file.labels
        named.append(replace(run, **labels, input=file.input, doubts=_doubts(file.source, run.arm)))
    return named


def _as_name(label: object) -> str:
    """JSON may give a number for a name, and macOS writes an accent as a character of its own."""
    return unicodedata.normalize("NFC", printable(str(label))).strip()


def _check_numbers(file: Runs, run: Run) -> None:
    for name, value in {"slots": run.slots, **run.metrics}.items():
        least, most = (1, MAX_SLOTS) if name == "slots" else (0, MAX_VALUE)
        if value is not None and not (type(value) in (int, float) and least <= value <= most):
            raise InputError(
                f"{file.source.path}: a run's {name} is {value!r:.40}, which it cannot be",
                "name the file as its tool wrote it",
            )


def _row(run: Run, place: int) -> dict[str, object]:
    """Where a log gives no time of day, its runs are taken to stand in the order of time."""
    labels = {name: value for name, value in vars(run).items() if name in TRIAL_COLUMNS}
    return labels | run.metrics | {"order": place if run.order is None else run.order}
