"""Reads a plan's file. A mistake gets the file, the key, the cause and the fix."""

import json
import re
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from heptare.core.errors import InputError
from heptare.core.redaction import REDACTOR, secrets_in, without_values
from heptare.plan.model import (
    ArmTable,
    CvmfsTable,
    FleetTable,
    GuestTable,
    HTCondorTable,
    KernelTable,
    PartitionTable,
    Plan,
    PluginTable,
    RoundsTable,
    SlurmTable,
    SoftwareTable,
    SurveyTable,
    Table,
    WorkloadTable,
)
from heptare.plan.suggestion import nearest
from heptare.plan.text import decoded
from heptare.plan.values import BadValueError

Model = TypeVar("Model", bound=Table)
MAX_PLAN_BYTES = 1 << 20
TABLES: dict[str, type[Table]] = {
    "workload": WorkloadTable,
    "workloads": WorkloadTable,
    "arms": ArmTable,
    "kernels": KernelTable,
    "guest": GuestTable,
    "cvmfs": CvmfsTable,
    "fleet": FleetTable,
    "rounds": RoundsTable,
    "software": SoftwareTable,
    "plugin": PluginTable,
    "slurm": SlurmTable,
    "htcondor": HTCondorTable,
}
EXPECTED = {
    "int_type": ("a whole number", "write it without quotes or a decimal point"),
    "float_type": ("a number", "write a plain number, such as 12 or 0.5, without quotes"),
    "bool_type": ("true or false", "write it in lower case, without quotes"),
    "string_type": ("text", "put it in quotes"),
    "list_type": ("a list", 'write each word on its own, as in ["--first", "second"]'),
    "dict_type": ("a table", "write one table per name, as in [arms.native]"),
    "model_type": ("a table", "write it as a header, as in [workload] or [arms.native]"),
}


@dataclass(frozen=True)
class PlanFile:
    path: Path
    content: bytes
    plan: Plan

    def error(self, key: Sequence[str | int], cause: str, fix: str) -> InputError:
        return _error(self.path, key, cause, fix)


def _error(path: Path, key: Sequence[str | int], cause: str, fix: str) -> InputError:
    parts = [
        f"[{part}]"
        if isinstance(part, int)
        else "." + (part if re.fullmatch(r"[\w-]+", part) else json.dumps(part, ensure_ascii=False))
        for part in key
        if part not in ("[key]", "[number]", "[table]")
    ]
    return InputError(f"{path}: {''.join(parts).lstrip('.')}: {cause}", fix)


def read_plan(path: Path) -> PlanFile:
    return PlanFile(path, *read_toml(path, Plan, "plan"))


def read_toml(path: Path, model: type[Model], what: str, form: str = "") -> tuple[bytes, Model]:
    """`form` is the fix for keys and tables out of place, in a file that is no plan."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_PLAN_BYTES + 1)
    except OSError as error:
        raise InputError(
            f"cannot read the {what} {path}: {error.strerror}",
            "name a TOML file; `heptare init` writes one",
        ) from error
    if len(content) > MAX_PLAN_BYTES:
        raise InputError(
            f"{path} is over 1 MB, the limit for a {what}", f"name the {what}'s TOML file"
        )
    try:
        table = tomllib.loads(decoded(content))
        REDACTOR.add(secrets_in(table))
        return content, model.model_validate(table)
    except ValidationError as error:
        # A mistyped key explains the other complaints about its table.
        first = min(error.errors(), key=lambda details: details["type"] != "extra_forbidden")
        if form and first["type"] in ("extra_forbidden", "dict_type", "model_type"):
            raise _error(path, first["loc"], "does not belong there", form) from error
        raise _error(path, first["loc"], *_explained(first)) from error
    except (ValueError, RecursionError) as error:
        raise _syntax_error(path, content, error) from error


def _syntax_error(path: Path, content: bytes, error: Exception) -> InputError:
    if isinstance(error, UnicodeError):
        return InputError(f"{path} is not UTF-8 text: {error}", "save it as UTF-8")
    if isinstance(error, RecursionError):
        return InputError(f"{path} is nested too deeply", "a plan needs three levels at most")
    number = re.search(r"line (\d+)", str(error))
    line = decoded(content).split("\n")[int(number[1]) - 1].strip()[:200] if number else ""
    if re.search("[\u201c\u201d\u2018\u2019\u00a0]", line):
        fix = "replace typographic quotes and no-break spaces with plain ones"
    elif re.search("twice|overwrite", str(error)):
        fix = "give each key and each table once"
    else:
        fix = 'write key = value, with text in quotes and a decimal point: slots = "1-10"'
    shown = f": {without_values(line)}" if line else ""
    return InputError(f"{path} is not TOML: {error}{shown}", fix)


def _explained(details: ErrorDetails) -> tuple[str, str]:
    kind, key = details["type"], details["loc"]
    raised = details.get("ctx", {}).get("error")
    if isinstance(raised, BadValueError):
        return str(raised), raised.fix
    if kind == "extra_forbidden":
        return "unknown key", _unknown_key_fix(key)
    given = json.dumps(details["input"], default=str, ensure_ascii=False)[:80]
    if kind in EXPECTED:
        expected, fix = EXPECTED[kind]
        return f"must be {expected}, not {given}", fix
    if kind == "missing":
        return "is missing", "give it a value"
    if kind.endswith("too_short"):
        return "is empty", "give it a value"
    rule = details["msg"].removeprefix("Input should be ")
    return f"cannot be {given}", f"make it {rule}"


def _unknown_key_fix(key: tuple[str | int, ...]) -> str:
    name = str(key[-1])
    if len(key) == 3 and name[:1].isdigit():
        return f'put a name with a dot in quotes: [{key[0]}."{key[1]}.{name}"]'
    if key[0] in ("workload", "workloads") and len(key) > 3 and key[-3] == "metrics":
        return 'write NAME = { unit = "events/s", better = "higher" }'
    if key[0] == "plugin" and len(key) > 2:
        return nearest(name, (SurveyTable if key[1] == "survey" else PartitionTable).model_fields)
    if len(key) > 1 and name in Plan.model_fields:
        return f"move {name} to the top of the file, above the first [table]"
    for table in ("workload", "slurm", "htcondor", "plugin"):
        if len(key) == 1 and name in TABLES[table].model_fields:
            return f"move {name} under [{table}]"
    return nearest(name, (TABLES[str(key[0])] if len(key) > 1 else Plan).model_fields)
