"""Decides which arms of a block take turns, and which get whole trials, and says why."""

from __future__ import annotations

import math
import shutil
from collections import defaultdict
from dataclasses import dataclass
from statistics import mean

from heptare.core.record_types import TrialPairing
from heptare.core.spec import AUTO, PIN_THREAD, TURNS
from heptare.core.turn_rules import CANNOT_STOP, MAX_UNSEEN_OF_BUDGET, why_never_turns
from heptare.node.context import Context
from heptare.node.readiness import ReadyArm
from heptare.node.schedule import Scheduled
from heptare.node.system.files import stat_fields
from heptare.node.system.pinning import cpus_of_slots
from heptare.node.system.topology import Cpu, online_in
from heptare.node.trial.run import Trial
from heptare.node.trial.turns import turn_length_s
from heptare.node.trial.unseen import TurnReport, Unseen, unseen_in

MIN_RUN_S = 0.2  # twenty of the shortest turns
MAX_WAITING = 0.5
SERIAL_CPUS = 1.01  # a workload that wants no more than this does one thing at a time
RUNTIME_BYTES = 30e6  # for each copy, where the runtime's own memory is not known
ROOM_SHARE = 0.8  # of the scratch folder's free space

TOO_SHORT = "the workload is too short for turns"
MOSTLY_WAITS = "the workload mostly waits"
NO_ROOM = "the node cannot hold its copies beside the baseline's"
INVISIBLE = "its processes cannot be seen, so its limits are not known"
NOT_SIDE_BY_SIDE = "the workload fails while a stopped run of it exists"
AS_REFERENCE = "it is the reference for arms that get whole trials"
BASELINE_CANNOT = "the baseline cannot take turns"
OTHER_CPUS = "it is pinned otherwise than the baseline, and turns pin all arms alike"
NO_PARTNER = "no other arm can take turns"


@dataclass(frozen=True)
class Arrangement:
    """How a block is run. The baseline is in every group, and among any whole trials."""

    groups: list[list[str]]  # of arms that take turns with each other
    whole: dict[str, str]  # the other arms, with the reason

    def without(self, done: set[str], baseline: str) -> Arrangement:
        """What is left once these arms have had their trials. The baseline is never done."""
        done = done - {baseline}
        groups = [[name for name in group if name not in done] for group in self.groups]
        whole = {name: reason for name, reason in self.whole.items() if name not in done}
        return Arrangement([group for group in groups if group != [baseline]], whole)


class Pairing:
    """What one worker has learnt about its arms, from their warm-ups and their trials so far."""

    def __init__(self, context: Context, arms: dict[str, ReadyArm], baseline: str) -> None:
        self._context = context
        self._arms = arms
        self._baseline = baseline
        self._headline_span = "loop" if context.campaign.job_hours else "run"
        self._unseen: dict[tuple[str, str], list[Unseen]] = defaultdict(list)
        self._exclusive: set[str] = set()  # workloads of which two runs cannot be alive at once
        self._unstoppable: set[tuple[str, str]] = set()  # by workload and arm, since the warm-up

    def arrange(self, item: Scheduled) -> Arrangement:
        campaign, names = self._context.campaign, list(item.expected_s)
        if reason := self._why_all_whole(item):
            return Arrangement([], dict.fromkeys(names, reason))
        if reason := self._why_whole(item, self._baseline):
            whole = dict.fromkeys(names, BASELINE_CANNOT)
            return Arrangement([], {**whole, self._baseline: reason})

        others = [name for name in names if name != self._baseline]
        reasons = {name: reason for name in others if (reason := self._why_whole(item, name))}
        able = [name for name in others if name not in reasons]
        if able == [campaign.control] and (reasons or campaign.scheduler_started):
            reasons[able.pop()] = NO_PARTNER
        if reasons or campaign.scheduler_started or not able:
            reasons[self._baseline] = AS_REFERENCE if able else NO_PARTNER
        groups = [[n for n in names if n in group] for group in self._grouped(item, able)]
        return Arrangement(groups, {name: reasons[name] for name in names if name in reasons})

    def _why_all_whole(self, item: Scheduled) -> str | None:
        workload = item.workload
        if reason := why_never_turns(self._context.campaign, workload):
            return reason
        if workload.name in self._exclusive:
            return NOT_SIDE_BY_SIDE
        alone = self._alone(item, self._baseline)
        if not alone or self._context.campaign.pairing != AUTO:
            return None
        if self._run_s(item) < MIN_RUN_S:
            return TOO_SHORT
        span = alone.loop if self._context.campaign.job_hours else alone.run
        return MOSTLY_WAITS if span.waiting_share(1) > MAX_WAITING else None

    def _why_whole(self, item: Scheduled, name: str) -> str | None:
        arm = self._arms[name]
        alone = self._alone(item, name)
        if not alone:
            return arm.no_turns[item.workload.name]
        if (item.workload.name, name) in self._unstoppable:
            return CANNOT_STOP
        if self._cpus_given(item, name) != self._cpus_given(item, self._baseline):
            return OTHER_CPUS
        if name != self._baseline and not self._fits(item, [self._baseline, name]):
            return NO_ROOM
        if not alone.visible and arm.launcher.arm.options:
            return INVISIBLE
        if self._context.campaign.pairing != AUTO:
            return None
        # Once there are timed trials they decide, since a warm-up may have met cold caches.
        found = self._unseen[item.workload.name, name] or [
            self._unseen_of(item, name, alone)[self._headline_span]
        ]
        limit = MAX_UNSEEN_OF_BUDGET * self._context.campaign.budget_pct / 100
        if mean(unseen.share for unseen in found) > limit:
            return max(found, key=lambda unseen: unseen.share).cause
        return None

    def _cpus_given(self, item: Scheduled, name: str) -> tuple[str | None, list[int]]:
        """The arm's `pin`, and its CPUs in the warm-up, which show a launcher's own pinning."""
        arm = self._arms[name]
        seen = arm.warmups[item.workload.name].readings[0].seen
        return arm.launcher.arm.pin, online_in(seen.get("cpus", "")) or self._context.capacity.cpus

    def _alone(self, item: Scheduled, name: str) -> TurnReport | None:
        return self._arms[name].warmups[item.workload.name].turns

    def _run_s(self, item: Scheduled) -> float:
        """How long the baseline should take, from its warm-up at the smallest size."""
        warmup = self._arms[self._baseline].warmups[item.workload.name]
        return warmup.mean("init_s") + warmup.mean("loop_s") * item.workload.loop_over_warmup

    def turn_s(self, item: Scheduled) -> float:
        planned_ms = self._context.campaign.turn_ms
        return planned_ms / 1000 if planned_ms else turn_length_s(self._run_s(item))

    def _grouped(self, item: Scheduled, names: list[str]) -> list[list[str]]:
        """Split the arms into groups that the node can hold, each of them with the baseline."""
        groups: list[list[str]] = []
        for name in names:
            if groups and self._fits(item, [*groups[-1], name]):
                groups[-1].append(name)
            else:
                groups.append([self._baseline, name])
        return groups

    def _fits(self, item: Scheduled, names: list[str]) -> bool:
        memory_bytes = disk_bytes = 0.0
        for name in names:
            warmup = self._arms[name].warmups[item.workload.name]
            peak_bytes = warmup.turns.peak_bytes if warmup.turns else 0
            memory_bytes += max(item.slot_bytes, peak_bytes)
            memory_bytes += warmup.mean("runtime_pss_bytes") or RUNTIME_BYTES
            disk_bytes += warmup.folder_bytes * item.workload.loop_over_warmup
        if self._context.scratch.in_memory:
            memory_bytes += disk_bytes
        room_bytes = ROOM_SHARE * shutil.disk_usage(self._context.scratch.path).free
        return (
            item.copies * memory_bytes <= self._context.capacity.memory_bytes
            and item.copies * disk_bytes <= room_bytes
        )

    def _wanted_cpus(self, item: Scheduled) -> float:
        """The most that a copy of any arm wanted when it was left alone."""
        reports = filter(None, (self._alone(item, name) for name in item.expected_s))
        return max((span.wanted_cpus for r in reports for span in (r.run, r.loop)), default=1)

    def _cpus_per_copy(self, item: Scheduled) -> int:
        return max(item.workload.cpus_per_slot, math.ceil(self._wanted_cpus(item) - 0.1))

    def pins(self, item: Scheduled) -> list[list[int]]:
        """Choose each copy's CPUs for all arms. There are none if copies would have to share."""
        cpus = self._context.capacity.topology
        if pin := self._arms[self._baseline].launcher.arm.pin:  # All its partners have the same.
            return cpus_of_slots(pin, cpus, item.workload.cpus_per_slot, item.copies)
        width = self._cpus_per_copy(item)
        if self._wanted_cpus(item) > SERIAL_CPUS:  # A parallel workload gets the spare CPUs too.
            width = max(width, len(cpus) // item.copies)
        if item.copies * width > len(cpus):
            return []
        return cpus_of_slots(PIN_THREAD, _from_ours(cpus), width, item.copies)

    def _unseen_of(self, item: Scheduled, name: str, report: TurnReport) -> dict[str, Unseen]:
        warmup, cpus = self._arms[name].warmups[item.workload.name], self._cpus_per_copy(item)
        assert warmup.turns
        stolen_s = warmup.counters.get("steal_s", 0)
        return {
            "run": unseen_in(report, report.run, warmup.turns.run, stolen_s, cpus),
            "loop": unseen_in(report, report.loop, warmup.turns.loop, stolen_s, cpus),
        }

    def learn(self, item: Scheduled, name: str, trial: Trial, group: int) -> TrialPairing:
        """Take note of a trial in turns, and return what its record says about them."""
        pairing: TrialPairing = {"pairing": TURNS, "turn_group": group}
        if trial.turns:
            found = self._unseen_of(item, name, trial.turns)
            self._unseen[item.workload.name, name].append(found[self._headline_span])
            pairing["turns"] = trial.turns.record(self.turn_s(item))
            pairing["unseen"] = {span: unseen.record() for span, unseen in found.items()}
        return pairing

    def rule_out(self, item: Scheduled) -> None:
        self._exclusive.add(item.workload.name)

    def rule_out_arm(self, item: Scheduled, name: str) -> None:
        self._unstoppable.add((item.workload.name, name))


def _from_ours(cpus: list[Cpu]) -> list[Cpu]:
    """Order the CPUs from the one that the kernel has put us on, which no other job will want."""
    fields = stat_fields("self")
    ours = int(fields[36]) if len(fields) > 36 else 0
    return sorted(cpus, key=lambda cpu: cpu.number < ours)
