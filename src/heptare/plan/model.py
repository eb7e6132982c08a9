"""The keys of a plan, and the checks that concern one value at a time."""

import re
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    Tag,
)

from heptare.node.spec import FULL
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


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _number_as_text(value: Any) -> Any:
    return str(value) if type(value) is int else value


def _slots(value: Any) -> list[int | str]:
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


def _size(value: Any) -> Any:
    if isinstance(value, str) and not value.isdecimal():
        return value
    if type(value) not in (int, str) or not 1 <= int(value) <= 10**6:
        raise BadValueError(
            "is not a size", 'write "smoke", "standard", "production" or 1 to 1000000 events'
        )
    return int(value)


def _dotted(value: Any) -> Any:
    """Without quotes, TOML reads kernel.kptr_restrict as a table in a table."""
    if not isinstance(value, dict):
        return value
    flat: dict[str, Any] = {}
    for key, each in value.items():
        inner = _dotted(each).items() if isinstance(each, dict) else [("", each)]
        flat |= {f"{key}.{name}".rstrip("."): leaf for name, leaf in inner}
    return flat


def _lower(value: Any) -> Any:
    return value.lower() if isinstance(value, str) else value


def _all_or_some(value: Any) -> Any:
    value = _listed(value)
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
Texts = Annotated[list[Text], BeforeValidator(_listed)]
Variables = dict[Annotated[str, AfterValidator(_variable)], Word]
Line = Annotated[Word, matching(r"[^\x00-\x1f]+", "give it a value, on one line")]
NodeName = Annotated[str, matching(r"\w[\w.-]*", 'name each node: ["wn001", "wn002"]')]
PlainPath = Annotated[str, matching(r"[\w./+-]+", "use letters, digits and . / + - only")]
Positive = Annotated[float, Field(gt=0, le=1e8)]


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, allow_inf_nan=False)


class WorkloadTable(Table):
    name: Name | None = None
    size: Annotated[str | int, BeforeValidator(_size)] = "standard"
    seed: Annotated[int, Field(ge=1, le=900_000_000)] | None = None  # Pythia's range
    command: Annotated[list[Word], Field(min_length=1)] | None = None
    inputs: Texts = []
    output: Texts = []
    env: Variables = {}
    binds: Texts = []
    cpus_per_slot: Annotated[int, Field(ge=1, le=MAX_SLOTS)] = 1
    memory_mb: Positive | None = None
    timeout_s: Positive | None = None
    expected_s: Positive | None = None
    family: Name | None = None


class ArmTable(Table):
    runtime: Text | None = None
    image: Annotated[Text, Field(min_length=1)] = "host"
    options: list[Word] = []
    prefix: list[Word] = []
    executable: Text | None = None
    env: Variables = {}
    expect: Texts = []
    seccomp: Line | None = None
    apparmor: Line | None = None
    selinux: Annotated[str, matching(r"\w+", 'give a type, such as "container_t"')] | None = None
    drop_capabilities: AllOrSome = False
    no_new_privileges: bool = False


class KernelTable(Table):
    profile: Line | None = None
    boot: Texts = []
    sysctl: Annotated[dict[str, Word], BeforeValidator(_dotted)] = {}
    release: Line | None = None
    image: Line | None = None
    feature: Line | None = None
    requirements: Line | None = None
    apart: AllOrSome = False


class GuestTable(Table):
    image: Line | None = None
    cpus: Annotated[int, Field(ge=1, le=255)] | None = None
    memory_mb: Annotated[int, Field(ge=512)] | None = None
    emulated: bool = False


class CvmfsTable(Table):
    repositories: Annotated[list[Repository], BeforeValidator(_listed)] = []
    cache: Annotated[Literal["warm", "cold"], BeforeValidator(_lower)] = "warm"
    mount_dir: Line = "/cvmfs"


class RoundsTable(Table):
    min: Annotated[int, Field(ge=2, le=MAX_ROUNDS)] = 6
    max: Annotated[int, Field(ge=2, le=MAX_ROUNDS)]


class FleetTable(Table):
    match: Annotated[Word, matching(r".*\S.*", 'give a part of the CPU model: "EPYC 7452"')]
    nodes: Annotated[int, Field(ge=1, le=10**7)]
    hs23: Positive


class SoftwareTable(Table):
    prefix: Text | None = None
    pack: Text | None = None
    cache: Text | None = None


class JobKeys(Table):
    """At the top of a plan these hold for both schedulers, and in its own table for one."""

    exclusive: bool = True
    max_job_hours: Positive = 12
    max_wait_hours: Positive = 72
    max_nodes: Annotated[int, Field(ge=1)] | None = None
    nodes: Annotated[list[NodeName], BeforeValidator(_listed)] = []


class SchedulerTable(JobKeys):
    node_types: Annotated[list[Line], BeforeValidator(_listed)] = []
    python: PlainPath | None = None
    options: list[Line] = []


class SlurmTable(SchedulerTable):
    partition: Line | None = None
    account: Line | None = None
    qos: Line | None = None
    reservation: Line | None = None
    constraint: Line | None = None
    cluster: Line | None = None


class HTCondorTable(SchedulerTable):
    requirements: Line | None = None
    accounting_group: Line | None = None


def _rounds_form(value: Any) -> str:
    return "[table]" if isinstance(value, dict) else "[number]"


Rounds = Annotated[
    Annotated[int, Field(ge=1, le=MAX_ROUNDS), Tag("[number]")]
    | Annotated[RoundsTable, Tag("[table]")],
    Discriminator(_rounds_form),
]


class Plan(JobKeys):
    slots: Annotated[list[int | str], BeforeValidator(_slots)] = [1]
    rounds: Rounds = 6
    precision_pct: Positive | None = None
    budget_pct: Positive = 2.0
    baseline: Text | None = None
    job_hours: Positive | None = None
    control: bool = True
    seed: Annotated[int, Field(ge=0)] | None = None
    scratch: Text | None = None
    workload: WorkloadTable | None = None
    workloads: dict[Name, WorkloadTable] = {}
    arms: dict[Name, ArmTable] = {}
    kernels: dict[Name, KernelTable] = {}
    boots: Annotated[int, Field(ge=1, le=MAX_ROUNDS)] | None = None
    guest: GuestTable | None = None
    cvmfs: CvmfsTable = CvmfsTable()
    fleet: dict[Name, FleetTable] = {}
    software: SoftwareTable = SoftwareTable()
    slurm: SlurmTable = SlurmTable()
    htcondor: HTCondorTable = HTCondorTable()
