"""The columns that say what a row is: arm, slots, round and so on, and how the run ended."""

import re
import unicodedata

import numpy as np
import pandas as pd

from heptare.inputs.files import printable
from heptare.inputs.measurements import constant_column, text_column
from heptare.inputs.source import Source
from heptare.inputs.table.headers import OUTCOMES
from heptare.inputs.table.layout import first_line
from heptare.inputs.table.numbers import BLANK
from heptare.node.messages import listed
from heptare.plan.values import MAX_SLOTS

Column = pd.Series
YES = r"1(\.0)?|true|yes|y|x"
NO = r"0(\.0)?|false|no|n"
SUCCESS = r"ok(ay)?|success(ful)?|succeeded|completed?|done|pass(ed)?|valid|finished|good"
# What each kind of outcome column holds for a run that succeeded.
SUCCEEDED = {
    "failure": f"{BLANK.pattern}|{NO}",
    "failed": f"{BLANK.pattern}|{NO}",
    "succeeded": f"{YES}|{SUCCESS}",
    "status": f"0|true|yes|{SUCCESS}",
    "exit_code": r"0([.:]0)?",
}
MAY_BE_EMPTY = ("kernel", "workload", "size", "previous_arm", "copy")
NAMES = ("arm", "kernel", "workload", "node")


def labels_of(source: Source, columns: dict[str, Column], index: "pd.Index[int]") -> pd.DataFrame:
    """`columns` are by their label, and each is named as its header is."""
    labels = pd.DataFrame({"failure": constant_column("", len(index))}, index=index)
    for label, column in columns.items():
        empty = column == ""
        if label in OUTCOMES or empty.all():
            continue
        if (
            empty.any()
            and (label not in MAY_BE_EMPTY or empty.mean() > 0.5)
            and label != "previous_arm"
        ):
            fix = "fill it in on every row; a spreadsheet's merged cell has its value once"
            raise source.error(f'"{column.name}" is empty', fix, first_line(empty))
        if label == "slots":
            labels[label] = _slots(source, column)
        else:
            labels[label] = _names(source, column, any_case=label in NAMES)
    for label in (name for name in OUTCOMES if name in columns):
        own = _failures(label, columns[label])
        labels["failure"] = text_column(np.where(own != "", own, labels["failure"]))
    return labels


def _renamed(column: Column, names: list[str]) -> "pd.Categorical[str]":
    return text_column(np.array(names, object)[column.cat.codes])


def _names(source: Source, column: Column, *, any_case: bool) -> "pd.Categorical[str]":
    """A name in another case is the same name, but an option's letter in another case is not."""
    column = column.cat.remove_unused_categories()
    given = [printable(name) for name in column.cat.categories.tolist()]
    if not any_case:
        return _renamed(column, [re.sub(r"^0*(\d+)(\.0+)?$", r"\1", name) for name in given])
    spellings: dict[str, str] = {}
    names = [spellings.setdefault(n if " -" in n else _plain(n), n) for n in given]
    if merged := [
        f'"{old}" is "{new}"' for old, new in zip(given, names, strict=True) if old != new
    ]:
        source.note("assumed", f"spelling aside, {listed(merged)}")
    return _renamed(column, names)


def _plain(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold().removesuffix(".")


def _slots(source: Source, column: Column) -> "np.ndarray[tuple[int], np.dtype[np.int64]]":
    column = column.cat.remove_unused_categories()
    counts = []
    for text in column.cat.categories.tolist():
        found = re.fullmatch(r"(\+?\d+([.,]\d+)?([eE]\+?\d+)?)( ?(slots?|jobs?))?", text)
        number = float(found[1].replace(",", ".")) if found else 0.0
        if not (1 <= number <= MAX_SLOTS and number.is_integer()):
            raise source.error(
                f'{text!r:.40} under "{column.name}" is not a number of slots',
                f"write how many copies ran at once, from 1 to {MAX_SLOTS}",
                first_line(column == text),
            )
        counts.append(int(number))
    return np.array(counts)[column.cat.codes]


def _failures(label: str, column: Column) -> "pd.Categorical[str]":
    if (column == "").all():
        return _renamed(column, [""] * len(column.cat.categories))
    reasons = [
        ""
        if re.fullmatch(SUCCEEDED[label], text, re.IGNORECASE)
        else printable(text if label == "failure" else f"its {column.name} is {text or 'empty'}")
        for text in column.cat.categories.tolist()
    ]
    return _renamed(column, reasons)
