"""Writes HTCondor's submit files."""

import math
import re
from pathlib import Path

from heptare.batch.jobs import Demand, is_vm, resources, work_mb
from heptare.batch.ledger import JOBS_FOLDER, Group
from heptare.core.errors import InputError
from heptare.core.shipped import shipped
from heptare.core.spec import HOST_IMAGE, Campaign
from heptare.core.whole_files import write_whole
from heptare.node.system.packs import PACK_LINK, UNPACKED_PER_PACKED_BYTE

# A submit file has no quoting: it expands these, and a final backslash joins lines.
NOT_LITERAL = re.compile(r"\$[\w$]*\(|[\x00-\x1f]|[\\\s]$")
# An empty partitionable slot, or a slot that is all of its node. The latter is a static one, or
# the one that the last round had: to give that back would cost another drain.
WHOLE_NODE = (
    "TARGET.PartitionableSlot =?= true ? TARGET.Cpus == TARGET.TotalSlotCpus : "
    "TARGET.Cpus == TARGET.TotalCpus && "
    "(TARGET.DynamicSlot =!= true || TARGET.Memory == TARGET.TotalMemory)"
)
IMAGE_MB = 3000  # An image is fetched, and then unpacked or converted.
WORKER_DISK_MB = 500


def check_literal(what: str, text: str) -> None:
    if found := NOT_LITERAL.search(text):
        raise InputError(
            f"{what}, {text!r}, cannot be written into a submit file because of {found[0]!r}",
            "choose one without it",
        )


def submit_file(folder: Path, group: Group) -> Path:
    return folder / JOBS_FOLDER / f"{group.number}.sub"


def write_submit_file(
    folder: Path, campaign: Campaign, group: Group, demands: list[Demand]
) -> None:
    request, need = campaign.request, resources(campaign)
    files = ["inputs"] if (folder / "inputs").exists() else []
    files += [PACK_LINK] if campaign.pack else []
    conditions = [WHOLE_NODE if request.exclusive else None, request.settings.get("requirements")]
    settings = {
        "initialdir": folder,
        "executable": folder / JOBS_FOLDER / "worker.sh",
        "heptare_campaign": campaign.id,
        "heptare_group": group.number,
        "heptare_python": request.python or "",
        "heptare_files": "".join(f", {name}" for name in files),
        "heptare_requirements": " && ".join(f"({term})" for term in conditions if term) or "true",
        "heptare_may_move": "false" if any(demand.node for demand in demands) else "true",
        "request_cpus": need.cpus or "TARGET.TotalSlotCpus",
        "request_memory": need.memory_mb or "TARGET.TotalSlotMemory",
        "request_disk": _disk(folder, campaign),
        "allowed_execute_duration": group.minutes * 60,
        "accounting_group": request.settings.get("accounting_group"),
        "max_materialize": request.max_nodes,
        **_container(campaign, demands[0].arm),
    }
    lines = [f"{key} = {value}" for key, value in settings.items() if value is not None]
    lines += ["", shipped("jobs/htcondor/worker.sub").read_text(encoding="utf-8"), *request.options]
    lines += ["queue heptare_place from (", *map(_place, demands), ")", ""]
    submit_file(folder, group).write_text("\n".join(lines), encoding="utf-8")
    script = folder / JOBS_FOLDER / "worker.sh"
    if not script.exists():
        write_whole(script, shipped("jobs/htcondor/worker.sh").read_bytes())
        script.chmod(0o755)


def _container(campaign: Campaign, name: str | None) -> dict[str, object]:
    if name is None:
        return {"universe": "vanilla"}
    (image,) = (arm.image for arm in campaign.arms if arm.name == name)
    in_place = image.startswith("/") and Path(image).is_dir()  # as on CVMFS
    is_only_a_name = "://" not in image and not image.startswith("/")
    return {
        "universe": "container",
        "container_image": f"docker://{image}" if is_only_a_name else image,
        "transfer_container": "false" if in_place or image.startswith("/cvmfs/") else None,
        "heptare_python": "",  # The image's own Python is used.
    }


def _place(demand: Demand) -> str:
    where = _node(demand)
    return f"({where}) && ({demand.kernel.requirements})" if demand.kernel else where


def _node(demand: Demand) -> str:
    if not demand.node:
        return demand.node_type or "true"
    short = f'substr(TARGET.Machine, 0, {len(demand.node) + 1}) == "{demand.node}."'
    return f'TARGET.Machine == "{demand.node}" || {short}'


def _disk(folder: Path, campaign: Campaign) -> str:
    """All that the worker makes counts, since by default /tmp and /var/tmp are the job's own."""
    inputs_mb = sum(path.stat().st_size for path in (folder / "inputs").rglob("*")) / 1e6
    pack_mb = (folder / PACK_LINK).stat().st_size / 1e6 if campaign.pack else 0
    least_mb = WORKER_DISK_MB + inputs_mb + pack_mb * (1 + UNPACKED_PER_PACKED_BYTE)
    if campaign.request.exclusive:
        # This is in KiB. It leaves a margin, since the free space moves between match and claim.
        return f"max({{{math.ceil(least_mb) * 1024}, TARGET.Disk * 9 / 10}})"
    images = sum(arm.image != HOST_IMAGE or is_vm(arm) for arm in campaign.arms)
    if built := sum(arm.holds_software for arm in campaign.arms):
        images += built + max(map(int, campaign.slots))  # One of them may unpack in each slot.
    # Arms that take turns have their work folders at the same time.
    copies = max(map(int, campaign.slots)) * len(campaign.arms)
    copy_mb = inputs_mb + max(map(work_mb, campaign.workloads))
    return f"{math.ceil(least_mb + images * IMAGE_MB + copies * copy_mb)}MB"
