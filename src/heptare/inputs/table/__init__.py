"""CSV and its kin, as people save and type them: one row per run, or one column per arm."""

import numpy as np
import pandas as pd

from heptare.inputs.files import printable
from heptare.inputs.limits import check_trial_count
from heptare.inputs.measurements import TRIAL_COLUMNS, constant_column, text_column
from heptare.inputs.metrics import WALL, metric_named
from heptare.inputs.source import Source
from heptare.inputs.table.columns import Values, find_columns
from heptare.inputs.table.labels import labels_of
from heptare.inputs.table.layout import Layout, find_layout, first_line, matching, read_cells
from heptare.inputs.table.numbers import FAILED, BadNumberError, Numbers
from heptare.inputs.table.rows import copies_averaged, run_rows
from heptare.node.messages import count

NEVER_ROUNDED_TO_0_S = 5  # beside longer runs, a 0 stands for one that failed


def read(source: Source) -> pd.DataFrame | None:
    layout = None if source.is_json else find_layout(source.text)
    if not layout or (source.in_folder and layout.is_guess):
        return None
    cells = read_cells(source, layout)
    known = [at for at, header in enumerate(layout.headers) if header.label]
    cells = run_rows(source, cells, layout, known)
    if cells.empty:
        return pd.DataFrame()
    cells = pd.DataFrame({at: cells[at].cat.remove_unused_categories() for at in cells})
    columns = find_columns(source, layout.headers, cells)
    if not columns.values:
        return None
    named = {k: cells[at].rename(layout.headers[at].text) for k, at in columns.labels.items()}
    labels = labels_of(source, named, cells.index)
    labels["order"] = _order(labels)
    texts = (text for each in columns.values for text in cells[each.at].cat.categories.tolist())
    numbers = Numbers(source, layout.separator, texts)
    values = [_values(source, layout, cells[each.at], each, numbers) for each in columns.values]
    shape = _wide if columns.values[0].arm else _long
    runs = shape(source, labels, cells, dict(zip(columns.values, values, strict=True)))
    metrics = list(dict.fromkeys(each.metric for each in columns.values))
    if (
        WALL in runs
        and (zero := (runs[WALL] == 0) & (runs["failure"] == "")).any()
        and runs.loc[runs[WALL] > 0, WALL].min() > NEVER_ROUNDED_TO_0_S
    ):
        runs["failure"] = text_column(np.where(zero, "its time is 0", runs["failure"]))
    trials = copies_averaged(source, runs, metrics, columns.unused)
    return trials[[name for name in trials if name in TRIAL_COLUMNS or name in metrics]]


def _order(labels: pd.DataFrame) -> "pd.Series[float]":
    """Rounds count up in time. Else the rows are taken to."""
    if "round" in labels and all(name.isdecimal() for name in labels["round"].cat.categories):
        return labels["round"].astype(float)
    return labels.index.to_series().astype(float)


def _values(
    source: Source, layout: Layout, column: "pd.Series[str]", spec: Values, numbers: Numbers
) -> "pd.Series[float]":
    ending = "s" if spec.metric == WALL else spec.unit.ending
    values = []
    for text in column.cat.categories.tolist():
        try:
            values.append(numbers.value(text, spec.unit, ending))
        except BadNumberError as error:
            cause = f'{text!r:.40} under "{layout.headers[spec.at].text}" {error}'
            raise source.error(cause, error.fix, first_line(column == text)) from error
    return pd.Series(np.array(values)[column.cat.codes], column.index)


def _long(
    source: Source, labels: pd.DataFrame, cells: pd.DataFrame, values: dict[Values, pd.Series]
) -> pd.DataFrame:
    """A run with no timing has failed, or was lost: either way it counts against its arm."""
    timings = [v for spec, v in values.items() if (m := metric_named(spec.metric)) and m.better]
    wall = [v for spec, v in values.items() if spec.metric == WALL]
    missing = pd.concat(wall or timings, axis=1).isna().all(axis=1) & (labels["failure"] == "")
    if missing.any():
        labels["failure"] = text_column(np.where(missing, "its row has no time", labels["failure"]))
    return labels.assign(**{spec.metric: column for spec, column in values.items()})


def _wide(
    source: Source, labels: pd.DataFrame, cells: pd.DataFrame, values: dict[Values, pd.Series]
) -> pd.DataFrame:
    """Papers leave a cell empty for what was not measured."""
    check_trial_count(len(values) * len(labels), source.path)
    arms = []
    for spec, column in values.items():
        failed = matching(cells[spec.at], FAILED.pattern)
        own = labels.assign(
            arm=constant_column(printable(str(spec.arm)), len(labels)),
            failure=np.where(failed, "its cell says that it failed", labels["failure"]),
            **{spec.metric: column},
        )
        arms.append(own[column.notna() | failed])
    runs = pd.concat(arms, ignore_index=True)
    if empty := len(values) * len(labels) - len(runs):
        advice = 'Write "failed" for a run that failed.'
        source.note("skipped", f"{count(empty, 'empty cell')} taken as not measured", advice)
    return runs.assign(arm=text_column(runs["arm"]), failure=text_column(runs["failure"]))
