"""No isolation: one stopwatch starts the workload itself."""

from __future__ import annotations

from heptare.node.context import Context
from heptare.node.runtimes.confinement import SYMPTOMS, own_prefix
from heptare.node.runtimes.launcher import Launcher
from heptare.node.spec import Arm


def prepare(arm: Arm, context: Context) -> Launcher:
    return Launcher(arm, own_prefix(arm, context), symptoms=SYMPTOMS)
