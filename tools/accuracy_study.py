"""Real campaigns whose true costs are known: make accuracy [STUDY=name]. It takes an hour."""

import json
import logging
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

import heptare
from heptare.analysis.rows import Row, rows_of
from restless_load import restless_load

TOOLS = Path(__file__).resolve().parent
NULL_ARMS, NULL_CAMPAIGNS = 5, 20
# It sleeps for nine parts of the time and computes for one, until its parent has gone.
BURNER = """
import os, time
parent = os.getppid()
while os.getppid() == parent:
    until = time.process_time() + 0.002
    while time.process_time() < until: pass
    time.sleep(max(0, 0.02 - time.monotonic() % 0.02))
"""


def event_job(events: int) -> str:
    command = json.dumps([sys.executable, "-IS", "event_job.py"])
    inputs = json.dumps(str(TOOLS / "event_job.py"))
    return f'[workload]\ncommand = {command}\ninputs = {inputs}\nenv = {{ EVENTS = "{events}" }}\n'


def native_arm(name: str, **env: object) -> str:
    variables = ", ".join(f"{key} = {json.dumps(str(value))}" for key, value in env.items())
    return f'[arms.{name}]\nruntime = "native"\nenv = {{ {variables} }}\n'


def wrapper_arm(name: str, script: str, *words: str) -> str:
    prefix = json.dumps(["sh", "-c", script, *words])
    return f'[arms.{name}]\nruntime = "command"\nprefix = {prefix}\n'


def campaign(folder: Path, plan: str) -> Path:
    out = Path(tempfile.mkdtemp(dir=folder))
    out.with_suffix(".toml").write_text(f"control = false\n{plan}")
    argv = [
        sys.executable,
        "-m",
        "heptare",
        "run",
        str(out.with_suffix(".toml")),
        "--out",
        str(out),
    ]
    subprocess.run(argv, check=True, capture_output=True)
    return out


def headlines(out: Path, job_hours: float | None = None) -> dict[str, Row]:
    table = heptare.overhead(out, job_hours=job_hours)
    return {row["arm"]: row for row in rows_of(table[table["headline"]], Row)}


def compared(label: str, truth_pct: float, row: Row) -> str:
    holds = row["ci_low_pct"] <= truth_pct <= row["ci_high_pct"]
    return (
        f"| {label} | {truth_pct:+.1f}% | {row['overhead_pct']:+.2f}% "
        f"({row['ci_low_pct']:+.2f} to {row['ci_high_pct']:+.2f}) | {row['pairing']} "
        f"| {row['verdict']} | {'holds' if holds else 'MISSES'} |"
    )


def _null_comparisons(folder: Path, machine: str) -> str:
    arms = "".join(native_arm(f"twin{number}") for number in range(NULL_ARMS + 1))
    plan = f'slots = "full"\nrounds = 5\njob_hours = 6\n{event_job(12)}{arms}'
    campaigns = [campaign(folder, plan) for _ in range(NULL_CAMPAIGNS)]
    rows = pd.DataFrame([row for out in campaigns for row in headlines(out).values()])
    holding = ((rows["ci_low_pct"] <= 0) & (rows["ci_high_pct"] >= 0)).sum()
    half_width = (rows["ci_high_pct"] - rows["overhead_pct"]).median()
    return (
        f"{machine}: {holding} of {len(rows)} intervals hold zero; median half-width "
        f"{half_width:.2f} points; {(rows['pairing'] == 'turns').sum()} in turns"
    )


def null_idle(folder: Path) -> Iterator[str]:
    yield _null_comparisons(folder, "idle")


def null_busy(folder: Path) -> Iterator[str]:
    with restless_load():
        yield _null_comparisons(folder, "busy")


def extra_work(folder: Path) -> Iterator[str]:
    arms = "".join(native_arm(f"more{pct}", UNITS=100 + pct) for pct in (0, 1, 3, 10))
    for turn_ms in (5, 20, 50):
        top = f'slots = "full"\nrounds = 10\njob_hours = 6\nturn_ms = {turn_ms}\n'
        rows = headlines(campaign(folder, f"{top}{event_job(50)}{arms}"))
        for pct in (1, 3, 10):
            yield compared(f"more work, turns of {turn_ms} ms", pct, rows[f"more{pct}"])


def hidden_costs(folder: Path) -> Iterator[str]:
    """Measure arms whose cost goes on while they are stopped, or which launch one after another."""
    job = f"job_hours = 6\n{event_job(50)}{native_arm('native')}"
    sleeping = native_arm("arm", SLEEP_PCT=10)
    rows = headlines(campaign(folder, f'slots = "full"\nrounds = 10\n{job}{sleeping}'))
    yield compared("sleeps for 10% of its CPU time", 10, rows["arm"])

    script = f'{sys.executable} -IS -c "$0" & exec "$@"'
    helped = wrapper_arm("arm", script, BURNER)
    rows = headlines(campaign(folder, f'slots = "full"\nrounds = 40\n{job}{helped}'))
    yield compared("a helper for each copy burns 10% of a CPU", 100 / 0.9 - 100, rows["arm"])

    queued = wrapper_arm("arm", 'flock "$0" sleep 0.3; UNITS=110 exec "$@"', str(folder / "lock"))
    job = job.replace('"50"', '"15"')
    for pairing, rounds in (("auto", 8), ("whole", 16)):
        top = f'slots = 6\nrounds = {rounds}\npairing = "{pairing}"\n'
        rows = headlines(campaign(folder, f"{top}{job}{queued}"))
        yield compared("more work, and 6 launches that queue", 10, rows["arm"])


def projection(folder: Path) -> Iterator[str]:
    """Project the quick plan to the length of a long job, and compare it with that job itself."""
    library = folder / "known_costs.so"
    flags = ["-O2", "-shared", "-fPIC", "-Wall", "-Wextra", "-Werror"]
    subprocess.run(["cc", *flags, "-o", library, TOOLS / "known_costs.c"], check=True)
    costly = wrapper_arm("arm", 'sleep 1; LD_PRELOAD="$0" exec "$@"', str(library))
    arms = f"[arms.native]\n{costly}"
    quick = (TOOLS.parent / "site-config/quick.toml").read_text().partition("[arms.")[0]
    short = campaign(folder, quick + arms)
    job = 'name = "pbpb"\nsize = "smoke"\ntimeout_s = 3600\nenv = { PBPB_EVENTS = "220" }\n'
    long = campaign(folder, f'slots = "full"\nrounds = 2\n[workload]\n{job}{arms}')

    short_s, long_s = (
        heptare.load(out).query("arm == 'native'")["wall_s"].mean() for out in (short, long)
    )
    measured = headlines(long)["arm"]
    yield f"Trials of {short_s:.1f} s, and jobs of {long_s:.0f} s"
    projected = headlines(short, long_s / 3600)["arm"]
    yield compared(
        "projected to the long job, and as measured", measured["overhead_pct"], projected
    )
    yield compared("projected to 6 h", 5, headlines(short)["arm"])


STUDIES = (null_idle, null_busy, extra_work, hidden_costs, projection)


def main() -> None:
    logging.getLogger("heptare").setLevel(logging.ERROR)
    wanted = sys.argv[1:]
    for study in STUDIES:
        if wanted and study.__name__ not in wanted:
            continue
        with tempfile.TemporaryDirectory(prefix="accuracy") as folder:
            for line in study(Path(folder)):
                print(line, flush=True)


if __name__ == "__main__":
    main()
