"""How closely costs of a known size are measured. Load can spoil that, so no test asks it."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

import heptare
from bench.harness import heptare_run
from bench.target import Target, wall_s

EVENT_JOB = Path(__file__).parent.parent / "event_job.py"
PHASES = ("launch_s", "init_s", "loop_s", "teardown_s")
DELAYS = {  # Each arm has a wrapper, the phase that it delays, and the delay in seconds.
    "before": ('sleep 0.3; exec "$@"', "launch_s", 0.3),
    "during": ('LOOP=0.2 "$@"', "loop_s", 0.1),
    "after": ('"$@"; sleep 0.2', "teardown_s", 0.2),
}


def _rows(folder: Path, top: str, command: list[str], wrappers: dict[str, str]) -> pd.DataFrame:
    plan = f"{top}[workload]\ncommand = {json.dumps(command)}\n[arms.native]\n"
    for arm, script in wrappers.items():
        prefix = json.dumps(["sh", "-c", script, "wrapper"])
        plan += f'[arms.{arm}]\nruntime = "command"\nprefix = {prefix}\n'
    argv, campaign = heptare_run(folder, plan)
    wall_s(*argv)
    return heptare.overhead(campaign)


def known_delays(folder: Path) -> Iterator[Target]:
    command = ["sh", "-c", "sleep 0.05; echo >&$HEPTARE_READY_FD; sleep ${LOOP:-0.1}"]
    wrappers = {arm: script for arm, (script, _, _) in DELAYS.items()}
    rows = _rows(folder, "rounds = 5\n", command, wrappers)
    added_s = rows.set_index(["arm", "metric"])["difference"].to_dict()
    for arm, (_, slow_phase, delay_s) in DELAYS.items():
        expected_s = dict.fromkeys(PHASES, 0.0) | {slow_phase: delay_s, "wall_s": delay_s}
        error_s = max(abs(added_s[arm, metric] - expected_s[metric]) for metric in expected_s)
        measured = f"{1e3 * error_s:.1f} ms off in the worst phase"
        yield Target(f"a delay {arm} the job", measured, "at most 30 ms", error_s <= 0.03)


def known_work(folder: Path) -> Iterator[Target]:
    wrappers = {"more": 'UNITS=160 "$@"', "once": 'sleep 0.2; ONCE_UNITS=1000 "$@"; sleep 0.1'}
    command = [sys.executable, "-IS", str(EVENT_JOB.absolute())]
    rows = _rows(folder, "rounds = 4\njob_hours = 6\n", command, wrappers)
    found_pct = rows[rows["headline"]].set_index("arm")["overhead_pct"].to_dict()
    for arm, what, true_pct in (("more", "60% more work", 60), ("once", "work paid once", 0)):
        met = abs(found_pct[arm] - true_pct) <= 15
        yield Target(what, f"{found_pct[arm]:+.1f}% of 6 h", f"{true_pct}%, +/-15 points", met)
