"""A campaign's jobs on disk: what each is to run, and which were handed to the scheduler.

A group is one Slurm array or HTCondor cluster, and its jobs are named GROUP-INDEX.
"""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from heptare.batch.jobs import Demand
from heptare.core import privacy
from heptare.core.records import LOGS_FOLDER, RECORDS_FOLDER
from heptare.core.spec import Block

JOBS_FOLDER = "jobs"


@dataclass(frozen=True)
class Group:
    number: int
    blocks: list[list[str]]  # of each job
    minutes: int
    pinned: bool  # to one node
    patience: float  # how many times the usual time request it asks for

    def job(self, index: int) -> str:
        return f"{self.number}-{index}"


@dataclass(frozen=True)
class Receipt:
    group: int
    indices: list[int]
    id: str  # the scheduler's
    cluster: str | None = None


def write_assignment(
    folder: Path, name: str, blocks: list[Block], usual: list[str] | None = None
) -> Path:
    path = folder / JOBS_FOLDER / f"{name}.json"
    listed = [vars(block) for block in blocks]
    with open(privacy.create_in(folder, path, os.O_TRUNC), "w") as file:
        file.write(json.dumps({"blocks": listed, "usual": usual}))
    return path


def log_of(folder: Path, job: str) -> Path:
    return folder / LOGS_FOLDER / f"job-{job}.log"


def new_group(folder: Path, number: int, demands: list[Demand], patience: float) -> Group:
    """Write the assignments of its jobs. The group exists once it is passed to `add`."""
    closed = privacy.closed_in(folder)
    for name in (LOGS_FOLDER, RECORDS_FOLDER):
        (folder / name).mkdir(0o777 & ~closed, exist_ok=True)
        privacy.close_future_files(folder / name, closed)
    blocks = [[block.id for block in demand.blocks] for demand in demands]
    minutes = max(demand.minutes for demand in demands)
    group = Group(number, blocks, minutes, demands[0].node is not None, patience)
    for index, demand in enumerate(demands):
        write_assignment(folder, group.job(index), demand.blocks)
    return group


def add(folder: Path, entry: Group | Receipt) -> None:
    name = "groups" if isinstance(entry, Group) else "receipts"
    with privacy.append_in(folder, folder / JOBS_FOLDER / f"{name}.jsonl") as file:
        file.write(f"\n{json.dumps(vars(entry))}")  # on a line of its own, even after a torn one


def _entries(folder: Path, name: str) -> list[dict[str, Any]]:
    path, entries = folder / JOBS_FOLDER / f"{name}.jsonl", []
    for line in path.read_bytes().splitlines() if path.exists() else []:
        try:
            entries.append(json.loads(line))
        except ValueError:
            continue  # A full disk tore the line. Its entry is made again, or found in the queue.
    return entries


def groups(folder: Path) -> list[Group]:
    return [Group(**entry) for entry in _entries(folder, "groups")]


def receipts(folder: Path) -> list[Receipt]:
    return [Receipt(**entry) for entry in _entries(folder, "receipts")]
