"""Checks the speculation mitigations that an arm is to switch on."""

from heptare.node.system.mitigations import MITIGATIONS
from heptare.plan.read import PlanFile
from heptare.plan.suggestion import nearest


def resolve_mitigations(file: PlanFile, key: list[str], given: list[str]) -> list[str]:
    names = [name.lower().replace("-", "_") for name in given]
    for name in names:
        if name not in MITIGATIONS:
            raise file.error(key, f'unknown: "{name}"', nearest(name, MITIGATIONS))
    return [name for name in MITIGATIONS if name in names]
