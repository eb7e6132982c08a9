"""The short runs of `doctor`, `explain` and `confine`, and the campaigns that stand for them.

A worker reads nothing but a campaign. So each of these runs says what it needs, and `plan_for`
adds what the admin's plan says about the site, such as its scratch folder and its software.
"""

import secrets
from dataclasses import dataclass, replace

from heptare.core.spec import WHOLE, Arm, Campaign, Guest, Kernel, Workload
from heptare.node.runtimes import RUNTIMES
from heptare.plan.profiles import shipped_profiles
from heptare.plan.resolve import ResolvedPlan

START_LIMIT_S = 60


@dataclass(frozen=True, kw_only=True)
class DoctorRun:
    """Examines nodes, and times nothing. It needs no node to itself."""

    arms: list[Arm]
    nodes: int  # Each gets one short job.
    kernels: list[Kernel]  # The node is checked against these.
    guest: Guest | None


@dataclass(frozen=True, kw_only=True)
class ExplainRun:
    """Times workloads at one load, on this node and its running kernel."""

    workloads: list[Workload]
    arms: list[Arm]
    slots: int | str
    rounds: int
    skip_unavailable: bool


@dataclass(frozen=True, kw_only=True)
class ConfineRun:
    """Runs each workload once in each arm, to see whether it works there."""

    workloads: list[Workload]
    arms: list[Arm]  # The first is the baseline.
    in_guest: bool = False


def arms_to_try(campaign: Campaign) -> list[Arm]:
    """Return the arms that the admin wrote, and that a worker can start by itself."""
    return [
        arm
        for arm in campaign.arms
        if arm.name != campaign.control and not RUNTIMES[arm.runtime].scheduler_started
    ]


def plan_for(run: DoctorRun | ExplainRun | ConfineRun, plan: ResolvedPlan) -> ResolvedPlan:
    """Return the plan of a new campaign that does this run. It has no control and fixed rounds."""
    campaign = replace(
        plan.campaign,
        id=secrets.token_hex(4),
        arms=run.arms,
        control=None,
        max_rounds=None,
        precision_pct=None,
    )
    match run:
        case DoctorRun():
            return replace(plan, campaign=_for_doctor(run, campaign), inputs={})
        case ExplainRun():
            return replace(plan, campaign=_for_explain(run, campaign))
        case ConfineRun():
            return replace(plan, campaign=_for_confine(run, campaign))


def _for_doctor(run: DoctorRun, campaign: Campaign) -> Campaign:
    # The scheduler's request is sized by this workload.
    nothing = Workload(
        name="doctor", command=["true"], memory_mb=200, timeout_s=START_LIMIT_S, expected_s=1
    )
    return replace(
        campaign,
        doctor=True,
        profiles=shipped_profiles(),
        workloads=[nothing],
        slots=[1],
        rounds=run.nodes,
        kernels=run.kernels,
        guest=run.guest,
        batch={name: replace(batch, exclusive=False) for name, batch in campaign.batch.items()},
    )


def _for_explain(run: ExplainRun, campaign: Campaign) -> Campaign:
    return replace(
        campaign,
        side_run=True,
        workloads=run.workloads,
        slots=[run.slots],
        rounds=run.rounds,
        skip_unavailable=run.skip_unavailable,
        job_hours=None,
        scheduler=None,
        kernels=[],
        boots=1,
        guest=None,
        perf=False,
        pairing=WHOLE,  # The unit costs need whole trials, and the times are set against them.
    )


def _for_confine(run: ConfineRun, campaign: Campaign) -> Campaign:
    kernels, guest = [], None
    if run.in_guest:
        image = campaign.kernels[0].image if campaign.kernels else ""
        kernels = [Kernel(name="stock", settings=[], image=image)]
        guest = campaign.guest or Guest()
    return replace(
        campaign,
        side_run=True,
        workloads=run.workloads,
        baseline=run.arms[0].name,
        slots=[1],
        rounds=1,
        skip_unavailable=True,
        kernels=kernels,
        boots=1,
        guest=guest,
    )
