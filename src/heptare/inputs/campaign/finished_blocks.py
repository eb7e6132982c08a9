"""Which blocks a campaign has: the one rule for `analyze`, `status` and `resume`.

A block counts once: from the first attempt that finished it with all its trials readable.

The structs here are narrow views of the records in core/record_types.py, which skip the keys
that are not needed. A test holds their keys and types to that declaration.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from datetime import datetime
from pathlib import Path
from typing import Annotated

import msgspec

from heptare.core.records import RECORD_FORMAT, lines_of, record_files, record_in
from heptare.core.spec import Campaign
from heptare.inputs.campaign.migration import TrialKeysSinceFormat2, means_of

Known = Annotated[int, msgspec.Meta(le=RECORD_FORMAT)]


class Counters(msgspec.Struct, frozen=True, gc=False):
    elapsed_s: float = math.nan
    busy_s: float = math.nan
    steal_s: float = math.nan
    user_s: float = math.nan
    guest_s: float = math.nan
    system_s: float = math.nan
    iowait_s: float = math.nan
    softirq_s: float = math.nan
    swapped_pages: float = math.nan
    context_switches: float = math.nan
    page_faults: float = math.nan
    throttle_events: float = math.nan
    memory_limit_events: float = math.nan
    oom_kills: float = math.nan
    work_elapsed_s: float = math.nan
    work_busy_s: float = math.nan
    work_cpu_set_busy_s: float = math.nan
    work_cpu_stall_s: float = math.nan
    work_memory_stall_s: float = math.nan
    work_io_stall_s: float = math.nan
    work_energy_j: float = math.nan
    work_turns_s: float = math.nan


class Repository(msgspec.Struct, gc=False):
    revision: int | None = None
    downloads: int | None = None


class Unseen(msgspec.Struct, gc=False):
    share: float
    cause: str


class Turns(msgspec.Struct, gc=False):
    all_cpu_s: float


class Trial(TrialKeysSinceFormat2, tag_field="kind", tag="trial", kw_only=True, gc=False):
    """Keys that are not named here cost almost nothing. Equal Raw values are parsed only once.

    The keys stand in the order in which the worker writes them, which is the quickest to decode.
    """

    format: Known
    campaign: str
    host: str
    boot_id: str | None = None
    emulated: bool
    time: datetime
    kernel: str = ""
    block: str
    round: int
    load: str
    workload: str
    size: str | None = None
    arm: str
    image: str
    previous_arm: str | None
    log: str | None
    pairing_reason: str = ""
    turn_group: int = 0
    turns: Turns | None = None
    unseen: dict[str, Unseen] | None = None
    slots: int
    failure: str | None
    means: dict[str, float] = msgspec.field(default_factory=dict)
    metrics: msgspec.Raw  # Each copy's values would take as long to parse as all the rest.
    counters: Counters = Counters()
    checksums: msgspec.Raw
    isolation: msgspec.Raw
    inside: msgspec.Raw
    cvmfs: dict[str, Repository] | None = None
    notes: tuple[str, ...] = ()
    left_cgroup: bool = False
    marked_events: int = 0
    baseline_slots: int = 0

    def __post_init__(self) -> None:
        if not self.means:
            self.means = means_of(self.metrics)


class Finished(msgspec.Struct, tag_field="kind", tag="finished", gc=False):
    format: Known
    campaign: str
    block: str
    trials: int
    host: str = ""
    boot_id: str | None = None
    took_s: float | None = None


class Suspended(msgspec.Struct, tag_field="kind", tag="suspended", gc=False):
    format: Known
    campaign: str
    block: str


OfBlock = Trial | Finished | Suspended
# Raises msgspec.DecodeError for any other line.
_decode: Callable[[bytes], OfBlock] = msgspec.json.Decoder(OfBlock).decode

TrialLine = tuple[Trial, bytes]


class BlockReader:
    def __init__(self, campaign: Campaign) -> None:
        self.finished: dict[str, Finished] = {}
        self.broken: set[str] = set()  # blocks that some attempt finished, and has lost trials of
        self.damage: list[str] = []
        self.trials_seen = 0
        self._id = campaign.id
        self._arms = {arm.name for arm in campaign.arms}
        self._workloads = {workload.name for workload in campaign.workloads}

    def new_blocks(
        self, path: Path, on_other: Callable[[bytes, Path, int], None]
    ) -> Iterator[list[TrialLine]]:
        """Yield the trials of each block that counts from this file. `on_other` gets the rest."""
        pending: dict[str, list[TrialLine]] = defaultdict(list)
        strangers = 0
        for number, line in enumerate(lines_of(path, self.damage.append), 1):
            try:
                record = _decode(line)
            except (ValueError, RecursionError):
                on_other(line, path, number)
                continue
            if record.campaign != self._id:
                strangers += 1
            elif isinstance(record, Trial):
                if record.arm in self._arms and record.workload in self._workloads:
                    pending[record.block].append((record, line))
                    self.trials_seen += 1
                else:
                    self.damage.append(f"{path}, line {number}: not a trial of this plan, skipped")
            elif isinstance(record, Suspended):
                pending.pop(record.block, None)
            else:
                trials = pending.pop(record.block, [])
                if len(trials) != record.trials:
                    self.broken.add(record.block)
                elif record.block not in self.finished:
                    self.finished[record.block] = record
                    yield trials
        if strangers:
            self.damage.append(f"{path} has records of another campaign, skipped")


def read_blocks(folder: Path, campaign: Campaign) -> BlockReader:
    reader = BlockReader(campaign)
    for path in record_files(folder):
        for _ in reader.new_blocks(path, _refuse_later_format):
            pass
    return reader


def finished_blocks(folder: Path, campaign: Campaign) -> dict[str, Finished]:
    return read_blocks(folder, campaign).finished


def _refuse_later_format(line: bytes, path: Path, number: int) -> None:
    if b'"finished"' in line:
        record_in(line, path, number, lambda _: None)
