"""How each arm isolates, from the records of how it was started and of what its trials saw."""

import re
from dataclasses import dataclass

import pandas as pd

from heptare.analysis import delivery
from heptare.inputs.measurements import Origin
from heptare.node.system.capabilities import named

SEEN = ["isolation", "seccomp", "capabilities", "lsm"]


@dataclass(frozen=True)
class Confinement:
    arm: str
    runtime: str
    privilege: str
    storage: str
    isolation: list[str]
    seccomp: str
    capabilities: list[str] | None
    lsm: str
    command: list[str]  # as on the first of the nodes
    nodes: list[str]


def confinements(trials: pd.DataFrame, origins: list[Origin], arms: list[str]) -> list[Confinement]:
    """Describe each arm once, or several times where its nodes differ."""
    if not origins:
        return []
    seen: dict[tuple[str, ...], list[tuple[str, ...]]] = {}
    valid = trials.loc[trials["failure"] == "", ["input", "arm", "node", *SEEN]]
    for row in valid.drop_duplicates().to_numpy():
        seen.setdefault(tuple(row[:3]), []).append(tuple(row[3:]))
    found: dict[tuple[str, ...], Confinement] = {}
    records = [(origin.input, record) for origin in origins for record in origin.arms]
    for label, record in records:
        arm, host, facts = record["arm"], record["host"], record["facts"]
        storage = f"{facts['storage']} storage" if "storage" in facts else facts.get("mount", "")
        storage = facts.get(delivery.FACT, storage)
        storage += f", Linux {facts['guest_kernel']}" if "guest_kernel" in facts else ""
        how = (
            arm,
            facts.get("version", record["runtime"]),
            facts.get("privilege", ""),
            storage.lstrip(", "),
        )
        for isolation, seccomp, mask, lsm in seen.get((label, arm, host), ()):
            confinement = Confinement(
                *how, isolation.split(), seccomp, named(mask), lsm, record["command"], []
            )
            # SELinux gives each container categories of its own.
            key = (*how, isolation, seccomp, mask, re.sub(r":c\d+,c\d+$", "", lsm))
            if host not in (nodes := found.setdefault(key, confinement).nodes):
                nodes.append(host)
    return sorted(found.values(), key=lambda confinement: arms.index(confinement.arm))
