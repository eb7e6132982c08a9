"""Spools of made-up jobs, in the shape of the stored sample's records."""

import json
from datetime import UTC, datetime
from pathlib import Path

SAMPLE = Path(__file__).parent.parent / "samples/spool-1"
SURVEY = {
    "id": "0a1b2c3d",
    "baseline": "native",
    "jobs": 200,
    "budget_pct": 2.0,
    "shares": {"apptainer": 1, "native": 1},
    "pilot_accounts": [],
    "pilot_names": ["pilot*"],
}


def _first(kind):
    lines = next(SAMPLE.glob("slurm/*")).read_text().splitlines()
    return next(record for record in map(json.loads, lines) if record["kind"] == kind)


def job(number, arm, wall_s, *, survey=SURVEY, ended=True, launch_failed=False, **keys):
    """Its records. It begins `number` seconds after the first."""
    own = {"job": str(number), "arm": arm, "step": "batch", "tasks": 1, "limit_s": 86400}
    own |= {"name": "sim", "chosen_by": "survey" if survey else "user", "exit_code": 0, **keys}
    times = (datetime.fromtimestamp(1.8e9 + number + s, UTC).isoformat() for s in (0, wall_s))
    step = _first("step") | own | {"time": next(times), "survey": survey}
    task = _first("task") | own | {"time": next(times)}
    task["metrics"]["wall_s"]["values"] = [wall_s]
    task["self_reported"]["launch_failed"] = launch_failed
    return [step, task][: 1 + ended]


def write_spool(path, jobs):
    path.parent.mkdir(parents=True, exist_ok=True)
    lines = (json.dumps(record, separators=(",", ":")) for own in jobs for record in own)
    path.write_text("".join(f"{line}\n" for line in lines))
    return path
