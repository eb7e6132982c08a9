"""One arm's copies in a trial: launched, held together, and taken down.

The copies wait inside their isolation until all have launched, and again until all have ended.
Otherwise an arm whose launches queue would work with fewer neighbours, and look faster.
"""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Iterator
from dataclasses import dataclass, field

from heptare.core.commands import command_in
from heptare.core.spec import STANDARD_OUTPUT, STOPWATCH, Workload
from heptare.node.context import Context
from heptare.node.runtimes.launcher import Launcher, Start
from heptare.node.runtimes.mitigating import stopwatch_words
from heptare.node.system.energy import EnergyMeter
from heptare.node.system.pinning import cpus_of_slots
from heptare.node.system.processes import uninterrupted
from heptare.node.system.removal import remove_folder
from heptare.node.system.scratch import TRIAL_FOLDER
from heptare.node.trial import payload
from heptare.node.trial.census import Census, Helpers
from heptare.node.trial.copies import Copy, State, await_copies
from heptare.node.trial.outputs import Inputs
from heptare.node.trial.slot import Slot
from heptare.node.trial.slot_logs import LogWatch, SlotLogs

MAX_TIMED_ALONE = 4  # copies whose launch and teardown are timed, one after another
MAX_CROWD = 32  # An engine starts its containers one by one, and a longer queue would time out.
ORDER_S = 100e-6  # enough to write to one copy and have it wake


@dataclass(frozen=True)
class Entry:
    """One arm's part in a trial."""

    launcher: Launcher
    workload: Workload
    copies: int
    limit_s: float
    in_turns: bool = False
    pins: list[list[int]] = field(default_factory=list)  # the CPUs of each copy in its turns
    is_probe: bool = False  # It gets no variables of heptare's, and what it prints is kept.


class Crew:
    def __init__(self, context: Context, entry: Entry, meter: EnergyMeter) -> None:
        self.entry = entry
        self.meter = meter
        self.folder = context.scratch.path / f"{TRIAL_FOLDER}{os.urandom(4).hex()}"
        self.copies: list[Copy] = []
        self.helpers: dict[str, list[Helpers | None]] = {}  # by the moment of the census
        self.census_times: dict[str, float] = {}
        # A real job starts by itself, so a queue of launches is no part of its time.
        alone = entry.launcher.argv and not entry.workload.only_starts and entry.copies > 1
        self.timed_alone = min(entry.copies, MAX_TIMED_ALONE) if alone else 0
        self.inputs: list[Inputs] = []  # of each copy, if files of the workload's are to be read
        compared = STANDARD_OUTPUT in entry.workload.outputs
        in_vm = bool(entry.launcher.memory_mb)
        self.logs = [SlotLogs(s, compared=compared, in_order=not in_vm) for s in self._slots()]
        self.watch = LogWatch(context.scratch.path, self.logs)
        self.pinned: list[list[int]] = []  # the CPUs of each copy, if the arm has a `pin`
        if pin := entry.launcher.arm.pin:
            cpus, width = context.capacity.topology, entry.workload.cpus_per_slot
            self.pinned = cpus_of_slots(pin, cpus, width, entry.copies)
        self._context = context
        self._gates: list[int] = []  # closing one launches a batch
        self._census: Census | None = None

    def make_folders(self) -> None:
        workload = self.entry.workload
        self.folder.mkdir()
        for slot in self._slots():
            slot.make(
                workload.node_inputs, workload.inputs and self._context.folder / workload.inputs
            )
            if workload.payload_image:
                payload.lay_out(self._context, workload, slot, self.entry.launcher)
            if workload.outputs or workload.reads:
                keeps_inodes = self.entry.launcher.gather is None
                self.inputs.append(Inputs(slot, workload.outputs, keeps_inodes=keeps_inodes))

    def remove_folders(self) -> None:
        for inputs in self.inputs:
            inputs.close()
        remove_folder(self.folder, self._context.scratch.removers)

    def _slots(self) -> list[Slot]:
        return [Slot(self.folder / str(number)) for number in range(self.entry.copies)]

    def _batches(self) -> list[range]:
        """The numbers of the copies that launch, and later leave, at one time."""
        alone = [range(number, number + 1) for number in range(self.timed_alone)]
        rest = range(self.timed_alone, self.entry.copies)
        size = MAX_CROWD if alone else self.entry.copies
        return [*alone, *(rest[at : at + size] for at in range(0, len(rest), size))]

    @contextlib.contextmanager
    def at_barrier(self) -> Iterator[None]:
        """Start the outer stopwatches. However the block is left, none of them remains."""
        slots, other_kernel = self._slots(), "kernel" in self.entry.launcher.evidence
        try:
            for batch in self._batches():
                barrier, gate = os.pipe()
                self._gates.append(gate)
                with open(barrier, "rb"):
                    for number in batch:
                        copy = Copy(
                            slots[number], self.watch, self.meter, with_pipes=not other_kernel
                        )
                        self.copies.append(copy)
                        copy.start(*self._stopwatch(number, barrier), barrier)
                        if self.pinned:  # The runtime and a VM's threads inherit this.
                            copy.keep_to(self.pinned[number])
            await_copies(self.copies, float("inf"))
            yield
        finally:
            with uninterrupted():
                self._end_all()

    def _end_all(self) -> None:
        """The lifelines are cut first, so that a copy behind a gate gives up once that opens."""
        for copy in self.copies:
            copy.call_off()
        while self._gates:
            os.close(self._gates.pop())
        for copy in self.copies:
            copy.finish()

    def _stopwatch(self, number: int, barrier: int) -> tuple[list[str], dict[str, str]]:
        """Write the slot's request, and return the outer stopwatch's arguments and environment."""
        context, launcher, workload = self._context, self.entry.launcher, self.entry.workload
        slot, stopwatch = self.copies[number].slot, str(context.stopwatch)
        env = slot.environment(
            context,
            workload,
            launcher.arm,
            in_container=launcher.in_container,
            image=launcher.image_env,
        )
        numbered = {} if self.entry.is_probe else {"HEPTARE_SLOT": str(number)}
        env.update(numbered)
        # A wrapper is handed the environment, so its changes count. A container gets it inside.
        set_inside = {} if launcher.env is None or self.entry.is_probe else env
        program, *words = self._command()
        ours = workload.built_in and program == STOPWATCH
        slot.write_request(
            [stopwatch if ours else program, *words], set_inside, self._settings(number)
        )
        innermost = stopwatch_words(launcher.arm, stopwatch)
        if not launcher.argv:
            return [*innermost, "native", str(barrier), str(slot.request)], env
        name = f"{context.scratch.name}-{self.folder.name}-{slot.path.name}"
        runtime = launcher.words_for(
            Start(slot.path, name, [*innermost, "inside", str(slot.request)])
        )
        files = [str(slot.request), str(slot.path / "runtime.log")]
        runtimes_env = {**launcher.env, **numbered} if launcher.env else env
        return [stopwatch, "outside", str(barrier), *files, *runtime], runtimes_env

    def _command(self) -> list[str]:
        """An arm's own command replaces the plan's, and none of those that heptare runs to look."""
        workload = self.entry.workload
        planned = [(known.name, known.command) for known in self._context.campaign.workloads]
        if (workload.name, workload.command) in planned:
            return command_in(self.entry.launcher.arm, workload)
        return workload.command

    def _settings(self, number: int) -> list[str]:
        entry, slot = self.entry, self.copies[number].slot
        settings = ["lifeline=yes"] if entry.launcher.stdin else []
        # A guest numbers its CPUs itself and cannot reach our pipes, so it gets neither.
        if "kernel" not in entry.launcher.evidence:
            allowed = self.pinned[number] if self.pinned else self._context.capacity.cpus
            settings += [f"cpu={cpu}" for cpu in allowed]
            settings += [f"orders={slot.orders}", f"replies={slot.replies}"]
        if entry.in_turns:
            settings.append("turns=yes")
        if entry.pins:
            settings += [f"pin={cpu}" for cpu in entry.pins[number]]
        return settings

    def in_state(self, *states: State) -> list[Copy]:
        return [copy for copy in self.copies if copy.state in states]

    def launch(self) -> None:
        """Returns when every copy is held inside its isolation, or has failed."""
        for batch in self._batches():
            members = [self.copies[number] for number in batch]
            for copy in members:
                if copy.state is State.AT_BARRIER:
                    copy.state = State.BUSY
            os.close(self._gates.pop(0))
            if not await_copies(members, self.entry.limit_s, launching=True):
                for copy in self.copies:
                    copy.timed_out = True
                self._end_all()
                return

    def take_census(self, moment: str) -> None:
        self.census_times[moment] = time.monotonic()
        if not self.entry.launcher.argv:
            return
        if not self._census:
            self._census = Census({str(copy.slot.request): copy.pid for copy in self.copies})
        self.helpers[moment] = self._census.take()

    def left_cgroup(self) -> bool:
        """Whether the copies ran in another cgroup than ours. A daemon's do, even unseen."""
        found = filter(None, self.helpers.get("end", []))
        return self.entry.launcher.has_daemon or any(helpers.left_cgroup for helpers in found)

    def run_whole(self) -> None:
        _let_go_together(self.in_state(State.LAUNCHED, State.LAUNCHED_FOR_TURNS))
        await_copies(self.copies, self.entry.limit_s)

    def take_down(self) -> None:
        for batch in self._batches():
            members = [self.copies[number] for number in batch]
            # More than one pass is for a launcher that runs the workload again.
            deadline = time.monotonic() + self.entry.limit_s
            while left := [copy for copy in members if copy.state is not State.GONE]:
                _let_go_together([copy for copy in left if copy.state is not State.BUSY])
                await_copies(left, deadline - time.monotonic())


def _let_go_together(copies: list[Copy]) -> None:
    """Were the first to go at once, it could take the CPU from us before we have told the last."""
    go_at = time.monotonic() + (len(copies) - 1) * ORDER_S
    for copy in copies:
        copy.let_go(go_at - time.monotonic())
