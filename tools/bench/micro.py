"""heptare's microbenchmarks beside the tools that they stand in for."""

import json
import re
import statistics
import subprocess
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy.stats import median_abs_deviation

from bench.harness import heptare_run
from bench.target import Target, wall_s
from heptare.core.records import records_of

TURNS = 20
PATTERNS = ("write", "read", "randwrite", "randread")
# A virtual disk moves a block several times faster if its buffer is one piece of physical memory.
# That depends on what ran before, so both sides are given buffers in huge pages.
HUGE_BUFFERS = ":".join(
    f"glibc.malloc.{setting}"
    for setting in ("hugetlb=1", "arena_max=1", "mmap_threshold=16777216", "top_pad=16777216")
)


def _metrics(folder: Path, workload: str) -> dict[str, float]:
    argv, campaign = heptare_run(folder, f"rounds = 1\n[workload]\n{workload}\n[arms.native]")
    wall_s(*argv)
    (trial,) = records_of(campaign, "trial")
    return {name: metric["values"][0] for name, metric in trial["metrics"].items()}


def _output(*argv: str) -> str:
    return subprocess.run(argv, capture_output=True, text=True, check=True).stdout


def null_call(folder: Path) -> Iterator[Target]:
    ours, theirs = [], []
    for _ in range(TURNS):
        ours.append(_metrics(folder, 'name = "syscalls"')["null_call_ns"])
        said = _output("perf", "bench", "syscall", "basic", "--loop=2000000")
        theirs.append(1e3 * float(re.findall(r"([\d.]+) usecs/op", said)[0]))
    ours_ns, theirs_ns = statistics.median(ours), statistics.median(theirs)
    measured = f"{ours_ns:.1f} ns; perf bench {theirs_ns:.1f} ns"
    yield Target("null call", measured, "within 10%", abs(ours_ns / theirs_ns - 1) <= 0.1)


def _by_hand(folder: Path, cases: list[tuple[str, str]]) -> list[float]:
    fio = ["env", f"GLIBC_TUNABLES={HUGE_BUFFERS}", "fio", f"--filename={folder}/data", "--thread"]
    fio += ["--size=64m", "--ioengine=psync", "--direct=1", "--end_fsync=1"]
    _output(*fio, "--name=fill", "--rw=write", "--bs=1m")
    fio += ["--time_based", "--runtime=500ms", "--output-format=json"]
    for pattern, block in cases:
        fio += [f"--name={pattern}_{block}", f"--rw={pattern}", f"--bs={block}", "--stonewall"]
    jobs = json.loads(_output(*fio))["jobs"]
    (folder / "data").unlink()
    return [job["read"]["bw_bytes"] + job["write"]["bw_bytes"] for job in jobs]


def file_io(folder: Path) -> Iterator[Target]:
    """The noise is how much one run by hand differs from the next.

    One run with an unusual buffer would decide a mean, or widen a standard deviation until
    anything passed. So both come from medians.
    """
    env = f'FILEIO_SIZE = "64m", FILEIO_TIME = "500ms", GLIBC_TUNABLES = "{HUGE_BUFFERS}"'
    workload = f'name = "fileio"\nsize = "smoke"\nenv = {{ {env} }}'
    cases = [(pattern, block) for block in ("4k", "1m") for pattern in PATTERNS]
    ours, theirs = [], []
    for _ in range(TURNS):
        metrics = _metrics(folder, workload)
        ours.append([metrics[f"{pattern}_{block}_bytes_per_s"] for pattern, block in cases])
        theirs.append(_by_hand(folder, cases))
    for case, by_heptare, hand in zip(cases, np.array(ours).T, np.array(theirs).T, strict=True):
        usual = np.median(hand)
        share = np.median(by_heptare) / usual - 1
        noise = median_abs_deviation(hand, scale="normal") / usual
        measured = f"{share:+.1%} on {usual / 1e6:.0f} MB/s by hand"
        measured += f"; fastest {by_heptare.max() / 1e6:.0f}, {hand.max() / 1e6:.0f}"
        goal = f"within its noise, 2 sd = {2 * noise:.0%}"
        yield Target(f"fio {' '.join(case)}", measured, goal, abs(share) <= 2 * noise)
