"""What the readers hand to the analysis."""

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from heptare.core.record_types import ArmRecord, CpuSamplesRecord, NodeRecord, UnavailableRecord
from heptare.core.spec import WHOLE, Campaign, NodeType, Workload
from heptare.inputs.doubts import Doubt, Kind
from heptare.inputs.metrics import Metric

BASELINE_NAMES = ("native", "baseline", "bare", "bare metal", "bare-metal", "baremetal", "host")
CPU_MODES = ("user", "system", "iowait", "softirq", "guest", "steal")
# These count for the whole node, over a trial.
NODE_COLUMNS = [f"node_{mode}_s" for mode in (*CPU_MODES, "elapsed")]
NODE_COLUMNS += ["node_context_switches", "node_page_faults"]
STALL_COLUMNS = {kind: f"node_work_{kind}_stall_s" for kind in ("cpu", "memory", "io")}
# These count for the whole node too, but only from the last launch to the first teardown.
WORK_COLUMNS = ["node_work_elapsed_s", "node_work_energy_j", *STALL_COLUMNS.values()]
WORK_COLUMNS += ["node_work_turns_s"]  # of that time, the turns of the arm's slowest copy
# The columns of `Measurements.trials` before those of the metrics, and what stands for "unknown".
TRIAL_COLUMNS: dict[str, Any] = {
    "workload": "",
    "kernel": "",
    "arm": "",
    "slots": 1,  # the baseline's in its block, with which it is compared
    "own_slots": 0,  # how many it ran itself, if its arm has another full load
    "round": "",
    "node": "",
    "failure": "",  # of an invalid trial
    "doubts": "",  # the kinds of the notes that cast doubt on it, with spaces between
    "input": "",  # the argument that brought it
    "series": "",  # rounds with one name are one round only within a series
    "load": "",  # the slot count as the plan gave it: "full" is another number on each kind of node
    "size": "",
    "family": "",
    "node_type": "",
    "release": "",
    "boot": "",
    "order": math.nan,  # grows with time: seconds since 1970 where known, else a count
    "later_stage": False,  # of a round that the first rounds alone asked for, as in format 1
    "sequential": False,  # of a campaign that stops as soon as its rounds are enough
    "pairing": WHOLE,
    "pairing_reason": "",  # why it was a whole trial
    "turn_group": 0,  # tells apart the sets of arms that took turns in one block
    "held": False,  # its copies began together, and its launch was timed without a queue
    "unseen_share": math.nan,  # of its time, which the pairing may have left out
    "unseen_loop_share": math.nan,
    "unseen_cause": "",
    "emulated": False,
    "crowded": False,
    "image": "",
    "previous_arm": "",
    "log": "",
    "revisions": "",  # of the CVMFS repositories
    "downloads": math.nan,  # from those
    "checksum": "",
    "isolation": "",
    "seccomp": "",
    "capabilities": "",
    "lsm": "",
    "without": "",  # the protections that heptare had to switch off
    "speculation": "",
    "steal_share": math.nan,  # of the CPU time that the node asked for
    "other_cpus": math.nan,  # kept busy by anything but the workload
    "throttle_events": math.nan,
    "swapped_pages": math.nan,
    "memory_limit_events": math.nan,  # how often the job's cgroup was at its limit
    "oom_kills": math.nan,
    "contention_stretch": math.nan,  # the factor by which other work can have slowed it
    "empty_launch_s": math.nan,  # of its arm on that node, with a program that does nothing
    "empty_teardown_s": math.nan,
    "empty_runtime_cpu_s": math.nan,
    "left_cgroup": False,  # its copies ran outside the job's
    "marked_events": 0,  # by the copy that marked the fewest
    "node_cpus": 0,  # that were online
    "node_in_part": False,  # the worker had only some of them
    "node_enclosure": "",  # the container that the worker itself was in
    "notes": "",  # the workload's and the worker's, one a line
    "cached_share": math.nan,  # of what fio moved, and the node's disks did not
    **dict.fromkeys(NODE_COLUMNS + WORK_COLUMNS, math.nan),
}


@dataclass(frozen=True)
class Note:
    kind: Kind
    text: str
    advice: str = ""
    first: bool = False  # casts doubt on every figure, so it stands above them
    # The trials that a `Doubt` is about: a mask over the table of the note's maker, all or none.
    about: NDArray[np.bool_] | bool = field(default=True, compare=False, repr=False)

    def __str__(self) -> str:
        return f"{self.text} {self.advice}".rstrip()

    def plain(self) -> dict[str, str]:
        return {"kind": str(self.kind), "text": self.text, "advice": self.advice}


@dataclass(frozen=True, kw_only=True)
class Design:
    """What a plan says about its trials. A log says none of it."""

    title: str = ""
    site: str = ""
    arms: list[str] = field(default_factory=list)
    baseline: str | None = None
    control: str | None = None
    budget_pct: float | None = None
    job_hours: float | None = None
    fleet: list[NodeType] = field(default_factory=list)
    scheduler_started: list[str] = field(default_factory=list)  # arms that had blocks of their own
    kernels: list[str] = field(default_factory=list)
    parts: list[str] = field(default_factory=list)  # kernels that have one setting of a profile
    same_kernels: list[list[str]] = field(default_factory=list)  # pairs that did not differ
    cannot_run: dict[str, dict[str, str]] = field(default_factory=dict)  # why, by kernel and arm
    starting: list[str] = field(default_factory=list)  # workloads that are all launch and teardown
    time_boxed: list[str] = field(default_factory=list)  # in those, a slower arm does less


@dataclass(frozen=True, kw_only=True)
class Origin:
    """A campaign, beyond its trials."""

    input: str
    campaign: Campaign
    nodes: dict[str, NodeRecord]  # the latest "node" record of each host, or host and kernel
    arms: list[ArmRecord]  # the latest "arm" record of each arm on each host
    finished_blocks: int
    planned_blocks: int
    cpu_samples: list[CpuSamplesRecord] = field(default_factory=list)
    unavailable: list[UnavailableRecord] = field(default_factory=list)


@dataclass(frozen=True)
class Measurements:
    trials: pd.DataFrame  # one row per trial; a trial's copies are averaged
    metrics: dict[str, Metric]
    design: Design = Design()
    notes: list[Note] = field(default_factory=list)
    origins: list[Origin] = field(default_factory=list)
    paths: list[Path] = field(default_factory=list)  # the campaigns and files that were read

    @property
    def workloads(self) -> list[Workload]:
        return [workload for origin in self.origins for workload in origin.campaign.workloads]

    @property
    def starting(self) -> set[str]:
        return set(self.design.starting)

    @property
    def time_boxed(self) -> set[str]:
        return set(self.design.time_boxed)

    @property
    def micro(self) -> set[str]:
        """The workloads that are no whole job."""
        return self.starting | self.time_boxed


def with_doubts(trials: pd.DataFrame, notes: Iterable[Note]) -> pd.DataFrame:
    """Marks the trials, so that a doubt stays with them through any selection or merge."""
    for note in notes:
        if isinstance(note.kind, Doubt) and np.any(note.about):
            before = trials["doubts"].cat
            after = [" ".join(sorted({*text.split(), note.kind})) for text in before.categories]
            texts = text_column(np.array([*before.categories, *after], object))
            places = before.codes.to_numpy(int) + np.where(note.about, len(after), 0)
            trials = trials.assign(doubts=texts[places])
    return trials


def copies_run(trials: pd.DataFrame) -> NDArray[np.int64]:
    own_slots, slots = trials["own_slots"].to_numpy(), trials["slots"].to_numpy()
    return np.where(own_slots > 0, own_slots, slots)


def text_column(values: Any) -> "pd.Categorical[str]":
    """Its categories stand in the order in which they first appear."""
    codes, names = pd.factorize(values, use_na_sentinel=False)
    names = ["" if pd.isna(name) else str(name) for name in names]
    merged, unique = pd.factorize(np.array(names, object))
    return pd.Categorical.from_codes(merged[codes], pd.Index(unique, dtype=str))


def constant_column(value: Any, length: int) -> Any:
    if isinstance(value, str):
        return pd.Categorical.from_codes(np.zeros(length, np.int8), pd.Index([value]))
    return np.full(length, value)


def as_trials(given: pd.DataFrame | Sequence[Mapping[str, Any]]) -> pd.DataFrame:
    """With every column of a trial, each in its own type. Other columns are metrics."""
    frame = pd.DataFrame(given)
    columns = {}
    for name, unknown in TRIAL_COLUMNS.items():
        if name not in frame:
            columns[name] = constant_column(unknown, len(frame))
        elif isinstance(unknown, str):
            columns[name] = text_column(frame[name])
        else:
            columns[name] = frame[name].fillna(unknown).to_numpy(type(unknown))
    if "load" not in frame:
        columns["load"] = text_column(columns["slots"])
    metrics = {name: frame[name].to_numpy(float) for name in frame if name not in columns}
    return pd.DataFrame(columns | metrics, copy=False)


def joined(parts: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """`pd.concat` alone would turn categories that differ into a million strings."""
    parts = [part for part in parts if len(part)] or parts[:1]
    if len(parts) == 1:
        return parts[0]
    columns: dict[str, Any] = {}
    for name in dict.fromkeys(map(str, itertools.chain(TRIAL_COLUMNS, *parts))):
        if isinstance(TRIAL_COLUMNS.get(name), str):
            columns[name] = pd.api.types.union_categoricals([part[name] for part in parts])
        else:  # A part may lack a metric.
            pieces = [part[name] if name in part else np.full(len(part), np.nan) for part in parts]
            columns[name] = np.concatenate(pieces)
    return pd.DataFrame(columns, copy=False)
