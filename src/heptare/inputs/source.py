"""One file's text, as a reader sees it."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from heptare.core.errors import InputError
from heptare.inputs.doubts import Doubt, Kind
from heptare.inputs.measurements import Note
from heptare.inputs.table.choices import ColumnChoices

MAX_JSON_DEPTH = 64
JSON_START = re.compile(r'^[ \t]*(?=\{\s*"|\[\s*\{)', re.MULTILINE)

UNKNOWN = "?"  # stands before the name of a column whose meaning is not known


@dataclass
class Source:
    path: Path
    text: str
    name: str | None = None  # from NAME=FILE
    decimal: str | None = None  # "." or ",", where the user has said which
    in_folder: bool = False  # the user did not name it, so it may be anything
    columns: ColumnChoices = field(default_factory=ColumnChoices)
    notes: list[Note] = field(default_factory=list)
    doubts: list[tuple[Doubt, str | None]] = field(default_factory=list)  # each with its arm

    def note(self, kind: Kind, text: str, advice: str = "", *, arm: str | None = None) -> None:
        """A doubt is about the file's runs of `arm`, or else about all of them."""
        self.notes.append(Note(kind, f"{self.path}: {text}.", advice))
        if isinstance(kind, Doubt):
            self.doubts.append((kind, arm))

    def note_unknown_outcome(self, tool: str) -> None:
        text = f"{tool} does not say whether a run succeeded, so all of its runs count."
        self.notes.append(Note("unknown-outcome", text, "Leave out those that failed."))

    def error(self, cause: str, fix: str, line: int | None = None) -> InputError:
        return InputError(f"{self.path}{f', line {line}' if line else ''}: {cause}", fix)

    def line_at(self, offset: int) -> int:
        return self.text.count("\n", 0, offset) + 1

    def documents(self, ours: Callable[[Any], object]) -> list[Any]:
        """The JSON objects that a reader knows. Tools print notices around them, and append."""
        return [found for found in self._documents if isinstance(found, dict) and ours(found)]

    @property
    def is_json(self) -> bool:
        return bool(self._documents)

    @cached_property
    def _documents(self) -> list[Any]:
        return [document for value in self._values() for document in _listed(value)]

    def _values(self) -> Iterator[Any]:
        offset, decoder = 0, json.JSONDecoder()
        too_deep = self.error(
            f"its JSON is nested over {MAX_JSON_DEPTH} levels deep, the limit",
            "name the file as its tool wrote it",
        )
        if re.match(rf"\s*(\[\s*){{{MAX_JSON_DEPTH + 1}}}", self.text):
            raise too_deep
        while found := JSON_START.search(self.text, offset):
            try:
                value, offset = decoder.raw_decode(self.text, found.end())
            except RecursionError:
                raise too_deep from None
            except ValueError as error:
                cause = f"its JSON is cut short or damaged: {error}"
                raise self.error(cause, "have the tool write it again") from error
            if _depth(value) > MAX_JSON_DEPTH:
                raise too_deep
            yield value


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _depth(value: Any) -> int:
    depth, level = 0, [value]
    while level:
        depth += 1
        level = [
            inner
            for outer in level
            for inner in (outer.values() if isinstance(outer, dict) else outer)
            if isinstance(inner, dict | list)
        ]
    return depth
