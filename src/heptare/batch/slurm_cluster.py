"""What a Slurm cluster has and allows, as far as that shapes a job's request."""

import re
from dataclasses import dataclass, field

from heptare.batch.slurm_commands import call
from heptare.core.errors import HeptareError

DEFAULT_MAX_ARRAY = 1000


@dataclass(frozen=True, kw_only=True)
class Node:
    name: str
    cpus: int
    job_cpus: int  # without those that are kept for the system
    cores: int  # of those for jobs
    memory_mb: int  # for jobs
    features: frozenset[str] = frozenset()

    def may_meet(self, constraint: str) -> bool:
        """Only a plain list is worked out. Any node may meet one with brackets or counts."""
        if re.search(r"[()\[\]*!]", constraint) or ("|" in constraint and "&" in constraint):
            return True
        terms = re.split("[&,]", constraint)
        return all(self.features.intersection(term.split("|")) for term in terms)


@dataclass(frozen=True, kw_only=True)
class Partition:
    name: str
    nodes: list[Node]
    is_default: bool = False
    max_mb_per_node: int | None = None  # Slurm has one of these two limits at most.
    max_mb_per_cpu: int | None = None
    forced_jobs_per_cpu: int = 1  # More than one overrides --exclusive.
    min_nodes: int = 0
    max_minutes: int | None = None

    def allowed_mb(self, node: Node) -> int:
        if self.max_mb_per_cpu:
            return min(node.memory_mb, self.max_mb_per_cpu * node.job_cpus)
        return min(node.memory_mb, self.max_mb_per_node or node.memory_mb)


@dataclass(frozen=True)
class Cluster:
    max_array: int = DEFAULT_MAX_ARRAY
    partitions: list[Partition] = field(default_factory=list)

    def named(self, names: str | None) -> list[Partition]:
        """The partitions in a list with commas, or else the default one."""
        if names:
            return [part for part in self.partitions if part.name in names.split(",")]
        return [part for part in self.partitions if part.is_default]


def read_cluster(clusters: list[str]) -> Cluster:
    """Nothing is known where Slurm does not answer, since a dry run needs no Slurm."""
    try:
        config = _fields(call("scontrol", *clusters, "show", "config"))
    except HeptareError:
        return Cluster()
    sizes = [
        config.get("MaxArraySize", ""),
        *re.findall(r"max_array_tasks=(\d+)", config.get("SchedulerParameters", "")),
    ]
    max_array = min((int(size) for size in sizes if size.isdecimal()), default=DEFAULT_MAX_ARRAY)
    nodes: dict[str, list[Node]] = {}
    for shown in _show(clusters, "nodes", "NodeName"):
        for name in shown.get("Partitions", "").split(","):
            nodes.setdefault(name, []).append(_node(shown))
    partitions = [
        _partition(shown, config, nodes.get(shown["PartitionName"], []))
        for shown in _show(clusters, "partitions", "PartitionName")
    ]
    return Cluster(max_array, partitions)


def _show(clusters: list[str], what: str, key: str) -> list[dict[str, str]]:
    try:
        lines = call("scontrol", *clusters, "--all", "--oneliner", "show", what).splitlines()
    except HeptareError:
        return []  # A site can hide them, with PrivateData.
    # Free text, such as a node's Reason, comes after the fields that matter here.
    shown = [dict(reversed(re.findall(r"(?<!\S)(\w+)=(\S*)", line))) for line in lines]
    return [fields for fields in shown if key in fields]


def _fields(config: str) -> dict[str, str]:
    return dict(re.findall(r"^(\w+) *= (.*)", config, re.MULTILINE))


def _number(fields: dict[str, str], key: str) -> int:
    """0 for what is absent or UNLIMITED."""
    text = fields.get(key, "").strip()
    return int(text) if text.isdecimal() else 0


def _node(shown: dict[str, str]) -> Node:
    cpus = _number(shown, "CPUTot") or 1
    cores = _number(shown, "Sockets") * _number(shown, "CoresPerSocket")
    return Node(
        name=shown["NodeName"],
        cpus=cpus,
        job_cpus=_number(shown, "CPUEfctv") or cpus,
        cores=cores - _number(shown, "CoreSpecCount"),
        memory_mb=_number(shown, "RealMemory") - _number(shown, "MemSpecLimit"),
        features=frozenset(shown.get("AvailableFeatures", "").split(",")),
    )


def _partition(shown: dict[str, str], config: dict[str, str], nodes: list[Node]) -> Partition:
    # A partition's limit, of either kind, replaces the cluster's.
    has_limit = _number(shown, "MaxMemPerNode") or _number(shown, "MaxMemPerCPU")
    limits = shown if has_limit else config
    time = re.fullmatch(r"(?:(\d+)-)?(\d+):(\d+):\d+", shown.get("MaxTime", ""))
    forced = re.fullmatch(r"FORCE:(\d+)", shown.get("OverSubscribe", ""))
    return Partition(
        name=shown["PartitionName"],
        nodes=nodes,
        is_default=shown.get("Default") == "YES",
        max_mb_per_node=_number(limits, "MaxMemPerNode") or None,
        max_mb_per_cpu=_number(limits, "MaxMemPerCPU") or None,
        forced_jobs_per_cpu=int(forced[1]) if forced else 1,
        min_nodes=_number(shown, "MinNodes"),
        max_minutes=(int(time[1] or 0) * 24 + int(time[2])) * 60 + int(time[3]) if time else None,
    )
