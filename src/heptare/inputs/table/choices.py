"""What the user has said about a table's columns, with --column NAME=MEANING."""

import shlex
from collections.abc import Iterable, Mapping

from heptare.core.errors import InputError
from heptare.inputs.table.headers import header_of
from heptare.inputs.table.units import unit_of
from heptare.plan.suggestion import nearest

IGNORE = "ignore"
SUCCESS_IS = "status:"  # before the word that such a column has for a run that succeeded
MEANINGS = (
    "give ignore, a label such as arm, round, workload or status, a metric such as wall_s, or a "
    "unit such as min or events/s"
)


class ColumnChoices:
    def __init__(self, meanings: Mapping[str, str] | None = None) -> None:
        self.meanings = {_plain(name): text.strip() for name, text in (meanings or {}).items()}
        self._seen: dict[str, str] = {}
        for name, meaning in self.meanings.items():
            header = header_of(meaning)
            is_known = meaning == IGNORE or unit_of(meaning) or header.label or header.metric
            if not (is_known or meaning.startswith(SUCCESS_IS)):
                raise InputError(f'the column "{name}" cannot mean "{meaning}"', MEANINGS)

    def meaning_of(self, header: str) -> str | None:
        if not self.meanings:
            return None
        self._seen[_plain(header)] = header
        return self.meanings.get(_plain(header))

    def check_all_used(self) -> None:
        if unused := [name for name in self.meanings if name not in self._seen]:
            fix = nearest(unused[0], self._seen.values(), "name a column as its header does")
            raise InputError(f'no table has a column "{unused[0]}"', fix)


def option(name: str, meaning: str) -> str:
    return "--column " + shlex.quote(f"{name}={meaning}")


def parse_choices(arguments: Iterable[str]) -> dict[str, str]:
    meanings = {}
    for argument in arguments:
        name, is_there, meaning = argument.rpartition("=")
        if not is_there:
            raise InputError(f'--column "{argument}" is not NAME=MEANING', MEANINGS)
        meanings[name] = meaning
    return meanings


def _plain(name: str) -> str:
    return " ".join(name.split()).removeprefix("#").strip().casefold()
