"""A trial under `perf record`, which shows where the node's CPUs were. It is never a timed one."""

from __future__ import annotations

import os
import re
import subprocess
from collections import Counter
from collections.abc import Callable

from heptare.core.errors import ArmError
from heptare.core.programs import SLOW_S, call, complaint, program_env
from heptare.core.record_types import CpuSamples
from heptare.node.context import Context
from heptare.node.runtimes.launcher import find_executable
from heptare.node.trial.run import Trial

MAX_HERTZ = 997
MAX_SAMPLES = 500_000
MAX_SYMBOLS = 600
ALLOW = "as root, or with the sysctls kernel.perf_event_paranoid=0 and kernel.kptr_restrict=0"
ROW = re.compile(r"^ *(\d+) *\t *(.*?) *\t *\[(.)\] (.*?) *$", re.MULTILINE)


def cpu_samples(context: Context, expected_s: float, run: Callable[[], Trial]) -> CpuSamples:
    """Sample all CPUs, since daemons and the kernel's own threads work for a container too."""
    perf = find_executable("perf", "install perf (linux-perf on Debian)")
    data = context.scratch.path / "perf.data"
    env = {**program_env(), "HOME": str(context.scratch.path)}
    hertz = max(1, min(MAX_HERTZ, int(MAX_SAMPLES / expected_s / (os.cpu_count() or 1))))
    argv = [perf, "record", "--all-cpus", "--event=cpu-clock", f"--count={10**9 // hertz}"]
    argv += ["--no-buildid", "--quiet", f"--output={data}", "--", "sh", "-c", "echo; exec cat"]
    pipe = subprocess.PIPE
    with subprocess.Popen(argv, env=env, stdin=pipe, stdout=pipe, stderr=pipe, text=True) as tool:
        assert tool.stdout
        trial = run() if tool.stdout.readline() else None
        said = tool.communicate()[1]
    if not trial:
        level = re.search(r"perf_event_paranoid setting is -?\d", said)
        raise ArmError(
            f"perf may not record: {level[0] if level else complaint(said)}", f"run {ALLOW}"
        )
    if trial.failure:
        raise ArmError(f"its trial failed: {trial.failure}", "see that the arm runs")
    fields = ["--fields=sample,dso,sym", "--sort=dso,sym", "--field-separator=\t", "--quiet"]
    report = call([perf, "report", f"--input={data}", "--stdio", *fields], env, "mend perf", SLOW_S)
    data.unlink()
    return {"hertz": hertz, "slots": len(trial.readings), "symbols": _symbols(report)}


def _symbols(report: str) -> list[tuple[str, str, int]]:
    """List (where, symbol, samples). Outside the kernel only the program or library is kept."""
    samples: Counter[tuple[str, str]] = Counter()
    for number, library, mode, symbol in ROW.findall(report):
        samples[("kernel", symbol) if mode == "k" else ("user", library)] += int(number)
    if not any(where == "kernel" and not name.startswith("0x") for where, name in samples):
        raise ArmError("perf cannot see the kernel's symbols", f"run {ALLOW}")
    ranked = samples.most_common()
    rest: Counter[str] = Counter()
    for (where, _), count in ranked[MAX_SYMBOLS:]:
        rest[where] += count
    kept = [(where, name, count) for (where, name), count in ranked[:MAX_SYMBOLS]]
    return [*kept, *((where, "", count) for where, count in rest.items())]
