"""From the records of steps and tasks to one row for each real job."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
import pandas as pd

from heptare.core.errors import InputError
from heptare.core.messages import listed
from heptare.inputs.files import Input, printable
from heptare.inputs.measurements import Note
from heptare.production.spool import Step, Task, read_entries, spool_files

DONE, FAILED, TIME_LIMIT, NOT_STARTED = "done", "failed", "time limit", "not started"
RUNNING, LOST = "running", "lost"
LABELS: tuple[str, ...] = ("scheduler", "cluster", "job", "arm", "chosen_by", "partition")
LABELS += ("account", "name", "host", "node_type", "recorded_by")
# A DataFrame with these columns is one of real jobs.
REAL_JOB_COLUMNS = {*LABELS, "survey", "began", "outcome", "wall_s"}
LOST_AFTER_S = 3600  # past its time limit
NO_LIMIT_S = 365 * 86400  # Slurm's word for it
DEFAULT_LIMIT_S = 7 * 86400
NEARLY_FULL_PCT = 85  # plugins/policy/record.c takes no new step from 90


@dataclass(frozen=True)
class RealJobs:
    table: pd.DataFrame  # in the order of their starts
    notes: list[Note] = field(default_factory=list)
    paths: list[Path] = field(default_factory=list)
    inputs: list[str] = field(default_factory=list)


@dataclass
class _Share:
    """What one node ran of one step."""

    start: Step | None = None
    tasks: dict[int, Task] = field(default_factory=dict)

    @property
    def first(self) -> Step | Task:
        return self.start or next(iter(self.tasks.values()))

    @property
    def began(self) -> float:
        took_s = 0 if isinstance(self.first, Step) else _wall_s(self.first)
        return self.first.time.timestamp() - took_s


def read_real_jobs(inputs: Sequence[Input]) -> RealJobs | None:
    """Returns None if the inputs are no spools."""
    if not (paths := spool_files(inputs)):
        return None
    entries, notes = read_entries(paths)
    if not entries:
        raise InputError(f"{inputs[0].path} holds no whole record", "copy the spool again")
    jobs: dict[tuple[object, ...], dict[int, dict[tuple[str, str], _Share]]] = defaultdict(dict)
    latest: dict[tuple[str, str], Step | Task] = {}
    for entry in sorted(entries, key=lambda entry: entry.time):
        attempts = jobs[entry.scheduler, entry.cluster, entry.job, entry.user]
        share = attempts.setdefault(entry.attempt, {}).setdefault(
            (entry.step, entry.host), _Share()
        )
        if isinstance(entry, Step):
            share.start = entry
        else:
            share.tasks[entry.task] = entry
        latest[entry.scheduler, entry.host] = entry
    rows = [_job(list(attempts[max(attempts)].values()), latest) for attempts in jobs.values()]
    if full := sorted({entry.host for entry in entries if entry.spool_pct >= NEARLY_FULL_PCT}):
        text = f"The spool of {printable(listed(full))} filled up, so later jobs may be missing."
        notes.append(Note("spool-full", text, "Move its files away, or raise spool_mb."))
    table = pd.DataFrame(rows).sort_values("began", kind="stable", ignore_index=True)
    return RealJobs(table, notes, paths, [given.label for given in inputs])


def _wall_s(task: Task) -> float:
    return task.metrics["wall_s"].values[0]


def _job(shares: list[_Share], latest: dict[tuple[str, str], Step | Task]) -> dict[str, Any]:
    """A script stands for its job, whatever its steps do. Without one, the steps add up."""
    main = [share for share in shares if share.first.step == "batch"] or shares
    lead = min(main, key=lambda share: share.began)
    first, tasks = lead.first, [task for share in shares for task in share.tasks.values()]
    longest_s: dict[str, float] = defaultdict(float)
    for task in (task for share in main for task in share.tasks.values()):
        longest_s[task.step] = max(longest_s[task.step], _wall_s(task))
    outcome = _outcome(main, tasks, latest)
    survey = lead.start and lead.start.survey
    in_arm = [task for task in tasks if task.arm == first.arm]
    seen = [set(task.self_reported.isolation) for task in in_arm if task.self_reported.metrics]
    return {
        **{name: printable(getattr(first, name)) for name in LABELS},
        "user": first.user,
        "survey": msgspec.json.encode(survey).decode() if survey else "",
        "began": lead.began,
        "outcome": outcome,
        "limit_s": first.limit_s if 0 < first.limit_s < NO_LIMIT_S else math.nan,
        "emulated": first.emulated,
        "other_arms": any(share.first.arm != first.arm for share in shares),
        "tasks": len(in_arm),
        "isolation": printable(" ".join(sorted(set.intersection(*seen)))) if seen else "",
        "wall_s": math.nan if outcome in (RUNNING, LOST) else sum(longest_s.values()),
        **_self_reported(in_arm),
    }


def _self_reported(tasks: list[Task]) -> dict[str, float]:
    def values(name: str) -> list[float]:
        reports = (task.self_reported.metrics for task in tasks)
        return [metrics[name].values[0] for metrics in reports if name in metrics] or [math.nan]

    phases = {name: sum(values(name)) / len(values(name)) for name in ("launch_s", "teardown_s")}
    return {**phases, "cpu_s": sum(values("cpu_s")), "max_rss_bytes": max(values("max_rss_bytes"))}


def _outcome(
    main: list[_Share], tasks: list[Task], latest: dict[tuple[str, str], Step | Task]
) -> str:
    for share in (share for share in main if len(share.tasks) < share.first.tasks):
        first = share.first
        last = latest[first.scheduler, first.host]
        limit_s = first.limit_s if 0 < first.limit_s < NO_LIMIT_S else DEFAULT_LIMIT_S
        overdue = last.time.timestamp() > share.began + limit_s + LOST_AFTER_S
        return LOST if overdue or last.boot_id != first.boot_id else RUNNING
    if any(task.self_reported.launch_failed for task in tasks):
        return NOT_STARTED
    if any(task.time_limit for task in tasks):
        return TIME_LIMIT
    failed = any(task.exit_code or task.signal for share in main for task in share.tasks.values())
    return FAILED if failed else DONE
