"""What is not the same in two campaigns."""

from collections import defaultdict
from dataclasses import asdict, dataclass

from heptare.inputs.measurements import Origin
from heptare.node.messages import listed

NODE_FACTS = {
    "kernel_release": "kernel",
    "kernel_command_line": "kernel command line",
    "microcode": "microcode",
    "cpu": "CPU",
    "usable_cpus": "usable CPUs",
    "smt": "SMT",
    "governor": "governor",
    "os": "system",
    "scratch_file_system": "scratch file system",
}
ARM_FACTS = ("version", "privilege", "mount", "storage", "image_version")
ARM_KEYS = ("runtime", "image", "options", "prefix", "executable", "env")
EVERYWHERE = ""

Facts = dict[str, dict[str, str]]  # by what, and then by host


@dataclass(frozen=True)
class Change:
    campaign: str
    what: str
    old: str
    new: str
    nodes: list[str]  # empty where it is not a matter of single nodes


def changes(origins: list[Origin], inputs: list[str]) -> list[Change]:
    """Of each later input against the first. Only campaigns record such facts."""
    old, *later = (_facts([each for each in origins if each.input == name]) for name in inputs)
    return [
        Change(name, what, before or "none", after or "none", hosts)
        for name, new in zip(inputs[1:], later, strict=True)
        for what in (old | new if old and new else ())
        for (before, after), hosts in _differences(old.get(what, {}), new.get(what, {})).items()
        if (what in old and what in new) or what.startswith("mitigation")
    ]


def _differences(old: dict[str, str], new: dict[str, str]) -> dict[tuple[str, str], list[str]]:
    found: dict[tuple[str, str], list[str]] = {}
    if not (common := sorted(old.keys() & new.keys())):
        before, after = (listed(sorted(set(side.values()))) for side in (old, new))
        return {} if before == after else {(before, after): []}
    for host in (each for each in common if old[each] != new[each]):
        found.setdefault((old[host], new[host]), []).extend(filter(None, [host]))
    return found


def _facts(origins: list[Origin]) -> Facts:
    facts: Facts = defaultdict(dict)
    for origin in origins:
        campaign = origin.campaign
        for host, record in origin.nodes.items():
            for key, what in NODE_FACTS.items():
                facts[what][host] = str(record["facts"].get(key) or "")
            for name, state in record["facts"].get("mitigations", {}).items():
                facts[f"mitigation of {name}"][host] = state
        for record in origin.arms:
            for key in ARM_FACTS:
                what = f"{record['arm']}: {key.replace('_', ' ')}"
                facts[what][record["host"]] = record["facts"].get(key, "")
        planned = {
            "nodes": listed(sorted(origin.nodes), most=1000),
            "arms": listed(sorted(arm.name for arm in campaign.arms), most=1000),
            "heptare": campaign.heptare,
            **{f"software: {part}": folder for part, folder in campaign.software.items()},
        }
        for arm in campaign.arms:
            planned |= {f"{arm.name}: {key}": str(asdict(arm)[key] or "") for key in ARM_KEYS}
        for workload in campaign.workloads:
            for key in ("command", "size", "env"):
                planned[f"{workload.name}: {key}"] = str(getattr(workload, key) or "")
        for what, value in planned.items():
            facts[what][EVERYWHERE] = value
    return dict(facts)
