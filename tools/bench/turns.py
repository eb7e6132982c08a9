"""What turns buy: precision for each node-second, beside whole trials and hyperfine."""

import json
import shlex
import shutil
import statistics
import subprocess
import time
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

import heptare
from bench.harness import heptare_run
from bench.target import BIN, Target, wall_s
from heptare.analysis.estimate import paired_overhead_pct, unpaired_overhead_pct
from heptare.core.programs import SYSTEM_PATH
from heptare.core.records import records_of
from heptare.core.shipped import shipped
from heptare.core.spec import read_campaign
from heptare.node.system import store
from heptare.software.parts import folder_name
from restless_load import restless_load

PASSES, ROUNDS = 2, 8  # the three methods alternate, so that they meet the same machine
WANTED_GAIN = 100
QUICK_TURN_MS = tomllib.loads(shipped("site-config/quick.toml").read_text())["turn_ms"]
PBPB = '[workload]\nname = "pbpb"\nsize = "smoke"\n'
# The second command is the first behind `env`, so the true overhead is next to nothing.
TWO_COMMANDS = '[arms.native]\n[arms.env]\nruntime = "command"\nprefix = ["env"]\n'


@dataclass
class Method:
    """One way of comparing the two commands, and all that it has measured."""

    paired: bool
    native_s: list[float] = field(default_factory=list)
    wrapped_s: list[float] = field(default_factory=list)
    node_s: float = 0  # This includes the warm-ups.

    @property
    def half_width_pct(self) -> float:
        estimate = paired_overhead_pct if self.paired else unpaired_overhead_pct
        return estimate(np.array(self.wrapped_s), np.array(self.native_s)).half_width

    @property
    def cost(self) -> float:
        return self.half_width_pct**2 * self.node_s


def _run_heptare(folder: Path, pairing: str, method: Method) -> Path:
    top = f'rounds = {ROUNDS}\nturn_ms = {QUICK_TURN_MS}\npairing = "{pairing}"\n'
    argv, out = heptare_run(folder, f"{top}{PBPB}{TWO_COMMANDS}")
    method.node_s += wall_s(*argv)
    times = heptare.load(out).pivot(index="round", columns="arm", values="wall_s")
    method.native_s += list(times["native"])
    method.wrapped_s += list(times["env"])
    return out


def _run_hyperfine(folder: Path, like: Path, method: Method) -> None:
    """Return the command, files and variables of the campaign `like`."""
    (workload,) = read_campaign(like).workloads
    work, export = folder / "work", folder / "hyperfine.json"
    shutil.copytree(like / str(workload.inputs), work, dirs_exist_ok=True)
    parts = {name: store.chosen_prefix(None) / folder_name(name) for name in workload.software}
    env = {name: value.format(**parts) for name, value in workload.software_env.items()}
    env = {"HOME": str(work), "LC_ALL": "C", "PATH": SYSTEM_PATH, **env, **workload.env}
    command = shlex.join(workload.command)
    argv = ["hyperfine", "-N", "--warmup=1", f"--runs={ROUNDS}", f"--export-json={export}"]
    began = time.perf_counter()
    subprocess.run(
        [*argv, command, f"env {command}"], cwd=work, env=env, check=True, capture_output=True
    )
    method.node_s += time.perf_counter() - began
    native, wrapped = json.loads(export.read_text())["results"]
    method.native_s += native["times"]
    method.wrapped_s += wrapped["times"]


def _compare(folder: Path, machine: str) -> Iterator[Target]:
    turns, whole, hyperfine = Method(paired=True), Method(paired=True), Method(paired=False)
    for _ in range(PASSES):
        out = _run_heptare(folder, "turns", turns)
        _run_heptare(folder, "whole", whole)
        _run_hyperfine(folder, out, hyperfine)
    for name, other in (("whole trials", whole), ("hyperfine", hyperfine)):
        gain = other.cost / turns.cost
        yield Target(
            f"turns, {machine}",
            f"+/-{turns.half_width_pct:.2f}% in {turns.node_s:.0f} s; {name} "
            f"+/-{other.half_width_pct:.1f}% in {other.node_s:.0f} s; {gain:.0f} times ",
            f"at least {WANTED_GAIN}",
            gain >= WANTED_GAIN,
        )


def precision_per_second(folder: Path) -> Iterator[Target]:
    """A quiet machine has little noise to cancel. Then the target is shown beside a load."""
    wall_s(BIN / "heptare", "setup")
    as_it_is = list(_compare(folder, "machine as it is"))
    if all(target.met for target in as_it_is):
        yield from as_it_is
        return
    for target in as_it_is:
        print(f"{target.what:28}{target.measured}")
    with restless_load():
        yield from _compare(folder, "beside a load")


def _changeover(folder: Path, plan: str) -> tuple[float, float]:
    """Return what a turn takes beyond its length, and that length, in seconds."""
    argv, out = heptare_run(folder, f'pairing = "turns"\n{plan}{TWO_COMMANDS}')
    wall_s(*argv)
    turns = [trial["turns"] for trial in records_of(out, "trial")]
    return statistics.mean(of_trial["changeover_s"] for of_trial in turns), turns[0]["length_s"]


def changeover(folder: Path) -> Iterator[Target]:
    """Past the number of CPUs, the copies also wait for each other's CPUs in order to stop."""
    over_s, turn_s = _changeover(folder, f"slots = 2\nrounds = 3\njob_hours = 6\n{PBPB}")
    yield Target(
        "changing over, 2 slots",
        f"{1e3 * over_s:.2f} ms of a turn of {1e3 * turn_s:.0f} ms: {over_s / turn_s:.2%}",
        "under 1%",
        over_s < turn_s / 100,
    )
    for slots in (2, 4, 8, 16, 32, 64):
        command = json.dumps(["awk", f"BEGIN {{ for (i = 0; i < {10**8 // slots}; i++) n += i }}"])
        plan = f"slots = {slots}\nrounds = 2\nturn_ms = 50\n[workload]\ncommand = {command}\n"
        print(f"{f'a small job, {slots} slots':28}{1e3 * _changeover(folder, plan)[0]:.2f} ms")
