"""The resolved plan, as the worker reads it from a campaign's `campaign.json`.

The fields' names are the stored keys. Campaigns of earlier releases are read through these classes
too, so a new field needs a default that means what those releases did.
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
STOPWATCH = "{stopwatch}"  # This stands for the stopwatch in a built-in workload's command.
PILOT_FOLDER = "pilot"  # It is beside a slot's work folder, and holds the script "start".
FULL = "full"
STANDARD_OUTPUT = "-"
AUTO, TURNS, WHOLE = "auto", "turns", "whole"  # These are the values of `pairing`.
PIN_CORE, PIN_THREAD, PIN_NUMA = "core", "thread", "numa"  # These are the values of `pin`.
BOUND, FROM_CVMFS = "bound", "cvmfs"  # With these values of `delivery`, the software is a bind.


@dataclass(frozen=True)
class Workload:
    name: str
    command: list[str]
    size: str | None = None
    inputs: str | None = None  # Each slot gets a copy of this folder of the campaign.
    outputs: list[str] = field(default_factory=list)
    env: dict[str, str] = field(default_factory=dict)
    software_env: dict[str, str] = field(default_factory=dict)  # "{part}" is that part's folder
    warmup_env: dict[str, str] = field(default_factory=dict)  # It selects the smallest size.
    loop_over_warmup: float = 1.0
    software: list[str] = field(default_factory=list)
    binds: list[str] = field(default_factory=list)
    cpus_per_slot: int = 1
    memory_mb: float | None = None
    timeout_s: float | None = None
    expected_s: float | None = None  # One run should take this long, as far as the plan knows.
    warmup_s: float | None = None
    family: str | None = None  # The workloads of one family differ only in size.
    node_inputs: str | None = None  # Each slot gets a copy of this folder of the node.
    built_in: str = ""
    # The workload reports these metrics itself. Each has the keys "unit" and "better".
    metrics: dict[str, dict[str, str]] = field(default_factory=dict)
    reads: str = ""  # The metrics are read from the JSON of this tool.
    time_boxed: bool = False  # It runs for a set time, so its length says nothing.
    cold: bool = False  # Each trial begins with an empty page cache.
    reference_scores: dict[str, float] = field(default_factory=dict)
    scaling: float = 1.0
    payload_image: str = ""  # Only a pilot has one, and starts its payload in it.

    @property
    def mounts_sif(self) -> bool:
        """Whether a process of its own serves its files, through FUSE."""
        return self.payload_image.startswith("/") and self.payload_image.endswith(".sif")

    @property
    def only_starts(self) -> bool:
        """Whether it is there to time launch and teardown."""
        return self.built_in == "startup"


@dataclass(frozen=True)
class Confinement:
    seccomp: str = ""  # This is the seccomp profile's JSON.
    apparmor: str = ""  # This is the AppArmor profile's name.
    apparmor_text: str = ""  # A guest loads the AppArmor profile from this text.
    selinux: str = ""  # This is an SELinux type.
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
    engine: str | None = None  # The runtime is started by this one, or runs inside it.
    engine_options: list[str] = field(default_factory=list)
    start: str | None = None  # The fields from here to `emulated` are for VMs.
    sharing: str | None = None
    guest_kernel: str | None = None
    cpus: int | None = None
    memory_mb: int | None = None
    emulated: bool = False
    mitigations: list[str] = field(default_factory=list)  # against speculative execution
    output_may_differ: bool = False  # Its output need not equal the baseline's.
    nesting: bool = False  # It gets the options that a job needs in order to start Apptainer.
    command: list[str] = field(default_factory=list)  # It runs this in place of the workload's.
    delivery: str | None = None  # It gets the software by this method, which is then verified.
    software_from: str | None = None  # The software is bound from the copies in this folder.
    pin: str | None = None  # Each slot is held to cores, threads or a NUMA node of its own.

    @property
    def holds_software(self) -> bool:
        """Whether the software lies in an image that heptare builds for it."""
        return self.delivery not in (None, BOUND, FROM_CVMFS)


@dataclass(frozen=True)
class Setting:
    """One part of a kernel profile. docs/kernels.md explains the keys."""

    kind: str  # boot, sysctl or build
    name: str
    value: str
    protects: str = ""
    file: str = ""  # The setting is active if this file matches `pattern`.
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
    architecture: str = ""  # As `uname -m` names it. On any other, the setting does not count.
    since: str = ""  # Older releases of Linux lack it.

    def is_for(self, architecture: str) -> bool:
        return self.architecture in ("", architecture)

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
    label: str = ""  # Nodes advertise the kernel under this name.
    description: str = ""
    release: str = ""  # The running release has to match this pattern.
    image: str = ""  # Guests boot the vmlinuz and the modules in this folder.
    feature: str = ""  # Slurm nodes that run the kernel have this feature.
    requirements: str = ""  # HTCondor nodes that run it meet these requirements.
    part_of: str = ""  # It has just one setting of the kernel with this name.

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
    apart: bool = False  # Its one arm is scheduler-started. Workers read it under this key.
    kernel: str = ""

    @property
    def id(self) -> str:
        text = f"{self.round}/{self.workload}/{self.slots}"
        if self.apart:
            text += f"/{self.arms[0]}"
        if self.kernel:
            text += f"/@{self.kernel}"
        return text


@dataclass(frozen=True)
class Batch:
    """What to ask one scheduler for."""

    exclusive: bool = True
    max_job_hours: float = 12
    max_wait_hours: float = 72
    max_nodes: int | None = None
    nodes: list[str] = field(default_factory=list)  # Rounds rotate over nodes and node types.
    node_types: list[str] = field(default_factory=list)
    python: str | None = None
    settings: dict[str, str] = field(default_factory=dict)  # partition, requirements, ...
    options: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class NodeType:
    """A part of the site's fleet."""

    name: str
    match: str  # The CPU's model name contains this text.
    nodes: int
    hs23: float  # This is the score of one node.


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
    prefix: str | None = None  # The software is installed in this folder.
    software: dict[str, str] = field(default_factory=dict)  # It names the folder of each part.
    pack: str | None = None  # It brings the software to workers that cannot see `prefix`.
    worker_cache: str | None = None
    max_rounds: int | None = None  # If this is set, `rounds` is only the first stage.
    precision_pct: float | None = None
    scheduler: str | None = None  # With None, the campaign runs on this machine.
    batch: dict[str, Batch] = field(default_factory=dict)  # The keys are schedulers' names.
    fleet: list[NodeType] = field(default_factory=list)
    kernels: list[Kernel] = field(default_factory=list)
    boots: int = 1  # On one machine, each kernel is booted this often.
    guest: Guest | None = None
    hazards: list[Setting] = field(default_factory=list)  # These may be why an arm cannot run.
    cvmfs: Cvmfs = field(default_factory=Cvmfs)
    doctor: bool = False  # Its jobs examine their nodes, and time nothing.
    side_run: bool = False  # It serves `explain` or `confine`, so nothing is tried in its arms.
    profiles: list[Kernel] = field(default_factory=list)  # The doctor checks nodes against these.
    perf: bool = False
    pilots: bool = True  # The site's jobs include pilots.
    pairing: str = WHOLE
    turn_ms: float | None = None  # With None, it is chosen from the warm-up.
    created: str = ""
    heptare: str = ""
    plan_text: str | None = None  # The campaign began with this plan. Earlier releases omit it.
    format: int = CAMPAIGN_FORMAT

    def kernel(self, name: str) -> Kernel:
        return next(kernel for kernel in self.kernels if kernel.name == name)

    @property
    def request(self) -> Batch:
        return self.batch.get(self.scheduler or "", Batch())

    @property
    def scheduler_started(self) -> list[str]:
        """The arms whose runtime is this campaign's scheduler. They cannot share a block."""
        return [arm.name for arm in self.arms if arm.runtime == self.scheduler]


def kernel_from(data: dict[str, Any]) -> Kernel:
    return Kernel(**{**data, "settings": [Setting(**setting) for setting in data["settings"]]})


def _arm_from(data: dict[str, Any]) -> Arm:
    confinement = data.get("confinement")
    return Arm(**{**data, "confinement": confinement and Confinement(**confinement)})


def _campaign_from(data: dict[str, Any]) -> Campaign:
    parts = {
        "workloads": [Workload(**workload) for workload in data["workloads"]],
        "arms": [_arm_from(arm) for arm in data["arms"]],
        "batch": {name: Batch(**batch) for name, batch in data.get("batch", {}).items()},
        "fleet": [NodeType(**node_type) for node_type in data.get("fleet", [])],
        "kernels": [kernel_from(kernel) for kernel in data.get("kernels", [])],
        "profiles": [kernel_from(profile) for profile in data.get("profiles", [])],
        "guest": data.get("guest") and Guest(**data["guest"]),
        "hazards": [Setting(**setting) for setting in data.get("hazards", [])],
        "cvmfs": Cvmfs(**data.get("cvmfs", {})),
    }
    return Campaign(**{**data, **parts})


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
        return _campaign_from(data)
    except (ValueError, KeyError, TypeError, RecursionError, *GZIP_ERRORS) as error:
        raise InputError(
            f"{path} is damaged: {error}", "restore it from a copy; heptare never rewrites it"
        ) from error
