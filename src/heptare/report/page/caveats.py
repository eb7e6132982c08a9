"""All that withholds or qualifies a verdict on the page.

A page may run out of room to spell a caveat out, but it always names it. A kind of note is shown
unless it is listed here as one that bears on no verdict.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from heptare.analysis import breakage_words
from heptare.analysis.comparison import PROJECTED
from heptare.analysis.result import Result
from heptare.analysis.rows import POOLED, Gap, Headline, Row, rows_of
from heptare.analysis.tradeoff import Pilots
from heptare.core.abilities import NEEDS
from heptare.core.messages import count, job_length, listed
from heptare.inputs.doubts import Doubt, Effect, Kind
from heptare.inputs.measurements import Note
from heptare.report import grouping
from heptare.report.figures import MANY
from heptare.report.page import account, wording
from heptare.report.page.choices import Choice, Standing
from heptare.report.sections import answer
from heptare.report.sections.costs import SHORT_JOB_S

# The page says these in its own way, or they bear on no verdict.
ONLY_IN_FULL: tuple[Kind, ...] = (
    "stops-pilots",
    "nodes",
    "mixed-hardware",
    "no-profile",
    "copies",
    "repeated",
    "uncounted",
    "unnamed",
)


@dataclass(frozen=True)
class Caveat:
    text: str
    brief: str  # a few words, for a list of those that are not spelled out
    advice: str = ""  # for the admin, where the doubt costs a verdict


def alarms(result: Result) -> list[str]:
    return [wording.text_of(note, result) for note in result.remarks if note.first]


def caveats(choices: list[Choice], result: Result) -> list[Caveat]:
    notes: dict[Kind, list[Note]] = {}
    some_fit = any(choice.standing is Standing.FITS for choice in choices)
    for note in result.remarks:
        # A slow run that was missed could undo only a choice that fits.
        if note.kind not in ONLY_IN_FULL and (note.kind != "rare-runs" or some_fit):
            notes.setdefault(note.kind, []).append(note)
    causes = _causes(choices)
    found = [
        _withholding(cause, its_choices, notes, result) for cause, its_choices in causes.items()
    ]
    explained = {cause for cause, _ in causes}
    lesser = []
    for kind in sorted(notes, key=lambda kind: not isinstance(kind, Doubt)):
        if kind in explained or not (later := [note for note in notes[kind] if not note.first]):
            continue
        text, brief = _texts(later, result), wording.brief_of(kind)
        if _always_withholds(kind):
            found.append(Caveat(text, brief, _advice(later)))
        else:
            lesser.append(Caveat(text, brief))
    found += [*_without_figure(choices), *_too_wide(choices), *_over_elsewhere(choices, result)]
    return [*found, *_of_pilots(result), *lesser, *_of_the_job(result), *_of_losses(choices)]


def _always_withholds(kind: Kind) -> bool:
    return isinstance(kind, Doubt) and kind.effect in (Effect.NO_VERDICT, Effect.NOT_WITHIN)


def _texts(notes: list[Note], result: Result) -> str:
    return " ".join(dict.fromkeys(wording.text_of(note, result) for note in notes))


def _advice(notes: list[Note]) -> str:
    return " ".join(dict.fromkeys(note.advice for note in notes if note.advice))


def _names(choices: list[Choice]) -> str:
    """An arm that is named under the first kernel is not named again for the later ones."""
    first = {c.worst["arm"] for c in choices if c.compares == "arm" and not c.under_later_kernel}
    named = [c for c in choices if not (c.under_later_kernel and c.worst["arm"] in first)]
    return listed(f"the {c.name}" if c.compares == "kernel" else c.name for c in named)


def _causes(choices: list[Choice]) -> dict[tuple[Doubt | Gap, str], list[Choice]]:
    """The choices that each cause, with its words, keeps from fitting."""
    found: dict[tuple[Doubt | Gap, str], list[Choice]] = {}
    for choice in choices:
        if choice.standing not in (Standing.NOT_MEASURED, Standing.CANNOT_RUN):  # The table says.
            for cause in dict.fromkeys(cause for row in choice.rows for cause in _causes_of(row)):
                found.setdefault(cause, []).append(choice)
    return found


def _causes_of(row: Headline) -> Iterator[tuple[Doubt | Gap, str]]:
    """The table names only a row's first cause. Any other would be left once that is cured."""
    first = row["withheld_by"]
    if isinstance(first, Gap):
        yield first, f"{row['withheld']} in some cases"
    elif first and first is not Doubt.NO_JOB:  # The answer itself says that one.
        yield first, wording.REASONS.get(first, str(row["withheld"]))
    if row["verdict"] != "over":
        others = (row["doubts"] or frozenset()) - {first, Doubt.NO_JOB}
        for doubt in (doubt for doubt in Doubt if doubt in others and _always_withholds(doubt)):
            yield doubt, wording.brief_of(doubt)


def _withholding(
    cause: tuple[Doubt | Gap, str],
    held: list[Choice],
    notes: dict[Kind, list[Note]],
    result: Result,
) -> Caveat:
    kind, reason = cause
    its_notes = notes.get(kind, []) if isinstance(kind, Doubt) else []
    names = _names(held)
    if later := [note for note in its_notes if not note.first]:
        text = f"{_texts(later, result)} That leaves {names} in doubt."
    else:
        text = f"In doubt for {names}: {reason}."
    return Caveat(text, f"{reason} ({names})", _advice(its_notes))


def _of_pilots(result: Result) -> Iterator[Caveat]:
    breakage = result.breakage
    for text in breakage_words.unfit_nodes(breakage):
        yield Caveat(text, "pilots cannot start even with no isolation")
    for clause in answer.broken_by_kernels(result):
        yield Caveat(f"{clause}.", clause)
    for text in breakage_words.untried_pilots(breakage):
        yield Caveat(text, "pilots were not tried everywhere")
    failed = [t for t in breakage.choices if t.pilot_failed and t.pilots is not Pilots.STOPPED]
    if names := listed(dict.fromkeys(one.arm for one in failed)):
        yield Caveat(f"The pilot failed in {names}.", f"the pilot failed ({names})")
    if result.headlines.empty:
        return
    if not breakage.was_tried:
        text = "What the choices break, and what they protect against, was not tried."
        yield Caveat(text, "only the cost was measured")
    elif needs := [need for need in breakage.untried_everywhere() if need in NEEDS]:
        names = breakage_words.labels(needs)
        yield Caveat(f"Whether jobs can still use {names} was not tried.", f"{names} not tried")


def _without_figure(choices: list[Choice]) -> Iterator[Caveat]:
    """Says why a row that nothing withholds has no verdict all the same."""
    lacking: dict[str, dict[Choice, None]] = {}
    for choice in choices:
        for row in choice.rows:
            if row["verdict"] or row["withheld"]:
                continue
            if math.isnan(row["overhead_pct"]):
                why = "nothing valid to compare"
            else:
                why = f"one {_unit(row)} gives no interval"
            lacking.setdefault(why, {})[choice] = None
    for why, found in lacking.items():
        names = _names(list(found))
        yield Caveat(f"No verdict for {names}: {why}.", f"{why} ({names})")


def _unit(row: Row) -> str:
    unit = row["replicated_by"] or "run"
    return "run" if unit == "round" and row["pairs"] is None else unit


def _too_wide(choices: list[Choice]) -> Iterator[Caveat]:
    """Says what would decide the choices that are still open, from the nearest to the furthest."""
    needs = {c: more for c in choices if not c.is_ruled_out and (more := _more_needed(c))}
    if not needs:
        return
    names = _names(list(needs))
    nearest, *others = sorted(needs, key=lambda choice: max(needs[choice].values()))
    amounts = _amounts(needs[nearest])
    if others and (most := _amounts(needs[others[-1]])) != amounts:
        amounts = f"from {amounts} for {nearest.name} to {most} for {others[-1].name}"
    yield Caveat(
        f"The figures of {names} are too uncertain. If they hold, deciding takes {amounts}.",
        f"too uncertain ({names}): deciding takes {amounts}",
    )


def _more_needed(choice: Choice) -> dict[str, int]:
    """The most that any of its rows needs, by a noun that has {} in place of its plural's s."""
    more: dict[str, int] = {}
    for row in choice.rows:
        if row["more_needed"] is not None:
            unit = _unit(row)
            of_a_type = " of a type" if unit == "node" and row["node_type"] else ""
            noun = f"{unit}{{}}{of_a_type}"
            more[noun] = max(more.get(noun, 0), row["more_needed"])
    return more


def _amounts(more: dict[str, int]) -> str:
    return listed(
        f"{f'over {MANY}' if number > MANY else f'about {number}'} more "
        + noun.format("" if number == 1 else "s")
        for noun, number in more.items()
    )


def _over_elsewhere(choices: list[Choice], result: Result) -> Iterator[Caveat]:
    """A verdict is about the fullest load and the main metric, and others may be over."""
    arms = result.arms
    over = arms[(arms["verdict"] == "over") & (arms["slots"] != POOLED)]
    of_table = not result.measurements.origins  # A campaign's other metrics are parts of its time.
    places: dict[str, dict[str, None]] = {}
    for choice in (c for c in choices if c.compares == "arm" and c.standing is Standing.FITS):
        judged = {(row["workload"], row["metric"]) for row in choice.rows}
        same = (over["arm"] == choice.worst["arm"]) & (over["kernel"] == choice.worst["kernel"])
        for row in rows_of(over[same], Row):
            if (row["workload"], row["metric"]) in judged:
                places.setdefault(choice.name, {})[f"at {count(int(row['slots']), 'slot')}"] = None
            elif of_table and row["metric"] != PROJECTED:
                places.setdefault(choice.name, {})[f"in {row['metric']}"] = None
    if places:
        text = "; ".join(f"{name} {listed(where, 4)}" for name, where in places.items())
        yield Caveat(
            f"Over budget all the same: {text}.", f"over budget elsewhere ({listed(places)})"
        )


def _of_the_job(result: Result) -> Iterator[Caveat]:
    rows = grouping.without_parts(result.headlines, result)
    if rows.empty or answer.only_starts(result):
        return
    if (job_s := min(account.timed_jobs_s(result), default=math.inf)) < SHORT_JOB_S:
        yield Caveat(
            f"Some jobs lasted only {job_length(job_s)}, so a slow start weighs far more here "
            "than in a job of hours.",
            "the jobs were short",
        )
    if aside := listed(sorted(result.measurements.micro - set(rows["workload"]))):
        yield Caveat(f"This leaves out what is no whole job: {aside}.", f"{aside} left out")


def _of_losses(choices: list[Choice]) -> Iterator[Caveat]:
    """The fleet's loss can have a doubt of its own, since it may rest on a projection."""
    losses = [c.loss for c in choices if c.loss and not math.isnan(c.loss["lost_hs23"])]
    said = {row["withheld"] for choice in choices for row in choice.rows}
    if reasons := listed(
        dict.fromkeys(loss["withheld"] for loss in losses if loss["withheld"] not in {None, *said})
    ):
        yield Caveat(f"Take the lost capacity with care: {reasons}.", f"the loss: {reasons}")
