"""The one place that decides a verdict, from an estimate and the doubts about it."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from heptare.analysis.estimate import ENOUGH_UNITS, NO_ESTIMATE, Estimate, Samples
from heptare.analysis.rows import Gap, Row
from heptare.inputs.doubts import Doubt, Effect

# Isolation does not make a job this much faster. A job that did less is the likelier cause.
IMPLAUSIBLE_PCT = -10


@dataclass(frozen=True, kw_only=True)
class Evidence:
    overhead: Estimate
    doubts: Mapping[Doubt, str]  # with details for the reader, or ""
    paired: bool = True  # The sides ran in the same blocks, or were drawn by lot.
    of_long_job: bool = True
    # Estimates the overhead again, without the trials that one doubt is about.
    without: Callable[[Doubt], Estimate] = lambda _: NO_ESTIMATE
    rounding_pct: float = 0
    stretch: float = 1  # by which other work can have lengthened the reference's times
    # What the overhead may leave out, by doubt. A doubt that is not here may be of any size.
    hidden_pct: Mapping[Doubt, float] = field(default_factory=dict)


def judged(evidence: Evidence, budget_pct: float) -> Row:
    """Returns those of verdict, withheld, withheld_by and more_needed that apply."""
    overhead = evidence.overhead
    doubts = [doubt for doubt in Doubt if doubt in evidence.doubts] if evidence.doubts else []
    for doubt in doubts:
        if doubt.effect is Effect.NO_VERDICT:
            return _withheld(doubt, evidence)
    if math.isnan(overhead.low):
        return {}
    margin_pct = max(overhead.low - budget_pct, budget_pct - overhead.high)
    looks_within = overhead.value < budget_pct
    if margin_pct <= 0:
        if looks_within and any(doubt.effect is Effect.NOT_WITHIN for doubt in doubts):
            return {"verdict": "undecided"}  # More rounds would not decide it.
        more = overhead.units_to_clear(budget_pct) - overhead.units
        return {"verdict": "undecided", "more_needed": more}
    if margin_pct < evidence.rounding_pct:
        return {"verdict": "undecided", "withheld": Gap.ROUNDED.value, "withheld_by": Gap.ROUNDED}
    if not looks_within:
        return {"verdict": "over"}
    for doubt in doubts:
        if _could_explain(doubt, evidence, budget_pct):
            return _withheld(doubt, evidence) | {"verdict": "undecided"}
    return {"verdict": "within"}


def _could_explain(doubt: Doubt, evidence: Evidence, budget_pct: float) -> bool:
    match doubt.effect:
        case Effect.IF_UNPAIRED:
            return not evidence.paired
        case Effect.IF_DECISIVE:
            return not evidence.without(doubt).high < budget_pct
        case Effect.IF_REVERSIBLE:
            return (1 + evidence.overhead.low / 100) * (1 + budget_pct / 100) <= 1
        case Effect.IF_SHORT:
            return not evidence.of_long_job
        case Effect.IF_DILUTED:
            return not evidence.paired or evidence.overhead.high * evidence.stretch >= budget_pct
        case Effect.IF_ADDED:
            with_all_pct = evidence.overhead.high + sum(evidence.hidden_pct.values())
            own_pct = evidence.hidden_pct.get(doubt)
            return own_pct is None or (own_pct > 0 and with_all_pct >= budget_pct)
        case Effect.NO_VERDICT | Effect.NOT_WITHIN:
            return True


def _withheld(doubt: Doubt, evidence: Evidence) -> Row:
    text = ": ".join(filter(None, [doubt.reason, evidence.doubts[doubt]]))
    return {"withheld": text, "withheld_by": doubt}


def is_implausible(overhead: Estimate) -> bool:
    """Whether the arm is far faster, by more than the noise can account for."""
    return overhead.value < IMPLAUSIBLE_PCT and not overhead.high >= 0


def is_lucky(overhead: Estimate, control: Estimate, budget_pct: float) -> bool:
    """Whether the interval lies below the budget only because a few units happened to agree.

    The control met the same noise. So the two spreads are pooled, as in Student's test.
    """
    if not 1 < overhead.units < ENOUGH_UNITS or control.units != overhead.units:
        return False
    spread = math.sqrt((overhead.spread**2 + control.spread**2) / 2)
    pooled = replace(overhead, spread=spread, freedom=2 * (overhead.units - 1))
    return overhead.high < budget_pct <= pooled.high


def rounding_pct(subject: Samples, reference: Samples) -> float:
    """How far rounding may have moved an overhead without widening its interval.

    Runs of 10.1 s and of 10.4 s all read 10 in a scheduler's log. Noise above half a step
    averages that out.
    """
    for step in (1, 0.1, 0.01, 0.001):
        if all(
            _multiples(side[:8], step) and _multiples(side, step) for side in (subject, reference)
        ):
            steady = min(subject.std(), reference.std()) < step / 2
            return 100 * step / float(max(subject.mean(), reference.mean())) if steady else 0
    return 0


def _multiples(values: Samples, step: float) -> bool:
    return bool(np.abs(values / step - np.round(values / step)).max() < 1e-6)
