"""From the rows of all tables to trials. All tables go together, since there may be thousands."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from heptare.core.errors import InputError
from heptare.core.messages import count, listed
from heptare.inputs.doubts import Doubt
from heptare.inputs.measurements import (
    TRIAL_COLUMNS,
    Note,
    as_trials,
    text_column,
    with_doubts,
)
from heptare.inputs.metrics import WALL, metric_named
from heptare.inputs.source import UNKNOWN
from heptare.inputs.table.headers import CONDITIONS
from heptare.inputs.table.reader import Arrays
from heptare.inputs.table.repeated_rows import copied_rows
from heptare.inputs.table.unknown_columns import notes_on_columns

# Rows that agree in all of these ran together, if they have a round or a trial.
OF_A_TRIAL = [*CONDITIONS, "arm", "boot", "round", "trial"]


def trials_of(tables: list[Arrays]) -> tuple[pd.DataFrame, list[Note]]:
    """Each table has the reader's columns, and `arm`, `input`, `path`, `scope` and `doubts`."""
    rows = _joined(tables)
    metrics = sorted(filter(_is_metric, rows.columns), key=WALL.__ne__)
    notes = []
    if (copied := copied_rows(rows, metrics)).any():
        paths = listed(rows.loc[copied, "path"].unique())
        text = f"{count(int(copied.sum()), 'run')} of {paths} stood in another table too."
        notes.append(Note("repeated", text, "Each counts once."))
        rows = rows[~copied].reset_index(drop=True)
    notes += notes_on_columns(rows, metrics)
    rows, of_copies = _with_copies_averaged(with_doubts(rows, notes), metrics)
    identical = list(_identical(rows, metrics))
    rows = with_doubts(rows, identical).assign(series=_series(rows))
    kept = [name for name in rows if name in TRIAL_COLUMNS or name in metrics]
    return as_trials(rows[kept]), [*notes, *of_copies, *identical]


def _is_metric(name: str) -> bool:
    return name not in TRIAL_COLUMNS and not name.startswith(UNKNOWN) and bool(metric_named(name))


def _joined(tables: list[Arrays]) -> pd.DataFrame:
    lengths = [len(table["line"]) for table in tables]
    columns: dict[str, Any] = {"table": np.repeat(np.arange(len(tables)), lengths)}
    for name in dict.fromkeys(name for table in tables for name in table):
        absent = np.nan if _is_metric(name) else TRIAL_COLUMNS.get(name, "")
        absent = None if name.startswith(UNKNOWN) else absent
        values = np.concatenate(
            [
                table[name] if name in table else np.full(length, absent, np.array([absent]).dtype)
                for table, length in zip(tables, lengths, strict=True)
            ]
        )
        if name.startswith(UNKNOWN):
            columns[name] = pd.Categorical(values)
        else:
            columns[name] = text_column(values) if values.dtype.kind in "OU" else values
    rows = pd.DataFrame(columns, copy=False)
    return rows.assign(order=_order(rows))


def _order(rows: pd.DataFrame) -> "pd.Series[float]":
    """Rounds count up in time. Where there are none, the rows are taken to do so."""
    last_lines = rows.groupby("table")["line"].max()
    by_row = (rows["line"] + rows["table"].map(last_lines.cumsum() - last_lines)).astype(float)
    if "round" not in rows:
        return by_row
    names = rows["round"].cat.categories
    numbers = np.array([float(name) if name.isdecimal() else np.nan for name in names])
    by_round = pd.Series(numbers[rows["round"].cat.codes], rows.index)
    return by_round.where(by_round.notna().groupby(rows["table"]).transform("all"), by_row)


def _is_numbered(rows: pd.DataFrame) -> "pd.Series[bool]":
    return (rows[[name for name in ("round", "trial") if name in rows]] != "").any(axis=1)


def _with_copies_averaged(
    rows: pd.DataFrame, metrics: list[str]
) -> tuple[pd.DataFrame, list[Note]]:
    numbered = _is_numbered(rows)
    if "copy" in rows and (loose := rows[~numbered & (rows["copy"] != "")])["copy"].nunique() > 1:
        cause = "its rows are single slots, and nothing says which of them ran together"
        raise InputError(f"{loose['path'].iloc[0]}: {cause}", 'add a column "round"')
    keys = [name for name in OF_A_TRIAL if name in rows]
    # Where a table begins again with its header, so may its numbers.
    rows = rows.assign(restart=0)
    if rows["part"].any():
        rows["restart"] = rows.groupby(["table", *keys])["part"].rank("dense").astype(int) - 1
    alone = -1 - rows.index.to_series()  # a number of a trial that no other row has
    trial = rows.groupby(["table", "restart", *keys], sort=False).ngroup().where(numbered, alone)
    if trial.is_unique:
        return rows, []

    # In a trial with more rows than slots, a row that stands there again is not another copy.
    slots = rows.get("slots", 1)
    overfull = trial.groupby(trial).transform("size") > slots
    again = overfull & rows.drop(columns=["line", "order"]).duplicated()
    # Only a round says that its rows ran together. Runs may be numbered anew each day.
    by_itself = overfull & (rows.get("round", "") == "") & (rows.get("copy", "") == "")
    by_itself &= slots == 1
    trial, overfull = trial.mask(by_itself, alone), overfull & ~by_itself
    rows, trial, overfull = rows[~again], trial[~again], overfull[~again]
    if trial.is_unique:
        text = f"{count(int(again.sum()), 'row')} stood there twice: counted once."
        return rows.reset_index(drop=True), [Note("repeated", text)] if again.any() else []
    _check_same_trial(rows[overfull], trial, keys)
    groups = rows.groupby(trial, sort=False)
    trials = rows[~trial.duplicated()].reset_index(drop=True)
    trials[[*metrics, "order"]] = groups[[*metrics, "order"]].mean().to_numpy()
    reasons = rows["failure"].astype(object).where(rows["failure"] != "")
    trials["failure"] = text_column(reasons.groupby(trial, sort=False).first())
    text = (
        f"Rows with the same {listed(keys)} are copies of one trial, so {len(rows)} rows are "
        f"averaged into {count(len(trials), 'trial')}."
    )
    return trials, [Note("copies", text)]


def _check_same_trial(rows: pd.DataFrame, trial: "pd.Series[int]", keys: list[str]) -> None:
    rows = rows[rows["copy"] == ""] if "copy" in rows else rows
    for name in (str(name) for name in rows if name == "identity" or str(name).startswith(UNKNOWN)):
        differs = rows[name].groupby(trial).transform("nunique") > 1
        if differs.any():
            row = rows[differs].iloc[0]
            what = "their IDs or dates" if name == "identity" else f'"{name.removeprefix(UNKNOWN)}"'
            raise InputError(
                f"{row['path']}, line {row['line']}: more rows than slots have the same "
                f"{listed(keys)}, and differ in {what}",
                'if they ran at once, give their number as "slots"; else give each its own round',
            )


def _identical(rows: pd.DataFrame, metrics: list[str]) -> Iterator[Note]:
    """Rows that nothing tells apart may be one run that was pasted twice."""
    names = [name for name in (*OF_A_TRIAL, "scope", "identity", *metrics) if name in rows]
    if _is_numbered(rows).all() and not rows["table"].any() and not rows["part"].any():
        return  # Those have been counted once.
    if (again := rows.duplicated(names) & (rows["failure"] == "")).any():
        first = rows[again].iloc[0]
        yield Note(
            Doubt.IDENTICAL_RUNS,
            f"Nothing tells {count(int(again.sum()), 'run')} from an earlier one, such as that in "
            f"{first['path']}, line {first['line']}.",
            "They count, but an arm is within only if it is so without them too. A column run "
            "tells them apart.",
            about=again.to_numpy(),
        )


def _series(rows: pd.DataFrame) -> "pd.Categorical[str]":
    """A table with several arms has rounds of its own. Tables with one arm each share theirs:
    an arm's second table with a round 1 goes with the other arms' second."""
    has_several = rows["arm"].cat.codes.groupby(rows["table"]).transform("nunique") > 1
    if has_several.all() and not rows["restart"].any():
        return text_column(rows["path"])
    series = rows["path"].astype(object).where(has_several, "")
    if "round" in rows:
        shared = rows[~has_several & (rows["round"] != "")]
        keys = [name for name in ("scope", *OF_A_TRIAL) if name in rows and name != "trial"]
        series[shared.index] = shared.groupby(keys)["table"].rank("dense").astype(int).astype(str)
    return text_column(series + " " + rows["restart"].astype(str).astype(object))
