"""The one place through which the worker runs trials, so that a test can put a fake there."""

from __future__ import annotations

from heptare.node.context import Context
from heptare.node.system.suspension import unsuspended
from heptare.node.trial.crew import Entry
from heptare.node.trial.run import Trial, run_trial
from heptare.node.trial.turns import REHEARSAL_TURN_S, run_in_turns


class Executor:
    """A trial with a pause in it gives no result: it raises SuspendedError."""

    def __init__(self, context: Context) -> None:
        self.context = context

    def whole(self, entry: Entry) -> Trial:
        with unsuspended():
            return run_trial(self.context, entry)

    def in_turns(self, entries: list[Entry], turn_s: float = REHEARSAL_TURN_S) -> list[Trial]:
        with unsuspended():
            return run_in_turns(self.context, entries, turn_s)
