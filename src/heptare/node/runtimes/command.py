"""Any launcher that takes the program to run as its trailing arguments."""

from __future__ import annotations

from heptare.core.programs import program_env
from heptare.core.spec import Arm
from heptare.node.context import Context
from heptare.node.runtimes.confinement import SYMPTOMS, Folder, own_prefix, prefix_for_real_jobs
from heptare.node.runtimes.launcher import Launcher, Symptom, find_executable
from heptare.node.runtimes.real_jobs import RealJobLauncher
from heptare.node.system.removal import FOLDER, Remover

ADVICE = (
    "the arm's prefix must run its trailing arguments once, wait for them, pass their standard "
    "output on, and let them see the scratch folder"
)
ADVICE_FOR_REAL_JOBS = (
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


def for_real_jobs(arm: Arm, folder: Folder) -> RealJobLauncher:
    argv = [*_prefix(arm), *prefix_for_real_jobs(arm, folder)]
    return RealJobLauncher(arm, argv, symptoms=(*SYMPTOMS, Symptom("", ADVICE_FOR_REAL_JOBS)))
