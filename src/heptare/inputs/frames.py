"""Trials as a DataFrame in a user's hands, and back."""

from collections.abc import Mapping
from dataclasses import asdict, fields, replace
from pathlib import Path

import pandas as pd

from heptare.core.errors import InputError
from heptare.core.spec import NodeType
from heptare.inputs.measurements import (
    TRIAL_COLUMNS,
    Design,
    Measurements,
    as_trials,
    constant_column,
)
from heptare.inputs.merging import merged
from heptare.inputs.metrics import Metric, metric_named
from heptare.inputs.recognition import read_runs
from heptare.inputs.runs import Runs, measurements_of
from heptare.inputs.source import Source
from heptare.inputs.table.choices import ColumnChoices

FIRST = ["workload", "kernel", "arm", "slots", "round", "node", "failure"]
# Without these, rounds of different inputs would be paired, or a trial taken for a valid one.
OURS = {"arm", "failure", "series", "load"}
# Users save their DataFrames, so a field of `Design` keeps its first name in `attrs`.
STORED_KEYS = {"scheduler_started": "apart"}


def as_frame(measurements: Measurements) -> pd.DataFrame:
    """`attrs` carries the plan's choices, as plain data that any file format can store."""
    trials, metrics = measurements.trials, measurements.metrics
    frame = trials[[*FIRST, *metrics, *(name for name in TRIAL_COLUMNS if name not in FIRST)]]
    frame = frame.astype({n: str for n, blank in TRIAL_COLUMNS.items() if isinstance(blank, str)})
    frame.loc[frame["failure"] != "", list(metrics)] = float("nan")
    design = asdict(measurements.design)
    frame.attrs = {
        "design": {STORED_KEYS.get(name, name): value for name, value in design.items()},
        "metrics": {name: asdict(metric) for name, metric in metrics.items()},
    }
    return frame


def read_frames(
    frames: list[pd.DataFrame], columns: Mapping[str, str] | None, *, by_input: bool
) -> Measurements:
    parts, choices = [], ColumnChoices(columns)
    for number, frame in enumerate(frames, 1):
        label = f"DataFrame {number}"
        part = (
            _loaded(frame, label)
            if set(frame) >= OURS
            else _as_table(frame, label, choices, by_input=by_input)
        )
        if by_input and len(frames) > 1:
            part = replace(
                part, trials=part.trials.assign(input=constant_column(label, len(part.trials)))
            )
        parts.append(part)
    choices.check_all_used()
    return merged(parts, by_input=by_input)


def _loaded(frame: pd.DataFrame, label: str) -> Measurements:
    known = {name: Metric(**kind) for name, kind in frame.attrs.get("metrics", {}).items()}
    metrics = {
        str(name): metric
        for name in frame
        if name not in TRIAL_COLUMNS and (metric := known.get(name) or metric_named(str(name)))
    }
    try:
        trials = as_trials(
            frame[[name for name in frame if name in TRIAL_COLUMNS or name in metrics]]
        )
    except (ValueError, TypeError) as error:
        raise InputError(f"{label}: {error}", "keep slots and the metrics numbers") from error
    given = frame.attrs.get("design", {})
    keys = {field.name: STORED_KEYS.get(field.name, field.name) for field in fields(Design)}
    design = Design(**{name: given[key] for name, key in keys.items() if key in given})
    kept = set(trials["arm"].unique())
    design = replace(
        design,
        arms=[arm for arm in design.arms if arm in kept],
        baseline=design.baseline if design.baseline in kept else None,
        fleet=[NodeType(**node_type) for node_type in given.get("fleet", [])],
    )
    return Measurements(trials, metrics, design)


def _as_table(
    frame: pd.DataFrame, label: str, choices: ColumnChoices, *, by_input: bool
) -> Measurements:
    """Reads the frame by the rules of a CSV file, so that both give the same trials."""
    frame = frame.apply(
        lambda column: column.dt.total_seconds() if column.dtype.kind == "m" else column
    )
    source = Source(
        Path(label), frame.to_csv(index=any(frame.index.names)), decimal=".", columns=choices
    )
    runs = Runs(source=source, input=label, unnamed=label, found=read_runs(source))
    return measurements_of([runs], by_input=by_input)
