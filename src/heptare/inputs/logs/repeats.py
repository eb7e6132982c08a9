"""Counts a run once, however often its log was saved, copied or added to."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from heptare.inputs.logs.identity import Figures, Moment
from heptare.inputs.logs.run import Run


@dataclass
class Records:
    """The records of one run. That of the longest log comes first."""

    place: tuple[int, int]  # of the first: its log, and where in it
    runs: list[Run] = field(default_factory=list)
    facts: dict[str, object] = field(default_factory=dict)


def without_repeats(logs: list[list[Run]]) -> list[list[Run]]:
    """A run stays in the longest log that has it, whose name may be its arm."""
    longest_first = sorted(range(len(logs)), key=lambda at: _extent(logs[at]), reverse=True)
    copies = _copies(logs, longest_first)
    found: list[Records] = []
    by_key: dict[Hashable, list[Records]] = defaultdict(list)
    for at in (at for at in longest_first if at not in copies):
        for position, run in enumerate(logs[at]):
            identity = run.identity
            candidates = (records for key in identity.keys for records in by_key[key])
            same = next((r for r in candidates if _agree(r.facts, identity.facts)), None)
            if same is None:
                same = Records((at, position))
                found.append(same)
            same.runs.append(run)
            same.facts |= {name: fact for name, fact in identity.facts.items() if fact is not None}
            for key in identity.keys:
                if not any(records is same for records in by_key[key]):
                    by_key[key].append(same)
    kept: list[list[Run]] = [[] for _ in logs]
    for records in found:
        kept[records.place[0]].append(_merged(records.runs))
    return kept


def _extent(log: list[Run]) -> tuple[int, int, float]:
    identities = [run.identity for run in log]
    return len(log), sum(i.stage for i in identities), sum(i.detail for i in identities)


def _agree(known: Mapping[str, object], given: Mapping[str, object]) -> bool:
    for name, fact in given.items():
        other = known.get(name)
        if isinstance(fact, Moment) and isinstance(other, Moment):
            if not fact.may_be(other):
                return False
        elif fact is not None and other is not None and fact != other:
            return False
    return True


def _merged(runs: list[Run]) -> Run:
    """The latest record holds, and a failure that only one shows. Its equals fill its gaps."""
    if len(runs) == 1:
        return runs[0]
    latest = max((run.identity.stage, run.identity.detail) for run in runs)
    equals = [run for run in runs if (run.identity.stage, run.identity.detail) == latest]
    named = next((run for run in runs if run.identity.facts.get("name")), runs[0])
    resources = max(run.identity.resources for run in equals)
    return replace(
        Run(**_first_known(map(vars, equals))),
        id=replace(equals[0].identity, resources=resources),
        arm=named.arm,
        metrics=_first_known(run.metrics for run in equals),
    )


def _first_known(records: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
    known: dict[str, Any] = {}
    for record in records:
        known |= {name: value for name, value in record.items() if known.get(name) in (None, "")}
    return known


def _copies(logs: list[list[Run]], longest_first: list[int]) -> set[int]:
    """The logs of unnumbered runs that stand whole, and in their order, in another log."""
    copies = set()
    places: dict[str, list[tuple[list[str], int]]] = defaultdict(list)
    for at in longest_first:
        figures = [run.id for run in logs[at] if isinstance(run.id, Figures)]
        if not (texts := [figure.text for figure in figures]):
            continue
        no_chance = len(set(texts)) > 1 or figures[0].telling
        if no_chance and any(
            other[start : start + len(texts)] == texts for other, start in places[texts[0]]
        ):
            copies.add(at)
            continue
        for start, text in enumerate(texts):
            places[text].append((texts, start))
    return copies
