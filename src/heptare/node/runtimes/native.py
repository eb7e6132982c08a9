"""No isolation: one stopwatch starts the workload itself."""

from __future__ import annotations

from heptare.core.spec import Arm
from heptare.node.context import Context
from heptare.node.runtimes.confinement import SYMPTOMS, Folder, own_prefix, prefix_for_real_jobs
from heptare.node.runtimes.launcher import Launcher
from heptare.node.runtimes.real_jobs import RealJobLauncher


def prepare(arm: Arm, context: Context) -> Launcher:
    return Launcher(arm, own_prefix(arm, context), symptoms=SYMPTOMS)


def for_real_jobs(arm: Arm, folder: Folder) -> RealJobLauncher:
    return RealJobLauncher(arm, prefix_for_real_jobs(arm, folder), symptoms=SYMPTOMS)
