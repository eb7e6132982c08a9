"""Examines this node, or has a scheduler's jobs examine theirs."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from heptare.campaign.software import with_software
from heptare.core.errors import HeptareError, InputError
from heptare.core.records import records_of
from heptare.core.redaction import REDACTOR
from heptare.core.shipped import shipped
from heptare.core.spec import Campaign, Workload, read_campaign
from heptare.node import doctor
from heptare.node.context import make_context
from heptare.node.doctor.check import FAILED, OK, Check
from heptare.node.system import processes
from heptare.node.system.kernel_match import check_running
from heptare.node.system.kernel_state import RunningKernel
from heptare.node.system.scratch import Scratch
from heptare.node.vm import qemu
from heptare.plan.profiles import shipped_profiles
from heptare.plan.read import read_plan
from heptare.plan.resolve import ResolvedPlan, resolve

START_LIMIT_S = 60


def doctors_plan(path: Path | None, scheduler: str | None) -> ResolvedPlan:
    """The plan's arms, repositories and nodes, with one short job on each of those."""
    plan = resolve(read_plan(path or shipped("site-config/quick.toml")), scheduler)
    full = plan.campaign
    nothing = Workload("doctor", ["true"], memory_mb=200, timeout_s=START_LIMIT_S, expected_s=1)
    campaign = replace(
        full,
        doctor=True,
        profiles=shipped_profiles(),
        workloads=[nothing],
        arms=[arm for arm in full.arms if arm.name != full.control and arm.runtime != "htcondor"],
        control=None,
        slots=[1],
        rounds=max(1, len(full.request.nodes + full.request.node_types)),
        max_rounds=None,
        precision_pct=None,
        kernels=[] if scheduler else full.kernels,
        guest=None if scheduler else full.guest,
        batch={name: replace(each, exclusive=False) for name, each in full.batch.items()},
    )
    return ResolvedPlan(campaign, {}, plan.text, plan.path)


def examine_here(plan: ResolvedPlan) -> list[Check]:
    """heptare's own Apptainer counts if it is there, and is not installed for this."""
    campaign = replace(with_software(plan.campaign), pack=None)
    processes.adopt_orphans()
    scratch = Scratch(campaign.id, campaign.scratch)
    try:
        checks = doctor.examine(make_context(campaign, scratch.path, scratch))
        return [Check(**REDACTOR.data(vars(check))) for check in (*checks, *_kernels(campaign))]
    finally:
        scratch.clean_up()


def _kernels(campaign: Campaign) -> Iterator[Check]:
    """Whether `heptare run` could begin here."""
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
        yield Check(
            "plan's kernels", FAILED, "; ".join(each.cause for each in errors[:3]), errors[0].fix
        )


def examinations(folder: Path) -> dict[str, list[Check]]:
    """By host."""
    read_campaign(folder)  # It names the secrets that the findings of an older release may hold.
    found = {
        record["host"]: [Check(**each) for each in record["checks"]]
        for record in records_of(folder, "doctor")
    }
    if not found:
        raise InputError(
            f"{folder} holds no findings", "wait for the jobs of `heptare submit --doctor`"
        )
    return found
