"""Trial records to a table, quickly and in little memory: a campaign may have a million."""

import json
import math
import operator
from array import array
from collections.abc import Callable
from datetime import datetime
from typing import Annotated, Any

import msgspec
import numpy as np
import pandas as pd
from msgspec.structs import astuple

from heptare.inputs.checksums import COPIES_DIFFER
from heptare.inputs.measurements import NODE_COLUMNS, as_trials, text_column
from heptare.inputs.metrics import WALL, Metric
from heptare.node.records import RECORD_FORMAT
from heptare.node.spec import WHOLE, Campaign

SECCOMP_MODES = {"0": "off", "1": "strict", "2": "filter"}
LABELS: tuple[str, ...] = (
    "workload",
    "size",
    "arm",
    "slots",
    "load",
    "image",
    "previous_arm",
    "failure",
    "log",
)
LABELS += ("host", "boot_id", "emulated", "kernel", "notes")
LABELS += ("pairing", "pairing_reason", "turn_group", "together")
APART = "its copies cannot be held until all have launched"
Known = Annotated[int, msgspec.Meta(le=RECORD_FORMAT)]


class Values(msgspec.Struct, gc=False):
    values: list[float]


class Counters(msgspec.Struct, frozen=True, gc=False):
    elapsed_s: float = math.nan
    busy_s: float = math.nan
    steal_s: float = math.nan
    throttle_events: float = math.nan
    swapped_pages: float = math.nan
    user_s: float = math.nan
    system_s: float = math.nan
    iowait_s: float = math.nan
    softirq_s: float = math.nan
    guest_s: float = math.nan
    context_switches: float = math.nan
    page_faults: float = math.nan


class Repository(msgspec.Struct, gc=False):
    revision: int | None = None
    downloads: int | None = None


class Unseen(msgspec.Struct, gc=False):
    share: float
    cause: str


class Turns(msgspec.Struct, gc=False):
    all_cpu_s: float


class Trial(msgspec.Struct, tag_field="kind", tag="trial", gc=False):
    """The keys that are read. Others cost almost nothing, and Raw ones are parsed once a value."""

    format: Known
    campaign: str
    host: str
    emulated: bool
    time: datetime
    block: str
    round: int
    workload: str
    arm: str
    slots: int
    load: str
    image: str
    previous_arm: str | None
    failure: str | None
    log: str | None
    checksums: msgspec.Raw
    isolation: msgspec.Raw
    inside: msgspec.Raw
    metrics: dict[str, Values]
    size: str | None = None
    boot_id: str | None = None
    kernel: str = ""
    counters: Counters = Counters()
    cvmfs: dict[str, Repository] | None = None
    notes: tuple[str, ...] = ()
    pairing: str = WHOLE
    pairing_reason: str = ""
    turn_group: int = 0
    together: bool | None = None  # format 1 did not hold its copies
    turns: Turns | None = None
    unseen: dict[str, Unseen] | None = None


class Finished(msgspec.Struct, tag_field="kind", tag="finished", gc=False):
    format: Known
    campaign: str
    block: str
    trials: int


# Raises msgspec.DecodeError for any other line.
decode: Callable[[bytes], Trial | Finished] = msgspec.json.Decoder(Trial | Finished).decode
_labels_of = operator.attrgetter(*LABELS)


def _cvmfs(used: dict[str, Repository]) -> tuple[str, float]:
    revisions = (f"{name}@{each.revision}" for name, each in used.items() if each.revision)
    counts = [each.downloads for each in used.values() if each.downloads is not None]
    return " ".join(revisions), sum(counts) if counts else math.nan


def _unseen(trial: Trial) -> tuple[str, float, float]:
    """The cause, and the shares of the whole run and of the loop."""
    if trial.together is False:
        return APART, 1, 1
    if not trial.unseen:
        return "", math.nan, math.nan
    run, loop = trial.unseen["run"], trial.unseen["loop"]
    return (run if run.share > loop.share else loop).cause, run.share, loop.share


def _cached_share(line: bytes) -> float:
    """A sandbox may take O_DIRECT and use the node's cache all the same. The disks tell."""
    record = json.loads(line)
    usage, counters = record["usage"], record["counters"]
    return max(
        (
            1 - counters[f"disk_{name}"] / moved
            for name in ("read_bytes", "written_bytes")
            if (moved := sum(usage.get(name, ()))) and f"disk_{name}" in counters
        ),
        default=math.nan,
    )


class TrialTable:
    """All that repeats from trial to trial is kept once, as a context, and numbers in arrays."""

    def __init__(self, campaign: Campaign) -> None:
        self.metrics = {WALL: Metric("s")}
        self.length = 0
        self._campaign = campaign
        self._with_fio = {each.name for each in campaign.workloads if each.reads == "fio"}
        self._contexts: dict[tuple[Any, ...], int] = {}
        self._numbers = array("d")
        self._means: dict[tuple[str, ...], array[float]] = {}  # by the metrics that a trial has

    def add(self, trial: Trial, line: bytes, node: tuple[str, str, int]) -> int:
        """Returns the trial's row. `node` is its CPU, kernel release and number of CPUs."""
        raw = b"[%b,%b,%b]" % (trial.checksums, trial.isolation, trial.inside)
        revisions, downloads = _cvmfs(trial.cvmfs) if trial.cvmfs else ("", math.nan)
        cause, *unseen = _unseen(trial)
        context = _labels_of(trial), raw, node, revisions, cause
        number = self._contexts.setdefault(context, len(self._contexts))
        metrics, row = trial.metrics, self.length
        if (flat := self._means.get(names := tuple(metrics))) is None:
            flat = self._means[names] = array("d")
            for name, each in json.loads(line)["metrics"].items():
                self.metrics[name] = Metric(
                    each["unit"], each.get("better", "lower"), each.get("reported", False)
                )
        flat.append(row)
        flat.fromlist([sum(each.values) / len(each.values) for each in metrics.values()])
        cached = _cached_share(line) if trial.workload in self._with_fio else math.nan
        all_cpu_s = trial.turns.all_cpu_s if trial.turns else math.nan
        own = [number, trial.round, trial.time.timestamp(), downloads, cached, all_cpu_s, *unseen]
        self._numbers.fromlist([*own, *astuple(trial.counters)])
        self.length = row + 1
        return row

    def frame(self, rows: list[int]) -> pd.DataFrame:
        width = 8 + len(Counters.__struct_fields__)
        numbers = np.frombuffer(self._numbers).reshape(-1, width)[rows].T
        context, rounds, order, downloads, cached, all_cpu_s, unseen, unseen_in_loop = numbers[:8]
        counters = dict(zip(Counters.__struct_fields__, numbers[8:], strict=True))
        busy_s, steal_s = counters["busy_s"], counters["steal_s"]
        contexts = as_trials([self._labels(each) for each in self._contexts])
        trials = contexts.take(context.astype(int)).reset_index(drop=True)
        columns = {name: np.full(self.length, np.nan) for name in self.metrics}
        for names, flat in self._means.items():
            own, *means = np.frombuffer(flat).reshape(-1, len(names) + 1).T
            for name, values in zip(names, means, strict=True):
                columns[name][own.astype(int)] = values
        metrics = {name: values[rows] for name, values in columns.items()}
        own_s = trials["slots"].to_numpy() * metrics.get("cpu_s", np.nan)
        own_s = np.where(trials["turn_group"] > 0, all_cpu_s, own_s)
        # Format 1 chose its further rounds once, from the first ones: Stein's two stages.
        ranged, two_stages = bool(self._campaign.max_rounds), self._campaign.format == 1
        return trials.assign(
            round=text_column(rounds.astype(int)),
            later_stage=rounds > self._campaign.rounds if ranged and two_stages else False,
            sequential=ranged and not two_stages,
            unseen_share=unseen,
            unseen_loop_share=unseen_in_loop,
            order=order,
            downloads=downloads,
            steal_share=pd.Series(steal_s) / (busy_s + steal_s),
            other_cpus=pd.Series(busy_s - own_s) / counters["elapsed_s"],
            throttle_events=counters["throttle_events"],
            swapped_pages=counters["swapped_pages"],
            cached_share=cached,
            **{name: counters[name.removeprefix("node_")] for name in NODE_COLUMNS},
            **metrics,
        )

    def _labels(self, context: tuple[Any, ...]) -> dict[str, Any]:
        own, raw, (cpu, release, cpus), revisions, unseen_cause = context
        labels = dict(zip(LABELS, own, strict=True))
        checksums, isolation, inside = json.loads(raw)
        workload = {each.name: each for each in self._campaign.workloads}[labels["workload"]]
        facts = {
            "notes": "\n".join(labels["notes"]),
            "held": labels.pop("together") is not None,
            "unseen_cause": unseen_cause,
            "series": self._campaign.id,
            "family": workload.family,
            "node": labels.pop("host"),
            "node_type": cpu,
            "release": release,
            "revisions": revisions,
            "boot": labels.pop("boot_id"),
            "crowded": labels["slots"] * workload.cpus_per_slot > cpus,
            "failure": labels["failure"] or (COPIES_DIFFER if len(set(checksums)) > 1 else ""),
            "checksum": min(checksums, default=""),
            "isolation": " ".join(isolation),
            "seccomp": SECCOMP_MODES.get(inside.get("seccomp")),
            "capabilities": inside.get("capabilities"),
            "lsm": inside.get("lsm"),
            "speculation": "store bypass: {}; indirect branch: {}".format(
                inside.get("store_bypass", "unknown"), inside.get("indirect_branch", "unknown")
            ),
        }
        return labels | facts
