"""Checks the commands that arms have of their own against the plan's workloads."""

from dataclasses import replace
from pathlib import Path

from heptare.core.commands import is_replaceable
from heptare.core.messages import listed
from heptare.core.spec import Arm
from heptare.plan.hepscore import check_is_not_called_native
from heptare.plan.paths import beside
from heptare.plan.read import PlanFile
from heptare.plan.workloads import ResolvedWorkload


def with_command_checked(file: PlanFile, arm: Arm, workloads: list[ResolvedWorkload]) -> Arm:
    if not arm.command:
        return arm
    key = ["arms", arm.name, "command"]
    job = _replaced_workload(file, key, workloads)
    program, *arguments = arm.command
    if program.startswith(("~", "../")):
        program = str(beside(file, program))
    elif "/" not in program and (" " in program or not program):
        fix = 'write each word on its own, or use a shell: ["sh", "-c", "..."]'
        raise file.error(key, f'"{program}" is taken as one word', fix)
    elif "/" in program and not program.startswith("/") and not _is_input(program, job):
        fix = "list it in the workload's inputs, or give its absolute path"
        raise file.error(key, f"{program} is not in the work folder", fix)
    check_is_not_called_native(file, key, replace(job.workload, command=arm.command), arm)
    return replace(arm, command=[program, *arguments])


def _replaced_workload(
    file: PlanFile, key: list[str], workloads: list[ResolvedWorkload]
) -> ResolvedWorkload:
    jobs = [resolved for resolved in workloads if is_replaceable(resolved.workload)]
    if not jobs:
        fix = "remove it, or give the workload a command"
        raise file.error(key, "cannot replace the command of a built-in workload", fix)
    if len(jobs) > 1:
        names = listed(job.workload.name for job in jobs)
        fix = "give each of those a plan, or let their commands read a variable of the arm's env"
        raise file.error(key, f"could stand for any of {names}", fix)
    return jobs[0]


def _is_input(program: str, job: ResolvedWorkload) -> bool:
    return any(Path(program).is_relative_to(path) for path in job.inputs)
