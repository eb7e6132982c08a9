"""An arm's attempts in one line, for `doctor` and `plugin render`."""

from __future__ import annotations

from collections.abc import Iterable

from heptare.core.abilities import FAILS, FUSE, NEEDS, NESTED, THREATS, UNTRIED, WORKS, Ability
from heptare.core.messages import listed
from heptare.core.record_types import Attempt

LABELS = {ability.name: ability.label for ability in (*NEEDS, *THREATS)}
PILOTS_NEEDS = [need for need in NEEDS if need.pilots_need]


def among(attempts: list[Attempt], abilities: Iterable[Ability], outcome: str) -> list[Attempt]:
    """What the node itself lacks is not held against an arm, and so has no outcome here."""
    names = {ability.name for ability in abilities} - {a["name"] for a in lacking(attempts)}
    return [a for a in attempts if a["name"] in names and a["outcome"] == outcome]


def lacking(attempts: list[Attempt]) -> list[Attempt]:
    return [attempt for attempt in attempts if attempt.get("on_node_too")]


def why_nesting_is_unknown(attempts: list[Attempt]) -> str:
    """It is empty if the arm has shown that pilots can nest, or that they cannot."""
    nested = next(attempt for attempt in attempts if attempt["name"] == NESTED)
    if nested.get("on_node_too"):
        return f"the node itself {nested['detail']}"
    return nested["detail"] if nested["outcome"] == UNTRIED else ""


def how_to_know_nesting(attempts: list[Attempt]) -> str:
    return next(attempt["cure"] for attempt in attempts if attempt["name"] == NESTED)


def labels(attempts: list[Attempt]) -> str:
    return listed((LABELS[attempt["name"]] for attempt in attempts), len(LABELS))


def cures(attempts: list[Attempt]) -> str:
    return "; ".join(dict.fromkeys(attempt["cure"] for attempt in attempts))


def why_pilots_stop(stopping: list[Attempt]) -> str:
    blamed = dict.fromkeys(setting for attempt in stopping for setting in attempt["blame"])
    return listed(blamed) or stopping[0]["detail"]


def summary(attempts: list[Attempt]) -> str:
    parts = []
    if stopping := among(attempts, PILOTS_NEEDS, FAILS):
        parts.append(f"stops pilots ({why_pilots_stop(stopping)})")
    elif not why_nesting_is_unknown(attempts):
        parts.append("pilots can nest")
    closed = [attempt for attempt in lacking(attempts) if attempt["name"] == FUSE]
    groups = {
        "breaks": among(attempts, NEEDS, FAILS),
        "allows": among(attempts, THREATS, WORKS),
        "the node lacks": [attempt for attempt in lacking(attempts) if attempt not in closed],
        "not tried:": among(attempts, (*NEEDS, *THREATS), UNTRIED),
    }
    if len(among(attempts, THREATS, FAILS)) == len(THREATS):
        parts.append("keeps jobs apart")
    parts += [f"on the node itself an ordinary user {attempt['detail']}" for attempt in closed]
    if len(groups["not tried:"]) == len(attempts):
        return attempts[0]["detail"]
    return "; ".join([*parts, *(f"{verb} {labels(some)}" for verb, some in groups.items() if some)])
