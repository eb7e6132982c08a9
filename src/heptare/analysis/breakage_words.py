"""What breaks, in the words that the headline, the notes and the gate share."""

from collections.abc import Iterable, Iterator, Sequence

from heptare.analysis.breakage import Breakage
from heptare.analysis.tradeoff import Finding, Pilots, Refusal, Tradeoff
from heptare.core.abilities import NEEDS, NESTED, Ability
from heptare.core.messages import listed
from heptare.inputs.files import printable
from heptare.inputs.measurements import Note

MAX_NODES = 4
LONGEST_CURE = 60  # A longer one is left to the table.


def labels(abilities: Iterable[Ability]) -> str:
    return listed(dict.fromkeys(ability.label for ability in abilities), 20)


def on_some_nodes(found: Sequence[Finding | Refusal], among: Sequence[Tradeoff]) -> str:
    """Names the nodes of a failure, unless it is on all of them."""
    nodes = dict.fromkeys(node for one in found for node in one.nodes)
    everywhere = all(node in nodes for one in among for node in one.nodes)
    return "" if everywhere else f" on {printable(listed(nodes, MAX_NODES))}"


def cause(found: Sequence[Finding | Refusal]) -> str:
    """The settings to blame, or else the cure if one short one will do."""
    if blame := dict.fromkeys(name for one in found for name in one.blame):
        return printable(f" (because of {listed(blame)})")
    cures = {one.cure for one in found}
    if len(cures) == 1 and 0 < len(cure := cures.pop()) <= LONGEST_CURE:
        return printable(f" (cure: {cure})")
    return ""


def where_pilots_stop(breakage: Breakage, *, with_causes: bool = True) -> Iterator[str]:
    """Yields places such as "in docker (cure: ...)" and "under hardened (because of ...)"."""

    def tail_of(stoppers: list[Finding | Refusal], among: list[Tradeoff]) -> str:
        return on_some_nodes(stoppers, among) + (cause(stoppers) if with_causes else "")

    stopping = breakage.stopping_pilots()
    for campaign, kernel in dict.fromkeys((one.campaign, one.kernel) for one in stopping):
        every = [t for t in breakage.choices if (t.campaign, t.kernel) == (campaign, kernel)]
        stopped = [one for one in every if one in stopping]
        news = [one for one in stopped if _is_news(one, breakage)]
        under = f" under {kernel}" if every[0].is_later_kernel else ""
        of_campaign = f" in {campaign}" if campaign else ""
        if under and news and len(stopped) == len(every):
            stoppers = [stopper for one in news for stopper in one.pilot_stoppers]
            yield f"under {kernel}{of_campaign}{tail_of(stoppers, news)}"
            continue
        arms_by_tail: dict[str, list[str]] = {}
        for one in news:
            arms_by_tail.setdefault(tail_of(one.pilot_stoppers, [one]), []).append(one.arm)
        for tail, arms in arms_by_tail.items():
            yield f"in {listed(arms, len(arms))}{under}{of_campaign}{tail}"


def _is_news(one: Tradeoff, breakage: Breakage) -> bool:
    """An arm that stops pilots under the first kernel is not named again for each other one."""
    before = breakage.under_first_kernel(one) if one.is_later_kernel else None
    if not before or before.pilots is not Pilots.STOPPED:
        return True
    return any(stopper.by_kernel for stopper in one.pilot_stoppers)


def stopped_pilots(breakage: Breakage, *, with_causes: bool = True) -> str:
    places = ", nor ".join(where_pilots_stop(breakage, with_causes=with_causes))
    return f"pilots cannot start {places}" if places else ""


def notes(breakage: Breakage) -> Iterator[Note]:
    """For those who get the table without the headline."""
    if clause := stopped_pilots(breakage):
        yield Note("stops-pilots", f"Whatever the verdicts, {clause}.")


def unfit_nodes(breakage: Breakage) -> Iterator[str]:
    """Yields a sentence for each campaign whose nodes cannot start pilots in any arm."""
    lacking = [pair for pair in breakage.lacking() if pair[1].ability.pilots_need]
    for campaign in dict.fromkeys(one.campaign for one, _ in lacking if breakage.has_pilots):
        bare = [one for one, _ in lacking if one.campaign == campaign]
        found = [finding for one, finding in lacking if one.campaign == campaign]
        every = " on this node" if len(bare[0].nodes) == 1 else " on these nodes"
        where = (on_some_nodes(found, bare) or every) + (f" in {campaign}" if campaign else "")
        blamed = cause(found) if any(finding.blame for finding in found) else ""
        yield (
            f"Even with no isolation, pilots cannot start{where}, for lack of "
            f"{labels(finding.ability for finding in found)}{blamed}."
        )


def untried_pilots(breakage: Breakage) -> Iterator[str]:
    """Silence about an arm must not read as if its pilots start."""
    if not (breakage.has_pilots and breakage.was_tried):
        return
    aside = breakage.untried_everywhere()
    alike: dict[tuple[str, str], list[str]] = {}
    for one in breakage.choices:
        gaps = [need for need in one.untried if need.pilots_need and need not in aside]
        if gaps and one.pilots is not Pilots.STOPPED and not one.refusals:
            under = f" under {one.kernel}" if len(breakage.kernels) > 1 else ""
            under += f" in {one.campaign}" if one.campaign else ""
            what = f"Pilots need {labels(gaps)}, which was" if len(gaps) == 1 else "Pilots were"
            if [need.name for need in gaps] == [NESTED]:  # Its system calls may have been.
                what = "Pilots need a nested Apptainer, and a real one was"
            alike.setdefault((what, under), []).append(one.arm)
    for what in dict.fromkeys(what for what, _ in alike):
        places = (f"in {listed(arms)}{under}" for (w, under), arms in alike.items() if w == what)
        yield f"{what} not tried {', nor '.join(places)}."


def all_clear(breakage: Breakage) -> Iterator[str]:
    """Yields a sentence about the arms and kernels that were seen to break nothing."""
    others = [t for t in breakage.choices if not t.is_later_kernel and t.arm != breakage.baseline]
    arms = [one.arm for one in others if breakage.arm_breaks_nothing(one)]
    later = dict.fromkeys(one.kernel for one in breakage.choices if one.is_later_kernel)
    kernels = [kernel for kernel in later if breakage.kernel_breaks_nothing(kernel)]
    baseline = others and breakage.under_first_kernel(others[0], breakage.baseline)
    clauses = []
    if arms and baseline and baseline.was_tried:
        under = f" under {breakage.first_kernel}" if later else ""
        clauses.append(f"that works in {breakage.baseline} breaks in {listed(arms)}{under}")
    if kernels:
        clauses.append(f"that ran on {breakage.first_kernel} breaks under {listed(kernels)}")
    if clauses:
        untried = labels(need for need in breakage.untried_everywhere() if need in NEEDS)
        but = f" (not tried: {untried})" if untried else ""
        yield f"Nothing {', and nothing '.join(clauses)}{but}."
