"""Checks the metrics that a workload says it will report."""

from heptare.core.spec import Workload
from heptare.node.trial.readings import UNITS
from heptare.plan.model import WorkloadTable
from heptare.plan.read import PlanFile

BUILT_IN = {
    "_ns": ("ns", "lower"),
    "_bytes_per_s": ("bytes/s", "higher"),
    "score": ("score", "higher"),
}
# A metric becomes a column of the table of trials, which has these already.
TAKEN = {
    *UNITS,
    *("fixed_s", "projected_s", "note", "block", "round_code", "versus", "campaign", "workload"),
    *("kernel", "arm", "slots", "round", "node", "failure", "input", "series", "load", "size"),
    *("family", "release", "boot", "order", "later_stage", "emulated", "crowded", "image", "log"),
    *("previous_arm", "revisions", "downloads", "checksum", "isolation", "seccomp", "capabilities"),
    *("lsm", "speculation", "steal_share", "other_cpus", "throttle_events", "swapped_pages"),
    *("notes", "cached_share", "self", "sequential", "pairing", "pairing_reason", "turn_group"),
    *("held", "unseen_share", "unseen_loop_share", "unseen_cause", "doubts"),
    *("memory_limit_events", "oom_kills", "contention_stretch", "left_cgroup", "marked_events"),
    *("without", "empty_launch_s", "empty_teardown_s", "empty_runtime_cpu_s"),
    *("growing_cpu_share", "own_cpu_share", "long_ends_share", "own_slots"),
}


def built_in_metric(name: str) -> dict[str, str]:
    unit, better = next(kind for end, kind in BUILT_IN.items() if name.endswith(end))
    return {"unit": unit, "better": better}


def declared_metrics(
    file: PlanFile, key: list[str], table: WorkloadTable
) -> dict[str, dict[str, str]]:
    for name in table.metrics:
        if name in TAKEN or name.startswith(("node_", "baseline_")):
            fix = f"give it another name, such as own_{name}"
            raise file.error([*key, "metrics", name], "is a name of heptare's own", fix)
    return {name: metric.model_dump() for name, metric in table.metrics.items()}


def check_metrics_agree(file: PlanFile, workloads: list[Workload]) -> None:
    first: dict[str, Workload] = {}
    for workload in workloads:
        for name, kind in workload.metrics.items():
            if (other := first.setdefault(name, workload)).metrics[name] != kind:
                cause = f"has another unit or direction in {other.name}"
                raise file.error(["workloads", workload.name, "metrics", name], cause, "rename one")
