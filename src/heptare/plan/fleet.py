"""The site's node types, and which of them a CPU belongs to."""

import re
from pathlib import Path

from heptare.core.errors import InputError
from heptare.core.spec import NodeType
from heptare.plan.read import PlanFile, read_plan


def _plain(model: str) -> str:
    """Drops what people leave out when they name a CPU."""
    return " ".join(re.sub(r"\((r|tm)\)|\bcpu\b", " ", model.casefold()).split())


def resolve_fleet(file: PlanFile) -> list[NodeType]:
    fleet: dict[str, NodeType] = {}
    for name, table in file.plan.fleet.items():
        node_type = NodeType(name, table.match, table.nodes, table.hs23)
        if (first := fleet.setdefault(_plain(table.match), node_type)) is not node_type:
            fix = "merge the two: node types are told apart by their CPU model alone"
            raise file.error(["fleet", name, "match"], f"is also that of {first.name}", fix)
    return list(fleet.values())


def read_fleet(path: Path) -> list[NodeType]:
    """Reads the fleet from a plan, or from a file that holds nothing else."""
    if fleet := resolve_fleet(read_plan(path)):
        return fleet
    raise InputError(f"{path} has no fleet", "add a table [fleet.NAME] with match, nodes and hs23")


def type_of(cpu_model: str, fleet: list[NodeType]) -> NodeType | None:
    """The longest match wins."""
    matching = [node_type for node_type in fleet if _plain(node_type.match) in _plain(cpu_model)]
    return max(matching, key=lambda node_type: len(node_type.match), default=None)
