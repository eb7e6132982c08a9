"""The columns that say what a row is: arm, slots, round and so on, and how the run ended."""

import re
import unicodedata
from typing import Any

import numpy as np
from numpy.typing import NDArray

from heptare.core.messages import listed
from heptare.inputs.files import printable
from heptare.inputs.table.cells import EMPTY, NOT_A_RUN, Column, Mask
from heptare.inputs.table.choices import SUCCESS_IS
from heptare.inputs.table.numbers import BLANK, CellError
from heptare.plan.values import MAX_SLOTS

NO = r"0(\.0)?|false|no|n"
# Nextflow's CACHED is a task that succeeded before a resume, and keeps its time.
SUCCESS = r"ok(ay)?|success(ful)?|succeeded|completed?|done|pass(ed)?|valid|finished|good|cached"
SUCCESS += r"|[\u2713\u2714\u2705]\ufe0f?"
# What each kind of outcome column holds for a run that succeeded.
SUCCEEDED = {
    "failure": f"{BLANK.pattern}|{NO}",
    "failed": f"{BLANK.pattern}|{NO}",
    "succeeded": rf"1(\.0)?|true|yes|y|x|{SUCCESS}",
    "status": rf"(exit )?0([.:]0)?|true|yes|({SUCCESS})( \(0\))?",
    "exit_code": r"0([.:]0)?",
}
MAY_BE_EMPTY = ("kernel", "workload", "size", "copy")
DIGIT = re.compile(r"\d")
WHOLE_NUMBER = re.compile(r"^(?>0*(?=\d))(\d+)([.,]0+)?$")  # 007 and 7.0 are 7


def label_values(label: str, column: Column) -> NDArray[Any]:
    empty = column.matches(EMPTY)
    if empty.mean() > (0.5 if label in MAY_BE_EMPTY else 0) and label != "previous_arm":
        fix = f"fill it in, also where a spreadsheet had merged cells; {NOT_A_RUN}"
        raise column.source.error(f'"{column.header.text}" is empty', fix, column.lines[empty][0])
    if label == "slots":
        return column.read(_slots, int)
    if label in ("arm", "kernel", "workload", "node"):
        return _names(column)
    if label in ("round", "trial", "copy"):
        _check_counter(column)
    return column.read(lambda text: WHOLE_NUMBER.sub(r"\1", printable(text)))


def _check_counter(column: Column) -> None:
    """Among numbered runs, a word is a summary or a warm-up, in whatever language."""

    def check(text: str) -> None:
        if text and not DIGIT.search(text):
            raise CellError("is not a number, as the others are", NOT_A_RUN)

    if column.where(DIGIT.search).mean() >= 0.5:
        column.read(check)


def _names(column: Column) -> NDArray[Any]:
    """A name in another case is the same name, but an option's letter in another case is not."""
    spellings: dict[str, str] = {}
    names = {}
    for text in column.texts:
        names[text] = spellings.setdefault(text if " -" in text else _plain(text), printable(text))
    if merged := [f'"{old}" is "{new}"' for old, new in names.items() if printable(old) != new]:
        column.source.note("assumed", f"spelling aside, {listed(merged)}")
    return column.read(names.get)


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold().removesuffix(".")


def succeeded(label: str, column: Column) -> Mask:
    """Only a known word says that a run succeeded."""
    told = column.source.columns.meaning_of(column.header.text) or ""
    words = SUCCEEDED[label]
    if told.startswith(SUCCESS_IS):
        words = re.escape(_plain(told.removeprefix(SUCCESS_IS)))
    return column.where(lambda text: re.fullmatch(words, _plain(text)))


def _slots(text: str) -> int:
    found = re.fullmatch(r"(\+?\d+([.,]\d+)?([eE]\+?\d+)?)( ?(slots?|jobs?))?", text)
    number = float(found[1].replace(",", ".")) if found else 0.0
    if not (1 <= number <= MAX_SLOTS and number.is_integer()):
        fix = f"write how many copies ran at once, from 1 to {MAX_SLOTS}"
        raise CellError("is not a number of slots", fix)
    return int(number)


def failures(outcomes: list[tuple[str, Column]], length: int) -> NDArray[Any]:
    """Why each row is an invalid trial, or ""."""
    reasons = np.full(length, "", object)
    for label, column in outcomes:
        failed = ~succeeded(label, column)
        lead = "" if label == "failure" else f"its {column.header.text} is "
        reasons[failed] = lead + column.read(lambda text: printable(text) or "empty")[failed]
    return reasons
