"""From the runs that the readers found in files to trials: names arms, and counts each run once."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from heptare.inputs.files import printable
from heptare.inputs.measurements import (
    TRIAL_COLUMNS,
    Measurements,
    Note,
    as_trials,
    constant_column,
    joined,
    text_column,
)
from heptare.inputs.metrics import metric_named
from heptare.inputs.source import Run
from heptare.node.errors import InputError
from heptare.node.messages import count, listed
from heptare.plan.values import MAX_SLOTS

LARGEST = 1e18


@dataclass(frozen=True)
class Runs:
    path: Path
    input: str
    name: str | None  # from NAME=FILE
    unnamed: str  # the arm, if neither the file nor the user names one
    found: list[Run] | pd.DataFrame  # a log's, or a table's
    notes: list[Note]


def measurements_of(files: list[Runs], *, apart: bool) -> Measurements:
    tables, repeats = [], 0
    logged: list[Run] = []
    known: set[tuple[object, ...]] = set()
    series: Counter[tuple[object, ...]] = Counter()
    nameless = []
    for file in files:
        if isinstance(file.found, pd.DataFrame):
            tables.append(_from_table(file, file.found, series))
            lacks_arm = "arm" not in file.found
        else:
            lacks_arm = not all(run.get("arm") for run in file.found)
            for run in _named(file, file.found):
                # Two dumps of a scheduler's history overlap, and prmon writes two files for a run.
                identity = (run.pop("id", None), file.input * apart, file.name)
                if identity in known:
                    repeats += 1
                    continue
                known |= {identity} if identity[0] else set()
                logged.append({"order": len(logged), **run, "input": file.input})
        nameless += [file.unnamed] * (lacks_arm and not file.name and not apart)
    trials = joined([*tables, *([as_trials(logged)] if logged else [])])
    metrics = {
        name: m
        for name in trials.columns
        if name not in TRIAL_COLUMNS and (m := metric_named(name))
    }

    notes = list(dict.fromkeys(note for file in files for note in file.notes))
    if repeats:
        notes.append(Note("repeated", f"{count(repeats, 'run')} stood there twice: counted once."))
    if nameless:
        text = f"Where a file names no arm, its own name is the arm: {listed(nameless)}."
        notes.append(Note("unnamed", text, "NAME=FILE or NAME=FOLDER gives another."))
    return Measurements(trials, metrics, notes=notes)


def _named(file: Runs, runs: list[Run]) -> list[Run]:
    """NAME= replaces a log's one name. Where it has several, they tell its workloads apart."""
    several = len({run.get("arm") for run in runs}) > 1
    named = []
    for run in runs:
        own = {key: printable(v).strip() if isinstance(v, str) else v for key, v in run.items()}
        if file.name and several:
            own["workload"] = own.get("arm")
        own["arm"] = file.name or own.get("arm") or file.unnamed
        named.append(_checked(file, own))
    return named


def _checked(file: Runs, run: Run) -> Run:
    for key, value in run.items():
        if key == "slots" or (key not in TRIAL_COLUMNS and metric_named(key)):
            least, most = (1, MAX_SLOTS) if key == "slots" else (0, LARGEST)
            if value is not None and not (type(value) in (int, float) and least <= value <= most):
                raise InputError(
                    f"{file.path}: a run's {key} is {value!r:.40}, which it cannot be",
                    "name the file as its tool wrote it",
                )
    return run


def _from_table(
    file: Runs, table: pd.DataFrame, series: Counter[tuple[object, ...]]
) -> pd.DataFrame:
    """A file with several arms has rounds of its own. Files with one arm each share theirs."""
    arms = list(table["arm"].unique()) if "arm" in table else []
    if file.name and len(arms) > 1:
        raise InputError(
            f"{file.path} names its own arms: {listed(arms)}", f'leave out "{file.name}=" before it'
        )
    if file.name or not arms:
        table = table.assign(arm=constant_column(file.name or file.unnamed, len(table)))
    trials = as_trials(table)
    trials["input"] = constant_column(file.input, len(trials))
    if len(arms) > 1:
        trials["series"] = constant_column(str(file.path), len(trials))
    elif "round" in table:  # an arm's second file with a round 1 goes with the other arms' second
        cells = trials.groupby(["workload", "size", "kernel", "arm", "slots", "node", "round"])
        keys = [tuple(key) for key in cells.size().index.to_frame().to_numpy()]
        series.update(keys)
        trials["series"] = text_column(np.array([series[key] for key in keys])[cells.ngroup()])
    return trials
