"""`sacct --json`, and `squeue --json`. A job's name is its arm."""

from typing import Any

from heptare.inputs.logs.slurm_jobs import failure_of, node_of
from heptare.inputs.source import Run, Source


def read(source: Source) -> list[Run] | None:
    dumps = source.documents(_is_dump)
    return [_run(job) for dump in dumps for job in dump["jobs"]] if dumps else None


def _is_dump(document: dict[str, Any]) -> bool:
    jobs = document.get("jobs")
    return isinstance(jobs, list) and all(isinstance(j, dict) and "job_id" in j for j in jobs)


def _plain(value: Any) -> Any:
    """Later releases wrap numbers in objects, and states in lists."""
    if isinstance(value, dict) and "number" in value:
        return value["number"] if value.get("set", True) else 0
    return " ".join(value) if isinstance(value, list) else value


def _run(job: dict[str, Any]) -> Run:
    if "job_state" in job:
        state, start = _plain(job["job_state"]), _plain(job["start_time"])
        times = {"elapsed": None if failure_of(state, "") else _plain(job["end_time"]) - start}
    else:
        state, times = _plain(job["state"]["current"]), job["time"]
        start = _plain(times.get("start", 0))
    code = _plain(job.get("exit_code", 0))
    code = _plain(code.get("return_code")) if isinstance(code, dict) else code
    steps = [(str(step["step"]["name"]), _plain(step["state"])) for step in job.get("steps", [])]
    cpu: Any = times.get("total") or {}
    return {
        "id": ("slurm", str(job["job_id"]), times["elapsed"], job.get("name")),
        "arm": job.get("name"),
        "node": node_of(job.get("nodes") or ""),
        "order": float(start),
        "wall_s": _plain(times["elapsed"]),
        "cpu_s": cpu.get("seconds", 0) + cpu.get("microseconds", 0) / 1e6 or None,
        "failure": failure_of(state, str(code or 0), steps),
    }
