"""The stopwatch of one slot, as the worker talks to it. src/stopwatch/orders.c is the other end."""

from __future__ import annotations

import contextlib
import enum
import os
import select
import subprocess
import time

from heptare.node.system.energy import EnergyMeter
from heptare.node.trial.slot import Slot
from heptare.node.trial.slot_logs import LogWatch


class State(enum.Enum):
    """What a copy waits for. The letters are those that its stopwatch sends."""

    AT_BARRIER = b"B"
    LAUNCHED = b"L"
    LAUNCHED_FOR_TURNS = b"F"  # and able to take them
    STOPPED = b"S"
    AT_MILESTONE = b"M"  # stopped at the ready mark, or at the end of the first event
    ENDED = b"E"
    UNREACHABLE = b"U"  # no order gets there, so it goes on by itself
    BUSY = b"busy"
    GONE = b"gone"


# The node stands idle while the worker handles a turn, and looking up a member takes time.
BUSY, STOPPED = State.BUSY, State.STOPPED


class Copy:
    def __init__(
        self, slot: Slot, watch: LogWatch, meter: EnergyMeter, *, with_pipes: bool
    ) -> None:
        self.slot = slot
        self._watch = watch
        self._meter = meter
        self.state = State.BUSY
        self.timed_out = False
        self.unreachable = False
        self._process: subprocess.Popen[bytes] | None = None
        self._output = b""
        self._heard_bytes = 0  # of the output
        self._descriptors = contextlib.ExitStack()
        self._orders = self._replies = -1
        self._asked_by_pipe = False
        self._poller = select.poll()
        if with_pipes:
            self._orders = self._open_pipe(str(slot.orders))
            self._replies = self._open_pipe(str(slot.replies))

    def _open_pipe(self, path: str) -> int:
        try:
            os.mkfifo(path)
        except OSError:  # not every file system has them, and the stopwatch can do without
            return -1
        os.chmod(path, 0o666)  # an arm may run under another user ID
        pipe = os.open(path, os.O_RDWR | os.O_NONBLOCK)
        self._descriptors.callback(os.close, pipe)
        return pipe

    def start(self, argv: list[str], env: dict[str, str], barrier: int) -> None:
        # Its standard input is the lifeline: that closes however we end, and the stopwatch acts on
        # it. In a session of its own, it survives a kill of our process group to do so.
        self._process = subprocess.Popen(
            argv,
            env=env,
            cwd=self.slot.work,
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            pass_fds=[barrier],
            start_new_session=True,
        )
        assert self._process.stdout
        self._poller.register(self._process.stdout, select.POLLIN)
        if self._replies >= 0:
            self._poller.register(self._replies, select.POLLIN)

    @property
    def pid(self) -> int:
        assert self._process
        return self._process.pid

    def keep_to(self, cpus: list[int]) -> None:
        """Call this while it waits at the barrier. The trial checks later that it took effect."""
        with contextlib.suppress(OSError):
            os.sched_setaffinity(self.pid, cpus)

    @property
    def report(self) -> str:
        return self._output.decode(errors="replace")

    def let_go(self, delay_s: float) -> None:
        self.order(b"g%d\n" % (max(delay_s, 0) * 1e6))

    def order(self, line: bytes) -> None:
        self.state = BUSY
        if self._asked_by_pipe:
            os.write(self._orders, line)
        elif self._process and self._process.stdin and not self._process.stdin.closed:
            with contextlib.suppress(BrokenPipeError):  # its report will say why
                self._process.stdin.write(line)

    def await_stop(self, limit_ms: float) -> bool:
        """Wait cheaply for the usual reply to a turn. After False, call `await_reply`."""
        ready = self._poller.poll(limit_ms)
        if len(ready) != 1 or ready[0][0] != self._replies:
            return False
        said = os.read(self._replies, 64)
        self.state = STOPPED if said == b"S\n" else LETTERS.get(said.strip(), BUSY)
        return self.state is STOPPED

    def await_reply(self, deadline: float, *, launching: bool = False) -> bool:
        """Sleep while it is busy. While `launching`, one that cannot be held counts as there."""
        while self.state is State.BUSY and not (launching and self.unreachable):
            left_s = max(deadline - time.monotonic(), 0)
            ready = self._poller.poll(1000 * min(left_s, self._watch.pause_s))
            self._meter.keep_up()
            if not ready and not left_s:
                return False
            if not ready:
                self._watch.look()
            for source, _ in ready:
                self._listen(source)
        return True

    def _listen(self, source: int) -> None:
        said = os.read(source, 65536)
        if source == self._replies:
            lines = said.split()
        elif said:
            self._output += said
            *lines, unfinished = self._output[self._heard_bytes :].split(b"\n")
            self._heard_bytes = len(self._output) - len(unfinished)
        else:
            self.state = State.GONE
            return
        for line in lines:
            if line == State.UNREACHABLE.value:
                self.unreachable = True
            elif line in LETTERS and self.state is not State.GONE:
                self.state, self._asked_by_pipe = LETTERS[line], source == self._replies

    def call_off(self) -> None:
        """Cut the lifeline. The stopwatch then ends the workload, stopped or not, and reports."""
        if self._process and self._process.stdin:
            self._process.stdin.close()
        self._descriptors.close()
        self._orders = self._replies = -1
        self._asked_by_pipe = False

    def finish(self) -> None:
        self.call_off()
        if self._process and self._process.stdout and not self._process.stdout.closed:
            with self._process:
                self._output += self._process.stdout.read()
        self.state = State.GONE


LETTERS = {state.value: state for state in State if len(state.value) == 1}


def await_copies(copies: list[Copy], limit_s: float, *, launching: bool = False) -> bool:
    """Sleep until no copy is busy. At the limit, end those that still are, and return False."""
    deadline = time.monotonic() + limit_s
    # The last to get its order is the last to reply, so we are mostly woken only once.
    late = [c for c in reversed(copies) if not c.await_reply(deadline, launching=launching)]
    if late:
        _time_out(late)
    return not late


def give_turn(copies: list[Copy], order: bytes, limit_s: float) -> bool:
    """Returns when the turn is over: True if every copy has stopped and has more to do."""
    for copy in copies:
        copy.order(order)
    limit_ms = 1000 if limit_s > 1 else 0
    for copy in reversed(copies):
        if not copy.await_stop(limit_ms):
            await_copies(copies, limit_s)
            return False
    return True


def _time_out(late: list[Copy]) -> None:
    for copy in late:
        copy.timed_out = True
        copy.call_off()
    for copy in late:
        copy.finish()
