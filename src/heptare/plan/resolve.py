"""From a checked plan to the campaign that workers read."""

import secrets
from dataclasses import dataclass, replace
from pathlib import Path

from heptare import __version__
from heptare.core.errors import InputError
from heptare.core.records import utc_now
from heptare.core.spec import Campaign
from heptare.node.runtimes import RUNTIMES
from heptare.plan.arm_commands import with_command_checked
from heptare.plan.arms import resolve_arms
from heptare.plan.batch import resolve_batch
from heptare.plan.cvmfs import resolve_cvmfs
from heptare.plan.fleet import resolve_fleet
from heptare.plan.kernels import resolve_boots, resolve_guest, resolve_kernels
from heptare.plan.paths import beside
from heptare.plan.profiles import hazards
from heptare.plan.read import PlanFile
from heptare.plan.suggestion import nearest
from heptare.plan.text import decoded
from heptare.plan.workloads import Inputs, resolve_workloads

MAX_BLOCKS = 200_000
PRECISION_OF_BUDGET = 0.25  # the half-width at which a range of rounds stops, by default


@dataclass(frozen=True)
class ResolvedPlan:
    campaign: Campaign
    inputs: dict[str, Inputs]  # by their folder in the campaign
    text: bytes
    path: Path | None = None  # Who may read it may read the campaign; with None, only the owner.
    noise_pct: float | None = None  # It serves the forecast alone, so the campaign lacks it.

    def with_software_at(self, prefix: Path | None, pack: Path | None = None) -> "ResolvedPlan":
        """The command line's choices, over the plan's."""
        if pack and not pack.is_file():
            raise InputError(
                f"there is no pack {pack}", "make one with `heptare setup --pack FILE`"
            )
        campaign = replace(
            self.campaign,
            prefix=str(prefix.resolve()) if prefix else self.campaign.prefix,
            pack=str(pack.resolve()) if pack else self.campaign.pack,
        )
        return replace(self, campaign=campaign)


def resolve(
    file: PlanFile, scheduler: str | None = None, *, skip_unavailable: bool = False
) -> ResolvedPlan:
    plan = file.plan
    workloads = resolve_workloads(file)
    arms = [with_command_checked(file, arm, workloads) for arm in resolve_arms(file)]
    by_name = {arm.name: arm for arm in arms}
    baseline = plan.baseline or arms[0].name
    if baseline not in by_name:
        raise file.error(["baseline"], f'"{baseline}" is not an arm', nearest(baseline, by_name))
    if RUNTIMES[by_name[baseline].runtime].scheduler_started:
        raise file.error(
            ["baseline"], f'"{baseline}" cannot share a block', "make another arm the baseline"
        )
    control = None
    if plan.control:
        control = "control"
        while control in by_name:
            control += "+"
        arms.append(replace(by_name[baseline], name=control))
    batch = resolve_batch(file, scheduler)
    places = len(batch[scheduler].nodes + batch[scheduler].node_types) if scheduler else 0
    rounds, max_rounds = (number * max(places, 1) for number in _rounds(file))
    kernels = resolve_kernels(file, scheduler)
    blocks = max_rounds * len(plan.slots) * len(workloads) * max(len(kernels), 1)
    if blocks > MAX_BLOCKS:
        raise file.error(
            ["rounds"],
            f"the plan has {blocks} blocks, and the limit is {MAX_BLOCKS}",
            "ask for fewer rounds or slot counts",
        )
    ranged = not isinstance(plan.rounds, int)
    campaign = Campaign(
        id=secrets.token_hex(4),
        seed=secrets.randbelow(2**32) if plan.seed is None else plan.seed,
        workloads=[resolved.workload for resolved in workloads],
        arms=arms,
        baseline=baseline,
        control=control,
        slots=plan.slots,
        rounds=rounds,
        max_rounds=max_rounds if ranged else None,
        precision_pct=(plan.precision_pct or PRECISION_OF_BUDGET * plan.budget_pct)
        if ranged
        else None,
        budget_pct=plan.budget_pct,
        job_hours=plan.job_hours,
        pilots=plan.pilots,
        skip_unavailable=skip_unavailable or scheduler is not None,
        scratch=plan.scratch and str(beside(file, plan.scratch)),
        prefix=plan.software.prefix and str(beside(file, plan.software.prefix).resolve()),
        pack=plan.software.pack and str(beside(file, plan.software.pack)),
        worker_cache=plan.software.cache,
        scheduler=scheduler,
        batch=batch,
        fleet=resolve_fleet(file),
        kernels=kernels,
        boots=resolve_boots(file, rounds, kernels, scheduler),
        guest=resolve_guest(file),
        hazards=hazards(),
        perf=plan.perf,
        pairing=plan.pairing,
        turn_ms=plan.turn_ms,
        cvmfs=resolve_cvmfs(file, [resolved.workload for resolved in workloads], arms),
        created=utc_now(),
        heptare=__version__,
        plan_text=decoded(file.content),
    )
    inputs = {
        resolved.workload.inputs: resolved.inputs
        for resolved in workloads
        if resolved.workload.inputs
    }
    return ResolvedPlan(campaign, inputs, file.content, file.path, plan.noise_pct)


def _rounds(file: PlanFile) -> tuple[int, int]:
    """The least and the most, for each named node or node type."""
    rounds, precision_pct = file.plan.rounds, file.plan.precision_pct
    if isinstance(rounds, int):
        if precision_pct:
            fix = "write rounds = { min = 6, max = 30 }"
            raise file.error(["precision_pct"], "needs a range of rounds", fix)
        return rounds, rounds
    if rounds.max < rounds.min:
        raise file.error(["rounds", "max"], f"is less than min, {rounds.min}", "raise it")
    return rounds.min, rounds.max
