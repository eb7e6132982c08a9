"""What else happened on the node during a trial. Read just before and after it, never during."""

from __future__ import annotations

import functools
import os
import re
import time
from pathlib import Path

from heptare.node.system.capacity import cgroups
from heptare.node.system.files import read_text

Counters = dict[str, float]
# Each one's lines in /proc/stat and /proc/vmstat, and their unit.
EVENTS = {
    "swapped_pages": ("pswpin|pswpout", 1),
    "context_switches": ("ctxt", 1),
    "page_faults": ("pgfault", 1),
    "disk_read_bytes": ("pgpgin", 1024),
    "disk_written_bytes": ("pgpgout", 1024),
}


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
    return counters


def since(before: Counters, root: Path = Path("/")) -> Counters:
    now = read_counters(root)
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
