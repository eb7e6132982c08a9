"""The report for people: the answer first, and the evidence under it."""

from collections.abc import Iterator

from heptare.analysis.result import Result
from heptare.report import unprotected
from heptare.report.document import Bullets, Heading, Paragraph, Part, Plot
from heptare.report.sections import (
    abilities,
    across,
    answer,
    arms,
    costs,
    delivery,
    fleet,
    nodes,
    overheads,
    pairings,
    scaling,
    usage,
)
from heptare.report.summary import Summary

TITLE = "heptare: what job isolation costs"
IN_HEADLINE = "stops-pilots"  # the kind of a note that would only repeat it


def parts(result: Result | Summary, *, node_facts: bool = True) -> Iterator[Part]:
    if isinstance(result, Summary):
        yield from result.parts
    else:
        yield from unprotected.in_tables(_of_trials(result, node_facts), result)
    for title, notes in (("Warnings", result.warnings), ("Notes", result.notes)):
        if later := [str(note) for note in notes if not note.first and note.kind != IN_HEADLINE]:
            yield from (Heading(title), Bullets(later))


def _of_trials(result: Result, node_facts: bool) -> Iterator[Part]:
    yield from (Paragraph(f"WARNING: {note}", "alarm") for note in result.remarks if note.first)
    yield from answer.parts(result)
    yield from delivery.parts(result)
    yield from abilities.parts(result)
    yield from fleet.parts(result)
    for section in (overheads, across) if result.compare == "arm" else (across, overheads):
        yield from section.parts(result)
    yield from pairings.parts(result)
    yield from (Plot("operations"), Plot("block-sizes"))
    yield from costs.parts(result)
    yield from usage.parts(result)
    yield from scaling.parts(result)
    yield from arms.parts(result)
    yield Plot("trials", "The trials in time order")
    if node_facts:
        yield from nodes.parts(result)
