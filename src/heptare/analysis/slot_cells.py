"""Boils the trials down to what a node yields at each slot count, in each round or on each node."""

import numpy as np
import pandas as pd

from heptare.analysis.comparison import PROJECTED, Comparison
from heptare.analysis.estimate import Samples
from heptare.analysis.projection import MIN_LOOP_S
from heptare.analysis.sides import codes
from heptare.core.record_types import NodeFacts
from heptare.core.spec import FULL, TURNS
from heptare.inputs.measurements import STALL_COLUMNS, WORK_COLUMNS, Measurements, copies_run
from heptare.inputs.metrics import WALL

LABELS = ["input", "node", "node_type", "workload", "kernel", "arm"]
CONDITIONS = ["node_cpus", "node_in_part", "emulated", "doubts"]
AVERAGED = [
    *(WALL, "launch_s", "loop_s", "steady_s", "teardown_s", "cpu_s", "energy_j"),
    *("max_rss_bytes", "runtime_pss_bytes", "contention_stretch", "other_cpus", "oom_kills"),
    *WORK_COLUMNS,
]
# A node's facts, by its name and its online CPUs, of which a kernel with nosmt has fewer.
FactsByNode = dict[tuple[str, int], NodeFacts]


def facts_by_node(measurements: Measurements) -> FactsByNode:
    records = (record for origin in measurements.origins for record in origin.nodes.values())
    return {(node["host"], node["facts"]["online_cpus"]): node["facts"] for node in records}


def labels_of_a_curve(scope: list[str]) -> list[str]:
    return [name for name in LABELS if name in scope or name not in ("input", "node")]


def slot_cells(trials: pd.DataFrame, arms: Comparison, measurements: Measurements) -> pd.DataFrame:
    """One row for each curve, slot count, unit and pairing, and another for its invalid trials.

    `node_s` is the time that the node takes for each job when it always has `slots` of them.
    """
    cells = _means(trials, arms)
    copies, facts = cells["slots"], facts_by_node(measurements)
    ends_s = cells["launch_s"].fillna(0) + cells["teardown_s"].fillna(0)
    work_s, job_s = cells[WALL] - ends_s, _job_s(cells, arms)
    # What a trial's work used is scaled to the work of that job.
    work_scale = (job_s - ends_s) / work_s

    cpus = {node: of_node["usable_cpus"] for node, of_node in facts.items()}
    nodes = zip(cells["node"], cells["node_cpus"], strict=True)
    usable_cpus = np.array([cpus.get(node, np.nan) for node in nodes])
    queued_s = job_s + _hidden_queue_s(cells, work_s, job_s, usable_cpus)
    cpu_share = copies * cells["cpu_s"] * work_scale / (usable_cpus * queued_s)
    # While a trial's copies launch one by one the node is idle, which a site's node is not.
    job_j = cells["node_work_energy_j"] / copies * job_s / work_s

    declared = {w.name: 1e6 * w.memory_mb for w in measurements.workloads if w.memory_mb}
    used_bytes = cells[["max_rss_bytes", "runtime_pss_bytes"]].sum(axis=1, min_count=1)
    full_slots = copies.where(cells["load"] == FULL).groupby(cells["curve"]).transform("min")
    return cells.assign(
        # A full load that memory limits may differ by a slot from job to job. It is one point.
        slots=copies.mask(cells["load"] == FULL, full_slots).astype(int),
        job_s=queued_s,
        # On a crowded node, the copies that end first leave their CPUs to the rest. At a site new
        # jobs would take those, so the CPUs' time is a limit that the mean time does not show.
        node_s=queued_s * np.fmax(cpu_share, 1) / copies,
        cpu_share=cpu_share,
        other_share=cells["other_cpus"] / cells["node_cpus"],
        job_j=job_j.fillna(cells["energy_j"] * job_s / cells[WALL]),
        slot_bytes=np.fmax(used_bytes, cells["workload"].map(declared).astype(float)),
        **{
            f"{kind}_stall_pct": 100 * cells[name] / cells["node_work_elapsed_s"]
            for kind, name in STALL_COLUMNS.items()
        },
    )


def _hidden_queue_s(
    cells: pd.DataFrame, work_s: "pd.Series[float]", job_s: "pd.Series[float]", usable_cpus: Samples
) -> "pd.Series[float]":
    """How much longer a job would wait if each copy that ends were replaced by a new one.

    Copies that queue for a disk or a lock end one after another, and the queue empties. At a site
    it stays full, and each job takes as long as the last copy did. Copies that computed all the
    time stood in no queue, however far apart they ended.
    """
    last_s = cells["node_work_elapsed_s"].mask(cells["in_turns"], cells["node_work_turns_s"])
    on_cpus_s = cells["cpu_s"] * np.fmax(cells["slots"] / usable_cpus, 1)
    share = (last_s - work_s).clip(upper=work_s - on_cpus_s).where(on_cpus_s.notna()) / work_s
    # A queue during the start is nothing to a long job. One in its loop has made that longer.
    growth = job_s / job_s.groupby(cells["curve"]).transform("min") - 1
    share = share.mask(job_s != cells[WALL], share.clip(upper=growth))
    return job_s * share.where(cells["slots"] > 1).clip(lower=0).fillna(0)


def _means(trials: pd.DataFrame, arms: Comparison) -> pd.DataFrame:
    """The control is the baseline under another name, so its trials count as the baseline's."""
    control, baseline = arms.design.control, arms.design.baseline
    keys = trials[[*LABELS, "node_cpus", "load", "pairing"]].assign(slots=copies_run(trials))
    if {control, baseline} <= set(keys["arm"].cat.categories):
        keys["arm"] = keys["arm"].mask(keys["arm"] == control, baseline)
    keys["failed"] = trials["failure"] != ""
    keys["curve"] = curve = codes(keys, *labels_of_a_curve(arms.scope), "node_cpus")

    # As for an overhead, the unit is the node if there are several, and otherwise the round.
    node = codes(keys, "curve", "node")
    has_several = np.bincount(curve[_first_rows(node)]) > 1
    keys["by_node"] = has_several[curve]
    keys["unit"] = np.where(keys["by_node"], node, trials["round_code"])

    cell = codes(keys, "curve", "slots", "load", "unit", "pairing", "failed")
    first = _first_rows(cell)
    means = trials.filter(AVERAGED).groupby(cell).mean().reindex(columns=AVERAGED)
    labels = keys.iloc[first].assign(**dict(trials[CONDITIONS].iloc[first]))
    labels = labels.astype(dict.fromkeys(LABELS, str)).reset_index(drop=True)
    return labels.join(means).assign(trials=np.bincount(cell), in_turns=labels["pairing"] == TURNS)


def _first_rows(groups: "np.typing.NDArray[np.integer]") -> "np.typing.NDArray[np.intp]":
    """`groups` must be numbered in the order in which they first appear."""
    return np.flatnonzero(np.diff(np.maximum.accumulate(groups), prepend=-1))


def _job_s(cells: pd.DataFrame, arms: Comparison) -> "pd.Series[float]":
    """The time of the plan's job where the verdict is about that, and else the time of a trial.

    It is one job at all slot counts: the one that lasts `job_hours` at the baseline's fullest load.
    """
    job_s = cells[WALL].copy()
    fullest = cells["slots"] == cells.groupby("curve")["slots"].transform("max")
    for workload, metrics in arms.headlines.items():
        if metrics != [PROJECTED] or workload in arms.unprojected or not arms.design.job_hours:
            continue
        rows = cells[(cells["workload"] == workload) & ~cells["failed"]]
        is_baseline = rows["arm"] == arms.references[workload]
        marked_s = rows.loc[is_baseline, "steady_s"]
        is_marked = marked_s.notna().all() and marked_s.mean() >= MIN_LOOP_S
        growing_s = rows["steady_s" if is_marked else "loop_s"]
        once_s = rows[WALL] - growing_s
        usual = is_baseline & fullest[rows.index]
        stretch = (3600 * arms.design.job_hours - once_s[usual].mean()) / growing_s[usual].mean()
        if stretch > 0:
            job_s[rows.index] = once_s + stretch * growing_s
    return job_s
