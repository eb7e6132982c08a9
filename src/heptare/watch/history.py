"""The folder of a watch: a file for each look, what the admin has accepted, and the campaigns.

A look is what one campaign says of each node. Verdicts are never stored: they follow from the looks
alone, so the campaigns may be deleted.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal, TypeVar

import msgspec
from msgspec import Struct

from heptare.core.errors import InputError
from heptare.core.whole_files import write_whole

HISTORY_FORMAT = 1
LOOKS_FOLDER, ACCEPTED_FOLDER, CAMPAIGNS_FOLDER = "looks", "accepted", "campaigns"

Absence = Literal["drained", "unmeasured"]
Stored = TypeVar("Stored", bound="Versioned")


class Measure(Struct, frozen=True):
    """The baseline's cost for one job, or with `versus` an arm's cost against the baseline's."""

    plan: str  # a digest of all in the plan that can affect a time
    workload: str
    load: str
    metric: str
    arm: str
    versus: str


class Reading(Struct, array_like=True):
    measure: int  # its place in the look's `measures`
    value: float  # a logarithm, in which more is always worse
    error: float  # its standard error


class Visit(Struct, omit_defaults=True):
    """One node in one look."""

    time: datetime
    kind: str = ""
    facts: int | None = None  # their place in the look's `facts`, since most nodes have the same
    readings: list[Reading] = []
    disturbance: str = ""  # what else ran there
    failure: str = ""
    absence: Absence | None = None
    reason: str = ""  # for the absence


class Versioned(Struct, kw_only=True):
    format: int = HISTORY_FORMAT


class Look(Versioned, kw_only=True):
    time: datetime
    campaign: str
    plan: str
    budget_pct: float
    whole_fleet: bool  # A scheduler has named the nodes, so any other is no longer watched.
    measures: list[Measure]
    facts: list[dict[str, str]]
    nodes: dict[str, Visit]

    def __post_init__(self) -> None:
        for name, visit in self.nodes.items():
            known = all(0 <= reading.measure < len(self.measures) for reading in visit.readings)
            if not known or (visit.facts is not None and visit.facts not in range(len(self.facts))):
                raise ValueError(f"{name} refers to a measure or facts that are not there")


class Acceptance(Versioned, kw_only=True):
    time: datetime
    after: datetime  # the time of the last look that the admin could have seen
    nodes: list[str]


@dataclass(frozen=True)
class History:
    looks: list[Look]  # oldest first
    accepted: list[Acceptance]


def stamp(time: datetime) -> str:
    return f"{time.astimezone(UTC):%Y%m%d-%H%M%S}"


def read_history(folder: Path) -> History:
    looks = [_read(path, Look) for path in (folder / LOOKS_FOLDER).glob("*.json")]
    accepted = [_read(path, Acceptance) for path in (folder / ACCEPTED_FOLDER).glob("*.json")]
    return History(sorted(looks, key=lambda look: look.time), accepted)


def _read(path: Path, kind: type[Stored]) -> Stored:
    content = path.read_bytes()
    try:
        if (version := msgspec.json.decode(content, type=Versioned).format) > HISTORY_FORMAT:
            raise InputError(
                f"{path} has format {version}, and this heptare reads {HISTORY_FORMAT}",
                "upgrade heptare",
            )
        return msgspec.json.decode(content, type=kind)
    except msgspec.DecodeError as error:
        raise InputError(f"{path} is damaged: {error}", "restore it, or delete it") from error


def add_look(folder: Path, look: Look, closed: int = 0) -> None:
    """`closed` are permission bits that its file must lack."""
    _write(folder / LOOKS_FOLDER / f"{stamp(look.time)}-{look.campaign}.json", look, closed)


def add_acceptance(folder: Path, nodes: Iterable[str], last: Look) -> None:
    accepted = Acceptance(time=datetime.now(UTC), after=last.time, nodes=list(nodes))
    name = f"{stamp(accepted.time)}-{accepted.time:%f}.json"
    _write(folder / ACCEPTED_FOLDER / name, accepted, 0)


def _write(path: Path, content: Versioned, closed: int) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    write_whole(path, msgspec.json.encode(content) + b"\n", closed)
