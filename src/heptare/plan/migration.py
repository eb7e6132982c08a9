"""What a campaign that an earlier release began needs in order to open and to resume.

Its folder is never converted, because its own `worker.pyz` runs the rest and reads the same files.
So these things have to stay true, and tests/plan/test_migration.py holds them:

- A key that its `campaign.json` lacks takes the default in `core/spec.py`. That default is what
  the earlier release did: format 1, for one, ran whole trials.
- Its seed gives the same blocks, and a `rounds.json` with no `rounds.open` beside it is final.
- Its worker gets only the options, and the keys of a block, that format 1's worker knows.
- A guest finds its first module in that worker, by `IMPORT_GUEST_INIT`.

It may also lack `plan_text`, which edits of its plan are found by. `edited_keys` stands in for it.
"""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from heptare.core.spec import Arm, Campaign, Workload

if TYPE_CHECKING:  # These need pydantic, which `status` should not have to wait for.
    from heptare.plan.model import ArmTable, Plan, WorkloadTable

# A guest's first process runs this, with the campaign's own worker on its path. Earlier workers
# have the module in another package.
IMPORT_GUEST_INIT = """try:
    from heptare.node.vm import init
except ImportError:
    from heptare.node.guest import init"""

# Each has a key, its value in the plan, and its value in the campaign.
Pairs = Iterator[tuple[str, object, object]]


def edited_keys(table: dict[str, Any], campaign: Campaign, folder: Path) -> list[str]:
    """Return the keys in which a plan differs from what the campaign's plan was resolved to.

    Paths were resolved against files beside the first plan, so only their last part, or their
    presence, can be compared.
    """
    from pydantic import ValidationError

    from heptare.plan.model import Plan

    # The campaigns of `doctor` and `explain` never were what their plans say.
    if campaign.doctor or (folder.absolute().parent / "explanation.json").exists():
        return []
    try:
        plan = Plan.model_validate(table)
    except ValidationError:
        return ["it is no longer a plan"]
    return [key for key, planned, ran in _of_plan(plan, campaign) if planned != ran]


def _same_names(table: object, resolved: object, keys: str, where: str = "") -> Pairs:
    for key in keys.split():
        yield where + key, getattr(table, key), getattr(resolved, key)


def _of_plan(plan: Plan, campaign: Campaign) -> Pairs:
    yield from _same_names(plan, campaign, "slots budget_pct job_hours perf turn_ms")
    yield "control", plan.control, campaign.control is not None
    yield "baseline", plan.baseline or next(iter(plan.arms), None), campaign.baseline
    yield "scratch", bool(plan.scratch), bool(campaign.scratch)
    yield "fleet", list(plan.fleet), [node_type.name for node_type in campaign.fleet]
    yield "guest", plan.guest is not None, campaign.guest is not None
    yield "cvmfs.cache", plan.cvmfs.cache, campaign.cvmfs.cache
    for key in {"seed", "pairing", "precision_pct", "boots"} & plan.model_fields_set:
        yield from _same_names(plan, campaign, key)
    if plan.kernels:
        yield "kernels", list(plan.kernels), [k.name for k in campaign.kernels if not k.part_of]
    yield from _of_request(plan, campaign)

    arms = {arm.name: arm for arm in campaign.arms if arm.name != campaign.control}
    yield "arms", list(plan.arms), list(arms)
    for name in (name for name in plan.arms if name in arms):
        yield from _of_arm(plan.arms[name], arms[name])
    tables = [plan.workload] if plan.workload else list(plan.workloads.values())
    yield "workloads", len(tables), len(campaign.workloads)
    for table, workload in zip(tables, campaign.workloads, strict=False):
        yield from _of_workload(table, workload)


def _of_request(plan: Plan, campaign: Campaign) -> Pairs:
    """`submit --like` names the nodes itself, so those cannot be compared."""
    from heptare.plan.model import JobKeys

    places = 0
    if campaign.scheduler:
        table, request = getattr(plan, campaign.scheduler), campaign.request
        given = {
            key: getattr(table if key in table.model_fields_set else plan, key)
            for key in JobKeys.model_fields
        }
        places = len(given.pop("nodes") + table.node_types)
        yield from ((key, value, getattr(request, key)) for key, value in given.items())
        yield from _same_names(table, request, "python options", f"{campaign.scheduler}.")
        settings = table.model_dump(exclude=set(vars(request)), exclude_none=True)
        yield campaign.scheduler, settings, request.settings
    rounds = [plan.rounds] if isinstance(plan.rounds, int) else [plan.rounds.min, plan.rounds.max]
    ran = [campaign.rounds, campaign.max_rounds] if campaign.max_rounds else [campaign.rounds]
    if rounds != ran:  # Without a scheduler, which `--like` may have added, no node multiplied it.
        yield "rounds", [number * max(places, 1) for number in rounds], ran


def _of_arm(table: ArmTable, arm: Arm) -> Pairs:
    where = f"arms.{arm.name}."
    keys = "options env expect engine_options cpus memory_mb emulated pin"
    yield from _same_names(table, arm, keys, where)
    yield f"{where}mitigations", bool(table.mitigations), bool(arm.mitigations)
    yield f"{where}runtime", (table.runtime or arm.name).lower(), arm.runtime
    yield f"{where}prefix", _command(table.prefix), _command(arm.prefix)
    for key in ("image", "executable", "guest_kernel", "platform", "engine", "start", "sharing"):
        yield where + key, _last_part(getattr(table, key)), _last_part(getattr(arm, key))
    for key in ("seccomp", "apparmor", "selinux", "drop_capabilities", "no_new_privileges"):
        yield where + key, bool(getattr(table, key)), bool(getattr(arm.confinement, key, False))


def _of_workload(table: WorkloadTable, workload: Workload) -> Pairs:
    where = f"workload {workload.name}: "
    yield from _same_names(table, workload, "cpus_per_slot timeout_s", where)
    yield f"{where}cache", table.cache == "cold", workload.cold
    if table.command:
        yield from _same_names(table, workload, "env memory_mb expected_s", where)
        yield f"{where}command", _command(table.command), _command(workload.command)
        yield f"{where}output", table.output, workload.outputs
        return
    yield f"{where}env", table.env, {name: workload.env.get(name) for name in table.env}
    if table.name and workload.built_in:
        yield f"{where}name", table.name, workload.built_in
    if "size" in table.model_fields_set:
        yield f"{where}size", str(table.size).lower(), str(workload.size).removesuffix(" events")


def _command(words: list[str]) -> list[str]:
    return [*map(_last_part, words[:1]), *words[1:]]


def _last_part(path: str | None) -> str:
    return os.path.basename((path or "").rstrip("/")).lower()
