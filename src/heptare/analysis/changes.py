"""What is not the same in two campaigns."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, fields, is_dataclass, replace
from typing import Any, Literal

from heptare.analysis import delivery
from heptare.core.messages import listed
from heptare.core.redaction import Redactor, secrets_in
from heptare.core.spec import Arm, Batch, Campaign, Confinement, Guest, Kernel, Workload
from heptare.inputs.measurements import Origin

NodeFact = Literal[
    "kernel_release",
    "kernel_command_line",
    "microcode",
    "cpu",
    "usable_cpus",
    "smt",
    "governor",
    "os",
    "scratch_file_system",
]
NODE_FACTS: dict[NodeFact, str] = {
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
# Every field of a campaign and its parts is compared, except these, which cannot affect a time.
NO_EFFECT: dict[type, set[str]] = {
    Campaign: {
        *("id", "seed", "created", "format", "plan_text", "doctor", "profiles", "hazards"),
        *("baseline", "control", "budget_pct", "job_hours", "fleet", "skip_unavailable"),
        *("rounds", "max_rounds", "precision_pct", "boots"),
    },
    Workload: {"name", "expected_s", "warmup_s", "family"},
    Arm: {"name"},
    Kernel: {"name", "label", "description"},
    # The nodes that the jobs really got are compared instead.
    Batch: {"nodes", "node_types", "max_job_hours", "max_wait_hours"},
}
WHOLE_FILES = ("seccomp", "apparmor_text")  # These are shown by their digests.
EVERYWHERE = ""


@dataclass(frozen=True)
class Fact:
    """Secrets are compared as they are, and shown hidden."""

    value: str
    shown: str = field(compare=False)


Facts = dict[str, dict[str, Fact]]  # by what, and then by host


@dataclass(frozen=True)
class Change:
    campaign: str
    what: str
    old: str
    new: str
    nodes: list[str]  # empty where it is not a matter of single nodes


def changes(origins: list[Origin], inputs: list[str]) -> list[Change]:
    """Compare each later input with the first. Only campaigns record such facts."""
    old, *later = (
        _facts([origin for origin in origins if origin.input == name]) for name in inputs
    )
    return [
        Change(name, what, before or "none", after or "none", hosts)
        for name, new in zip(inputs[1:], later, strict=True)
        for what in (old | new if old and new else ())
        for (before, after), hosts in _differences(old.get(what, {}), new.get(what, {})).items()
        if (what in old and what in new) or what.startswith("mitigation")
    ]


def _differences(old: dict[str, Fact], new: dict[str, Fact]) -> dict[tuple[str, str], list[str]]:
    found: dict[tuple[str, str], list[str]] = {}
    if not (common := sorted(old.keys() & new.keys())):
        before, after = _together(old), _together(new)
        return {} if before == after else {_shown(before, after): []}
    for host in (name for name in common if old[name] != new[name]):
        found.setdefault(_shown(old[host], new[host]), []).extend(filter(None, [host]))
    return found


def _shown(old: Fact, new: Fact) -> tuple[str, str]:
    if old.shown == new.shown:
        return old.shown, "the same with another hidden value"
    return old.shown, new.shown


def _together(facts: dict[str, Fact]) -> Fact:
    values = sorted({fact.value for fact in facts.values()})
    return Fact("\0".join(values), listed(sorted({fact.shown for fact in facts.values()})))


def _facts(origins: list[Origin]) -> Facts:
    facts: Facts = defaultdict(dict)
    planned: Facts = defaultdict(dict)  # by campaign, since one input may hold several
    for origin in origins:
        for what, host, text in recorded_facts(origin):
            facts[what][host] = Fact(text, text)
        values = {"nodes": listed(sorted(origin.nodes), most=1000), **_planned(origin.campaign)}
        # A name says that its value is secret, and its table or command holds the two together.
        redactor = Redactor(secrets_in(list(values.values())))
        for what, value in values.items():
            fact = Fact(_text(value), _text(redactor.data(value)))
            planned[what][origin.campaign.id] = fact
    return {**facts, **{what: {EVERYWHERE: _together(found)} for what, found in planned.items()}}


def recorded_facts(origin: Origin) -> Iterator[tuple[str, str, str]]:
    """Yield the name, the host and the value of each recorded fact."""
    for host, record in origin.nodes.items():
        for key, what in NODE_FACTS.items():
            yield what, host, str(record["facts"].get(key) or "")
        for name, state in record["facts"].get("mitigations", {}).items():
            yield f"mitigation of {name}", host, state
    for arm in origin.arms:
        for name in ARM_FACTS:
            yield f"{arm['arm']}: {name.replace('_', ' ')}", arm["host"], arm["facts"].get(name, "")
        if delivery.FACT in arm["facts"]:  # That an older worker did not look is no change.
            yield f"{arm['arm']}: delivery", arm["host"], arm["facts"][delivery.FACT]


def _planned(campaign: Campaign) -> dict[str, Any]:
    values = dict(_fields(replace(campaign, guest=campaign.guest or Guest()), ""))
    values["guest"] = campaign.guest is not None
    del values["batch"], values["software"]
    if campaign.scheduler:
        values |= _fields(campaign.request, f"{campaign.scheduler}: ")
    values |= {f"software: {part}": folder for part, folder in campaign.software.items()}
    for arm in campaign.arms:
        confined = replace(arm, confinement=arm.confinement or Confinement())
        values |= _fields(confined, f"{arm.name}: ")
    for workload in campaign.workloads:
        clashes = any(arm.name == workload.name for arm in campaign.arms)
        values |= _fields(
            workload, f"workload {workload.name}: " if clashes else f"{workload.name}: "
        )
    for kernel in campaign.kernels:
        values |= _fields(kernel, f"kernel {kernel.name}: ")
        values[f"kernel {kernel.name}: settings"] = sorted(kernel.wanted_labels)
    for key in ("arms", "workloads", "kernels"):
        values[key] = listed(sorted(part.name for part in values[key]), most=1000)
    return values


def _fields(part: Any, lead: str) -> Iterator[tuple[str, Any]]:
    for name in (described.name for described in fields(part)):
        value = getattr(part, name)
        if name in NO_EFFECT.get(type(part), ()):
            continue
        if is_dataclass(value):
            yield from _fields(value, lead or f"{name}: ")
        elif name in WHOLE_FILES and value:
            yield lead + name, f"the profile {hashlib.sha256(value.encode()).hexdigest()[:8]}"
        else:
            yield lead + name, value


def _text(value: Any) -> str:
    if isinstance(value, bool):
        return json.dumps(value)
    if isinstance(value, dict):
        value = dict(sorted(value.items()))
    return str(value or "")
