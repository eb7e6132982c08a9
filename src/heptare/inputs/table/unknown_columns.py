"""Shows that a column which heptare does not know is harmless, or asks what it is.

A column that goes with the times may hide failed runs or other work, so it stops the analysis. One
that only goes with the arms leaves the figures as they are, and withholds `within`.
"""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from heptare.core.errors import InputError
from heptare.core.messages import listed
from heptare.inputs.doubts import Doubt
from heptare.inputs.files import printable
from heptare.inputs.measurements import Note
from heptare.inputs.source import UNKNOWN
from heptare.inputs.table.cells import NOT_A_RUN
from heptare.inputs.table.choices import IGNORE, option
from heptare.inputs.table.headers import CONDITIONS, SECTION, header_of
from heptare.inputs.table.numbers import FAILED
from heptare.inputs.table.repeated_rows import first_metric

LEVEL = 0.001
MIN_EFFECT = 0.001  # of the time, as a standard deviation
MAX_NUMERIC_GROUPS = 4  # With more values than this, a number is taken as a quantity.
SUMMARY_WORD = re.compile(r"(?i)mean|average|avg|median|total|sum|std?(ev|dev)?|sd")
# These may differ between the arms, since they describe them.
DESCRIBING = re.compile(
    r"(^|_)(image|version|command|cmd|options|flags|runtime|engine|container|isolation|name|label"
    r"|notes?|comments?|remarks?|description|log|file|path|workdir|user|account|author"
    r"|section)(_|$)"
)


def notes_on_columns(rows: pd.DataFrame, metrics: list[str]) -> Iterator[Note]:
    """`rows` are those of all tables, with the `path` and `line` of each."""
    harmless = []
    for column in (str(name) for name in rows if str(name).startswith(UNKNOWN)):
        name = column.removeprefix(UNKNOWN)
        has_it = rows[column].notna()
        valid = rows[has_it & (rows["failure"] == "")]
        if valid.empty or _is_harmless(name, valid, metrics):
            harmless.append(f'"{name}"')
            continue
        yield Note(
            Doubt.UNKNOWN_COLUMN,
            f'{valid["path"].iloc[0]}: the column "{name}" differs between the arms, and may be '
            "why their times agree or differ.",
            f"Say what it is: {_options(name, 'workload', 'node')}.",
            about=has_it.to_numpy(),
        )
    if harmless:
        yield Note("skipped", f"Columns that do not bear on the times: {listed(harmless)}.")


def _is_harmless(name: str, rows: pd.DataFrame, metrics: list[str]) -> bool:
    texts = rows[UNKNOWN + name].astype(object)
    _check_words(name, rows, texts)
    conditions = _groups(rows, CONDITIONS)
    if texts.groupby(conditions).nunique().max() == 1:
        if "node" in rows and _sorts_the_nodes(texts, rows, metrics):
            raise _question(name, rows, "is not known, and goes with the nodes' times")
        return True

    numbers = pd.to_numeric(texts.str.replace(",", "."), errors="coerce")
    is_quantity = numbers.notna().all() and texts.nunique() > MAX_NUMERIC_GROUPS
    cells = _groups(rows, [*CONDITIONS, "arm"])
    follows_arm = texts.groupby(cells).nunique().max() == 1
    is_described = bool(DESCRIBING.search(header_of(name).stem))
    if follows_arm and numbers.notna().all() and not is_described:
        raise _question(name, rows, "is not known, and has another number in each arm")
    if _goes_with(_log_times(rows, metrics), numbers if is_quantity else texts, cells, MIN_EFFECT):
        raise _question(name, rows, "is not known, and goes with the times")
    if is_described:
        return True
    if is_quantity:
        return not _goes_with(numbers, rows["arm"].astype(object), conditions, 0)
    if texts.is_unique and not follows_arm:
        return True  # It names the runs.
    return bool((rows["arm"].groupby(texts).nunique() == rows["arm"].nunique()).all())


def _sorts_the_nodes(texts: pd.Series, rows: pd.DataFrame, metrics: list[str]) -> bool:
    """Whether nodes that share a value are alike in their speed, or in what an arm costs them."""
    log_times = _log_times(rows, metrics)
    log_ratios = log_times - log_times.groupby(_groups(rows, CONDITIONS)).transform("mean")
    cells = _groups(rows, [name for name in (*CONDITIONS, "arm") if name != "node"])
    on_node = _groups(rows, [*CONDITIONS, "arm"])
    text, cell = texts.groupby(on_node).first().astype(object), cells.groupby(on_node).first()
    return any(
        _goes_with(values.groupby(on_node).mean(), text, cell, MIN_EFFECT)
        for values in (log_times, log_ratios)
    )


def _check_words(name: str, rows: pd.DataFrame, texts: pd.Series) -> None:
    def refusal(text: str, cause: str, fix: str) -> InputError:
        row = rows[texts == text].iloc[0]
        return InputError(f"{row['path']}, line {row['line']}: {cause}", fix)

    for text in texts.unique():
        if FAILED.search(text) and "/" not in text:  # A path may have any word in it.
            cause = f'{text!r:.40} under "{name}" may mean that the run failed'
            fix = f"say what the column is: {_options(name, 'status', 'failure')}"
            raise refusal(text, cause, fix)
    if texts.nunique() > 1 and (totals := list(filter(SUMMARY_WORD.fullmatch, texts.unique()))):
        cause = f'"{totals[0]}" under "{name}" may mean that the row sums up others'
        raise refusal(totals[0], cause, f"{NOT_A_RUN}; else pass {_options(name)}")


def _groups(rows: pd.DataFrame, columns: list[str]) -> "pd.Series[int]":
    return rows.groupby([name for name in (*columns, "scope") if name in rows]).ngroup()


def _log_times(rows: pd.DataFrame, metrics: list[str]) -> "pd.Series[float]":
    values = first_metric(rows, metrics)
    return pd.Series(np.log(values.where(values > 0)), rows.index)


def _goes_with(values: pd.Series, other: pd.Series, cells: pd.Series, min_effect: float) -> bool:
    """An F-test within the cells: of a line if `other` is a number, else of its groups' means."""
    known = values.notna()
    values, other, cells = values[known], other[known], cells[known]
    residuals = values - values.groupby(cells).transform("mean")
    if other.dtype == object:
        groups = residuals.groupby([cells, other])
        fitted, fitted_terms = groups.transform("mean"), groups.ngroups - cells.nunique()
    else:
        x = other - other.groupby(cells).transform("mean")
        fitted, fitted_terms = x * (x @ residuals) / max(x @ x, 1e-300), 1
    freedom = len(values) - cells.nunique() - fitted_terms
    explained, left = fitted @ fitted, (residuals - fitted) @ (residuals - fitted)
    if min(fitted_terms, freedom) < 1 or explained <= len(values) * min_effect**2:
        return False
    ratio = explained / fitted_terms / max(left / freedom, 1e-12 * explained)
    return bool(fdtrc(fitted_terms, freedom, ratio) < LEVEL)


def _question(name: str, rows: pd.DataFrame, what: str) -> InputError:
    if name == SECTION:
        cause = "headers or comments divide it into sections, and their times differ"
        fix = f"say what they are: {_options(name, 'workload', 'kernel')}"
        return InputError(f"{rows['path'].iloc[0]}: {cause}", fix)
    return InputError(
        f'{rows["path"].iloc[0]}: the column "{printable(name)}" {what}',
        f"say what it is: {_options(name, 'workload', 'status')}. It may also mean kernel, "
        "release, node, node_type, slots or size",
    )


def _options(name: str, *meanings: str) -> str:
    return ", or ".join(option(name, meaning) for meaning in (*meanings, IGNORE))
