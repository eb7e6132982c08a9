"""Any launcher that takes the program to run as its trailing arguments."""

from __future__ import annotations

from heptare.core.programs import program_env
from heptare.core.spec import Arm
from heptare.node.context import Context
from heptare.node.runtimes.confinement import SYMPTOMS, Folder, own_prefix, prefix_for_jobs
from heptare.node.runtimes.jobs import JobLauncher
from heptare.node.runtimes.launcher import Launcher, Symptom, find_executable
from heptare.node.system.removal import FOLDER, Remover

ADVICE = (
    "the arm's prefix must run its trailing arguments once, wait for them, pass their standard "
    "output on, and let them see the scratch folder"
)
ADVICE_FOR_JOBS = (
    "the arm's prefix must run its trailing arguments once, wait for them, and leave descriptor 3 "
    "open"
)


def _prefix(arm: Arm) -> list[str]:
    program = find_executable(arm.prefix[0], "correct the first word of the arm's prefix")
    return [program, *arm.prefix[1:]]


def prepare(arm: Arm, context: Context) -> Launcher:
    argv = [*_prefix(arm), *own_prefix(arm, context)]
    # A prefix such as sudo runs the workload as another user.
    clear = [*_prefix(arm), str(context.stopwatch), "clear", FOLDER]
    context.scratch.remember_remover(Remover(clear, {**program_env(), **arm.env}))
    return Launcher(arm, argv, symptoms=SYMPTOMS, contract=ADVICE)


def for_jobs(arm: Arm, folder: Folder) -> JobLauncher:
    argv = [*_prefix(arm), *prefix_for_jobs(arm, folder)]
    return JobLauncher(arm, argv, symptoms=(*SYMPTOMS, Symptom("", ADVICE_FOR_JOBS)))
