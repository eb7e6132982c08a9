"""The resolved plan, as the worker reads it from a campaign's `campaign.json`.

Stored campaigns are read through these classes: a new field needs a default.
"""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from heptare.node.errors import InputError
from heptare.node.stored import GZIP_ERRORS, open_stored, stored

CAMPAIGN_FORMAT = 1
CAMPAIGN_FILE = "campaign.json"
HOST_IMAGE = "host"
FULL = "full"
STANDARD_OUTPUT = "-"


@dataclass(frozen=True)
class Workload:
    name: str
    command: list[str]
    size: str | None = None
    inputs: str | None = None  # the campaign's folder that each slot gets a copy of
    outputs: list[str] = field(default_factory=list)
    env: dict[str, str] = field(default_factory=dict)
    software_env: dict[str, str] = field(default_factory=dict)  # "{part}" is that part's folder
    warmup_env: dict[str, str] = field(default_factory=dict)  # selects the smallest size
    loop_over_warmup: float = 1.0
    software: list[str] = field(default_factory=list)
    binds: list[str] = field(default_factory=list)
    cpus_per_slot: int = 1
    memory_mb: float | None = None
    timeout_s: float | None = None
    expected_s: float | None = None  # of one run, before any node has been seen
    warmup_s: float | None = None
    family: str | None = None  # workloads of one family are one job at several sizes


@dataclass(frozen=True)
class Arm:
    name: str
    runtime: str
    image: str = HOST_IMAGE
    options: list[str] = field(default_factory=list)
    prefix: list[str] = field(default_factory=list)
    executable: str | None = None
    env: dict[str, str] = field(default_factory=dict)
    expect: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Block:
    round: int
    workload: str
    slots: int | str  # a number, or FULL
    arms: list[str]  # in the order of their trials
    apart: bool = False  # its one arm is started by the scheduler, in a job of its own

    @property
    def id(self) -> str:
        return f"{self.round}/{self.workload}/{self.slots}" + (f"/{self.arms[0]}" * self.apart)


@dataclass(frozen=True)
class Batch:
    """What to ask one scheduler for."""

    exclusive: bool = True
    max_job_hours: float = 12
    max_wait_hours: float = 72
    max_nodes: int | None = None
    nodes: list[str] = field(default_factory=list)  # rounds take turns over these and the types
    node_types: list[str] = field(default_factory=list)
    python: str | None = None
    settings: dict[str, str] = field(default_factory=dict)  # partition, requirements, ...
    options: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class NodeType:
    """A part of the site's fleet."""

    name: str
    match: str  # a part of the CPU's model name
    nodes: int
    hs23: float  # of one node


@dataclass(frozen=True)
class Campaign:
    id: str
    seed: int
    workloads: list[Workload]
    arms: list[Arm]
    baseline: str
    control: str | None
    slots: list[int | str]
    rounds: int
    budget_pct: float
    job_hours: float | None = None
    skip_unavailable: bool = False
    scratch: str | None = None
    prefix: str | None = None  # holds the software
    software: dict[str, str] = field(default_factory=dict)  # part -> its folder's name
    pack: str | None = None  # brings the software to workers that cannot see `prefix`
    worker_cache: str | None = None
    max_rounds: int | None = None  # with these two, `rounds` is only the first stage
    precision_pct: float | None = None
    scheduler: str | None = None  # None for this machine
    batch: dict[str, Batch] = field(default_factory=dict)  # by scheduler
    fleet: list[NodeType] = field(default_factory=list)
    created: str = ""
    heptare: str = ""
    format: int = CAMPAIGN_FORMAT

    @property
    def request(self) -> Batch:
        return self.batch.get(self.scheduler or "", Batch())

    @property
    def arms_apart(self) -> list[str]:
        """Those that the scheduler itself starts, and that so cannot share a block."""
        return [arm.name for arm in self.arms if arm.runtime == self.scheduler]


def read_campaign(folder: Path) -> Campaign:
    path = stored(folder / CAMPAIGN_FILE)
    if not path:
        problem = f"it has no {CAMPAIGN_FILE}" if folder.is_dir() else "there is no such folder"
        raise InputError(
            f"{folder} is not a campaign: {problem}", "name a folder that --out has made"
        )
    try:
        with open_stored(path) as file:
            data: dict[str, Any] = json.load(file)
        if data["format"] > CAMPAIGN_FORMAT:
            raise InputError(
                f"{path} has format {data['format']}, and this heptare reads {CAMPAIGN_FORMAT}",
                f"upgrade heptare to {data.get('heptare', 'a later release')}",
            )
        data["workloads"] = [Workload(**workload) for workload in data["workloads"]]
        data["arms"] = [Arm(**arm) for arm in data["arms"]]
        data["batch"] = {name: Batch(**each) for name, each in data.get("batch", {}).items()}
        data["fleet"] = [NodeType(**each) for each in data.get("fleet", [])]
        return Campaign(**data)
    except (ValueError, KeyError, TypeError, RecursionError, *GZIP_ERRORS) as error:
        raise InputError(
            f"{path} is damaged: {error}", "restore it from a copy; heptare never rewrites it"
        ) from error
