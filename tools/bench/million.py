"""`heptare analyze` on a million trials, and on a tenth of them, as a CSV and as a campaign."""

import json
import os
import random
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from bench.target import BIN, Target, wall_s
from heptare.node.system.files import read_text

ARMS = ["native", "apptainer", "docker", "podman", "control"]
NODES, SLOT_COUNTS = 100, 10
TRIALS = 1_000_000


def million_trials(folder: Path) -> Iterator[Target]:
    for what, write in (("CSV", _csv), ("campaign", _campaign)):
        (small_s, _), (large_s, peak_gb) = (
            _analyze(write(folder / f"{what}{trials}", trials)) for trials in (TRIALS // 10, TRIALS)
        )
        measured = f"{large_s:.1f} s, {peak_gb:.2f} GB, {large_s / small_s:.1f} times a tenth"
        met = large_s < 20 and peak_gb < 1.5 and large_s <= 12 * small_s
        yield Target(f"a million trials, {what}", measured, "20 s, 1.5 GB, 12 times", met)


def _analyze(path: Path) -> tuple[float, float]:
    os.sync()
    start = time.perf_counter()
    process = subprocess.Popen([BIN / "heptare", "analyze", path], stdout=subprocess.DEVNULL)
    peak_bytes = 0
    while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
        peak_bytes = max(peak_bytes, _resident_bytes(process.pid))
        time.sleep(0.05)
    if ended[1]:
        raise subprocess.CalledProcessError(ended[1], process.args)
    return time.perf_counter() - start, max(peak_bytes, ended[2].ru_maxrss * 1024) / 1e9


def _resident_bytes(pid: int) -> int:
    """Add up a process and its children. A page that they share is counted for each of them."""
    pages = read_text(f"/proc/{pid}/statm").split()[1:2] or ["0"]
    children = map(int, read_text(f"/proc/{pid}/task/{pid}/children").split())
    return int(pages[0]) * os.sysconf("SC_PAGESIZE") + sum(map(_resident_bytes, children))


def _blocks(trials: int) -> Iterator[tuple[int, str, int]]:
    """Yield the round, the node and the slot count of each block."""
    rounds = trials // (SLOT_COUNTS * len(ARMS))
    for number in range(rounds):
        for slots in range(1, SLOT_COUNTS + 1):
            yield number + 1, f"wn{number * NODES // rounds:03}", slots


def _csv(path: Path, trials: int) -> Path:
    rng = random.Random(1)
    with path.open("w") as file:
        file.write("arm,slots,round,node,wall_s\n")
        for number, node, slots in _blocks(trials):
            file.writelines(
                f"{arm},{slots},{number},{node},{rng.gauss(60, 1):.6f}\n" for arm in ARMS
            )
    return path


def _campaign(folder: Path, trials: int) -> Path:
    """Repeat real records of each slot count, with other times and in another order."""
    arms = "[arms.native]\n"
    arms += "".join(f'[arms.{arm}]\nruntime = "command"\nprefix = ["env"]\n' for arm in ARMS[1:-1])
    plan = folder.with_suffix(".toml")
    plan.write_text(
        f'rounds = 1\nslots = "1-{SLOT_COUNTS}"\n[workload]\ncommand = ["true"]\n{arms}'
    )
    wall_s(BIN / "heptare", "run", plan, "--out", folder)
    (real,) = (folder / "records").iterdir()
    records = [json.loads(line) for line in real.read_text().splitlines()]
    real.unlink()
    heads = [record for record in records if "block" not in record]
    by_block = {
        (record["block"], record.get("arm")): record for record in records if "block" in record
    }
    rng, previous = random.Random(1), None
    for number, node, slots in _blocks(trials):
        path, block = folder / f"records/{node}.jsonl", f"1/true/{slots}"
        added = [] if path.exists() else list(heads)
        for arm in rng.sample(ARMS, len(ARMS)):
            added.append(by_block[block, arm] | {"round": number, "previous_arm": previous})
            times_s = [round(rng.gauss(60, 1), 9)] * slots
            added[-1]["metrics"]["wall_s"]["values"] = times_s
            added[-1]["means"]["wall_s"] = sum(times_s) / slots
            previous = arm
        where = {"host": node, "block": f"{number}/true/{slots}"}
        with path.open("a") as file:
            for record in (*added, by_block[block, None]):
                file.write(json.dumps(record | where, separators=(",", ":")) + "\n")
    return folder
