"""An arm's speculation mitigations. No runtime has options for them, so they are switched on
inside the arm, by the last program before the workload's stopwatch or the job's launcher."""

from __future__ import annotations

from collections.abc import Mapping

from heptare.core.spec import Arm
from heptare.node.runtimes.real_jobs import INNER
from heptare.node.system.mitigations import STORE_BYPASS

SIGHT = "mitigations"  # Under this key, the look from inside lists those that a process has.


def _steps(arm: Arm) -> list[str]:
    return [word for name in arm.mitigations for word in ("mitigate", name)]


def stopwatch_words(arm: Arm, stopwatch: str) -> list[str]:
    """The words that start the workload's stopwatch. Its arguments follow."""
    return [stopwatch, "confine", *_steps(arm), "--", stopwatch] if arm.mitigations else [stopwatch]


def words_for_real_jobs(arm: Arm) -> list[str]:
    """They follow a command that ends with the inner launcher, and end with that again."""
    return ["--confine", *_steps(arm), "--", INNER] if arm.mitigations else []


def lacking(arm: Arm, inside: Mapping[str, str]) -> list[str]:
    had = inside.get(SIGHT, "").split()
    return [f"the mitigation {name}" for name in arm.mitigations if name not in had]


def why_whole_trials(arm: Arm) -> str | None:
    """Store bypass slows only the thread that has it. The others act when a CPU changes hands:
    turns do that far more often than a job does, and the next arm would pay as well."""
    if set(arm.mitigations) - {STORE_BYPASS}:
        return "its mitigation acts at each context switch, which turns would multiply"
    return None
