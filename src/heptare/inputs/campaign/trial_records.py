"""Turns trial records into a table, quickly and in little memory, since there may be a million."""

import functools
import json
import math
import operator
import struct
from array import array
from typing import Any

import numpy as np
import pandas as pd
from msgspec.structs import astuple
from numpy.typing import NDArray

from heptare.core.record_types import TrialRecord
from heptare.core.redaction import REDACTOR
from heptare.core.spec import Campaign
from heptare.inputs.campaign import migration
from heptare.inputs.campaign.checksums import COPIES_DIFFER
from heptare.inputs.campaign.finished_blocks import Counters, Repository, Trial, TrialLine
from heptare.inputs.campaign.other_work import other_work
from heptare.inputs.campaign.surroundings import Node
from heptare.inputs.measurements import (
    NODE_COLUMNS,
    WORK_COLUMNS,
    as_trials,
    copies_run,
    text_column,
)
from heptare.inputs.metrics import WALL, Metric

SECCOMP_MODES = {"0": "off", "1": "strict", "2": "filter"}
LABELS = (
    *("workload", "size", "arm", "slots", "load", "image", "failure", "log"),
    *("host", "boot_id", "emulated", "kernel", "notes"),
    *("pairing", "pairing_reason", "turn_group", "together", "left_cgroup", "marked_events"),
    "baseline_slots",
)
NOT_HELD = "its copies cannot be held until all have launched"
# Each trial's row of numbers is these two, one after the other.
NUMBERS = struct.Struct("9d")
COUNTERS = struct.Struct(f"{len(Counters.__struct_fields__)}d")

_labels_of = operator.attrgetter(*LABELS)


def _cvmfs(used: dict[str, Repository]) -> tuple[str, float]:
    revisions = (f"{name}@{use.revision}" for name, use in used.items() if use.revision)
    counts = [use.downloads for use in used.values() if use.downloads is not None]
    return " ".join(revisions), sum(counts) if counts else math.nan


def _unseen(trial: Trial) -> tuple[str, float, float]:
    """Return the cause of unseen time, and its shares of the whole run and of the loop."""
    if trial.together is False:
        return NOT_HELD, 1, 1
    if not trial.unseen:
        return "", math.nan, math.nan
    run, loop = trial.unseen["run"], trial.unseen["loop"]
    return (run if run.share > loop.share else loop).cause, run.share, loop.share


def _cached_share(line: bytes) -> float:
    """The share of fio's bytes that missed the disks, since a sandbox may ignore O_DIRECT."""
    record: TrialRecord = json.loads(line)
    usage, counters = record["usage"], record["counters"]
    return max(
        (
            1 - counters[f"disk_{name}"] / moved
            for name in ("read_bytes", "written_bytes")
            if (moved := sum(usage.get(name, ()))) and f"disk_{name}" in counters
        ),
        default=math.nan,
    )


def _families(campaign: Campaign) -> dict[str, str | None]:
    """Name each workload's family without secrets, which a built-in one's variables may hold."""
    shown: dict[str | None, str | None] = {None: None}
    for number, workload in enumerate(campaign.workloads, 1):
        if workload.family is not None and workload.family not in shown:
            name = REDACTOR.text(workload.family)
            shown[workload.family] = f"{name} {number}" if name in shown.values() else name
    return {workload.name: shown[workload.family] for workload in campaign.workloads}


class TrialTable:
    """All that repeats from trial to trial is kept once, as a context, and numbers in arrays.

    A trial's objects are let go at once, since new ones are quickest to make in their place.
    """

    def __init__(self, campaign: Campaign) -> None:
        self.metrics = {WALL: Metric("s")}
        self.length = 0
        self._campaign = campaign
        self._workloads = {workload.name: workload for workload in campaign.workloads}
        self._families = _families(campaign)
        self._with_fio = {
            workload.name for workload in campaign.workloads if workload.reads == "fio"
        }
        self._contexts: dict[tuple[Any, ...], int] = {}
        self._previous_arms: dict[str | None, int] = {}  # They would multiply the contexts.
        self._described: set[tuple[str, ...]] = set()  # the lists of metrics that trials have
        self._numbers = bytearray()
        self._means = array("d")  # of each trial's metrics, trial after trial
        self._parsed = functools.cache(lambda raw: json.loads(b"[%b]" % raw))
        self._redacted = functools.cache(REDACTOR.data)  # Format 1 recorded secrets.

    def add(self, trials: list[TrialLine], node: Node) -> None:
        contexts, previous_arms, nan = self._contexts, self._previous_arms, math.nan
        for trial, line in trials:
            raw = b",".join((trial.checksums, trial.isolation, trial.inside))
            revisions, downloads = _cvmfs(trial.cvmfs) if trial.cvmfs else ("", nan)
            cause, unseen, unseen_in_loop = _unseen(trial)
            context = _labels_of(trial), raw, node, revisions, cause, tuple(trial.means)
            if (number := contexts.get(context)) is None:
                number = contexts[context] = len(contexts)
                self._describe_metrics(trial, line)
            self._numbers += NUMBERS.pack(
                number,
                previous_arms.setdefault(trial.previous_arm, len(previous_arms)),
                trial.round,
                trial.time.timestamp(),
                downloads,
                _cached_share(line) if trial.workload in self._with_fio else nan,
                trial.turns.all_cpu_s if trial.turns else nan,
                unseen,
                unseen_in_loop,
            )
            self._numbers += COUNTERS.pack(*astuple(trial.counters))
            self._means.fromlist([*trial.means.values()])
        self.length += len(trials)

    def _describe_metrics(self, trial: Trial, line: bytes) -> None:
        if tuple(trial.means) not in self._described:
            self._described.add(tuple(trial.means))
            record: TrialRecord = json.loads(line)
            for name, described in record["metrics"].items():
                better, reported = described.get("better", "lower"), described.get("reported")
                self.metrics[name] = Metric(described["unit"], better, bool(reported))

    def _metric_columns(self, context: NDArray[np.int_]) -> dict[str, NDArray[np.float64]]:
        names_by_context = [names for *_, names in self._contexts]
        widths = np.array(list(map(len, names_by_context)), int)[context]
        starts, means = np.cumsum(widths) - widths, np.frombuffer(self._means)
        columns = {name: np.full(self.length, np.nan) for name in self.metrics}
        for names in self._described:
            rows = np.flatnonzero(np.array([own == names for own in names_by_context])[context])
            for place, name in enumerate(names):
                columns[name][rows] = means[starts[rows] + place]
        return columns

    def frame(self) -> pd.DataFrame:
        width = (NUMBERS.size + COUNTERS.size) // self._means.itemsize
        numbers = np.frombuffer(self._numbers).reshape(-1, width).T
        context, previous_arm, rounds = numbers[:3].astype(int)
        order, downloads, cached, all_cpu_s, unseen, unseen_in_loop = numbers[3:9]
        counters = dict(zip(Counters.__struct_fields__, numbers[9:], strict=True))
        contexts = as_trials(list(map(self._labels, self._contexts)))
        trials = contexts.take(context).reset_index(drop=True)
        metrics = self._metric_columns(context)
        slots = copies_run(trials)
        own_cpu_s = np.where(
            trials["turn_group"] > 0, all_cpu_s, slots * metrics.get("cpu_s", np.nan)
        )
        own_cpu_s += slots * np.nan_to_num(metrics.get("runtime_cpu_s", 0))
        cpus = np.array(list(map(self._cpus, self._contexts)), float).reshape(-1, 2)
        wanted_cpus, allowed_cpus = cpus[context].T
        of_others = other_work(
            counters,
            is_bare=trials["isolation"] == "",
            own_cpu_s=own_cpu_s,
            computing_share=metrics.get("cpu_s", np.nan) / np.maximum(metrics[WALL], 1e-9),
            wanted_cpus=wanted_cpus,
            allowed_cpus=allowed_cpus,
        )
        return trials.assign(
            round=text_column(rounds),
            previous_arm=text_column(np.array(list(self._previous_arms), object)).take(
                previous_arm
            ),
            later_stage=migration.in_later_stage(self._campaign, rounds),
            sequential=migration.is_sequential(self._campaign),
            unseen_share=unseen,
            unseen_loop_share=unseen_in_loop,
            order=order,
            downloads=downloads,
            throttle_events=counters["throttle_events"],
            swapped_pages=counters["swapped_pages"],
            memory_limit_events=counters["memory_limit_events"],
            oom_kills=counters["oom_kills"],
            cached_share=cached,
            **of_others,
            **{name: counters[name.removeprefix("node_")] for name in NODE_COLUMNS + WORK_COLUMNS},
            **metrics,
        )

    def _cpus(self, context: tuple[Any, ...]) -> tuple[int, int]:
        """How many CPUs of the worker's set the copies want, and how many it has."""
        values, _, node, *_ = context
        labels = dict(zip(LABELS, values, strict=True))
        per_slot = self._workloads[labels["workload"]].cpus_per_slot
        return min(labels["slots"] * per_slot, node.allowed_cpus), node.allowed_cpus

    def _labels(self, context: tuple[Any, ...]) -> dict[str, Any]:
        values, raw, node, revisions, unseen_cause, _ = context
        labels = dict(zip(LABELS, values, strict=True))
        checksums, isolation, inside = self._parsed(raw)
        workload = self._workloads[labels["workload"]]
        facts = {
            "notes": "\n".join(self._redacted(labels["notes"])),
            "image": self._redacted(labels["image"]),
            "held": migration.tried_to_hold_copies(labels.pop("together")),
            "unseen_cause": unseen_cause,
            "series": self._campaign.id,
            "family": self._families[workload.name],
            "node": labels.pop("host"),
            "node_type": node.cpu,
            "node_cpus": node.online_cpus,
            "node_in_part": node.in_part,
            "node_enclosure": node.enclosure,
            "release": node.kernel_release,
            "revisions": revisions,
            "boot": labels.pop("boot_id"),
            "crowded": labels["slots"] * workload.cpus_per_slot > node.usable_cpus,
            "failure": self._redacted(labels["failure"])
            or (COPIES_DIFFER if len(set(checksums)) > 1 else ""),
            "checksum": min(checksums, default=""),
            "isolation": " ".join(isolation),
            "seccomp": SECCOMP_MODES.get(inside.get("seccomp")),
            "capabilities": inside.get("capabilities"),
            "lsm": inside.get("lsm"),
            "speculation": "store bypass: {}; indirect branch: {}".format(
                inside.get("store_bypass", "unknown"), inside.get("indirect_branch", "unknown")
            ),
        }
        if baseline_slots := labels.pop("baseline_slots"):
            facts |= {"slots": baseline_slots, "own_slots": labels["slots"]}
        return labels | facts
