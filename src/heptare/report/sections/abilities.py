"""What each arm breaks and buys, in one table, with each cure once under it."""

from collections.abc import Iterator, Sequence

from heptare.analysis.breakage import Breakage
from heptare.analysis.breakage_words import labels, on_some_nodes
from heptare.analysis.result import Result
from heptare.analysis.tradeoff import BROKEN, Finding, Pilots, Refusal, State, Tradeoff
from heptare.core.abilities import FUSE, NEEDS, NESTED, THREATS, Ability
from heptare.core.messages import listed
from heptare.inputs.files import printable
from heptare.report import unprotected
from heptare.report.document import Bullets, Cells, Heading, Paragraph, Part, Verdict, table

TITLE = "What each arm breaks, and what it buys"
# For a narrow cell, in which each must make sense alone.
SHORT = {
    "nested_apptainer": "nested Apptainer",
    "socket": "sockets",
    "proxy_file": "the proxy file",
    "see_processes": "seeing",
    "signal_processes": "signalling",
    "read_tmp": "/tmp",
    "read_home": "home",
    "gain_privileges": "privileges",
}
UNTRIED = "not tried"
NOT_THE_ARMS = "*"  # marks a failure that may be the node's
MAX_REASONS = 5

Items = dict[str, str]  # the entries of a cell, each with its nodes and the numbers of its cures


class _Cures:
    """Numbers each cure when it first appears."""

    def __init__(self) -> None:
        self.texts: list[str] = []

    def marks(self, found: Sequence[Finding | Refusal]) -> str:
        texts = dict.fromkeys(filter(None, map(_cure, found)))
        self.texts += [text for text in texts if text not in self.texts]
        return "".join(f" [{self.texts.index(text) + 1}]" for text in texts)


def _cure(one: Finding | Refusal) -> str:
    if isinstance(one, Finding) and one.ability in THREATS:
        return printable(one.cure)
    blame = listed(one.blame)
    if one.cure:
        is_named = all(name in one.cure for name in one.blame)
        cure = one.cure if is_named else f"{one.cure}, in place of {blame}"
        return printable(f"{one.cause}. Fix: {one.cure}" if isinstance(one, Refusal) else cure)
    detail = one.cause if isinstance(one, Refusal) else one.detail
    return printable(f"do without {blame}" if blame else f"no cure is known: {detail}")


def parts(result: Result) -> Iterator[Part]:
    breakage = result.breakage
    if not breakage.tradeoffs:
        return
    if not breakage.was_tried and not any(
        r.by_kernel for t in breakage.choices for r in t.refusals
    ):
        yield Paragraph("What these arms break, and what they stop, was not tried.")
        return
    cures = _Cures()
    yield from (Heading(TITLE), Paragraph(_legend(breakage)))
    yield _table(breakage, cures, unprotected.names(result))
    remarks = [*_unattributed(breakage), *_lacking(breakage, cures), *_untried(breakage)]
    if cures.texts:
        yield Bullets([f"[{number}] {text}" for number, text in enumerate(cures.texts, 1)])
    if remarks:
        yield Paragraph(" ".join(remarks))


def _legend(breakage: Breakage) -> str:
    under = f" under {breakage.first_kernel}" if len(breakage.kernels) > 1 else ""
    return (
        f"Against {breakage.baseline}{under}. Isolation should stop five things: seeing and "
        "signalling another job's processes, reading its /tmp and the home, and gaining "
        "privileges. A number is that of the cure."
    )


def _table(breakage: Breakage, cures: _Cures, longer: dict[str, str]) -> Part:
    """Arms that fare alike share a row, and a later kernel shows what it changes."""
    aside = breakage.untried_everywhere()
    places: dict[tuple[str, str], dict[tuple[str | Verdict, ...], list[str]]] = {}
    for one in breakage.tradeoffs:
        if one.kernel in breakage.parts and not any(f.by_kernel for f in one.failures):
            continue
        cells = (
            *([_pilots(one)] if breakage.has_pilots else []),
            *_cells(one, breakage, aside, cures),
        )
        rows = places.setdefault((one.campaign, one.kernel), {})
        rows.setdefault(cells, []).append(longer.get(one.arm, one.arm))
    shown = [at for at in (0, 1) if len({place[at] for place in places}) > 1]
    groups: list[list[Cells]] = [
        [
            [*("" if line else place[at] for at in shown), ", ".join(arms), *cells]
            for line, (cells, arms) in enumerate(rows.items())
        ]
        for place, rows in places.items()
    ]
    headers = [*(("campaign", "kernel")[at] for at in shown), "arm"]
    headers += ["pilots"] if breakage.has_pilots else []
    return table([*headers, "breaks", "buys", "leaves open"], [], [], *groups)


def _pilots(one: Tradeoff) -> str | Verdict:
    if one.pilots is Pilots.STOPPED:
        return Verdict("stopped", "")
    if one.pilots is Pilots.LACKING:
        return "node unfit"
    untried = [need for need in one.untried if need.pilots_need]
    if one.pilot_failed or any(need.name == NESTED for need in untried):
        return "not known"
    if len(untried) == 1:
        return f"start if {_short(untried[0])} works"
    return "not known" if untried else "start"


def _cells(one: Tradeoff, breakage: Breakage, aside: list[Ability], cures: _Cures) -> Iterator[str]:
    before = breakage.under_first_kernel(one) if one.is_later_kernel else None
    columns = _columns(one, aside, cures)
    if before and before.was_tried and one.was_tried:
        for items, earlier, blank in zip(
            columns, _columns(before, aside, cures), _blanks(one), strict=True
        ):
            yield _changed(items, earlier, before.kernel) or blank
        return
    is_baseline = one.arm == breakage.baseline and not one.is_later_kernel
    breaks, buys, leaves_open = (
        _joined(items) or blank for items, blank in zip(columns, _blanks(one), strict=True)
    )
    yield from (breaks, "baseline" if is_baseline else buys, leaves_open)


def _joined(items: Items) -> str:
    """Entries with the same nodes and cures stand together, and have those once."""
    by_tail: dict[str, list[str]] = {}
    for name, tail in items.items():
        by_tail.setdefault(tail, []).append(name)
    every = [_short(threat) for threat in THREATS]
    return "; ".join(
        ("all five" if names == every else listed(names, len(names))) + tail
        for tail, names in by_tail.items()
    )


def _changed(items: Items, earlier: Items, kernel: str) -> str:
    if earlier and items == earlier:
        return f"as on {kernel}"
    added = {name: tail for name, tail in items.items() if earlier.get(name) != tail}
    if earlier and earlier.keys() <= items.keys() and len(added) < len(items):
        return f"also {_joined(added)}"
    return _joined(items)


def _blanks(one: Tradeoff) -> list[str]:
    """What an empty cell says. Only that which was tried can be "nothing"."""

    def blank(abilities: Sequence[Ability]) -> str:
        tried = {f.ability for f in one.findings if f.state is not State.UNTRIED}
        if not tried & set(abilities):
            return UNTRIED
        return "none of those tried" if set(abilities) & set(one.untried) else "nothing"

    also_in_baseline = any(one.state_of(threat) is State.CLOSED for threat in THREATS)
    buys = blank(THREATS)
    if also_in_baseline and buys == "nothing":
        buys = "no more than the baseline"
    return [blank(NEEDS), buys, blank(THREATS)]


def _columns(one: Tradeoff, aside: list[Ability], cures: _Cures) -> list[Items]:
    breaks: Items = {}
    if one.refusals:
        what = "the workload" if all(refusal.started for refusal in one.refusals) else "cannot run"
        breaks[what] = on_some_nodes(one.refusals, [one]) + cures.marks(one.refusals)
    breaks |= _items(one, one.having(*BROKEN), cures)
    buys = dict.fromkeys(map(_short, one.buys), "")
    # An arm with no isolation is not meant to stop anything, and needs no cure.
    threats = one.having(State.OPENS, State.OPEN)
    leaves_open = _items(one, threats, None if one.is_bare else cures)
    for items, abilities in ((breaks, NEEDS), (leaves_open, THREATS)):
        gaps = [f for f in one.having(State.UNTRIED) if f.ability in abilities]
        gaps = [gap for gap in gaps if gap.ability not in aside]
        if gaps and one.was_tried:
            names = listed(dict.fromkeys(_short(gap.ability) for gap in gaps), 3)
            items[UNTRIED] = f"{on_some_nodes(gaps, [one])}: {names}"
    return [breaks, buys, leaves_open]


def _items(one: Tradeoff, findings: list[Finding], cures: _Cures | None) -> Items:
    items = {}
    for ability in dict.fromkeys(finding.ability for finding in findings):
        found = [finding for finding in findings if finding.ability == ability]
        state = one.state_of(ability)
        name = _short(ability) + {State.FAILS: NOT_THE_ARMS, State.OPENS: " (new)"}.get(state, "")
        items[name] = on_some_nodes(found, [one]) + (cures.marks(found) if cures else "")
    return items


def _short(ability: Ability) -> str:
    return SHORT.get(ability.name, ability.label)


def _unattributed(breakage: Breakage) -> Iterator[str]:
    if any(one.state_of(need) is State.FAILS for one in breakage.choices for need in NEEDS):
        yield f"{NOT_THE_ARMS} It was not tried in the baseline, so the node may lack it anyway."


def _lacking(breakage: Breakage, cures: _Cures) -> Iterator[str]:
    """FUSE is said apart, since root may use it all the same, as for an arm's own SIF."""
    lacks: list[str] = []
    closed: list[str] = []
    for one, finding in breakage.lacking():
        (closed if finding.ability.name == FUSE else lacks).append(
            finding.ability.label
            + on_some_nodes([finding], [one])
            + (f" in {one.campaign}" if one.campaign else "")
            + (cures.marks([finding]) if finding.blame else f" ({printable(finding.detail)})")
        )
    under = f" under {breakage.first_kernel}" if len(breakage.kernels) > 1 else ""
    if lacks:
        yield f"The node itself lacks {listed(lacks, 20)}{under}."
    if closed:
        yield f"Even with no isolation, an ordinary user cannot use {listed(closed, 20)}{under}."
    if lacks or closed:
        yield "No arm is blamed for that, and none is cleared."


def _untried(breakage: Breakage) -> Iterator[str]:
    """Gives the reasons, except for an arm that did not run at all."""
    by_reason: dict[str, list[Ability]] = {}
    aside = breakage.untried_everywhere()
    for one in (one for one in breakage.choices if one.was_tried and not one.refusals):
        for finding in one.having(State.UNTRIED):
            is_named = any(finding.ability in named for named in by_reason.values())
            if finding.ability not in aside or not is_named:
                reason = "; ".join(filter(None, [finding.detail, finding.cure]))
                by_reason.setdefault(printable(reason), []).append(finding.ability)
    ordered = sorted(by_reason.items(), key=lambda pair: not set(pair[1]) & set(aside))
    texts = [f"{labels(found)} ({reason})" for reason, found in ordered]
    if texts:
        yield f"Not tried: {listed(texts, max(MAX_REASONS, len(aside) + 1))}."
