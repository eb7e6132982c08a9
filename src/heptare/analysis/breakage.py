"""What must be said beside a cost: where pilots cannot start, and where nothing breaks."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from heptare.analysis.abilities import tradeoffs
from heptare.analysis.comparison import Comparison
from heptare.analysis.rows import Row
from heptare.analysis.setting import Choices, planned_name
from heptare.analysis.tradeoff import BROKEN, Finding, Pilots, Refusal, State, Tradeoff
from heptare.core.abilities import NEEDS, Ability
from heptare.inputs.measurements import Measurements


@dataclass(frozen=True, kw_only=True)
class Breakage:
    tradeoffs: list[Tradeoff]  # empty where no input is a campaign
    baseline: str
    first_kernel: str
    kernels: list[str]  # as planned
    parts: list[str]  # the kernels that have one setting of a profile
    has_pilots: bool

    @property
    def was_tried(self) -> bool:
        return any(one.was_tried for one in self.tradeoffs)

    @property
    def choices(self) -> list[Tradeoff]:
        """Those that a site would choose from. A single setting only explains its profile."""
        return [one for one in self.tradeoffs if one.kernel not in self.parts]

    def under_first_kernel(self, one: Tradeoff, arm: str = "") -> Tradeoff | None:
        """The same arm, or the one that is named, in the same campaign."""
        wanted = one.campaign, self.first_kernel if one.kernel else "", arm or one.arm
        return next((t for t in self.tradeoffs if (t.campaign, t.kernel, t.arm) == wanted), None)

    def stopping_pilots(self) -> list[Tradeoff]:
        return [one for one in self.choices if self.has_pilots and one.pilots is Pilots.STOPPED]

    def newly_stopping_pilots(self) -> Iterator[tuple[Tradeoff, list[Ability]]]:
        """Where campaigns are compared: the pilots' needs that worked only in the first."""
        before: dict[tuple[str, str], Tradeoff] = {}
        for one in self.choices if self.has_pilots else ():
            first = before.setdefault((one.kernel, one.arm), one)
            lost = [
                need
                for need in (*one.breaks, *one.node_lacks)
                if need.pilots_need and first.state_of(need) is State.WORKS
            ]
            if lost:
                yield one, list(dict.fromkeys(lost))

    def planned_kernel(self, row: Row) -> str:
        return planned_name(row["kernel"], self.kernels)

    def stops_pilots_in(self, row: Row) -> bool:
        """Whether pilots cannot start in the arm and kernel that a row of the table is about."""
        kernel = self.planned_kernel(row)
        return self.has_pilots and any(
            not row["node"] or row["node"] in stopper.nodes
            for one in self.tradeoffs
            if (one.campaign, one.kernel, one.arm) == (row["campaign"], kernel, row["arm"])
            for stopper in one.pilot_stoppers
        )

    def lacking(self) -> list[tuple[Tradeoff, Finding]]:
        """What the nodes themselves lack, by the arm with no isolation or else the baseline."""
        first = [one for one in self.tradeoffs if not one.is_later_kernel]
        witnesses = [t for t in first if t.is_bare] or [t for t in first if t.arm == self.baseline]
        return [(one, finding) for one in witnesses for finding in one.having(State.LACKING)]

    def untried_everywhere(self) -> list[Ability]:
        abilities = self.tradeoffs[0].untried if self.tradeoffs else []
        tried = {
            finding.ability
            for one in self.tradeoffs
            for finding in one.findings
            if finding.state is not State.UNTRIED
        }
        return [ability for ability in abilities if ability not in tried]

    def arm_breaks_nothing(self, one: Tradeoff) -> bool:
        """Whether each need that was tried anywhere works here, unless the node lacks it."""
        aside = self.untried_everywhere()
        states = {one.state_of(need) for need in NEEDS if need not in aside}
        untried = any(need in NEEDS and need not in aside for need in one.untried)
        return State.WORKS in states and not (one.failures or untried)

    def kernel_breaks_nothing(self, kernel: str) -> bool:
        """Whether each need that worked in an arm under the first kernel was seen to work again."""
        compared = False
        for one in (one for one in self.tradeoffs if one.kernel == kernel):
            before = self.under_first_kernel(one)
            if not before or any(failure.by_kernel for failure in one.failures):
                return False
            if before.refusals and len(before.nodes) == _count_nodes(before.refusals):
                continue  # It never ran, so it has nothing to lose.
            worked = {f.ability for f in before.having(State.WORKS)}
            if not worked or worked & set(one.untried):
                return False
            if any(before.state_of(f.ability) is State.UNTRIED for f in one.having(*BROKEN)):
                return False
            compared = True
        return compared


def _count_nodes(refusals: Iterable[Refusal]) -> int:
    return len({node for refusal in refusals for node in refusal.nodes})


def breakage(
    measurements: Measurements, arms: Comparison, other: Comparison | None, choices: Choices
) -> Breakage:
    origins, design = measurements.origins, arms.design
    first_kernel = design.kernels[0] if design.kernels else ""
    if choices.baseline_kernel and other and other.varied == "kernel":
        first_kernel = planned_name(other.order[0], design.kernels) or first_kernel
    by_input = choices.compare == "campaign"
    return Breakage(
        tradeoffs=tradeoffs(origins, arms.order, first_kernel, by_input=by_input),
        baseline=arms.order[0],
        first_kernel=first_kernel,
        kernels=design.kernels,
        parts=design.parts,
        has_pilots=any(origin.campaign.pilots for origin in origins),
    )
