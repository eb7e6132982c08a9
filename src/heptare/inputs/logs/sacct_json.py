"""`sacct --json`, and `squeue --json`. A job's name is its arm."""

from typing import Any

from heptare.inputs.logs.identity import Moment
from heptare.inputs.logs.run import Run
from heptare.inputs.logs.slurm_jobs import COMPLETED, Job, Step, runs_of
from heptare.inputs.source import Source

NO_VALUE = 0xFFFFFFFE
EXTERN_IDS = ("extern", str(0xFFFFFFFC), "-4")

Record = dict[str, Any]


def read(source: Source) -> list[Run] | None:
    if not (dumps := source.documents(_is_dump)):
        return None
    records = [record for dump in dumps for record in dump["jobs"]]
    return runs_of([_queued(r) if "job_state" in r else _accounted(r) for r in records])


def _is_dump(document: dict[str, Any]) -> bool:
    jobs = document.get("jobs")
    return isinstance(jobs, list) and all(isinstance(j, dict) and "job_id" in j for j in jobs)


def _plain(value: Any) -> Any:
    """Later releases wrap numbers in objects, and states in lists."""
    if isinstance(value, dict) and "number" in value:
        return value["number"] if value.get("set", True) else None
    if isinstance(value, list):
        return " ".join(value)
    return None if value == NO_VALUE else value


def _accounted(record: Record) -> Job:
    times = record["time"]
    array, het = record.get("array") or {}, record.get("het") or {}
    allocated = (record.get("tres") or {}).get("allocated") or []
    counts = {resource["type"]: resource["count"] for resource in allocated}
    cpu = times.get("total") or {}
    steps = [
        Step(_plain(step["state"]), _exit_code(step.get("exit_code")))
        for step in record.get("steps") or []
        if not _is_extern(step["step"])
    ]
    return Job(
        id=_array_id(array.get("job_id"), array.get("task_id"), array.get("task"))
        or _part_id(het.get("job_id"), het.get("job_offset"))
        or str(record["job_id"]),
        raw_id=str(record["job_id"]),
        cluster=record.get("cluster") or "",
        name=record.get("name") or "",
        container=record.get("container") or "",
        state=_accounted_state(record["state"]["current"]),
        exit_code=_exit_code(record.get("exit_code")),
        steps=[*steps, *_worst_step(record)],
        submit=_moment(times.get("submission")),
        start=_moment(times.get("start")),
        wall_s=_plain(times["elapsed"]),
        cpu_s=cpu.get("seconds", 0) + cpu.get("microseconds", 0) / 1e6,
        nodes=record.get("nodes") or "",
        cpu_count=counts.get("cpu") or (record.get("required") or {}).get("CPUs"),
        node_count=counts.get("node") or record.get("allocation_nodes"),
    )


def _accounted_state(given: Any) -> str:
    """An attempt that ran and was requeued is PENDING with the flag REQUEUED."""
    state = _plain(given)
    return "REQUEUED" if "REQUEUED" in state.split() else state


def _worst_step(record: Record) -> list[Step]:
    derived = _exit_code(record.get("derived_exit_code"))
    return [Step("COMPLETED", derived)] if derived else []


def _queued(record: Record) -> Job:
    """Until a job ends, its "end_time" is when its limit would end it."""
    state = _plain(record["job_state"])
    start, end = _plain(record["start_time"]), _plain(record["end_time"])
    wall_s = end - start if state in COMPLETED and start and end else None
    if wall_s and _plain(record.get("suspend_time")):  # Then this is when it last went on.
        wall_s = _plain(record["pre_sus_time"]) + end - _plain(record["suspend_time"])
    return Job(
        id=_array_id(*map(record.get, ("array_job_id", "array_task_id", "array_task_string")))
        or _part_id(record.get("het_job_id"), record.get("het_job_offset"))
        or str(record["job_id"]),
        raw_id=str(record["job_id"]),
        cluster=record.get("cluster") or "",
        name=record.get("name") or "",
        container=record.get("container") or "",
        state=state,
        exit_code=_exit_code(record.get("exit_code")),
        steps=_worst_step(record),
        submit=_moment(record.get("submit_time")),
        start=_moment(start),
        wall_s=0 if record.get("nodes") == "" and not wall_s else wall_s,
        nodes=record.get("nodes") or "",
        cpu_count=_plain(record.get("cpus")),
        node_count=_plain(record.get("node_count")),
    )


def _array_id(array: Any, task: Any, tasks: Any) -> str:
    if not _plain(array):
        return ""
    if tasks and not tasks.startswith("0x"):  # Some releases give the bit mask.
        return f"{_plain(array)}_[{tasks}]"
    return "" if _plain(task) is None else f"{_plain(array)}_{_plain(task)}"


def _part_id(whole: Any, offset: Any) -> str:
    return f"{_plain(whole)}+{_plain(offset) or 0}" if _plain(whole) else ""


def _is_extern(step: Record) -> bool:
    """Its ID tells, since a user may give a step any name."""
    given = step.get("id", step["name"])
    if isinstance(given, dict):
        given = given.get("step_id", step["name"])
    return str(given).rpartition(".")[2] in EXTERN_IDS


def _exit_code(given: Any) -> str:
    """The code 0 becomes an empty text."""
    if not isinstance(given, dict) or "number" in given:
        return str(_plain(given) or "")
    signal = given.get("signal") or {}
    number = _plain(signal.get("id", signal.get("signal_id")))
    return f"0:{number}" if number else str(_plain(given.get("return_code")) or "")


def _moment(given: Any) -> Moment | None:
    return Moment(float(_plain(given))) if _plain(given) else None
