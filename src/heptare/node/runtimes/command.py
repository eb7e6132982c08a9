"""Any launcher that takes the program to run as its trailing arguments."""

from __future__ import annotations

from heptare.node.context import Context
from heptare.node.runtimes.confinement import SYMPTOMS, own_prefix
from heptare.node.runtimes.launcher import Launcher, Symptom, find_executable
from heptare.node.spec import Arm

ADVICE = (
    "the arm's prefix must run its trailing arguments once, wait for them, pass their standard "
    "output on, and let them see the scratch folder"
)


def prepare(arm: Arm, context: Context) -> Launcher:
    program = find_executable(arm.prefix[0], "correct the first word of the arm's prefix")
    argv = [program, *arm.prefix[1:], *own_prefix(arm, context)]
    return Launcher(arm, argv, symptoms=(*SYMPTOMS, Symptom("", ADVICE)))
