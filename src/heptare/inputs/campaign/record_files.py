"""Reads a campaign's record files, on several CPUs if they are large."""

import gc
import itertools
import multiprocessing
import os
import signal
import threading
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from heptare.core.errors import HeptareError, InputError
from heptare.core.record_types import (
    AnyRecord,
    ArmRecord,
    CpuSamplesRecord,
    NodeRecord,
    UnavailableRecord,
)
from heptare.core.records import record_in, without_secrets
from heptare.core.spec import Campaign
from heptare.inputs.campaign.finished_blocks import BlockReader
from heptare.inputs.campaign.migration import add_missing_keys
from heptare.inputs.campaign.surroundings import UNKNOWN_NODE, node_from
from heptare.inputs.campaign.trial_records import TrialTable
from heptare.inputs.limits import check_trial_count
from heptare.inputs.measurements import joined
from heptare.inputs.metrics import Metric

BYTES_A_PROCESS = 64 << 20
MAX_PROCESSES = 4
SHARES_A_PROCESS = 6  # Small ones are sent back while others are still being read.
MAX_READ_AHEAD_BYTES = 64 << 20
READ_AHEAD_STEP = 1 << 20  # The kernel cuts a longer request short.

Subject = tuple[object, ...]  # a record's kind, host, arm, kernel and workload


@dataclass
class Records:
    trials: pd.DataFrame = field(default_factory=pd.DataFrame)  # of the blocks, in their order
    blocks: dict[str, int] = field(default_factory=dict)  # how many trials each has
    metrics: dict[str, Metric] = field(default_factory=dict)
    trials_seen: int = 0
    damage: list[str] = field(default_factory=list)
    # Of these, only the latest is kept for each host, arm, kernel and workload.
    nodes: dict[Subject, NodeRecord] = field(default_factory=dict)
    arms: dict[Subject, ArmRecord] = field(default_factory=dict)
    unavailable: dict[Subject, UnavailableRecord] = field(default_factory=dict)
    cpu_samples: dict[Subject, CpuSamplesRecord] = field(default_factory=dict)


class _Reader:
    def __init__(self, campaign: Campaign) -> None:
        self._campaign = campaign
        self._id = campaign.id
        self._blocks = BlockReader(campaign)
        self._table = TrialTable(campaign)
        self._others: dict[Subject, AnyRecord] = {}
        self._node = UNKNOWN_NODE

    def read(self, path: Path) -> None:
        self._node = UNKNOWN_NODE
        for trials in self._blocks.new_blocks(path, self._read_other):
            self._table.add(trials, self._node)
            check_trial_count(self._table.length, path)

    def _read_other(self, line: bytes, path: Path, number: int) -> None:
        record = record_in(line, path, number, self._blocks.damage.append)
        if not record or record.get("campaign", self._id) != self._id:
            return
        if record["kind"] in ("trial", "finished", "suspended") or "campaign" not in record:
            self._blocks.damage.append(f"{path}, line {number}: not a whole record, skipped")
            return
        labels = (record.get(name, "") for name in ("arm", "kernel", "workload"))
        self._others[record["kind"], record["host"], *labels] = record
        if record["kind"] == "node":
            self._node = node_from(record["facts"], self._campaign)

    def records(self) -> Records:
        records = Records(
            trials=self._table.frame(),
            blocks={block: finished.trials for block, finished in self._blocks.finished.items()},
            metrics=self._table.metrics,
            trials_seen=self._blocks.trials_seen,
            damage=self._blocks.damage,
        )
        for subject, stored in self._others.items():
            record = without_secrets(stored)
            add_missing_keys(record)
            if record["kind"] == "node":
                records.nodes[subject] = record
            elif record["kind"] == "arm":
                records.arms[subject] = record
            elif record["kind"] == "unavailable":
                records.unavailable[subject] = record
            elif record["kind"] == "profile":
                records.cpu_samples[subject] = record
        return records


def _read_ahead(path: Path) -> None:
    """Let the disk fetch the next file while the CPU parses this one."""
    with path.open("rb") as file:
        size = min(os.fstat(file.fileno()).st_size, MAX_READ_AHEAD_BYTES)
        for start in range(0, size, READ_AHEAD_STEP):
            os.posix_fadvise(file.fileno(), start, READ_AHEAD_STEP, os.POSIX_FADV_WILLNEED)


def _read_share(campaign: Campaign, paths: list[Path]) -> Records:
    reader, where = _Reader(campaign), Path()
    try:
        for where, following in itertools.zip_longest(paths, paths[1:]):
            if following:
                _read_ahead(following)
            reader.read(where)
        where = where.parent
        return reader.records()
    except (KeyError, TypeError, AttributeError, ZeroDivisionError) as error:
        raise InputError(
            f"{where} holds a record that heptare did not write ({error!r})",
            "restore the file from a copy, or move it out of the campaign",
        ) from error


def _shares(paths: list[Path], count: int) -> list[list[Path]]:
    """Split the files, in their order, into at most `count` shares.

    The shares grow smaller, so that no process is left with a large one when the others are done.
    """
    ends = np.cumsum([0, *(path.stat().st_size for path in paths)])
    cuts = np.searchsorted(ends, ends[-1] * (1 - np.linspace(1, 0, count + 1)[:-1] ** 2))
    bounds = itertools.pairwise([*cuts, len(paths)])
    return [paths[start:end] for start, end in bounds if start < end]


def read_files(campaign: Campaign, paths: list[Path]) -> Records:
    total_bytes = sum(path.stat().st_size for path in paths)
    processes = min(MAX_PROCESSES, len(os.sched_getaffinity(0)), total_bytes // BYTES_A_PROCESS)
    if processes < 2 or threading.active_count() > 1 or multiprocessing.current_process().daemon:
        return _read_share(campaign, paths)
    shares = _shares(paths, processes * SHARES_A_PROCESS)
    # Unlike spawn, fork does not run the script of a user of the API again.
    with ProcessPoolExecutor(
        processes, multiprocessing.get_context("fork"), _prepare_child
    ) as pool:
        try:
            return _merged(list(pool.map(_read_share, itertools.repeat(campaign), shares)))
        except BrokenExecutor as error:
            cause = "a process that read the records was killed"
            raise HeptareError(cause, "see that 1.5 GB of memory is free") from error


def _prepare_child() -> None:
    gc.disable()  # Records hold no cycles, and looking for some would take a tenth of the time.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)


def _merged(shares: list[Records]) -> Records:
    whole, parts = Records(), []
    for share in shares:
        new = np.array([block not in whole.blocks for block in share.blocks], bool)
        kept = np.repeat(new, list(share.blocks.values()))
        parts.append(share.trials if kept.all() else share.trials[kept])
        whole.blocks |= {block: n for block, n in share.blocks.items() if block not in whole.blocks}
        whole.metrics |= share.metrics
        whole.trials_seen += share.trials_seen
        whole.damage += share.damage
        whole.nodes |= share.nodes
        whole.arms |= share.arms
        whole.unavailable |= share.unavailable
        whole.cpu_samples |= share.cpu_samples
    whole.trials = joined(parts).reset_index(drop=True)
    return whole
