"""What else happened on the node during a trial. Read just before and after it, never during."""

from __future__ import annotations

import functools
import os
import re
import time
from pathlib import Path

from heptare.node.capacity import cgroups
from heptare.node.system_files import read_text

Counters = dict[str, float]


def read_counters(root: Path = Path("/")) -> Counters:
    """Those that this node has."""
    counters = {"elapsed_s": time.monotonic()}
    ticks = [int(word) for word in read_text(root / "proc/stat").split(maxsplit=9)[1:9]]
    if len(ticks) == 8:
        user, nice, system, _idle, _iowait, irq, softirq, steal = ticks
        per_s = os.sysconf("SC_CLK_TCK")
        counters.update(
            busy_s=(user + nice + system + irq + softirq) / per_s, steal_s=steal / per_s
        )
    if pages := re.findall(r"\npswp(?:in|out) (\d+)", read_text(root / "proc/vmstat")):
        counters["swapped_pages"] = sum(map(int, pages))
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
