"""What would widen the intervals."""

from __future__ import annotations

import time
from collections.abc import Iterator

from heptare.core.messages import listed
from heptare.node.context import Context
from heptare.node.doctor.check import OK, WARNING, Check
from heptare.node.system import facts
from heptare.node.system.counters import read_counters, since
from heptare.node.system.files import read_fields, read_text

WATCH_S = 0.5
MAX_BUSY_CPUS = 0.25


def checks(context: Context) -> Iterator[Check]:
    paths = (facts.CPU / f"cpu{cpu}/cpufreq/scaling_governor" for cpu in context.capacity.cpus)
    governors = sorted(set(map(read_text, paths)) - {""})
    if governors in ([], ["performance"]):
        yield Check(
            "governor", OK, listed(governors) or "this kernel does not steer the clock rate"
        )
    else:
        fix = "cpupower frequency-set -g performance, unless your jobs run like this too"
        yield Check(
            "governor", WARNING, f"{listed(governors)}: the clock rate follows the load", fix
        )
    if read_text(facts.CPU / "smt/active") == "1":
        fix = 'leave it as your jobs have it, and quote slots = "full"'
        yield Check("SMT", WARNING, "on: at part load, a job's speed depends on its neighbour", fix)
    else:
        yield Check("SMT", OK, "off")
    if context.emulated:
        yield Check("CPU", WARNING, "emulated, so there will be no verdicts", "measure on hardware")
    yield from _activity()


def _activity() -> Iterator[Check]:
    before = read_counters()
    time.sleep(WATCH_S)
    seen = since(before)
    busy = (seen.get("busy_s", 0) + seen.get("steal_s", 0)) / seen["elapsed_s"]
    text = f"{busy:.1f} CPUs are busy or stolen"
    if busy > MAX_BUSY_CPUS:
        yield Check("load", WARNING, text, "measure on a whole node that is otherwise idle")
    else:
        yield Check("load", OK, text)
    memory = read_fields("/proc/meminfo")
    total, free = (int(memory.get(key, "0").split()[0]) >> 10 for key in ("SwapTotal", "SwapFree"))
    if seen.get("swapped_pages"):
        yield Check("swap", WARNING, "the node is swapping", "free some memory, or swapoff -a")
    else:
        yield Check(
            "swap", OK, f"idle, with {total - free} of {total} MB in use" if total else "none"
        )
