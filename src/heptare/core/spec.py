"""The resolved plan, as the worker reads it from a campaign's `campaign.json`.

Stored campaigns are read through these classes: a new field needs a default.
"""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from heptare.core.errors import InputError
from heptare.core.redaction import REDACTOR, secrets_in
from heptare.core.stored import GZIP_ERRORS, open_stored, stored

CAMPAIGN_FORMAT = 2
CAMPAIGN_FILE = "campaign.json"
HOST_IMAGE = "host"
STOPWATCH = "{stopwatch}"  # as the program of a built-in workload
FULL = "full"
STANDARD_OUTPUT = "-"
AUTO, TURNS, WHOLE = "auto", "turns", "whole"  # the pairings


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
    node_inputs: str | None = None  # a folder on the node that each slot gets a copy of
    built_in: str = ""
    metrics: dict[str, dict[str, str]] = field(default_factory=dict)  # its own: unit and better
    reads: str = ""  # the tool whose JSON has those
    time_boxed: bool = False  # it runs for a set time, so its length says nothing
    cold: bool = False  # each trial begins with an empty page cache
    reference_scores: dict[str, float] = field(default_factory=dict)
    scaling: float = 1.0

    @property
    def only_starts(self) -> bool:
        """Whether it is there to time launch and teardown."""
        return self.built_in == "startup"


@dataclass(frozen=True)
class Confinement:
    seccomp: str = ""  # the profile's JSON
    apparmor: str = ""  # the profile's name
    apparmor_text: str = ""  # for a guest to load
    selinux: str = ""  # a type
    drop_capabilities: list[str] = field(default_factory=list)
    no_new_privileges: bool = False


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
    confinement: Confinement | None = None
    platform: str | None = None
    engine: str | None = None  # which starts the runtime, or which it runs inside
    engine_options: list[str] = field(default_factory=list)
    start: str | None = None  # these are for VMs
    sharing: str | None = None
    guest_kernel: str | None = None
    cpus: int | None = None
    memory_mb: int | None = None
    emulated: bool = False
    output_may_differ: bool = False  # from the baseline's


@dataclass(frozen=True)
class Setting:
    """One part of a kernel profile. docs/kernels.md explains the keys."""

    kind: str  # boot, sysctl or build
    name: str
    value: str
    protects: str = ""
    file: str = ""  # where `pattern` shows it active
    pattern: str = ""
    needs: str = ""
    default_with: str = ""
    default_without: str = ""
    or_more: bool = False
    optional: bool = False
    forbidden: bool = False
    conflict: bool = False
    breaks: str = ""
    symptom: str = ""

    @property
    def label(self) -> str:
        return f"{self.name}={self.value}" if self.value else self.name

    @property
    def wanted(self) -> bool:
        return not (self.forbidden or self.conflict)


@dataclass(frozen=True)
class Kernel:
    name: str
    settings: list[Setting]
    label: str = ""  # under which nodes advertise it
    description: str = ""
    release: str = ""  # a pattern
    image: str = ""  # for guests: the folder with its vmlinuz and modules
    feature: str = ""  # of the Slurm nodes that have it
    requirements: str = ""  # likewise for HTCondor
    part_of: str = ""  # the kernel of which it has one setting

    @property
    def wanted_labels(self) -> set[str]:
        return {setting.label for setting in self.settings if setting.wanted}


@dataclass(frozen=True)
class Guest:
    cpus: int | None = None
    memory_mb: int | None = None
    emulated: bool = False
    sharing: str | None = None  # 9p or virtiofs


@dataclass(frozen=True)
class Cvmfs:
    repositories: list[str] = field(default_factory=list)
    cache: str = "warm"
    mount_dir: str = "/cvmfs"


@dataclass(frozen=True)
class Block:
    round: int
    workload: str
    slots: int | str  # a number, or FULL
    arms: list[str]  # in the order of their trials
    apart: bool = False  # its one arm is started by the scheduler, in a job of its own
    kernel: str = ""

    @property
    def id(self) -> str:
        own = f"{self.round}/{self.workload}/{self.slots}" + (f"/{self.arms[0]}" * self.apart)
        return f"{own}/@{self.kernel}" if self.kernel else own


@dataclass(frozen=True)
class Batch:
    """What to ask one scheduler for."""

    exclusive: bool = True
    max_job_hours: float = 12
    max_wait_hours: float = 72
    max_nodes: int | None = None
    nodes: list[str] = field(default_factory=list)  # rounds rotate over these and the types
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
    kernels: list[Kernel] = field(default_factory=list)
    boots: int = 1  # of each kernel, on one machine
    guest: Guest | None = None
    hazards: list[Setting] = field(default_factory=list)  # to name where an arm cannot run
    cvmfs: Cvmfs = field(default_factory=Cvmfs)
    doctor: bool = False  # its jobs examine their nodes, and time nothing
    profiles: list[Kernel] = field(default_factory=list)  # for the doctor to know
    perf: bool = False
    pairing: str = WHOLE
    turn_ms: float | None = None  # None to choose it from the warm-up
    created: str = ""
    heptare: str = ""
    plan_text: str | None = None  # as it was when the campaign began; older campaigns lack it
    format: int = CAMPAIGN_FORMAT

    def kernel(self, name: str) -> Kernel:
        return next(each for each in self.kernels if each.name == name)

    @property
    def request(self) -> Batch:
        return self.batch.get(self.scheduler or "", Batch())

    @property
    def scheduler_started(self) -> list[str]:
        """Those that the scheduler itself starts, and that so cannot share a block."""
        return [arm.name for arm in self.arms if arm.runtime == self.scheduler]


def kernel_from(data: dict[str, Any]) -> Kernel:
    return Kernel(**{**data, "settings": [Setting(**each) for each in data["settings"]]})


def _arm_from(data: dict[str, Any]) -> Arm:
    own = data.get("confinement")
    return Arm(**{**data, "confinement": own and Confinement(**own)})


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
        for key in ("workloads", "arms", "batch"):
            REDACTOR.add(secrets_in(data.get(key)))
        data["workloads"] = [Workload(**workload) for workload in data["workloads"]]
        data["arms"] = list(map(_arm_from, data["arms"]))
        data["batch"] = {name: Batch(**each) for name, each in data.get("batch", {}).items()}
        data["fleet"] = [NodeType(**each) for each in data.get("fleet", [])]
        for key in ("kernels", "profiles"):
            data[key] = list(map(kernel_from, data.get(key, [])))
        data["guest"] = data.get("guest") and Guest(**data["guest"])
        data["hazards"] = [Setting(**each) for each in data.get("hazards", [])]
        data["cvmfs"] = Cvmfs(**data.get("cvmfs", {}))
        return Campaign(**data)
    except (ValueError, KeyError, TypeError, RecursionError, *GZIP_ERRORS) as error:
        raise InputError(
            f"{path} is damaged: {error}", "restore it from a copy; heptare never rewrites it"
        ) from error
