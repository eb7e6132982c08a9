"""Tells the steps in sacct's rows from the jobs, also where a narrow column has cut their IDs."""

from heptare.inputs.logs.sacct_rows import FIX, Row
from heptare.inputs.source import Source

FIRST_STEPS = ("batch", "extern")
JOB_COLUMNS = ("partition", "user", "timelimit")  # A step leaves these empty.


def jobs_with_steps(source: Source, rows: list[Row]) -> list[tuple[Row, list[Row]]]:
    jobs: list[tuple[Row, list[Row]]] = []
    steps_of: dict[str, list[Row]] = {}
    early: list[Row] = []  # A sort has put them above their job.
    for row, following in zip(rows, [*rows[1:], None], strict=False):
        if "." in row.id:
            steps_of.get(row.id.partition(".")[0], early).append(row)
        elif jobs and _is_cut_step(source, row, following, *jobs[-1]):
            jobs[-1][1].append(row)
        elif row.id.endswith("+") and row.cells.get("jobname") in FIRST_STEPS:
            early.append(row)
        else:
            jobs.append((row, []))
            steps_of[row.id] = jobs[-1][1]
    for row in early:
        if (job_id := row.id.partition(".")[0]) not in steps_of:
            raise source.error(f"{row.id} is a step, and its job has no row", FIX, row.line)
        steps_of[job_id].append(row)
    return jobs


def _is_cut_step(
    source: Source, row: Row, following: Row | None, job: Row, steps: list[Row]
) -> bool:
    """61200450_10+ may be 61200450_10.0, or the task 61200450_1000."""
    cells = row.cells
    if not row.id.endswith("+") or not job.id.startswith(row.id[:-1]):
        return False
    raw_id = cells.get("jobidraw", "+")
    if "." in raw_id or not raw_id.endswith("+"):
        return "." in raw_id
    if marks := [name for name in JOB_COLUMNS if job.cells.get(name)]:
        return not cells.get(marks[0])
    if "jobname" not in cells:
        cause = f"the ID {row.id} is cut short, so the row may be a job or a step"
        raise source.error(cause, FIX, row.line)
    if cells["jobname"] in FIRST_STEPS:
        return True
    if following and following.id == row.id and following.cells["jobname"] in FIRST_STEPS:
        return False
    # The tasks of an array share their name. One that has not started has no steps.
    if cells["jobname"] == job.cells["jobname"]:
        return bool(steps) and cells.get("state") != "PENDING"
    return True


def is_extern(step: Row) -> bool:
    """Its ID tells, since a user may give a step any name."""
    name = step.id.partition(".")[2].rstrip("+").lower()
    return "extern".startswith(name) if name else step.cells.get("jobname") == "extern"
