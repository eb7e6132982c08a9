"""Preparing and following a campaign of 10,000 blocks, at its worst: one block a job."""

import json
import os
import statistics
from collections.abc import Iterator
from pathlib import Path

from bench.target import BIN, Target, wall_s

BLOCKS = 10_000
WRAPPER = 'runtime = "command"\nprefix = ["env"]\n'
ARMS = "[arms.native]\n" + "".join(f"[arms.{name}]\n{WRAPPER}" for name in "abc")
WORKLOAD = '[workload]\ncommand = ["true"]\nexpected_s = 60\n'


def large_campaign(folder: Path) -> Iterator[Target]:
    plan = folder / "plan.toml"
    plan.write_text(f"rounds = {BLOCKS}\n{WORKLOAD}{ARMS}")
    for scheduler in ("htcondor", "slurm"):
        out = folder / scheduler
        took_s = wall_s(
            BIN / "heptare", "submit", plan, "--to", scheduler, "--out", out, "--dry-run"
        )
        what = f"prepare them for {scheduler}"
        yield Target(what, f"{took_s:.1f} s for {BLOCKS} blocks", "under 10 s", took_s < 10)

    running = 1000
    _copy_real_records(folder, out, BLOCKS - running)
    calls = _stand_in_squeue(folder, out, running)
    path = f"PATH={calls.parent}:{os.environ['PATH']}"
    times = [wall_s("env", path, BIN / "heptare", "status", out) for _ in range(5)]
    took_s, queries = statistics.median(times), len(calls.read_text()) / len(times)
    yield Target(
        "status on them",
        f"{took_s:.2f} s, {queries:g} query; {BLOCKS - running} are done",
        "under 2 s, one query",
        took_s < 2 and queries == 1,
    )


def _copy_real_records(folder: Path, campaign: Path, rounds: int) -> None:
    """Copy one real round's file, once for each finished job."""
    (folder / "one.toml").write_text(f"rounds = 1\n{WORKLOAD}{ARMS}")
    wall_s(BIN / "heptare", "run", folder / "one.toml", "--out", folder / "one")
    text = next((folder / "one/records").iterdir()).read_text()
    old, new = (
        json.loads((c / "campaign.json").read_bytes())["id"] for c in (folder / "one", campaign)
    )
    for number in range(1, rounds + 1):
        copy = text.replace(old, new).replace('"1/true/1"', f'"{number}/true/1"')
        (campaign / f"records/{number}.jsonl").write_text(copy)
        (campaign / f"logs/job-{(number - 1) // 1000}-{(number - 1) % 1000}.log").touch()


def _stand_in_squeue(folder: Path, campaign: Path, running: int) -> Path:
    """Write a squeue that takes no time, and return the file in which it counts its calls."""
    name = f"heptare-{json.loads((campaign / 'campaign.json').read_bytes())['id']}-9"
    programs = folder / "bin"
    programs.mkdir()
    (programs / "queue").write_text(
        "".join(f"7_{n}|{n}|RUNNING|{name}|None\n" for n in range(running))
    )
    for program in ("squeue", "scontrol"):
        (programs / program).write_text(
            f"#!/bin/sh\necho >> {programs}/calls\ncat {programs}/queue\n"
        )
        (programs / program).chmod(0o755)
    return programs / "calls"
