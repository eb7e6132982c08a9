"""`heptare.load` and `heptare.overhead`: what `heptare analyze` gives, as DataFrames."""

import logging
import math
import numbers
import os
from collections.abc import Mapping, Sequence
from typing import Literal, get_args

import pandas as pd

from heptare.analysis.result import analyze
from heptare.analysis.setting import By, Choices, Compare
from heptare.core.errors import InputError
from heptare.inputs import frames
from heptare.inputs.files import parse_input
from heptare.inputs.measurements import Measurements, Note
from heptare.inputs.reading import read_inputs
from heptare.production.real_jobs import REAL_JOB_COLUMNS, RealJobs, read_real_jobs
from heptare.production.result import analyze_real_jobs

PathLike = str | os.PathLike[str]
Mark = Literal[".", ","]

log = logging.getLogger("heptare")


def load(
    *inputs: PathLike | Sequence[PathLike],
    decimal: Mark | None = None,
    columns: Mapping[str, str] | None = None,
) -> pd.DataFrame:
    """One row per trial, invalid ones included, from whatever `heptare analyze` reads.

    The scheduler plugins' records give one row per job.
    An input may be "NAME=FILE". `decimal` settles numbers such as 4,406, and `columns` says what
    a table's columns mean, as --column does. Notes on the input are logged, and kept in
    `attrs["notes"]`. Input that cannot be used raises `heptare.InputError`.
    """
    measurements = _read(inputs, decimal, columns, by_input=False)
    trials = (
        measurements.table if isinstance(measurements, RealJobs) else frames.as_frame(measurements)
    )
    trials.attrs["notes"] = _told(measurements.notes)
    return trials


def overhead(
    *inputs: pd.DataFrame | PathLike | Sequence[PathLike],
    baseline: str | None = None,
    budget_pct: float | None = None,
    compare: Compare = "arm",
    by: By | None = None,
    job_hours: float | None = None,
    baseline_kernel: str | None = None,
    decimal: Mark | None = None,
    columns: Mapping[str, str] | None = None,
) -> pd.DataFrame:
    """The table of `heptare analyze --format csv`, whose options these are.

    Takes what `load` takes, or DataFrames: some or all of `load`'s rows, or columns as in a CSV.
    Warnings are logged and kept in `attrs["warnings"]`, and notes in `attrs["notes"]`.
    """
    _check_among("compare", compare, get_args(Compare))
    _check_among("by", by, (None, *get_args(By)))
    for name, value in (("budget_pct", budget_pct), ("job_hours", job_hours)):
        if value is not None and not (
            isinstance(value, numbers.Real) and 0 < float(value) < math.inf
        ):
            raise InputError(f"{name} cannot be {value!r}", "give a number above 0")
    by_input = compare == "campaign"
    given = [item for item in inputs if isinstance(item, pd.DataFrame)]
    paths = [item for item in inputs if not isinstance(item, pd.DataFrame)]
    if given and paths:
        raise InputError("DataFrames and paths are mixed", "pass the paths to heptare.load first")
    choices = Choices(
        baseline=baseline,
        budget_pct=budget_pct,
        compare=compare,
        by=by,
        job_hours=job_hours,
        baseline_kernel=baseline_kernel,
    )
    measurements = (
        _from_frames(given, columns, by_input=by_input)
        if given
        else _read(paths, decimal, columns, by_input=by_input)
    )
    if isinstance(measurements, RealJobs):
        of_jobs = analyze_real_jobs(measurements, choices)
        of_jobs.table.attrs = {"warnings": [], "notes": _told(of_jobs.notes)}
        return of_jobs.table
    if measurements.trials.empty:
        raise InputError("there are no trials", "check the input, and any filter on it")
    _told(measurements.notes)
    result = analyze(measurements, choices)
    result.table.attrs = {
        "warnings": _told(result.warnings),
        "notes": [note.plain() for note in result.notes],
    }
    return result.table


def _from_frames(
    given: list[pd.DataFrame], columns: Mapping[str, str] | None, *, by_input: bool
) -> Measurements | RealJobs:
    if not all(set(frame) >= REAL_JOB_COLUMNS for frame in given):
        return frames.read_frames(given, columns, by_input=by_input)
    if (jobs := pd.concat(given, ignore_index=True)).empty:
        raise InputError("there are no jobs", "check the input, and any filter on it")
    return RealJobs(jobs)


def _read(
    inputs: Sequence[PathLike | Sequence[PathLike]],
    decimal: Mark | None,
    columns: Mapping[str, str] | None,
    *,
    by_input: bool,
) -> Measurements | RealJobs:
    _check_among("decimal", decimal, (None, *get_args(Mark)))
    paths: list[PathLike] = []
    for item in inputs:
        paths += [item] if isinstance(item, str | os.PathLike) else item
    if not paths:
        raise InputError("there is no input", "name a campaign, a file or a folder")
    given = list(map(parse_input, paths))
    return read_real_jobs(given) or read_inputs(given, decimal, columns, by_input=by_input)


def _check_among(name: str, value: object, allowed: tuple[object, ...]) -> None:
    if value not in allowed:
        raise InputError(
            f"{name} cannot be {value!r}", f"use one of {', '.join(map(repr, allowed))}"
        )


def _told(notes: list[Note]) -> list[dict[str, str]]:
    for note in notes:
        log.warning("%s", note)
    return [note.plain() for note in notes]
