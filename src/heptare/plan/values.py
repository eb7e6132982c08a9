"""The kinds of value that a plan holds, and their checks."""

import re
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
)

from heptare.core.spec import FULL
from heptare.plan.suggestion import nearest

MAX_SLOTS = 4096
MAX_ROUNDS = 100_000
MAX_NAME = 64
SLOTS_FIX = 'write slots = 8, "1-10", [1, 2, 4] or [1, "full"]'


class BadValueError(ValueError):
    def __init__(self, cause: str, fix: str) -> None:
        super().__init__(cause)
        self.fix = fix


def _text(text: str) -> str:
    if "\0" in text:
        raise BadValueError("holds a NUL character", "remove it")
    return text


def _name(name: str) -> str:
    if not name.isprintable() or not 0 < len(name) <= MAX_NAME or name != name.strip():
        raise BadValueError(
            "cannot be used as a name",
            f"use 1 to {MAX_NAME} printable characters, with no space at either end",
        )
    return name


def _variable(name: str) -> str:
    if not re.fullmatch(r"[^=\0]+", name):
        raise BadValueError("cannot name a variable", 'write env = { NAME = "value" }')
    return name


def matching(pattern: str, fix: str) -> AfterValidator:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text, re.ASCII):
            raise BadValueError(f"cannot be {text!r}", fix)
        return text

    return AfterValidator(check)


def as_list(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _number_as_text(value: Any) -> Any:
    return str(value) if type(value) is int else value


def slot_counts(value: Any) -> list[int | str]:
    items = value if isinstance(value, list) else [value]
    words = [word.strip().lower() for item in items for word in str(item).split(",")]
    numbers: set[int] = set()
    for word in words:
        if word == FULL:
            continue
        found = re.fullmatch(r"([0-9]{1,9})(?:\s*(?:-|\u2013|\.\.)\s*([0-9]{1,9}))?", word)
        if not found:
            hint = nearest(word, [FULL], otherwise=SLOTS_FIX)
            raise BadValueError(f'"{word}" is not a number of slots or a range of them', hint)
        first, last = int(found[1]), int(found[2] or found[1])
        if not 1 <= first <= last <= MAX_SLOTS:
            raise BadValueError(f'"{word}" does not run upwards within 1 to {MAX_SLOTS}', SLOTS_FIX)
        numbers.update(range(first, last + 1))
    if not words:
        raise BadValueError("is empty", SLOTS_FIX)
    return [*sorted(numbers), *([FULL] if FULL in words else [])]


def workload_size(value: Any) -> Any:
    if isinstance(value, str) and not value.isdecimal():
        return value
    if type(value) not in (int, str) or not 1 <= int(value) <= 10**6:
        raise BadValueError(
            "is not a size", 'write "smoke", "standard", "production" or 1 to 1000000 events'
        )
    return int(value)


def with_dotted_keys(value: Any) -> Any:
    """Without quotes, TOML reads kernel.kptr_restrict as a table in a table."""
    if not isinstance(value, dict):
        return value
    flat: dict[str, Any] = {}
    for key, nested in value.items():
        inner = with_dotted_keys(nested).items() if isinstance(nested, dict) else [("", nested)]
        flat |= {f"{key}.{name}".rstrip("."): leaf for name, leaf in inner}
    return flat


def lower_case(value: Any) -> Any:
    return value.lower() if isinstance(value, str) else value


def _all_or_some(value: Any) -> Any:
    value = as_list(value)
    if isinstance(value, bool) or (
        isinstance(value, list) and all(isinstance(v, str) for v in value)
    ):
        return value
    raise BadValueError(f"cannot be {value!r:.60}", "write true, or a list of names")


def _repository(value: Any) -> Any:
    return value.removeprefix("/cvmfs/").rstrip("/") if isinstance(value, str) else value


AllOrSome = Annotated[bool | list[str], BeforeValidator(_all_or_some)]
Repository = Annotated[
    str, matching(r"\w[\w.-]*", 'name it as in "alice.cern.ch"'), BeforeValidator(_repository)
]
Text = Annotated[str, AfterValidator(_text)]
Word = Annotated[Text, BeforeValidator(_number_as_text)]
Name = Annotated[str, AfterValidator(_name)]
Texts = Annotated[list[Text], BeforeValidator(as_list)]
Variables = dict[Annotated[str, AfterValidator(_variable)], Word]
Line = Annotated[Word, matching(r"[^\x00-\x1f]+", "give it a value, on one line")]
Lines = Annotated[list[Line], BeforeValidator(as_list)]
Absolute = Annotated[str, matching(r"/[^\x00-\x1f]*", "give the whole path, from /")]
PartitionName = Annotated[str, matching(r"[^\x00- ,]{1,200}", "give each partition its own table")]
MetricName = Annotated[
    str, matching(r"[A-Za-z]\w{0,47}", "use a letter, and then up to 47 letters, digits or _")
]
NodeName = Annotated[str, matching(r"\w[\w.-]*", 'name each node: ["wn001", "wn002"]')]
PlainPath = Annotated[str, matching(r"[\w./+-]+", "use letters, digits and . / + - only")]
Positive = Annotated[float, Field(gt=0, le=1e8)]


def name_or_command(value: Any) -> Any:
    is_command = isinstance(value, list) and value and all(type(w) in (str, int) for w in value)
    if not (isinstance(value, str) or is_command):
        raise BadValueError("is no workload or command", 'write "pbpb", or a list: ["./my-job"]')
    return value
