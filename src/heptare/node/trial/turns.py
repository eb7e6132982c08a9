"""Several arms alive at once, each with the node's slots for some milliseconds at a time.

A node's speed changes faster than a trial lasts. Arms that take turns on the same CPUs meet nearly
the same changes, which then cancel in their ratio.
"""

from __future__ import annotations

import contextlib
import os
import random
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace

from heptare.node.context import Context
from heptare.node.system.counters import Counters, during_work, read_counters, since
from heptare.node.system.energy import EnergyMeter
from heptare.node.trial.copies import State, give_turn
from heptare.node.trial.crew import Crew, Entry
from heptare.node.trial.run import Trial, judged
from heptare.node.trial.unseen import TurnReport, turn_report

# Shorter turns cancel more noise. At the longest, changing over takes under 1% of a turn.
MIN_TURN_S, MAX_TURN_S = 0.01, 0.05
TURNS_IN_A_RUN = 75
REHEARSAL_TURN_S = 0.02  # for runs that are not timed
# Turns of one fixed length could keep step with something periodic, which would always hit one arm.
JITTER = 0.25
# The node's counters that say something of all arms together, and are not shared out by turn.
CONDITIONS = (
    *("elapsed_s", "busy_s", "steal_s", "swapped_pages", "throttle_events"),
    *("memory_limit_events", "oom_kills"),
)

USAGE = {
    "user_s": ["user_s"],
    "system_s": ["system_s"],
    "context_switches": ["voluntary_switches", "forced_switches"],
    "page_faults": ["minor_faults", "major_faults"],
}


@dataclass(eq=False)
class Player:
    """A crew, and what its turns have come to."""

    crew: Crew
    turns: int = 0
    spent_s: float = 0
    can_take_turns: bool = True
    # Of the turns that ran their full length: how many, and what they took beyond it.
    full_turns: int = 0
    overrun_s: float = 0
    work_energy_j: float = 0  # in its turns
    other_energy_j: float = 0  # in its launch and teardown

    @contextlib.contextmanager
    def metered(self) -> Iterator[None]:
        before_j = self.crew.meter.joules()
        yield
        self.other_energy_j += self.crew.meter.joules() - before_j

    def energy_counters(self) -> Counters:
        if not self.crew.meter.complete:
            return {}
        all_j = self.work_energy_j + self.other_energy_j
        return {"energy_j": all_j, "work_energy_j": self.work_energy_j}

    def report(self, trial: Trial, all_cpu_s: float) -> TurnReport | None:
        if trial.failure or not self.can_take_turns:
            return None
        changeover_s = self.overrun_s / max(self.full_turns, 1)
        return turn_report(self.crew, trial.readings, self.turns, changeover_s, all_cpu_s)


def turn_length_s(run_s: float) -> float:
    return min(max(run_s / TURNS_IN_A_RUN, MIN_TURN_S), MAX_TURN_S)


def run_in_turns(context: Context, entries: list[Entry], turn_s: float) -> list[Trial]:
    """Run one trial for each entry. The arms launch, and later leave, one after another.

    A valid trial with no `turns` could not take them: it ran whole, before the others began.
    """
    meter = EnergyMeter()
    players = [Player(Crew(context, entry, meter)) for entry in entries]
    for player in players:
        player.crew.make_folders()
    with context.cvmfs.during_trial() as usage, contextlib.ExitStack() as stack:
        for player in players:
            stack.enter_context(player.crew.at_barrier())
        meter.restart()
        before = read_counters()
        for player in players:
            with player.metered():
                player.crew.launch()
        with during_work(context.capacity.cpus) as of_work:
            _take_all_turns(players, turn_s, entries[0].pins)
        for player in players:
            with player.metered():
                player.crew.take_down()
        shared = {name: value for name, value in since(before).items() if name in CONDITIONS}
        shared.update(of_work)

    trials = [judged(context, p.crew, {**shared, **p.energy_counters()}, usage) for p in players]
    all_cpu_s = sum(len(trial.readings) * trial.mean("cpu_s") for trial in trials)
    return [
        replace(trial, counters=_with_usage(trial), turns=player.report(trial, all_cpu_s))
        for player, trial in zip(players, trials)
    ]


def _with_usage(trial: Trial) -> Counters:
    """The node's counters would take too long to read at every turn. The workload's stand in."""
    turns_s = [r.totals["end"].turns_s for r in trial.readings if "end" in r.totals]
    return {
        **trial.counters,
        **({"work_turns_s": max(turns_s)} if turns_s else {}),
        **{
            counter: sum(reading.usage.get(name, 0) for reading in trial.readings for name in names)
            for counter, names in USAGE.items()
        },
    }


def _take_all_turns(players: list[Player], turn_s: float, pins: list[list[int]]) -> None:
    """The arms wait for each other at the ready mark, and again after the first event."""
    for player in players:
        if player.crew.in_state(State.LAUNCHED, State.BUSY):
            player.can_take_turns = False
            player.crew.run_whole()
    with _on_cpus(pins[-1] if pins else []):
        for moment, waiting in (("start", State.LAUNCHED_FOR_TURNS), ("ready", State.AT_MILESTONE)):
            for player in players:
                player.crew.take_census(moment)
            _go_round(players, turn_s, waiting)
        _go_round(players, turn_s, State.AT_MILESTONE)
    for player in players:
        player.crew.take_census("end")


def _go_round(players: list[Player], turn_s: float, waiting: State) -> None:
    """Begin with the copies that are `waiting`, and go on until none is merely stopped."""
    due = {player: copies for player in players if (copies := player.crew.in_state(waiting))}
    meter = players[0].crew.meter
    began_j, began = meter.joules(), time.monotonic()
    while due:
        length_s = turn_s * random.uniform(1 - JITTER, 1 + JITTER)
        order = b"t%d\n" % (length_s * 1e6)
        for player, copies in list(due.items()):
            all_stopped = give_turn(copies, order, player.crew.entry.limit_s - player.spent_s)
            ended_j, ended = meter.joules(), time.monotonic()
            player.work_energy_j += ended_j - began_j
            player.turns += 1
            player.spent_s += ended - began
            if all_stopped:
                player.full_turns += 1
                player.overrun_s += ended - began - length_s
            elif left := [copy for copy in copies if copy.state is State.STOPPED]:
                due[player] = left
            else:
                del due[player]
            began_j, began = ended_j, ended
            if player.crew.watch.look_between_turns(ended):
                began_j, began = meter.joules(), time.monotonic()


@contextlib.contextmanager
def _on_cpus(cpus: list[int]) -> Iterator[None]:
    """Move to the last copy's CPUs, since a copy that starts on ours delays the others' orders."""
    before = os.sched_getaffinity(0)
    with contextlib.suppress(OSError):
        os.sched_setaffinity(0, cpus or before)
    try:
        yield
    finally:
        with contextlib.suppress(OSError):
            os.sched_setaffinity(0, before)
