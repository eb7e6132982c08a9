"""What a campaign's kernels turned out to be."""

import itertools
from collections.abc import Iterator

import pandas as pd

from heptare.core.messages import listed
from heptare.core.record_types import NodeRecord, UnavailableRecord
from heptare.core.spec import Setting
from heptare.inputs.doubts import Doubt, Kind
from heptare.inputs.measurements import Note, Origin

UNSEEN: list[tuple[bool | None, Kind, str]] = [
    (False, "lacking", "this kernel lacks the optional"),
    (None, Doubt.UNVERIFIED, "only root could verify"),
]


def _nodes(origin: Origin, kernel: str) -> list[NodeRecord]:
    return [record for record in origin.nodes.values() if record.get("kernel") == kernel]


def _has(node: NodeRecord, setting: Setting, state: bool | None) -> bool:
    if setting.architecture and not setting.is_for(node["facts"]["architecture"]):
        return False
    return node["settings"][setting.label] is state


def same_kernels(origin: Origin) -> list[list[str]]:
    """Find the pairs of kernels that did not differ, even on nodes that saw only one of them."""

    def states(kernel: str) -> set[object]:
        return {
            (record["facts"]["kernel_release"], *record["settings"].items())
            for record in _nodes(origin, kernel)
        }

    kernels = {
        kernel.name: (states(kernel.name), kernel.image) for kernel in origin.campaign.kernels
    }
    return [
        [one, other]
        for one, other in itertools.combinations(sorted(kernels), 2)
        if kernels[one][0] & kernels[other][0] and kernels[one][1] == kernels[other][1]
    ]


def cannot_run(unavailable: list[UnavailableRecord]) -> dict[str, dict[str, str]]:
    found: dict[str, dict[str, str]] = {}
    for record in unavailable:
        if "kernel" not in record:
            continue
        blamed = f": {listed(record['blame'])}" if record["blame"] else ""
        found.setdefault(record["kernel"], {})[record["arm"]] = f"cannot run{blamed}"
    return found


def notes(origin: Origin, trials: pd.DataFrame) -> Iterator[Note]:
    campaign = origin.campaign
    if not campaign.kernels:
        return
    for one, other in same_kernels(origin):
        text = f"The kernels {one} and {other} were the same on some nodes."
        advice = "They get no verdict against each other."
        # The doubt is about that one comparison, and not about the trials of either kernel.
        yield Note(Doubt.SAME_KERNELS, text, advice, first=True, about=False)
    first, *later = campaign.kernels
    usual = _nodes(origin, first.name)
    for kernel in later:
        if kernel.part_of:
            continue
        added = [s for s in kernel.settings if s.wanted and s.label not in first.wanted_labels]
        if had := [s.label for s in added if usual and all(n["settings"][s.label] for n in usual)]:
            text = f"{first.name} already has these settings of {kernel.name}: {listed(had, 100)}."
            yield Note("already", text, "Their cost is in both.")
    for kernel, (state, kind, what) in itertools.product(campaign.kernels, UNSEEN):
        nodes = _nodes(origin, kernel.name)
        wanted = (s for s in kernel.settings if s.wanted and not kernel.part_of)
        if unseen := [s.label for s in wanted if any(_has(n, s, state) for n in nodes)]:
            text = f"Of {kernel.name}, {what}: {listed(unseen, 100)}."
            yield Note(kind, text, about=(trials["kernel"] == kernel.name).to_numpy())
    if campaign.guest and not campaign.guest.emulated:
        text = "The kernels ran as KVM guests, which gives a first idea of their cost."
        advice = "Paging and devices cost more there: confirm it on hardware."
        yield Note(Doubt.GUEST, text, advice)
