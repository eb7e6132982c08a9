"""What else happened on the node during a trial. Read just before and after it, never during."""

from __future__ import annotations

import contextlib
import functools
import os
import re
import time
from collections.abc import Iterator
from pathlib import Path

from heptare.node.system.capacity import cgroups
from heptare.node.system.files import read_text

Counters = dict[str, float]
TICK_S = 1 / os.sysconf("SC_CLK_TCK")
# Each one's lines in /proc/stat and /proc/vmstat, and their unit.
EVENTS = {
    "swapped_pages": ("pswpin|pswpout", 1),
    "context_switches": ("ctxt", 1),
    "page_faults": ("pgfault", 1),
    "disk_read_bytes": ("pgpgin", 1024),
    "disk_written_bytes": ("pgpgout", 1024),
}
STALLED_ON = ("cpu", "memory", "io")
NO_LIMIT_BYTES = 1 << 60  # cgroup v1 writes a larger number for "max"


def read_counters(root: Path = Path("/")) -> Counters:
    """Read the counters that this node has."""
    counters = {"elapsed_s": time.monotonic()}
    stat, memory = read_text(root / "proc/stat"), read_text(root / "proc/vmstat")
    seconds = [int(word) / os.sysconf("SC_CLK_TCK") for word in stat.partition("\n")[0].split()[1:]]
    if len(seconds) >= 8:
        user, nice, system, _idle, iowait, irq, softirq, steal, *guests = seconds
        counters.update(busy_s=user + nice + system + irq + softirq, steal_s=steal)
        # The kernel counts a guest's time as user time too.
        counters.update(user_s=user + nice - sum(guests), guest_s=sum(guests))
        counters.update(system_s=system + irq, iowait_s=iowait, softirq_s=softirq)
    for name, (labels, factor) in EVENTS.items():
        if numbers := re.findall(rf"\n(?:{labels}) (\d+)", stat + "\n" + memory):
            counters[name] = factor * sum(map(int, numbers))
    pattern = r"(?m)^(?:nr_throttled )?(\d+)$"
    if events := re.findall(pattern, "\n".join(map(read_text, _throttle_files(root)))):
        counters["throttle_events"] = sum(map(int, events))
    for name, sources in _memory_sources(root).items():
        counters[name] = sum(_count_in(path, labels) for path, labels in sources)
    return counters


def read_busy(cpus: list[int], root: Path = Path("/")) -> Counters:
    """The clock, and for how long the node and these CPUs of it have been busy."""
    wanted = {f"cpu{number}" for number in cpus}
    busy_s = {}
    for line in read_text(root / "proc/stat").splitlines():
        if line.startswith("cpu"):
            name, user, nice, system, _idle, _iowait, irq, softirq = line.split()[:8]
            busy_s[name] = sum(map(int, (user, nice, system, irq, softirq))) * TICK_S
    if not busy_s.keys() >= {"cpu", *wanted}:
        return {}
    return {
        "work_elapsed_s": time.monotonic(),
        "work_busy_s": busy_s["cpu"],
        "work_cpu_set_busy_s": sum(busy_s[name] for name in wanted),
    }


def read_stalls(root: Path = Path("/")) -> Counters:
    """For how long some task has waited for a CPU, for memory and for I/O.

    The kernel averages over the CPUs that are not idle. EL9's counts only if booted with psi=1.
    """
    stalls = {}
    for resource in STALLED_ON:
        text = read_text(root / "proc/pressure" / resource)
        if found := re.match(r"some .* total=(\d+)", text):
            stalls[f"work_{resource}_stall_s"] = int(found[1]) / 1e6
    return stalls


@contextlib.contextmanager
def during_work(cpus: list[int]) -> Iterator[Counters]:
    """Between the last launch and the first teardown, a runtime does little of its own.

    So what is busy then beyond the workload is another's. What is yielded is filled afterwards.
    """
    before = {**read_busy(cpus), **read_stalls()}
    counters: Counters = {}
    yield counters
    counters.update(_difference(before, {**read_stalls(), **read_busy(cpus)}))


def since(before: Counters, root: Path = Path("/")) -> Counters:
    return _difference(before, read_counters(root))


def _difference(before: Counters, now: Counters) -> Counters:
    return {name: round(now[name] - then, 4) for name, then in before.items() if name in now}


@functools.cache
def _throttle_files(root: Path) -> list[Path]:
    """Our cgroups' CPU quotas, and the heat of each package, which only Intel's CPUs report."""
    by_package = {
        read_text(path.parent.parent / "topology/physical_package_id"): path
        for path in root.glob("sys/devices/system/cpu/cpu*/thermal_throttle/package_throttle_count")
    }
    quotas = [group / "cpu.stat" for group in cgroups(root, "cpu")]
    return [path for path in (*by_package.values(), *quotas) if path.exists()]


def _count_in(path: Path, labels: str) -> int:
    """Add up the lines with these labels. With no label, the file is one number."""
    return sum(map(int, re.findall(rf"(?m)^(?:{labels}) ?(\d+)$", read_text(path))))


@functools.cache
def _memory_sources(root: Path) -> dict[str, list[tuple[Path, str]]]:
    """The files and labels that count how often we met a memory limit, and who was killed.

    Only a limit's own events count, since an ancestor's memory.events holds other jobs' too.
    """
    groups = list(cgroups(root, "memory"))
    at_limit = []
    for group in filter(_limits_memory, groups):
        events = [group / "memory.events.local", group / "memory.events"]
        at_limit += [(path, "high|max") for path in events if path.exists()][:1]
        at_limit += [(group / name, "") for name in ("memory.failcnt", "memory.memsw.failcnt")]
    # A kill counts in the victim's cgroup, whichever limit caused it. Ours is the first.
    kills = (group / name for group in groups for name in ("memory.events", "memory.oom_control"))
    sources = {
        "memory_limit_events": [(path, labels) for path, labels in at_limit if path.exists()],
        "oom_kills": [(path, "oom_kill") for path in kills if path.exists()][:1],
    }
    return {name: found for name, found in sources.items() if found}


def _limits_memory(group: Path) -> bool:
    names = ("memory.max", "memory.high", "memory.limit_in_bytes")
    limits = (read_text(group / name) for name in names)
    return any(limit.isdigit() and int(limit) < NO_LIMIT_BYTES for limit in limits)
