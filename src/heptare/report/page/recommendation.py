"""What the site should do, and why.

Only a choice that fits the budget in every row, and does not stop pilots, is ever put forward. A
kernel is at most called affordable, since heptare does not try what it protects against.
"""

from collections.abc import Iterable, Iterator

from heptare.analysis import breakage_words
from heptare.analysis.result import Result
from heptare.analysis.tradeoff import Pilots, State
from heptare.core.abilities import NEEDS, THREATS, Ability
from heptare.core.messages import count, listed
from heptare.inputs.metrics import WALL
from heptare.report import grouping
from heptare.report.baseline import if_isolated
from heptare.report.figures import amount, percent
from heptare.report.page import account, slot_advice
from heptare.report.page.choices import Choice, Standing, kernels_in, type_name
from heptare.report.sections import answer

# What is said of one choice, and of several.
SAYINGS = {
    Standing.FITS: ("fits", "fit"),
    Standing.OVER: ("is over budget", "are over budget"),
    Standing.UNDECIDED: ("is undecided", "are undecided"),
    Standing.NO_VERDICT: ("gets no verdict", "get no verdict"),
    Standing.NOT_MEASURED: ("was not measured", "were not measured"),
    Standing.CANNOT_RUN: ("cannot run", "cannot run"),
}
MAX_CHANGES = 6


def best_of(choices: list[Choice]) -> list[Choice]:
    """The affordable arms that protect something, except those that another one outdoes.

    Their costs do not rank them: all are acceptable, and the differences are often noise.
    """
    protecting = [choice for choice in _affordable_arms(choices) if _gains(choice)]
    return [one for one in protecting if not any(_outdoes(other, one) for other in protecting)]


def in_short(choices: list[Choice], result: Result) -> str:
    if not choices:
        return ""
    if result.compare == "campaign":
        return " ".join(_of_campaigns(choices))
    if set(result.headlines["workload"]) <= result.measurements.micro:
        return "No whole job was timed, so nothing is recommended."
    arms = best_of(choices) or _affordable_arms(choices)
    sentences = [*_of_arms(arms, result), *slot_advice.for_arms(arms, result)]
    sentences += _of_kernels(choices, arms)
    if arms or any(choice.is_affordable for choice in choices if choice.compares == "kernel"):
        return " ".join(sentences)
    if all(choice.is_ruled_out for choice in choices):
        return "None of these choices can be recommended."
    return "No choice can be recommended yet."


def reasons(choices: list[Choice], result: Result) -> str:
    if not choices:
        text = "There is no overhead to give: that takes a second choice, with the same workload."
        text += _time_alone(result)
    elif answer.only_starts(result):
        text = answer.of_starts(result)
    else:
        budget = f"the budget of {result.comparison.budget_pct:g}% extra time"
        conditions = account.conditions(result) + if_isolated(result)
        text = f"Against {budget}, {conditions}: {'; '.join(_verdicts(choices, result))}."
    sentences = [text]
    for choice in best_of(choices) or _affordable_arms(choices):
        if choice.tradeoff and choice.tradeoff.breaks:
            broken = breakage_words.labels(choice.tradeoff.breaks)
            sentences.append(f"Jobs in {choice.name} lose {broken}.")
    if changed := dict.fromkeys(change.what for change in result.changes):
        sentences.append(f"What changed: {listed(changed, MAX_CHANGES)}.")
    return " ".join(sentences)


def _time_alone(result: Result) -> str:
    """With nothing to compare, a job's own time is the one figure that there is."""
    rows = result.arms[(result.arms["metric"] == WALL) & result.arms["mean"].notna()]
    rows = grouping.at_fullest(rows[rows["arm"] == result.baseline])
    if len(rows) != 1:
        return ""
    row = rows.iloc[0]
    return f" A job took {amount(row['mean'], 's')} at {count(int(row['slots']), 'slot')}."


def pilots(result: Result, *, with_causes: bool) -> str:
    stopped = breakage_words.stopped_pilots(result.breakage, with_causes=with_causes)
    return f"Whatever the cost, {stopped}." if stopped else ""


def _affordable_arms(choices: list[Choice]) -> list[Choice]:
    return [
        choice
        for choice in choices
        if choice.compares == "arm" and choice.is_affordable and not choice.under_later_kernel
    ]


def _gains(choice: Choice) -> set[Ability]:
    return set(choice.tradeoff.buys) if choice.tradeoff else set()


def _drawbacks(choice: Choice) -> set[Ability]:
    """What it breaks or may break, and the threats that it opens."""
    if not (one := choice.tradeoff):
        return set()
    opened = {finding.ability for finding in one.having(State.OPENS)}
    return {*one.breaks, *(need for need in one.untried if need in NEEDS), *opened}


def _outdoes(one: Choice, other: Choice) -> bool:
    no_worse = _gains(one) >= _gains(other) and _drawbacks(one) <= _drawbacks(other)
    return no_worse and (_gains(one), _drawbacks(one)) != (_gains(other), _drawbacks(other))


def _any_of(names: Iterable[str]) -> str:
    *others, last = names
    return f"{', '.join(others)} or {last}" if others else last


def _of_arms(arms: list[Choice], result: Result) -> Iterator[str]:
    if not arms:
        return
    names = _any_of(choice.full_name for choice in arms)
    tried = [choice.tradeoff for choice in arms if choice.tradeoff and choice.tradeoff.was_tried]
    if _gains(arms[0]):
        unproven = result.breakage.has_pilots and any(t.pilots is not Pilots.START for t in tried)
        yield f"Use {names}{', once a pilot has run in it' if unproven else ''}."
    elif all(row["ci_high_pct"] < 0 for choice in arms for row in choice.rows):
        yield f"Jobs run faster with {names} than with {result.baseline}."
    elif len(tried) == len(arms) and not any(set(THREATS) & set(t.untried) for t in tried):
        yield f"You can afford {names}, though with no more protection than {result.baseline}."
    else:
        yield f"You can afford {names}."


def _of_kernels(choices: list[Choice], arms: list[Choice]) -> Iterator[str]:
    for kernel in (choice for choice in choices if choice.compares == "kernel"):
        if kernel.stops_pilots:
            yield f"Do not move to the {kernel.name}: it stops pilots."
        elif kernel.standing is Standing.OVER:
            yield f"The {kernel.name} costs too much."
        elif not kernel.is_affordable:
            yield f"The {kernel.name} cannot be recommended yet."
        elif not arms:
            yield f"You can afford the {kernel.name}."
        else:
            yield _with_arms(kernel, arms, choices)


def _with_arms(kernel: Choice, arms: list[Choice], choices: list[Choice]) -> str:
    names = {arm.worst["arm"]: arm.name for arm in arms}
    on_top = [
        choice
        for choice in choices
        if choice.under_later_kernel
        and choice.worst["kernel"] == kernel.worst["kernel"]
        and choice.worst["arm"] in names
    ]
    fitting = [names[c.worst["arm"]] for c in on_top if c.is_affordable and not c.fits_only_alone]
    if len(fitting) == len(arms):
        return f"You can afford the {kernel.name} as well."
    if fitting:
        return f"With {_any_of(fitting)} you can afford the {kernel.name} as well."
    totals = [choice.with_kernel for choice in on_top if choice.with_kernel]
    if len(totals) == len(arms) and all(total["verdict"] == "over" for total in totals):
        least = min(totals, key=lambda total: total["overhead_pct"])
        cost = percent(least["overhead_pct"])
        if least["at_best_count"]:
            cost += f" at the recommended {count(int(least['slots']), 'slot')}"
        return f"The {kernel.name} is affordable by itself, but together they cost {cost}."
    return f"The {kernel.name} is affordable by itself, but perhaps not in addition."


def _of_campaigns(choices: list[Choice]) -> Iterator[str]:
    for name, first in dict.fromkeys((c.worst["campaign"], c.worst["versus"]) for c in choices):
        standings = {choice.standing for choice in choices if choice.worst["campaign"] == name}
        if Standing.OVER in standings:
            yield f"Jobs are slower in {name} than in {first}."
        elif standings == {Standing.FITS}:
            yield f"Jobs have not slowed by more than the budget from {first} to {name}."
        else:
            yield f"It is not known whether jobs are slower in {name} than in {first}."


def _verdicts(choices: list[Choice], result: Result) -> Iterator[str]:
    """An arm is named again under a later kernel only if it fares otherwise there."""
    said: dict[str, tuple[Standing, str]] = {}
    names: dict[tuple[Standing, str], list[str]] = {}
    for choice in choices:
        verdict = choice.standing, _over_on(choice, result)
        if choice.under_later_kernel and said.get(choice.worst["arm"]) == verdict:
            continue
        if choice.compares == "arm" and not choice.under_later_kernel:
            said[choice.worst["arm"]] = verdict
        article = "the " if choice.compares == "kernel" else ""
        names.setdefault(verdict, []).append(article + _in_sentence(choice, choices, result))
    for (standing, place), alike in sorted(names.items(), key=lambda n: [*Standing].index(n[0][0])):
        yield f"{listed(alike)} {SAYINGS[standing][1 if len(alike) > 1 else 0]}{place}"


def _in_sentence(choice: Choice, choices: list[Choice], result: Result) -> str:
    """Names the first kernel too, where the arm has another verdict under a later one."""
    if choice.compares != "arm" or choice.under_later_kernel:
        return choice.name
    later = (c for c in choices if c.under_later_kernel and c.worst["arm"] == choice.worst["arm"])
    if any(other.standing is not choice.standing for other in later):
        return f"{choice.name} on {kernels_in(result)[0]}"
    return choice.name


def _over_on(choice: Choice, result: Result) -> str:
    """Names the node types, unless it is over on all of them."""
    every = {row["node_type"] for row in choice.rows} - {""}
    over = dict.fromkeys(row["node_type"] for row in choice.rows if row["verdict"] == "over")
    if len(every) < 2 or not over or every <= set(over):
        return ""
    names = dict.fromkeys(type_name(cpu, result) for cpu in over if cpu)
    return f" on {listed(names)}" if names else " on the node types together"
