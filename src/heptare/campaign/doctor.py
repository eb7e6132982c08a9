"""Examines this node, or has a scheduler's jobs examine theirs."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from heptare.campaign.side_runs import DoctorRun, arms_to_try, plan_for
from heptare.campaign.software import with_software
from heptare.core.errors import HeptareError, InputError
from heptare.core.records import records_of
from heptare.core.redaction import REDACTOR
from heptare.core.shipped import shipped
from heptare.core.spec import Campaign, read_campaign
from heptare.node import doctor
from heptare.node.context import make_context
from heptare.node.doctor.check import FAILED, OK, Check
from heptare.node.system import processes
from heptare.node.system.kernel_match import check_running
from heptare.node.system.kernel_state import RunningKernel
from heptare.node.system.scratch import Scratch
from heptare.node.vm import qemu
from heptare.plan.read import read_plan
from heptare.plan.resolve import ResolvedPlan, resolve


def doctors_plan(path: Path | None, scheduler: str | None) -> ResolvedPlan:
    """Return a plan that tries this one's arms and repositories, once on each of its nodes."""
    plan = resolve(read_plan(path or shipped("site-config/quick.toml")), scheduler)
    campaign = plan.campaign
    run = DoctorRun(
        arms=arms_to_try(campaign),
        nodes=max(1, len(campaign.request.nodes + campaign.request.node_types)),
        kernels=[] if scheduler else campaign.kernels,
        guest=None if scheduler else campaign.guest,
    )
    return plan_for(run, plan)


def examine_here(plan: ResolvedPlan) -> list[Check]:
    """Examine this node. heptare's own Apptainer is used if it is there, but is not installed."""
    campaign = replace(with_software(plan.campaign), pack=None)
    processes.adopt_orphans()
    scratch = Scratch(campaign.id, campaign.scratch)
    try:
        checks = doctor.examine(make_context(campaign, scratch.path, scratch))
        return [Check(**REDACTOR.data(vars(check))) for check in (*checks, *_kernels(campaign))]
    finally:
        scratch.clean_up()


def _kernels(campaign: Campaign) -> Iterator[Check]:
    """Check whether `heptare run` could begin on this node's kernel, or in a guest."""
    errors = []
    for kernel in campaign.kernels[:1] if campaign.guest else campaign.kernels:
        try:
            if campaign.guest:
                yield Check("guests", OK, f"{qemu.program()} is installed")
            else:
                check_running(kernel, campaign.kernels, RunningKernel(), None)
                yield Check("plan's kernels", OK, f"this is {kernel.name}")
            return
        except HeptareError as error:
            errors.append(error)
    if errors:
        causes = "; ".join(error.cause for error in errors[:3])
        yield Check("plan's kernels", FAILED, causes, errors[0].fix)


def examinations(folder: Path) -> dict[str, list[Check]]:
    """Return what the workers have found, by host."""
    read_campaign(folder)  # It names the secrets that the findings of an older release may hold.
    found = {
        record["host"]: [Check(**check) for check in record["checks"]]
        for record in records_of(folder, "doctor")
    }
    if not found:
        raise InputError(
            f"{folder} holds no findings", "wait for the jobs of `heptare submit --doctor`"
        )
    return found
