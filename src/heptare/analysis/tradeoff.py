"""What a site gets and loses by choosing one arm under one kernel."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from heptare.core.abilities import NEEDS, THREATS, Ability


class State(StrEnum):
    """What became of a need or a threat. Where nodes differ, the first of their states holds."""

    BREAKS = "breaks"  # A need fails here, though the node has it under the first kernel.
    FAILS = "fails"  # A need fails here, and nothing shows whether the node has it.
    LACKING = "lacking"  # A need fails here, and also with no isolation under the first kernel.
    OPENS = "opens"  # A threat works here, and not in the baseline.
    OPEN = "open"  # A threat works here.
    UNTRIED = "untried"
    WORKS = "works"  # A need works here.
    STOPPED = "stopped"  # A threat fails here, though it works in the baseline.
    CLOSED = "closed"  # A threat fails here, and was not seen to work in the baseline either.


class Pilots(StrEnum):
    STOPPED = "stopped"  # by the arm or the kernel
    LACKING = "lacking"  # The node itself lacks something that they need.
    UNTRIED = "untried"
    START = "start"


BROKEN = (State.BREAKS, State.FAILS)


@dataclass(frozen=True, kw_only=True)
class Finding:
    """One need or threat, on the nodes that agree about it."""

    ability: Ability
    state: State
    nodes: list[str]
    detail: str  # how it failed, or why it was not tried
    cure: str
    blame: list[str]  # kernel settings
    by_kernel: bool  # The same arm has this need under the first kernel, and loses it here.


@dataclass(frozen=True, kw_only=True)
class Refusal:
    """The arm could not run on these nodes."""

    nodes: list[str]
    cause: str
    cure: str
    blame: list[str]
    started: bool  # It got as far as the workload.
    by_kernel: bool
    in_pilot: bool  # That workload is a pilot.
    baseline_ran: bool  # under the first kernel


@dataclass(frozen=True, kw_only=True)
class Tradeoff:
    campaign: str  # the input, where inputs are compared
    kernel: str  # as the plan names it
    arm: str
    is_bare: bool  # It has no isolation, so it shows what the node itself has.
    is_later_kernel: bool
    nodes: list[str]
    findings: list[Finding]  # at least one for each need and threat
    refusals: list[Refusal]

    def state_of(self, ability: Ability) -> State:
        states = {finding.state for finding in self.findings if finding.ability == ability}
        return next(state for state in State if state in states)

    def having(self, *states: State) -> list[Finding]:
        """The findings in any of these states, on however few nodes."""
        return [finding for finding in self.findings if finding.state in states]

    @property
    def breaks(self) -> list[Ability]:
        return [need for need in NEEDS if self.state_of(need) in BROKEN]

    @property
    def buys(self) -> list[Ability]:
        """The threats that it stops. One that works or was not tried on any node is not."""
        return [threat for threat in THREATS if self.state_of(threat) is State.STOPPED]

    @property
    def leaves_open(self) -> list[Ability]:
        return [threat for threat in THREATS if self.state_of(threat) in (State.OPENS, State.OPEN)]

    @property
    def node_lacks(self) -> list[Ability]:
        return list(dict.fromkeys(finding.ability for finding in self.having(State.LACKING)))

    @property
    def untried(self) -> list[Ability]:
        return list(dict.fromkeys(finding.ability for finding in self.having(State.UNTRIED)))

    @property
    def was_tried(self) -> bool:
        return any(finding.state is not State.UNTRIED for finding in self.findings)

    @property
    def pilot_stoppers(self) -> list[Finding | Refusal]:
        """A pilot workload that failed is one, except where a broken need says why it did."""
        broken = [finding for finding in self.having(*BROKEN) if finding.ability.pilots_need]
        explained = {node for finding in broken for node in finding.nodes}
        failed = [refusal for refusal in self.refusals if refusal.in_pilot and refusal.baseline_ran]
        return [
            *(refusal for refusal in self.refusals if refusal.by_kernel and not refusal.started),
            *(refusal for refusal in failed if not explained.issuperset(refusal.nodes)),
            *broken,
        ]

    @property
    def pilot_failed(self) -> bool:
        return any(refusal.in_pilot for refusal in self.refusals)

    @property
    def pilots(self) -> Pilots:
        if self.pilot_stoppers:
            return Pilots.STOPPED
        if any(need.pilots_need for need in self.node_lacks):
            return Pilots.LACKING
        if self.pilot_failed or any(need.pilots_need for need in self.untried):
            return Pilots.UNTRIED
        return Pilots.START

    @property
    def failures(self) -> list[Finding | Refusal]:
        return [*self.refusals, *self.having(*BROKEN)]

    @property
    def cures(self) -> list[str]:
        """What would cure all that it breaks, as far as that is known."""
        return list(dict.fromkeys(failure.cure for failure in self.failures if failure.cure))

    @property
    def blame(self) -> list[str]:
        return list(dict.fromkeys(name for failure in self.failures for name in failure.blame))

    def plain(self, *, has_pilots: bool) -> dict[str, Any]:
        summary = {
            "breaks": self.breaks,
            "buys": self.buys,
            "leaves_open": self.leaves_open,
            "node_lacks": self.node_lacks,
            "untried": self.untried,
        }
        return {
            "campaign": self.campaign or None,
            "kernel": self.kernel or None,
            "arm": self.arm,
            "nodes": self.nodes,
            "pilots": self.pilots if has_pilots else None,
            **{key: [ability.name for ability in found] for key, found in summary.items()},
            "cures": self.cures,
            "blame": self.blame,
            "cannot_run": [vars(refusal) for refusal in self.refusals],
            "findings": [vars(one) | {"ability": one.ability.name} for one in self.findings],
        }
