"""From what any form of sacct's output says about jobs, to runs."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field, replace

from heptare.inputs.logs.identity import Identity, Moment, Stage, resources_of
from heptare.inputs.logs.run import Run

COMPLETED = {"COMPLETED", "CD"}
WAITING = {"PENDING", "PD", "RESV_DEL_HOLD", "RD"}
UNFINISHED = {"RUNNING", "R", "SUSPENDED", "S", "STOPPED", "ST", "SIGNALING", "SI"}
UNFINISHED |= {"COMPLETING", "CG", "CONFIGURING", "CF", "STAGE_OUT", "SO"}
# These can befall a job in the queue. A revoked job runs on another cluster of its federation.
WITHDRAWN = {"CANCELLED", "CA", "DEADLINE", "DL", "REVOKED", "RV"}
MAX_TASKS = 10_000


@dataclass(frozen=True)
class Step:
    state: str
    exit_code: str = ""


@dataclass(frozen=True, kw_only=True)
class Job:
    """What the output does not show is None, or empty."""

    id: str  # as sacct prints it: 41, 41_3, 41_[4-9], or 41+1 for a part of a heterogeneous job
    raw_id: str = ""  # Each task and each part has a number of its own.
    copy: int = 0  # tells apart rows that are the same because their IDs are cut
    cluster: str = ""
    name: str = ""
    container: str = ""
    state: str
    exit_code: str = ""
    steps: list[Step] = field(default_factory=list)  # all but "extern", which runs no work
    submit: Moment | None = None
    start: Moment | None = None
    wall_s: float | None = None
    cpu_s: float | None = None
    nodes: str = ""
    cpu_count: int | None = None
    node_count: int | None = None


def runs_of(jobs: list[Job]) -> list[Run]:
    containers: dict[str, set[str]] = defaultdict(set)
    for job in jobs:
        containers[job.name].add(job.container)
    runs: list[Run] = []
    for parts in _whole_jobs(jobs):
        job = parts[0]
        arm = job.name
        if job.container and len(containers[job.name]) > 1:
            arm = f"{job.name} in {job.container}" if job.name else job.container
        runs += [replace(run, arm=arm) for run in _runs(parts)]
    return runs


def _whole_jobs(jobs: list[Job]) -> list[list[Job]]:
    """The parts of a heterogeneous job are one job."""
    whole: list[list[Job]] = []
    latest: dict[tuple[str, str], list[Job]] = {}
    for job in jobs:
        if not (found := re.fullmatch(r"(\d+)\+\d+", job.id)):
            whole.append([job])
            continue
        parts = latest.get((job.cluster, found[1]))
        if parts is None or any(part.id == job.id for part in parts):  # a later dump or attempt
            parts = latest[job.cluster, found[1]] = []
            whole.append(parts)
        parts.append(job)
        parts.sort(key=lambda part: (len(part.id), part.id))
    return whole


def _runs(parts: list[Job]) -> Iterator[Run]:
    job = parts[0]
    stages = set(map(_stage, parts))
    stage = min(stages) if len(stages) == 1 else Stage.RUNNING
    if stages == {Stage.WAITING, Stage.ENDED}:
        stage = Stage.ENDED
    wall_s = max((part.wall_s for part in parts if part.wall_s is not None), default=None)
    failure = next(filter(None, map(_failure, parts)), "") or _time_fault(wall_s)
    nodes = ",".join(dict.fromkeys(filter(None, (_nodes(part) for part in parts))))
    facts: dict[str, object] = {"cluster": job.cluster or None, "name": job.name or None}
    if stage != Stage.WAITING:  # Until the start, all of these may change.
        facts |= {"submit": job.submit, "start": job.start, "nodes": _nodes(job) or None}
    if stage == Stage.ENDED:
        facts |= {"wall_s": job.wall_s, "completed": _word(job.state) in COMPLETED}
    keys: list[Hashable] = [("slurm", name, job.copy) for name in (job.id, job.raw_id) if name]
    cpus = sum(part.cpu_count or 0 for part in parts)
    resources = resources_of(cpus, sum(part.node_count or 0 for part in parts))
    identity = Identity(tuple(keys), facts, stage, len(parts), resources)
    cpu_s = sum(part.cpu_s or 0 for part in parts) or None
    run = Run(
        id=identity,
        node=nodes,
        order=job.start.seconds if job.start else None,
        metrics={"wall_s": wall_s and max(wall_s, 0), "cpu_s": cpu_s},
        failure=failure,
    )
    if "[" not in job.id:
        yield run
        return
    # Tasks that share a row share its time, which is one value however many they are.
    tasks = _tasks(job.id)
    for task in tasks if failure else tasks[:1]:
        name = f"{job.id.partition('_')[0]}_{task}" if stage == Stage.WAITING else (job.id, task)
        yield replace(run, id=replace(identity, keys=(("slurm", name, job.copy),)))


def _word(state: str) -> str:
    return state.upper().partition(" ")[0].rstrip("+")


def _nodes(job: Job) -> str:
    """A list that is cut short may stand for any of several nodes."""
    return "" if job.nodes.lower().startswith("none ass") or job.nodes.endswith("+") else job.nodes


def _stage(job: Job) -> Stage:
    word = _word(job.state)
    has_run = job.wall_s or job.steps or _nodes(job)
    if word in WAITING or (word in WITHDRAWN and job.wall_s == 0 and not has_run):
        return Stage.WAITING
    return Stage.RUNNING if word in UNFINISHED else Stage.ENDED


def _failure(job: Job) -> str:
    """A script can end well after its real work was killed."""
    if outcome := _outcome(job.state, job.exit_code):
        return f"it {outcome}"
    outcomes = (_outcome(step.state, step.exit_code) for step in job.steps)
    return next((f"one of its steps {outcome}" for outcome in outcomes if outcome), "")


def _outcome(state: str, exit_code: str) -> str:
    """The state decides: a job on a dead node has the exit code of a success."""
    word = _word(state)
    if word in WAITING or word in UNFINISHED:
        return f"was still {word}"
    if word not in COMPLETED:
        return f"ended as {word or 'nothing known'}"
    return f"ended with the exit code {exit_code}" if exit_code.strip("0:") else ""


def _time_fault(wall_s: float | None) -> str:
    if wall_s is None:
        return "its record has no time"
    if wall_s < 0:
        return "it ended before it started, as when the clock is set back"
    return "" if wall_s else "its time is 0"


def _tasks(job_id: str) -> list[int]:
    """The tasks that an ID such as 41_[9-11,20%4] names."""
    tasks: list[int] = []
    for first, last, step in re.findall(r"[\[,](\d+)(?:-(\d+))?(?::(\d+))?", job_id):
        tasks += range(int(first), int(last or first) + 1, int(step or 1))[: MAX_TASKS - len(tasks)]
    return tasks or [0]
