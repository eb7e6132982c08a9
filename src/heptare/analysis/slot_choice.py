"""How many slots a type of node should have."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from heptare.analysis.best_count import GOOD_ENOUGH, BestCount, best_count, least_ratios
from heptare.analysis.checks.neighbours import MAX_STRETCH
from heptare.analysis.comparison import Comparison
from heptare.analysis.estimate import Samples
from heptare.analysis.knee import Cause, Knee, knee_of
from heptare.analysis.sides import Mask
from heptare.analysis.throughput import JOULES_PER_KWH, Curve
from heptare.core.messages import count, job_length, listed
from heptare.core.spec import NodeType
from heptare.inputs.doubts import Doubt
from heptare.inputs.measurements import Measurements
from heptare.plan.fleet import type_of

# Of a node's memory, its jobs can have this much. The rest is the system's and the page cache's.
MEMORY_SHARE = 0.85
# If other work can have slowed the trials by more than this, the curve is not the node's own.
MAX_DISTURBANCE = 1.15
MAX_TAKEN_SHARE = 0.15  # Likewise if it kept more than this share of the node's CPUs busy.
OTHER_WORK = "other work on the node may have changed which is best"


@dataclass(frozen=True, kw_only=True)
class SlotChoice:
    """The recommendation for one arm and workload on one type of node. None is for unknown."""

    campaign: str = ""
    node: str = ""
    node_type: str
    workload: str
    kernel: str
    arm: str
    main: bool = False  # It is the baseline's, under the first kernel and in the last campaign.
    counts: tuple[int, ...]  # that were run
    failed_counts: tuple[int, ...]  # Those ran out of memory, or had many invalid trials.
    replicated_by: str
    replicates: int
    withheld: str | None = None  # why there is no recommendation
    slots: int | None = None
    low: int | None = None  # The 95% interval also covers the counts between those that were run.
    high: int | None = None
    may_be_fewer: bool = False  # than the lowest count that was run, and so than `low`
    may_be_more: bool = False  # than the highest, and so than `high`
    job_s: float | None = None  # This and the next three are at `slots`.
    jobs_per_hour: float | None = None
    jobs_per_kwh: float | None = None
    memory_bytes: float | None = None  # of all slots together
    node_memory_bytes: int | None = None  # of the node that has the least
    memory_slots: int | None = None  # as many as that node's memory holds
    knee: int | None = None  # the slots at which scaling stops
    knee_on: tuple[Cause, ...] = ()
    sentence: str = ""
    knee_sentence: str = ""


def slot_choices(
    curves: list[Curve], arms: Comparison, across: Comparison | None, measurements: Measurements
) -> list[SlotChoice]:
    """A shorter size of a job, which only serves its projection, gets none."""
    widths = {workload.name: workload.cpus_per_slot for workload in measurements.workloads}
    choices = [
        _choice(curve, widths.get(curve.labels["workload"], 1))
        for curve in curves
        if len({*curve.slots, *curve.failing}) > 1 and arms.headlines[curve.labels["workload"]]
    ]
    choices = _with_main(choices, arms, across)
    varying = {
        label
        for label in ("campaign", "workload", "kernel")
        if len({getattr(choice, label) for choice in choices}) > 1
    }
    names = _names_in_fleet({choice.node_type for choice in choices}, arms.design.fleet)
    return [replace(c, sentence=_sentence(c, _subject(c, varying, names, arms))) for c in choices]


def _choice(curve: Curve, cpus_per_slot: int) -> SlotChoice:
    labels, slots = curve.labels, curve.slots
    node_bytes = _node_memory_bytes(curve)
    need_bytes = slots * curve.means["slot_bytes"]
    usable = ~np.isin(slots, curve.failing) & ~(need_bytes > (node_bytes or math.inf))
    least = _least(curve, np.ones(len(slots), bool))
    is_real = not curve.emulated and not _is_disturbed(curve) and len(slots) > 1
    knee = knee_of(curve, least, cpus_per_slot) if is_real else Knee(None, (), "")
    choice = SlotChoice(
        campaign=labels.get("campaign", ""),
        node=labels.get("node", ""),
        node_type=labels["node_type"],
        workload=labels["workload"],
        kernel=labels["kernel"],
        arm=labels["arm"],
        counts=tuple(sorted({*map(int, slots), *curve.failing})),
        failed_counts=tuple(curve.failing),
        replicated_by=curve.replicated_by,
        replicates=len(curve.node_s),
        node_memory_bytes=node_bytes,
        knee=knee.slots,
        knee_on=knee.causes,
        knee_sentence=knee.sentence,
    )
    if reason := _why_none(curve, usable):
        return replace(choice, withheld=reason)

    stretch = np.nan_to_num(curve.means["contention_stretch"], nan=1)
    cpus_full = curve.means["cpu_share"] * np.minimum(stretch, MAX_STRETCH) >= GOOD_ENOUGH
    rates = curve.jobs_per_hour[usable]
    best = best_count(slots[usable], rates, _least(curve, usable), cpus_full[usable])
    if Doubt.CONTENDED in curve.doubts:
        undisturbed = rates * stretch[usable]
        other = slots[usable][np.argmax(undisturbed >= GOOD_ENOUGH * undisturbed.max())]
        if not best.low <= other <= best.high:
            return replace(choice, withheld=OTHER_WORK)
    return _with_figures(choice, curve, usable, best)


def _least(curve: Curve, chosen: Mask) -> Samples:
    """One unit gives no interval, so its ratios are taken as they are."""
    if len(curve.node_s) == 1:
        rates = curve.jobs_per_hour[chosen]
        return np.asarray(rates[:, None] / rates)
    return least_ratios(curve.node_s[:, chosen], curve.means["in_turns"][chosen] > 0)


def _node_memory_bytes(curve: Curve) -> int | None:
    totals_kib = ((facts.get("memory") or "").partition(" ")[0] for facts in curve.nodes)
    return min((1024 * int(total) for total in totals_kib if total.isdigit()), default=None)


def _is_disturbed(curve: Curve) -> bool:
    stretch = curve.means["contention_stretch"]
    if Doubt.CONTENDED in curve.doubts and (stretch > MAX_DISTURBANCE).any():
        return True
    # Very short trials do not show their stretch.
    taken = curve.means["other_share"]
    return Doubt.OTHER_LOAD in curve.doubts and bool((taken > MAX_TAKEN_SHARE).any())


def _why_none(curve: Curve, usable: Mask) -> str | None:
    if curve.emulated:
        return "the CPU was emulated"
    if Doubt.GUEST in curve.doubts:
        return "the trials ran in a guest, and not on the node"
    if curve.in_part:
        return "heptare had only a part of the node"
    if _is_disturbed(curve):
        return OTHER_WORK
    if not usable.any():
        return "every count had failures, or needs more memory than the node has"
    return None


def _with_figures(choice: SlotChoice, curve: Curve, usable: Mask, best: BestCount) -> SlotChoice:
    places = np.flatnonzero(usable)
    at, highest = places[best.at], int(curve.slots[places[-1]])
    slots, job_j = int(curve.slots[at]), curve.means["job_j"][at]
    slot_bytes = float(curve.means["slot_bytes"][at])
    memory_slots = None
    if choice.node_memory_bytes and slot_bytes > 0:
        # What has run fits, even if it left the system less than its usual share.
        fitting = int(MEMORY_SHARE * choice.node_memory_bytes / slot_bytes)
        memory_slots = max(fitting, highest)
    failed_above = [failed - 1 for failed in curve.failing if failed > highest]
    ceiling = min([memory_slots or math.inf, *failed_above])
    high, may_be_more = best.high, best.may_be_more and ceiling > highest
    if may_be_more and ceiling < choice.counts[-1]:  # A higher count was run, and did not work.
        high, may_be_more = int(ceiling), False
    has_interval = choice.replicates > 1
    return replace(
        choice,
        slots=slots,
        low=best.low if has_interval else None,
        high=high if has_interval else None,
        may_be_fewer=best.may_be_fewer,
        may_be_more=may_be_more,
        job_s=float(curve.means["job_s"][at]),
        jobs_per_hour=float(curve.jobs_per_hour[at]),
        jobs_per_kwh=float(JOULES_PER_KWH / job_j) if job_j > 0 else None,
        memory_bytes=slots * slot_bytes if slot_bytes > 0 else None,
        memory_slots=memory_slots,
    )


def _with_main(
    choices: list[SlotChoice], arms: Comparison, across: Comparison | None
) -> list[SlotChoice]:
    """Sort them with the baseline first, and mark one for each workload and type of node."""
    order = {name: at for at, name in enumerate(across.order)} if across else {}
    places = {name: at for at, name in enumerate(arms.order)}

    def rank(choice: SlotChoice) -> tuple[int, int, int]:
        return places[choice.arm], order.get(choice.kernel, 0), -order.get(choice.campaign, 0)

    marked, seen = [], set()
    for choice in sorted(choices, key=rank):
        subject = choice.node, choice.node_type, choice.workload
        is_main = subject not in seen and choice.arm == arms.references[choice.workload]
        marked.append(replace(choice, main=is_main))
        seen.add(subject)
    return marked


def _names_in_fleet(node_types: set[str], fleet: list[NodeType]) -> dict[str, str]:
    """The site's own name for each node type, if that names no other."""
    names = {cpu: kind.name for cpu in node_types if (kind := type_of(cpu, fleet))}
    uses = Counter(names.values())
    return {cpu: name for cpu, name in names.items() if uses[name] == 1}


def _subject(
    choice: SlotChoice, varying: set[str], type_names: dict[str, str], arms: Comparison
) -> str:
    """Where the choice holds, in no more words than tell it from the others."""
    place = choice.node or type_names.get(choice.node_type, choice.node_type)
    words = [
        f"for {choice.workload}" if "workload" in varying else "",
        f"with {choice.arm}" if choice.arm != arms.references[choice.workload] else "",
        f"on {place}" if place else "",
        f"under the {choice.kernel} kernel" if "kernel" in varying else "",
        f"in {choice.campaign}" if "campaign" in varying else "",
    ]
    return "".join(f" {part}" for part in words if part)


def _sentence(choice: SlotChoice, subject: str) -> str:
    if choice.slots is None or choice.jobs_per_hour is None or choice.job_s is None:
        return f"No slot count is recommended{subject}: {choice.withheld}."
    if choice.low is None:
        span = f"no interval from one {choice.replicated_by}"
    else:
        fewer = " or fewer" if choice.may_be_fewer else ""
        more = " or more" if choice.may_be_more else ""
        ends = [f"{choice.low}{fewer}", f"{choice.high}{more}"]
        is_one_count = choice.low == choice.high and more and not fewer
        span = f"95% interval {ends[1] if is_one_count else ' to '.join(ends)}"
    length = job_length(choice.job_s)
    text = (
        f"Run {count(choice.slots, 'slot')}{subject} ({span}): with jobs of {length}, a node "
        f"finishes {_rounded(choice.jobs_per_hour)} an hour"
    )
    if choice.jobs_per_kwh:
        text += f", or {_rounded(choice.jobs_per_kwh)} a kWh"
    if choice.memory_bytes:
        text += f", in {_size(choice.memory_bytes)} of memory"
        if choice.node_memory_bytes:
            text += f" out of {_size(choice.node_memory_bytes)}"
    return "; ".join([text, *_limits(choice)]) + "."


def _limits(choice: SlotChoice) -> Iterator[str]:
    if choice.may_be_more:
        yield "the best count may lie above those that were run"
    elif choice.memory_slots == choice.slots:
        yield "its memory holds no more"
    if choice.may_be_fewer:
        yield "the best count may lie below those that were run"
    if choice.failed_counts:
        yield f"trials failed with {listed(choice.failed_counts, 4)} at once"


def _rounded(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _size(size_bytes: float) -> str:
    if size_bytes < 1e9:
        return f"{_rounded(size_bytes / 1e6)} MB"
    return f"{_rounded(size_bytes / 1e9)} GB"
