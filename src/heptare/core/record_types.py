"""The shape of each kind of record, for the worker that writes it and for all that read it.

docs/formats.md says what the keys mean. inputs/campaign/migration.py supplies those that an older
format lacks. Some optional keys have small classes of their own, because mypy accepts `**part` in a
record only if each optional key is in one of the parts.
"""

from __future__ import annotations

import sys
from typing import Literal, TypedDict, Union

if sys.version_info >= (3, 11):  # The worker's Python 3.9 never evaluates an annotation.
    from typing import NotRequired


class Identity(TypedDict):
    """The keys that say which worker wrote a record."""

    campaign: str
    attempt: str
    host: str
    boot_id: str
    emulated: bool


class UnderKernel(TypedDict, total=False):
    kernel: str  # if the plan has kernels


class Header(Identity, UnderKernel):
    """The keys that every record has beside its kind."""

    format: int
    time: str


class Caches(TypedDict):
    """The caches of one level and size that hold data."""

    level: int
    size_bytes: int  # of one; 0 where the kernel does not know
    count: int


class NodeFacts(TypedDict):
    cpu: str
    cpu_features: str
    architecture: str
    online_cpus: int
    cpus: list[int]
    usable_cpus: int
    memory: str | None
    microcode: str | None
    smt: str
    governor: str
    virtual: bool
    os: str
    kernel_release: str
    kernel_command_line: str
    mitigations: dict[str, str]
    scratch_file_system: str | None
    python: str
    root: bool
    # Format 1 lacks the rest.
    cores: NotRequired[int]
    allowed_cores: NotRequired[int]  # those with a thread in `cpus`
    sockets: NotRequired[int]
    numa_nodes: NotRequired[list[str]]  # the CPUs of each, as the kernel lists them
    enclosure: NotRequired[str]  # the container that the worker itself is in, or ""
    core_cpus: NotRequired[list[str]]  # the threads of each allowed core, as the kernel lists them
    caches: NotRequired[list[Caches]]  # of the allowed cores


class NodeRecord(Header):
    """The node as the worker found it. This is the first record of every attempt."""

    kind: Literal["node"]
    facts: NodeFacts
    outside: dict[str, str]  # what the stopwatch sees with no isolation
    job: str  # the name of the assignment
    settings: dict[str, bool | None]  # whether each is active; None where only root could tell


class RemedyExtras(TypedDict, total=False):
    without: str  # the protection that it switches off


class Remedy(RemedyExtras):
    cause: str
    options: list[str]


class Attempt(TypedDict):
    """One try at something in core/abilities.py. A need should work, and a threat should fail."""

    name: str
    outcome: Literal["works", "fails", "untried"]
    detail: str  # how it failed, or why it could not be tried
    cure: str  # the option or setting that would make a need work, or a threat fail
    blame: list[str]  # the active kernel settings that are known to make it fail
    on_node_too: NotRequired[bool]  # It fails without the arm as well, and no setting is to blame.


class Tried(TypedDict, total=False):
    attempts: list[Attempt]  # The control, a side run's arm and one that does not start have none.


class ArmRecord(Header, Tried):
    """An arm that has started and warmed up."""

    kind: Literal["arm"]
    arm: str
    runtime: str
    image: str
    command: list[str]
    expect: list[str]
    remedies: list[Remedy]
    facts: dict[str, str]
    empty_start: NotRequired[dict[str, float]]  # some metrics of a program that does nothing


class UnavailableRecord(Header, Tried):
    """An arm that cannot run on this node."""

    kind: Literal["unavailable"]
    arm: str
    cause: str
    fix: str
    started: bool  # whether it got as far as the workload
    in_pilot: NotRequired[bool]  # The workload that failed is a pilot.
    blame: list[str]  # the kernel settings that are known to cause such a failure


class Span(TypedDict):
    turns_s: float
    cpu_s: float
    queued_s: float
    prolonged_s: float
    parallel_s: float
    helper_cpu_s: float
    elapsed_s: float


class Turns(TypedDict):
    length_s: float
    count: int
    changeover_s: float
    all_cpu_s: float
    run: Span
    loop: Span
    written_bytes: float
    peak_bytes: int
    refused: bool
    has_cpu_quota: bool
    visible: bool


class Unseen(TypedDict):
    share: float
    cause: str


class TrialPairing(TypedDict):
    """The keys that say whether a trial took turns, and what its pairing may have hidden."""

    pairing: str
    pairing_reason: NotRequired[str]  # why it was a whole trial
    turn_group: NotRequired[int]
    turns: NotRequired[Turns]
    unseen: NotRequired[dict[str, Unseen]]  # for "run" and for "loop"


class MetricKind(TypedDict):
    unit: str
    better: Literal["lower", "higher"]
    reported: NotRequired[bool]  # by the workload itself


class Metric(MetricKind):
    values: list[float]  # one for each copy


class Repository(TypedDict):
    revision: int | None
    downloads: int | None


class TrialExtras(TypedDict, total=False):
    """The keys that are left out when they would be empty."""

    cvmfs: dict[str, Repository]
    notes: list[str]
    lost_metrics: dict[str, str]
    left_cgroup: bool
    marked_events: int


class TrialResult(TrialExtras):
    """The keys that say what a trial measured."""

    slots: int
    failure: str | None
    means: NotRequired[dict[str, float]]  # of each metric's values. Format 1 lacks them.
    metrics: dict[str, Metric]
    usage: dict[str, list[float]]
    counters: dict[str, float]
    together: bool  # whether its copies could be held until all had launched
    clock: str | None
    checksums: list[str]
    isolation: list[str]
    inside: dict[str, str]


class OwnLoad(TypedDict, total=False):
    baseline_slots: int  # where a `pin` gives the arm another full load than the baseline


class TrialRecord(Header, TrialPairing, TrialResult, OwnLoad):
    """One arm's trial in one block, whether it is valid or not."""

    kind: Literal["trial"]
    block: str
    round: int
    load: str  # the slot count as the plan gave it
    position: int
    workload: str
    size: str | None
    arm: str
    image: str
    previous_arm: str | None
    log: str | None


class Duration(TypedDict, total=False):
    took_s: float  # A doctor's blocks have none.


class FinishedRecord(Header, Duration):
    """The end of a block. Only this makes the block's trials count."""

    kind: Literal["finished"]
    block: str
    trials: int


class SuspendedRecord(Header):
    """A block begins again. The trials that this attempt has written for it so far do not count."""

    kind: Literal["suspended"]
    block: str


class CpuSamples(TypedDict, total=False):
    """Either what perf sampled, or why it could not."""

    hertz: int
    slots: int
    symbols: list[tuple[str, str, int]]  # where, the symbol, and its samples
    cause: str
    fix: str


class CpuSamplesRecord(Header, CpuSamples):
    """An arm's untimed trial under perf."""

    kind: Literal["profile"]
    workload: str
    arm: str


class Finding(TypedDict):
    name: str
    status: str
    text: str
    fix: str


class DoctorRecord(Header):
    """What the doctor found on a node."""

    kind: Literal["doctor"]
    checks: list[Finding]


AnyRecord = Union[
    NodeRecord,
    ArmRecord,
    UnavailableRecord,
    TrialRecord,
    FinishedRecord,
    SuspendedRecord,
    CpuSamplesRecord,
    DoctorRecord,
]
