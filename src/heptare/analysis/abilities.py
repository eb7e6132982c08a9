"""What each arm breaks and buys under each kernel, from what the workers tried in it.

Each node is judged by itself, against what was tried there under the first kernel. Only where a
node has no such record do the other nodes stand in for it.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from heptare.analysis.tradeoff import Finding, Refusal, State, Tradeoff
from heptare.core.abilities import FAILS, NEEDS, NESTED, THREATS, UNTRIED, WORKS, Ability
from heptare.core.record_types import ArmRecord, Attempt, UnavailableRecord
from heptare.core.spec import Arm
from heptare.inputs.measurements import Origin
from heptare.node.runtimes import RUNTIMES

NO_RECORD = "the campaign has no record of it"
ANY = "*"  # of campaigns, or of hosts
NODE = ""  # in place of an arm: what the baseline's attempts tell of the node itself


@dataclass(frozen=True)
class _Visit:
    """One arm on one node, under one kernel of one campaign."""

    campaign_id: str
    host: str
    attempts: dict[str, Attempt]
    refusal: UnavailableRecord | None
    pilots: tuple[bool, ...] = ()  # whether each of the campaign's workloads is one

    @property
    def pilot_failed(self) -> bool:
        refusal = self.refusal
        return bool(refusal and refusal["started"] and refusal.get("in_pilot", all(self.pilots)))

    def outcome(self, ability: Ability) -> str:
        attempt = self.attempts.get(ability.name)
        return attempt["outcome"] if attempt and attempt["outcome"] in (WORKS, FAILS) else UNTRIED

    def of_node(self) -> "_Visit":
        """What the needs tell of the node, since the worker tries again outside if one fails."""
        attempts = {name: attempt.copy() for name, attempt in self.attempts.items()}
        for attempt in attempts.values():
            if attempt["outcome"] == FAILS and not (attempt.get("on_node_too") or attempt["blame"]):
                attempt["outcome"] = "works"
        return replace(self, attempts=attempts)


_Subject = tuple[str, str, str]  # the input if inputs are compared, the kernel and the arm


class _Reference:
    """What each arm could do under the first kernel."""

    def __init__(self, visits: dict[_Subject, list[_Visit]], kernel: str, baseline: str) -> None:
        self._outcomes: dict[tuple[str, str, str], dict[str, str]] = {}
        self._ran: dict[tuple[str, str, str], bool] = {}
        for (_, its_kernel, arm), of_arm in visits.items():
            for visit in of_arm if its_kernel == kernel else ():
                self._add(arm, visit)
                if arm == baseline:
                    self._add(NODE, visit.of_node())

    def _add(self, arm: str, visit: _Visit) -> None:
        for place in self._places(arm, visit):
            self._add_at(place, visit)

    def _add_at(self, place: tuple[str, str, str], visit: _Visit) -> None:
        self._ran[place] = self._ran.get(place, False) or not visit.refusal
        if visit.attempts:
            outcomes = self._outcomes.setdefault(place, {})
            for ability in (*NEEDS, *THREATS):
                if outcomes.get(ability.name) != WORKS and visit.outcome(ability) != UNTRIED:
                    outcomes[ability.name] = visit.outcome(ability)

    @staticmethod
    def _places(arm: str, visit: _Visit) -> list[tuple[str, str, str]]:
        """The places that a visit belongs to, the narrowest first."""
        campaign, host = visit.campaign_id, visit.host
        return [(arm, campaign, host), (arm, ANY, host), (arm, campaign, ANY), (arm, ANY, ANY)]

    def outcome(self, arm: str, ability: Ability, near: _Visit) -> str:
        known = (self._outcomes[at] for at in self._places(arm, near) if at in self._outcomes)
        return next(known, {}).get(ability.name, UNTRIED)

    def ran(self, arm: str, near: _Visit) -> bool:
        return next((self._ran[at] for at in self._places(arm, near) if at in self._ran), False)


@dataclass(frozen=True, kw_only=True)
class _Judge:
    """Judges the visits of one arm under one kernel."""

    arm: str
    baseline: str
    bare: str  # An arm with no isolation shows what the node itself has. Else it is NODE.
    is_later_kernel: bool
    reference: _Reference

    def finding(self, ability: Ability, visit: _Visit) -> Finding:
        outcome = visit.outcome(ability)
        own, baseline, bare = (
            self.reference.outcome(arm, ability, visit)
            for arm in (self.arm, self.baseline, self.bare)
        )
        worked = self.is_later_kernel and own == WORKS
        if outcome == UNTRIED:
            state = State.UNTRIED
        elif ability in THREATS:
            state = _state_of_threat(outcome, baseline)
        elif outcome == WORKS:
            state = State.WORKS
        elif worked or WORKS in (baseline, bare):
            state = State.BREAKS
        else:
            state = State.LACKING if bare == FAILS else State.FAILS
        attempt = visit.attempts.get(ability.name)
        return Finding(
            ability=ability,
            state=state,
            nodes=[visit.host] if visit.host else [],
            detail=attempt["detail"] if attempt else NO_RECORD,
            cure=attempt["cure"] if attempt else "",
            blame=attempt["blame"] if attempt else [],
            by_kernel=worked and state is State.BREAKS,
        )

    def refusal(self, record: UnavailableRecord, visit: _Visit) -> Refusal:
        ran_before = self.reference.ran(self.arm, visit)
        return Refusal(
            nodes=[visit.host],
            cause=record["cause"],
            cure=record["fix"],
            blame=record["blame"],
            started=record["started"],
            by_kernel=self.is_later_kernel and (ran_before or bool(record["blame"])),
            in_pilot=visit.pilot_failed,
            baseline_ran=self.reference.ran(self.baseline, visit),
        )


def _state_of_threat(outcome: str, in_baseline: str) -> State:
    if outcome == WORKS:
        return State.OPENS if in_baseline == FAILS else State.OPEN
    return State.STOPPED if in_baseline == WORKS else State.CLOSED


def tradeoffs(
    origins: list[Origin], arms: list[str], first_kernel: str, *, by_input: bool = False
) -> list[Tradeoff]:
    """One for each planned arm and kernel, and with `by_input` for each input.

    `arms` begin with the baseline. One that only a table or a log names has nothing tried.
    """
    if not origins:
        return []
    visits = _visits(origins, by_input=by_input)
    planned = [arm for origin in origins for arm in origin.campaign.arms]
    for name in set(arms) - {arm.name for arm in planned}:
        visits["", first_kernel, name] = []
    bare = next((name for name in arms if _is_bare(name, planned)), NODE)
    # A campaign with no kernels can stand beside one that has some.
    references = {kernel: _Reference(visits, kernel, arms[0]) for kernel in (first_kernel, "")}
    found = []
    for (label, kernel, arm), of_arm in visits.items():
        is_later_kernel = kernel not in references
        judge = _Judge(
            arm=arm,
            baseline=arms[0],
            bare=bare,
            is_later_kernel=is_later_kernel,
            reference=references[first_kernel if is_later_kernel else kernel],
        )
        found.append(
            Tradeoff(
                campaign=label,
                kernel=kernel,
                arm=arm,
                is_bare=arm == bare,
                is_later_kernel=is_later_kernel,
                nodes=list(dict.fromkeys(visit.host for visit in of_arm)),
                findings=_findings(judge, of_arm),
                refusals=_refusals(judge, of_arm),
            )
        )
    inputs = list(dict.fromkeys(one.campaign for one in found))
    kernels = list(dict.fromkeys([first_kernel, *(one.kernel for one in found)]))
    return sorted(
        found,
        key=lambda one: (
            inputs.index(one.campaign),
            kernels.index(one.kernel),
            arms.index(one.arm),
        ),
    )


def _is_bare(name: str, planned: list[Arm]) -> bool:
    alike = [arm for arm in planned if arm.name == name]
    return bool(alike) and all(
        arm.runtime in RUNTIMES and RUNTIMES[arm.runtime].is_native and not arm.confinement
        for arm in alike
    )


def _visits(origins: list[Origin], *, by_input: bool) -> dict[_Subject, list[_Visit]]:
    found: dict[_Subject, list[_Visit]] = {}
    for origin in origins:
        campaign, label = origin.campaign, origin.input if by_input else ""
        # An arm that has run on a node can run there, even if it once did not.
        records: list[ArmRecord | UnavailableRecord] = [*origin.unavailable, *origin.arms]
        latest = {(one.get("kernel", ""), one["arm"], one["host"]): one for one in records}
        for kernel in [kernel.name for kernel in campaign.kernels] or [""]:
            for arm in (arm.name for arm in campaign.arms if arm.name != campaign.control):
                found.setdefault((label, kernel, arm), [])
        pilots = tuple(bool(workload.payload_image) for workload in campaign.workloads)
        for (kernel, arm, host), record in sorted(latest.items()):
            if (label, kernel, arm) in found:
                refusal = record if record["kind"] == "unavailable" else None
                attempts = {attempt["name"]: attempt for attempt in record.get("attempts", [])}
                if any(pilots) and not refusal:
                    attempts = _after_pilot(attempts)
                visit = _Visit(campaign.id, host, attempts, refusal, pilots)
                found[label, kernel, arm].append(visit)
    return found


def _after_pilot(attempts: dict[str, Attempt]) -> dict[str, Attempt]:
    """A pilot workload that ran has shown what the try of a nested Apptainer could not."""
    if NESTED not in attempts or attempts[NESTED]["outcome"] != UNTRIED:
        return attempts
    shown: Attempt = {**attempts[NESTED], "outcome": "works", "detail": "a pilot ran", "cure": ""}
    return {**attempts, NESTED: shown}


def _findings(judge: _Judge, visits: list[_Visit]) -> list[Finding]:
    """Nodes that agree share a finding, which has the first one's detail."""
    nowhere = _Visit(campaign_id="", host="", attempts={}, refusal=None)
    alike: dict[tuple[object, ...], list[Finding]] = {}
    for ability in (*NEEDS, *THREATS):
        for visit in _telling(ability, visits) if visits else [nowhere]:
            one = judge.finding(ability, visit)
            key = (ability.name, one.state, one.cure, one.by_kernel, *one.blame)
            alike.setdefault(key, []).append(one)
    return [
        replace(found[0], nodes=list(dict.fromkeys(node for one in found for node in one.nodes)))
        for found in alike.values()
    ]


def _telling(ability: Ability, visits: list[_Visit]) -> Iterator[_Visit]:
    """What one campaign did not try on a node, another may have."""
    tried_on = {visit.host for visit in visits if visit.outcome(ability) != UNTRIED}
    for visit in visits:
        if visit.outcome(ability) != UNTRIED or visit.host not in tried_on:
            yield visit


def _refusals(judge: _Judge, visits: list[_Visit]) -> list[Refusal]:
    ran_on = {visit.host for visit in visits if not visit.refusal}
    pilots_ran_on = {visit.host for visit in visits if any(visit.pilots) and not visit.refusal}
    alike: dict[tuple[object, ...], Refusal] = {}
    for visit in visits:
        if visit.refusal and visit.host not in (pilots_ran_on if visit.pilot_failed else ran_on):
            one = judge.refusal(visit.refusal, visit)
            how = one.started, one.by_kernel, one.in_pilot, one.baseline_ran
            nodes = alike.setdefault((one.cure, *how, *one.blame), one).nodes
            if visit.host not in nodes:
                nodes.append(visit.host)
    return list(alike.values())
