"""No isolation: one stopwatch starts the workload itself."""

from __future__ import annotations

from heptare.core.spec import Arm
from heptare.node.context import Context
from heptare.node.runtimes.confinement import SYMPTOMS, Folder, own_prefix, prefix_for_jobs
from heptare.node.runtimes.jobs import JobLauncher
from heptare.node.runtimes.launcher import Launcher


def prepare(arm: Arm, context: Context) -> Launcher:
    return Launcher(arm, own_prefix(arm, context), symptoms=SYMPTOMS)


def for_jobs(arm: Arm, folder: Folder) -> JobLauncher:
    return JobLauncher(arm, prefix_for_jobs(arm, folder), symptoms=SYMPTOMS)
