"""HEPScore's own commands start containers, so an arm that runs one of them is not native."""

import os
import re

from heptare.core.spec import Arm, Workload
from heptare.node.runtimes import RUNTIMES
from heptare.plan.arms import resolve_arms
from heptare.plan.read import PlanFile

STARTERS = ("hepscore", "hep-score", "bmkrun")  # The last is that of the HEP Benchmark Suite.
# What may stand before the program of a command: a shell, an option, a variable and the like.
LEADING = re.compile(r"(ba)?sh|python[\d.]*|env|exec|nice|time|-.*|\w+=.*")


def check_is_not_called_native(
    file: PlanFile, key: list[str], workload: Workload, only: Arm | None = None
) -> None:
    """`only` is the arm whose own command this is. The others that have one do not run it."""
    starter = next((name for name in _programs(workload.command) if name in STARTERS), None)
    if not starter:
        return
    for arm in [only] if only else [arm for arm in resolve_arms(file) if not arm.command]:
        if RUNTIMES[arm.runtime].is_native:
            raise file.error(
                key,
                f'{starter} starts containers of its own, so the arm "{arm.name}" is not native',
                "run one workload's script in its image, as docs/workloads.md shows; or, to time "
                f'{starter} itself, write [arms.{starter}] with runtime = "command" and '
                'prefix = ["env"] in that arm\'s place',
            )


def _programs(command: list[str]) -> list[str]:
    """The program of the command, and those of a shell's script in it."""
    programs = []
    for part in re.split(r"[;&|(\n]", " ".join(command)):
        words = [word.strip("\"'") for word in part.split()]
        names = [word if "=" in word else os.path.basename(word) for word in words]
        programs += [name for name in names if not LEADING.fullmatch(name)][:1]
    return programs
