"""What only all logs together can tell: repeats, jobs that wait, and runs that are not alike."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping

import pandas as pd

from heptare.core.errors import InputError
from heptare.core.messages import count, listed
from heptare.inputs.doubts import Doubt
from heptare.inputs.logs.clients import drop_unseen_usage
from heptare.inputs.logs.identity import Figures, Stage
from heptare.inputs.logs.repeats import without_repeats
from heptare.inputs.logs.run import Run
from heptare.inputs.measurements import Note


def reconciled(scopes: Mapping[Hashable, list[list[Run]]]) -> tuple[list[Run], list[Note]]:
    """The trials of logs whose runs have their arms. A run counts once in each scope."""
    notes = []
    runs = [run for logs in scopes.values() for log in without_repeats(logs) for run in log]
    if repeats := sum(len(log) for logs in scopes.values() for log in logs) - len(runs):
        notes.append(Note("repeated", f"{count(repeats, 'run')} stood there twice: counted once."))
    notes += _unended(runs)
    started = [run for run in runs if run.identity.stage != Stage.WAITING]
    if runs and not started:
        cause = f"no job in {listed(dict.fromkeys(run.input for run in runs))} had started"
        raise InputError(cause, "write the log again when its jobs have ended")
    runs = started
    _check_names(runs)
    notes += _split_by_resources(runs)
    notes += drop_unseen_usage(runs)
    notes += _identical(runs)
    return runs, notes


def _unended(runs: list[Run]) -> Iterator[Note]:
    arms: dict[Stage, Counter[str]] = {stage: Counter() for stage in Stage}
    for run in runs:
        arms[run.identity.stage][run.arm] += 1
    waiting, running = arms[Stage.WAITING], arms[Stage.RUNNING]
    if waiting:
        jobs = count(waiting.total(), "job")
        yield Note("not-started", f"Left out {jobs} of {listed(waiting)} that had not started.")
    if absent := [arm for arm in waiting if arm not in running and arm not in arms[Stage.ENDED]]:
        yield Note(Doubt.ARM_NOT_STARTED, f"No job of {listed(absent)} had started.")
    if running:
        yield Note(
            "still-running",
            f"{count(running.total(), 'job')} of {listed(running)} had not ended, and the slowest "
            "jobs end last.",
            "Write the log again when all have ended.",
        )


def _identical(runs: list[Run]) -> Iterator[Note]:
    """Runs with no number or date, and with the same figures, may be one that was pasted twice."""
    figures = pd.Series(
        [
            (run.arm, run.workload, run.id.text)
            if isinstance(run.id, Figures) and not run.failure
            else at
            for at, run in enumerate(runs)
        ]
    )
    if (again := figures.duplicated()).any():
        yield Note(
            Doubt.IDENTICAL_RUNS,
            f"Nothing tells {count(int(again.sum()), 'run')} from an earlier one.",
            "They count, but an arm is within only if it is so without them too.",
            about=again.to_numpy(),
        )


def _check_names(runs: list[Run]) -> None:
    known: dict[Hashable, Run] = {}
    for run in runs:
        identity = run.identity
        if identity.definition is None:
            continue
        name = identity.facts["name"]
        first = known.setdefault((run.arm, run.workload, name), run)
        if first.identity.definition != identity.definition:
            inputs = listed(dict.fromkeys([first.input, run.input]))
            raise InputError(
                f'in {inputs}, "{name}" is the name of benchmarks whose commands or parameters '
                "differ, so their runs cannot be pooled",
                "give each file an arm of its own with NAME=FILE",
            )


def _split_by_resources(runs: list[Run]) -> list[Note]:
    """Where a workload's jobs had different resources, each set of them is a workload."""
    by_workload: dict[str, set[str]] = defaultdict(set)
    by_arm: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for run in runs:
        if resources := run.identity.resources:
            by_workload[run.workload].add(resources)
            by_arm[run.workload, run.arm][resources] += 1
    unlike = {workload for workload, known in by_workload.items() if len(known) > 1}
    for run in runs:
        if (workload := run.workload) not in unlike:
            continue
        resources = run.identity.resources
        # An event log gives the resources only at a job's end. A failure must still be charged.
        if not resources and run.failure and (usual := by_arm[workload, run.arm]):
            resources = usual.most_common(1)[0][0]
        resources = resources or "unknown resources"
        run.workload = f"{workload} ({resources})" if workload else resources
    if not unlike:
        return []
    kinds = listed(sorted({name for workload in unlike for name in by_workload[workload]}))
    return [Note("resources", f"Jobs with {kinds} are kept apart, as workloads of their own.")]
