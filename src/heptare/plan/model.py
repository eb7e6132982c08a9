"""The keys of a plan."""

from typing import Annotated, Any, Literal

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    Tag,
)

from heptare.plan.values import (
    MAX_ROUNDS,
    MAX_SLOTS,
    Absolute,
    AllOrSome,
    Line,
    Lines,
    MetricName,
    Name,
    NodeName,
    PartitionName,
    PlainPath,
    Positive,
    Repository,
    Text,
    Texts,
    Variables,
    Word,
    as_list,
    lower_case,
    matching,
    name_or_command,
    slot_counts,
    with_dotted_keys,
    workload_size,
)


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, allow_inf_nan=False)


class MetricTable(Table):
    unit: Annotated[Name, Field(max_length=20)]
    better: Annotated[Literal["lower", "higher"], BeforeValidator(lower_case)]


class WorkloadTable(Table):
    name: Name | None = None
    size: Annotated[str | int, BeforeValidator(workload_size)] = "standard"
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
    metrics: Annotated[dict[MetricName, MetricTable], Field(max_length=200)] = {}
    cache: Annotated[Literal["warm", "cold"], BeforeValidator(lower_case)] = "warm"
    place: Annotated[Literal["bound", "own"], BeforeValidator(lower_case)] = "bound"
    benchmark: list[Word] = []
    reference_scores: dict[Text, Positive] = {}
    scaling: Positive = 1.0
    payload: Annotated[Text | list[Word], BeforeValidator(name_or_command)] = "pilot"
    payload_image: Line = "host"


class ArmTable(Table):
    runtime: Text | None = None
    image: Annotated[Text, Field(min_length=1)] = "host"
    options: list[Word] = []
    prefix: list[Word] = []
    executable: Text | None = None
    platform: Text | None = None
    engine: Text | None = None
    engine_options: list[Word] = []
    start: Text | None = None
    sharing: Text | None = None
    guest_kernel: Line | None = None
    cpus: Annotated[int, Field(ge=1, le=255)] | None = None
    memory_mb: Annotated[int, Field(ge=128)] | None = None
    emulated: bool = False
    env: Variables = {}
    expect: Texts = []
    output_may_differ: bool = False
    nesting: bool = False
    command: list[Word] = []
    delivery: Text | None = None
    software_from: Line | None = None
    seccomp: Line | None = None
    apparmor: Line | None = None
    selinux: Annotated[str, matching(r"\w+", 'give a type, such as "container_t"')] | None = None
    drop_capabilities: AllOrSome = False
    no_new_privileges: bool = False
    mitigations: Texts = []
    pin: Text | None = None


class KernelTable(Table):
    profile: Line | None = None
    boot: Texts = []
    sysctl: Annotated[dict[str, Word], BeforeValidator(with_dotted_keys)] = {}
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
    sharing: Literal["9p", "virtiofs"] | None = None


class CvmfsTable(Table):
    repositories: Annotated[list[Repository], BeforeValidator(as_list)] = []
    cache: Annotated[Literal["warm", "cold"], BeforeValidator(lower_case)] = "warm"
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


class PartitionTable(Table):
    default: Text | None = None
    enforced: Text | None = None


class SurveyTable(Table):
    jobs: Annotated[int, Field(ge=20, le=10**7)]
    shares: dict[Name, Positive] = {}
    accounts: Lines = []
    pilot_accounts: Lines = []
    pilot_names: Lines = []


class PluginTable(Table):
    arms: Texts = []
    spool: Absolute = "/var/spool/heptare"
    spool_mb: Annotated[int, Field(ge=1, le=10**5)] = 250
    scratch: Absolute = "/var/lib/heptare"
    binds: Annotated[list[Absolute], BeforeValidator(as_list)] = []
    read_only_binds: Annotated[list[Absolute], BeforeValidator(as_list)] = []
    usual_binds: bool = True
    partitions: dict[PartitionName, PartitionTable] = {}
    survey: SurveyTable | None = None


class JobKeys(Table):
    """At the top of a plan these hold for both schedulers, and in its own table for one."""

    exclusive: bool = True
    max_job_hours: Positive = 12
    max_wait_hours: Positive = 72
    max_nodes: Annotated[int, Field(ge=1)] | None = None
    nodes: Annotated[list[NodeName], BeforeValidator(as_list)] = []


class SchedulerTable(JobKeys):
    node_types: Lines = []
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
    title: Annotated[Line, Field(max_length=200)] | None = None
    site: Annotated[Line, Field(max_length=200)] | None = None
    slots: Annotated[list[int | str], BeforeValidator(slot_counts)] = [1]
    rounds: Rounds = 6
    precision_pct: Positive | None = None
    noise_pct: Positive | None = None
    budget_pct: Positive = 2.0
    baseline: Text | None = None
    job_hours: Positive | None = None
    control: bool = True
    pairing: Annotated[Literal["auto", "turns", "whole"], BeforeValidator(lower_case)] = "auto"
    turn_ms: Annotated[float, Field(ge=1, le=1000)] | None = None
    perf: bool = False
    pilots: bool = True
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
    plugin: PluginTable = PluginTable()
    slurm: SlurmTable = SlurmTable()
    htcondor: HTCondorTable = HTCondorTable()
