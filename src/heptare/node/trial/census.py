"""Finds the runtime's own processes for each copy, while the copies are held and no clock runs."""

from __future__ import annotations

import os
import re
import time
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from heptare.node.system.capacity import cgroups, cpu_quota
from heptare.node.system.files import read_text, stat_fields

TICK_S = 1 / os.sysconf("SC_CLK_TCK")
PAGE_BYTES = os.sysconf("SC_PAGESIZE")


@dataclass(frozen=True)
class Helpers:
    """The processes around one copy that are neither a stopwatch nor the workload."""

    cpu_s: float  # of those that are alive, with the children that they have waited for
    daemon_cpu_s: float  # the part of that which a daemon started, and our stopwatch will not see
    pss_bytes: int
    inner_seen: bool  # the inner stopwatch is among the node's processes; in a sandbox it is not
    inner_is_descendant: bool  # of the outer one
    has_cpu_quota: bool  # that the worker does not share
    left_cgroup: bool  # Its share of the CPUs is not the worker's.
    cpus: frozenset[int] = frozenset()  # on which they may run


@dataclass(frozen=True)
class Process:
    parent: int
    began_tick: int
    reaped_cpu_s: float
    resident_bytes: int


def _describe(pid: int) -> Process | None:
    fields = stat_fields(pid)
    if len(fields) < 22:
        return None
    return Process(
        parent=int(fields[1]),
        began_tick=int(fields[19]),
        reaped_cpu_s=(int(fields[13]) + int(fields[14])) * TICK_S,
        resident_bytes=int(fields[21]) * PAGE_BYTES,
    )


def _cpu_s(pid: int) -> float:
    """Read the clock that clock_getcpuclockid(3) would name, which is finer than /proc."""
    try:
        return time.clock_gettime(~pid << 3 | 2)
    except OSError:
        return 0


def _cpus(pid: int) -> set[int]:
    try:
        return os.sched_getaffinity(pid)
    except OSError:
        return set()


def _pss_bytes(pid: int, process: Process) -> int:
    """Shared pages count in part. Another user's process shows only all that it has resident."""
    found = re.search(r"\nPss: *(\d+)", read_text(f"/proc/{pid}/smaps_rollup"))
    return int(found[1]) * 1024 if found else process.resident_bytes


def _own_cgroups(pid: int) -> set[Path]:
    """Those that govern the process's CPU time, and not the worker's."""
    root = Path("/")
    return set(cgroups(root, "cpu", str(pid))) - set(cgroups(root, "cpu"))


class Census:
    """The census of one trial is taken at its end and, with turns, before the workload too."""

    def __init__(self, outer_by_request: dict[str, int]) -> None:
        self._outer_by_request = outer_by_request
        self._processes: dict[int, Process] = {}
        self._children: dict[int, list[int]] = {}
        # A wrapper that ends in exec leaves its helpers to the inner stopwatch, as children.
        self._inherited: dict[int, list[int]] = {}

    def take(self) -> list[Helpers | None]:
        """Return the helpers of each copy in order, and None for a copy that is gone."""
        self._list_processes()
        inners = {}
        for pid in self._processes:
            words = read_text(f"/proc/{pid}/cmdline").split("\0")
            if words[1:2] == ["inside"] and len(words) > 2:
                inners[words[2]] = pid
        return [
            self._helpers(outer, inners.get(request)) if outer in self._processes else None
            for request, outer in self._outer_by_request.items()
        ]

    def _list_processes(self) -> None:
        """Only what began after our stopwatches can be the runtime's for this trial."""
        outers = filter(None, map(_describe, self._outer_by_request.values()))
        since_tick = min((process.began_tick for process in outers), default=0)
        self._processes, self._children = {}, defaultdict(list)
        for pid in (int(name) for name in os.listdir("/proc") if name.isdigit()):
            process = _describe(pid)
            if process and process.began_tick >= since_tick and pid != os.getpid():
                self._processes[pid] = process
                self._children[process.parent].append(pid)

    def _below(self, top: int, inner: int | None) -> list[int]:
        """The process and its descendants, without the workload."""
        found = [top]
        for pid in found:
            children = self._children[pid]
            if pid == inner:
                inherited = self._inherited.setdefault(inner, children)
                children = [child for child in children if child in inherited]
            found.extend(children)
        return found

    def _helpers(self, outer: int, inner: int | None) -> Helpers:
        descendants, of_daemon = self._below(outer, inner)[1:], []
        if inner and inner not in descendants:
            top = inner
            while self._processes[top].parent in self._processes:
                top = self._processes[top].parent
            of_daemon = self._below(top, inner)
        helpers = {pid: self._processes[pid] for pid in {*descendants, *of_daemon} - {inner} if pid}
        cpu_s = {pid: _cpu_s(pid) + process.reaped_cpu_s for pid, process in helpers.items()}
        own_cgroups = _own_cgroups(inner) if inner else set()
        return Helpers(
            cpu_s=sum(cpu_s.values()),
            daemon_cpu_s=sum(cpu_s.get(pid, 0) for pid in of_daemon),
            pss_bytes=sum(_pss_bytes(pid, process) for pid, process in helpers.items()),
            inner_seen=inner is not None,
            inner_is_descendant=inner in descendants,
            has_cpu_quota=any(map(cpu_quota, own_cgroups)),
            left_cgroup=bool(own_cgroups),
            cpus=frozenset(cpu for pid in helpers for cpu in _cpus(pid)),
        )
