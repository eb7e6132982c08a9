"""Examines this node, or has a scheduler's jobs examine theirs."""

from dataclasses import replace
from pathlib import Path

from heptare.campaign.software import with_software
from heptare.node import doctor, processes
from heptare.node.context import make_context
from heptare.node.doctor.check import Check
from heptare.node.errors import InputError
from heptare.node.records import read_records, record_files
from heptare.node.scratch import Scratch
from heptare.node.spec import Workload
from heptare.plan.profiles import shipped_profiles
from heptare.plan.read import read_plan
from heptare.plan.resolve import ResolvedPlan, resolve
from heptare.shipped import shipped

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
        kernels=[],
        guest=None,
        batch={name: replace(each, exclusive=False) for name, each in full.batch.items()},
    )
    return ResolvedPlan(campaign, {}, plan.text)


def examine_here(plan: ResolvedPlan) -> list[Check]:
    """heptare's own Apptainer counts if it is there, and is not installed for this."""
    campaign = replace(with_software(plan.campaign), pack=None)
    processes.adopt_orphans()
    scratch = Scratch(campaign.id, campaign.scratch)
    try:
        return doctor.examine(make_context(campaign, scratch.path, scratch))
    finally:
        scratch.clean_up()


def examinations(folder: Path) -> dict[str, list[Check]]:
    """By host."""
    found = {
        record["host"]: [Check(**each) for each in record["checks"]]
        for path in record_files(folder)
        for record in read_records(path, lambda _: None, "doctor")
    }
    if not found:
        raise InputError(
            f"{folder} holds no findings", "wait for the jobs of `heptare submit --doctor`"
        )
    return found
