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
from heptare.production.spool import Entry, Step, Task, read_entries, spool_files

DONE, FAILED, TIME_LIMIT, NOT_STARTED = "done", "failed", "time limit", "not started"
RUNNING, LOST = "running", "lost"
LABELS: tuple[str, ...] = ("scheduler", "cluster", "job", "arm", "chosen_by", "partition")
LABELS += ("account", "name", "host", "node_type", "recorded_by")
# A DataFrame with these columns is one of real jobs.
REAL_JOB_COLUMNS = {*LABELS, "survey", "began", "outcome", "wall_s"}
LOST_AFTER_S = 3600  # past its time limit
NO_LIMIT_S = 365 * 86400  # Slurm's word for it
DEFAULT_LIMIT_S = 7 * 86400
# With use_interactive_step, the shell of salloc is a step on the node, and stands for its job.
SCRIPT_STEPS = ("batch", "4294967290")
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

    @property
    def ended_in_checkpoint(self) -> bool:
        return any(task.checkpoint for task in self.tasks.values())


@dataclass
class _Latest:
    """The newest records, which show that a step without an end cannot be running any more."""

    on_host: dict[tuple[str, str], Entry] = field(default_factory=dict)
    start_in_slot: dict[tuple[str, str], Step] = field(default_factory=dict)


_Attempt = dict[tuple[str, str, str], _Share]  # by step, host and segment


def read_real_jobs(inputs: Sequence[Input]) -> RealJobs | None:
    """Returns None if the inputs are no spools."""
    if not (paths := spool_files(inputs)):
        return None
    entries, notes = read_entries(paths)
    if not entries:
        raise InputError(f"{inputs[0].path} holds no whole record", "copy the spool again")
    entries.sort(key=lambda entry: entry.time)
    _complete_unanswered(entries)
    jobs: dict[tuple[object, ...], dict[int, _Attempt]] = defaultdict(dict)
    latest = _Latest()
    for entry in entries:
        attempts = jobs[entry.scheduler, entry.cluster, entry.job, entry.user]
        attempt = attempts.setdefault(entry.attempt, {})
        share = attempt.setdefault((entry.step, entry.host, entry.segment), _Share())
        if isinstance(entry, Step):
            share.start = entry
            latest.start_in_slot[entry.host, entry.slot] = entry
        else:
            share.tasks[entry.task] = entry
        latest.on_host[entry.scheduler, entry.host] = entry
    rows = [_job(attempts, latest) for attempts in jobs.values()]
    if full := sorted({entry.host for entry in entries if entry.spool_pct >= NEARLY_FULL_PCT}):
        text = f"The spool of {printable(listed(full))} filled up, so later jobs may be missing."
        notes.append(Note("spool-full", text, "Move its files away, or raise spool_mb."))
    table = pd.DataFrame(rows).sort_values("began", kind="stable", ignore_index=True)
    return RealJobs(table, notes, paths, [given.label for given in inputs])


def _complete_unanswered(entries: list[Step | Task]) -> None:
    """Fills in the records of steps for which Slurm's controller gave no answer.

    They lack the cluster, and so would make a job of their own. The job's other steps know better.
    """
    unanswered = [entry for entry in entries if entry.scheduler == "slurm" and not entry.cluster]
    known: dict[tuple[str, int], list[Entry]] = {(each.job, each.user): [] for each in unanswered}
    cluster_of_host = {}
    for entry in (entry for entry in entries if entry.scheduler == "slurm" and entry.cluster):
        cluster_of_host[entry.host] = entry.cluster
        known.get((entry.job, entry.user), []).append(entry)
    attempt_of_step: dict[tuple[object, ...], int] = {}
    for entry in unanswered:
        cluster = cluster_of_host.get(entry.host)
        others = [each for each in known[entry.job, entry.user] if cluster in (None, each.cluster)]
        if not others:
            continue
        step = (entry.job, entry.user, entry.step, entry.host)
        if isinstance(entry, Step) or step not in attempt_of_step:
            attempt_of_step[step] = _attempt_among(others, entry)
        entry.attempt = attempt_of_step[step]
        for name in ("cluster", "partition", "account", "name", "limit_s"):
            setattr(entry, name, getattr(others[-1], name))


def _attempt_among(others: list[Entry], entry: Entry) -> int:
    """A script begins an attempt. Any other step belongs to the one that is under way."""
    before = [other for other in others if other.time <= entry.time]
    after = others[len(before) :]
    if entry.step not in SCRIPT_STEPS:
        return (before[-1] if before else after[0]).attempt
    scripted = {other.attempt for other in others if other.step in SCRIPT_STEPS}
    if after:
        return after[0].attempt - 1 if after[0].attempt in scripted else after[0].attempt
    return before[-1].attempt + 1 if before[-1].attempt in scripted else before[-1].attempt


def _wall_s(task: Task) -> float:
    return task.metrics["wall_s"].values[0]


def _job(attempts: dict[int, _Attempt], latest: _Latest) -> dict[str, Any]:
    """The last attempt counts, and the segments of earlier ones whose checkpoints it goes on from.

    A script stands for its job, whatever its steps do. Without one, the steps add up.
    """
    last = max(attempts)
    earlier = [share for at in sorted(attempts)[:-1] for share in attempts[at].values()]
    shares = [share for share in earlier if share.ended_in_checkpoint]
    shares += attempts[last].values()
    main = [share for share in shares if share.first.step in SCRIPT_STEPS] or shares
    # Of a step outside a script, only the first node's records have the job's name and limit.
    lead = min(main, key=lambda share: (not share.first.name, share.began))
    first, tasks = lead.first, [task for share in shares for task in share.tasks.values()]
    longest_s: dict[tuple[str, str], float] = defaultdict(float)
    for task in (task for share in main for task in share.tasks.values()):
        part = (task.step, task.segment)
        longest_s[part] = max(longest_s[part], _wall_s(task))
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
        "failed_starts": sum(
            any(task.self_reported.launch_failed for task in share.tasks.values())
            for share in [*earlier, *attempts[last].values()]
        ),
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


def _outcome(main: list[_Share], tasks: list[Task], latest: _Latest) -> str:
    if main[-1].first.segment:  # The earlier segments were followed by another, so they went well.
        main = main[-1:]
    for share in main:
        if len(share.tasks) < share.first.tasks or share.ended_in_checkpoint:
            return LOST if _is_gone(share, latest) else RUNNING
    if any(task.self_reported.launch_failed for task in tasks):
        return NOT_STARTED
    if any(task.time_limit for task in tasks):
        return TIME_LIMIT
    failed = any(task.exit_code or task.signal for share in main for task in share.tasks.values())
    return FAILED if failed else DONE


def _is_gone(share: _Share, latest: _Latest) -> bool:
    """HTCondor kills the wrapper with its job, as when memory runs out, and no end is recorded.

    A slot runs one job at a time, so the next start in it shows that.
    """
    first = share.first
    successor = latest.start_in_slot.get((first.host, first.slot), first)
    if first.slot and not share.tasks and successor.segment != first.segment:
        return True
    last = latest.on_host[first.scheduler, first.host]
    limit_s = first.limit_s if 0 < first.limit_s < NO_LIMIT_S else DEFAULT_LIMIT_S
    overdue = last.time.timestamp() > share.began + limit_s + LOST_AFTER_S
    return overdue or last.boot_id != first.boot_id
