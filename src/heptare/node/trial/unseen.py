"""What turns may leave out of an arm's time, because it goes on while the arm is stopped."""

from __future__ import annotations

from dataclasses import dataclass
from statistics import mean

from heptare.core import record_types
from heptare.node.trial.crew import Crew
from heptare.node.trial.readings import Reading

WAITING_NOISE = 0.005  # of a run; the kernel's accounts are no better
# The share of waiting changes with the node's speed. What turns hide, they hide by half or more.
WAITING_SPREAD = 0.3
# On a busy node the stopwatch queues too, up to this much of what the workload does.
STOPWATCH_QUEUE = 0.3
CPU_NOISE = 0.03  # a workload on another CPU than its stopwatch runs a little beyond its turns
FORKING_S = 0.02  # in which a script and the program that it starts both run
HELPER_ONCE_S = 0.02  # to pass the marks on, and to settle after the launch
WRITEBACK_BYTES_PER_S = 2.5e9  # that one CPU can hand to a disk
BLOCK_BYTES = 512

HELPERS = "its helper processes use the CPU"
WAITING = "it waits for something that goes on while it is stopped"
WRITING = "its writes go on while it is stopped"
QUOTA = "it has a CPU quota, which fills up while it is stopped"
ESCAPING = "it runs outside its turns"
FLOODING = "it prints so much that its logs are cut while it runs"


@dataclass(frozen=True)
class Span:
    """A stretch of a trial in turns, as the mean of its copies."""

    turns_s: float
    cpu_s: float
    queued_s: float
    prolonged_s: float
    parallel_s: float
    helper_cpu_s: float
    elapsed_s: float  # with the other arms' turns, in which the helpers run too

    def share(self, seconds: float) -> float:
        return seconds / max(self.turns_s, 1e-9)

    @property
    def helper_share(self) -> float:
        return max(self.helper_cpu_s - HELPER_ONCE_S, 0) / self.elapsed_s

    def waiting_share(self, cpus: int) -> float:
        """The share of the time in which the copy had no work for its CPUs."""
        unused = 1 - self.share(self.cpu_s + (1 + STOPWATCH_QUEUE) * self.queued_s) / cpus
        return max(unused, self.share(self.prolonged_s))

    @property
    def wanted_cpus(self) -> float:
        """A wait does not offset a parallel stretch. Short processes show only as CPU time."""
        parallel_s = max(self.parallel_s, self.cpu_s - (1 + CPU_NOISE) * self.turns_s)
        return 1 + self.share(max(parallel_s - FORKING_S, 0))

    def record(self) -> record_types.Span:
        return {
            "turns_s": self.turns_s,
            "cpu_s": self.cpu_s,
            "queued_s": self.queued_s,
            "prolonged_s": self.prolonged_s,
            "parallel_s": self.parallel_s,
            "helper_cpu_s": self.helper_cpu_s,
            "elapsed_s": self.elapsed_s,
        }


@dataclass(frozen=True)
class TurnReport:
    count: int
    changeover_s: float  # what a turn took beyond its length, on average
    all_cpu_s: float  # of the workload in all arms of the group
    run: Span
    loop: Span  # the same as `run` without a ready mark
    written_bytes: float
    peak_bytes: int
    refused: bool
    has_cpu_quota: bool
    visible: bool  # whether the worker could see the arm's processes

    def record(self, length_s: float) -> record_types.Turns:
        return {
            "length_s": length_s,
            "count": self.count,
            "changeover_s": self.changeover_s,
            "all_cpu_s": self.all_cpu_s,
            "run": self.run.record(),
            "loop": self.loop.record(),
            "written_bytes": self.written_bytes,
            "peak_bytes": self.peak_bytes,
            "refused": self.refused,
            "has_cpu_quota": self.has_cpu_quota,
            "visible": self.visible,
        }


@dataclass(frozen=True)
class Unseen:
    """How much of an arm's time may be missing, and the largest cause."""

    share: float
    cause: str

    def record(self) -> record_types.Unseen:
        return {"share": self.share, "cause": self.cause}


def turn_report(
    crew: Crew, readings: list[Reading], count: int, changeover_s: float, all_cpu_s: float
) -> TurnReport:
    ends = [reading.totals["end"] for reading in readings]
    helpers = list(filter(None, crew.helpers.get("end", [])))
    marked = all("ready" in reading.totals for reading in readings)
    return TurnReport(
        count=count,
        changeover_s=changeover_s,
        all_cpu_s=all_cpu_s,
        run=_span(crew, readings, "start"),
        loop=_span(crew, readings, "ready" if marked else "start"),
        written_bytes=mean(r.usage.get("blocks_out", 0) for r in readings) * BLOCK_BYTES,
        peak_bytes=max(end.peak_bytes for end in ends),
        refused=any(end.refused for end in ends),
        has_cpu_quota=any(of_copy.has_cpu_quota for of_copy in helpers),
        visible=all(of_copy.inner_seen for of_copy in helpers),
    )


def _span(crew: Crew, readings: list[Reading], first: str) -> Span:
    pairs = [(reading.totals[first], reading.totals["end"]) for reading in readings]
    helpers = zip(crew.helpers.get(first, []), crew.helpers.get("end", []))
    helper_cpu_s = sum(max(end.cpu_s - then.cpu_s, 0) for then, end in helpers if then and end)
    return Span(
        turns_s=mean(end.turns_s - then.turns_s for then, end in pairs),
        cpu_s=mean(end.cpu_s - then.cpu_s for then, end in pairs),
        queued_s=mean(end.queued_s - then.queued_s for then, end in pairs),
        prolonged_s=mean(end.prolonged_s - then.prolonged_s for then, end in pairs),
        parallel_s=mean(end.parallel_s - then.parallel_s for then, end in pairs),
        helper_cpu_s=helper_cpu_s / len(readings),
        elapsed_s=crew.census_times["end"] - crew.census_times[first],
    )


def unseen_in(report: TurnReport, span: Span, alone: Span, stolen_s: float, cpus: int) -> Unseen:
    """Estimate what the turns hid in one span of a trial.

    `alone` is the same span of the warm-up, where no other arm was there.
    `stolen_s` is what a hypervisor took from the warm-up, which looks like waiting.
    """
    waiting_alone = alone.waiting_share(cpus) - alone.share(stolen_s)
    # One thread's wait is counted only while no other thread has work.
    expected = waiting_alone * (1 - WAITING_SPREAD) if cpus == 1 else waiting_alone
    shares = {
        HELPERS: max(span.helper_share, alone.helper_share),
        WAITING: expected - max(span.waiting_share(cpus), 0) - WAITING_NOISE,
        WRITING: report.run.share(report.written_bytes / WRITEBACK_BYTES_PER_S),
        QUOTA: 1 if report.has_cpu_quota else 0,
        ESCAPING: 1 if report.refused else span.share(span.cpu_s) / cpus - 1.2,
    }
    return Unseen(
        share=sum(max(share, 0) for share in shares.values()),
        cause=max(shares, key=shares.__getitem__),
    )
