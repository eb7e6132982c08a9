"""Checks a plan's [plugin] table: which arms real jobs may have, and which get them."""

import hashlib
import json
import re
from dataclasses import asdict, dataclass

from heptare.core.spec import Arm
from heptare.node.runtimes import RUNTIMES
from heptare.plan.arms import resolve_arms
from heptare.plan.model import PluginTable
from heptare.plan.read import PlanFile
from heptare.plan.suggestion import nearest

SURVEY = "survey"
SHARE_STEPS = 10**6
MAX_SCRATCH_CHARS = 30  # podman refuses a run folder of over 50 characters


@dataclass(frozen=True)
class Survey:
    """What is fixed beforehand. It stands in the records, and any change begins another survey."""

    id: str
    baseline: str
    jobs: int
    budget_pct: float
    shares: dict[str, int]
    pilot_accounts: list[str]
    pilot_names: list[str]

    def __str__(self) -> str:
        return json.dumps(asdict(self), separators=(",", ":"))


@dataclass(frozen=True)
class Policy:
    table: PluginTable
    arms: list[Arm]
    defaults: dict[str, str]  # by partition
    enforced: dict[str, str]
    survey: Survey | None


def resolve_policy(file: PlanFile) -> Policy:
    table, known = file.plan.plugin, {arm.name: arm for arm in resolve_arms(file)}
    for name in table.arms:
        _check_arm(file, ["arms"], name, list(known))
    arms = {name: known[name] for name in table.arms or known}
    for name in arms:
        if name == SURVEY or not re.fullmatch(r"\w[\w.+-]*", name, re.ASCII):
            fix = f'use letters, digits and . + - only, and not the word "{SURVEY}"'
            raise file.error(["arms", name], "cannot be a name for --isolate", fix)
    if not re.fullmatch(rf"[\w./-]{{2,{MAX_SCRATCH_CHARS}}}", table.scratch, re.ASCII):
        fix = f"use up to {MAX_SCRATCH_CHARS} letters, digits and . / -"
        raise file.error(["plugin", "scratch"], "is too long or too odd a path for podman", fix)
    rules: dict[str, dict[str, str]] = {"default": {}, "enforced": {}}
    for partition, rule in table.partitions.items():
        given = rule.model_dump(exclude_none=True)
        if len(given) != 1:
            fix = 'give it either default = "ARM" or enforced = "ARM"'
            raise file.error(["plugin", "partitions", partition], "needs one arm", fix)
        ((kind, name),) = given.items()
        _check_arm(file, ["partitions", partition, kind], name, list(arms))
        rules[kind][partition] = name
    survey = _survey(file, arms)
    return Policy(table, list(arms.values()), rules["default"], rules["enforced"], survey)


def _check_arm(file: PlanFile, key: list[str], name: str, names: list[str]) -> None:
    if name not in names:
        cause = f'"{name}" is not among the arms'
        raise file.error(["plugin", *key], cause, nearest(name, names))


def _survey(file: PlanFile, arms: dict[str, Arm]) -> Survey | None:
    if not (table := file.plan.plugin.survey):
        return None
    shares, key = table.shares or dict.fromkeys(arms, 1.0), ["plugin", SURVEY, "shares"]
    for name in shares:
        _check_arm(file, key[1:], name, list(arms))
    if len(shares) < 2:
        raise file.error(
            key, "has one arm", "give two or more, as in { native = 3, apptainer = 1 }"
        )
    baseline = file.plan.baseline or next(name for name in file.plan.arms if name in shares)
    if baseline not in shares:
        raise file.error(key, f'lacks the baseline, "{baseline}"', "give that a share")
    total = sum(shares.values())
    steps = {name: max(1, round(SHARE_STEPS * shares[name] / total)) for name in sorted(shares)}
    settled = (baseline, table.jobs, file.plan.budget_pct, steps)
    pilots = (sorted(table.pilot_accounts), sorted(table.pilot_names))
    # Unset keys are left out, so that a key that a later release adds begins no other survey.
    defined = [{k: v for k, v in asdict(arms[name]).items() if v} for name in steps]
    for name, definition in zip(steps, defined, strict=True):
        if revision := RUNTIMES[arms[name].runtime].revision:
            definition["revision"] = revision
    content = json.dumps([settled, pilots, defined, file.plan.seed], sort_keys=True)
    return Survey(hashlib.sha256(content.encode()).hexdigest()[:8], *settled, *pilots)
