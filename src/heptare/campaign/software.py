"""The software that a campaign needs, and keeps using when it is resumed or repeated."""

import platform
from dataclasses import replace
from pathlib import Path

from heptare.core.errors import ArmError, HeptareError, InputError
from heptare.core.messages import say
from heptare.core.spec import HOST_IMAGE, Arm, Campaign
from heptare.node.runtimes import RUNTIMES
from heptare.node.runtimes.apptainer import site_apptainer
from heptare.node.system.relocation import relocate
from heptare.node.system.store import chosen_prefix
from heptare.node.vm.guest import kernel_part
from heptare.software import pack, parts


def _needs_apptainer(arm: Arm) -> bool:
    try:
        return RUNTIMES[arm.runtime].needs_apptainer(arm)
    except ArmError:  # The worker will say what is wrong with the image.
        return False


def with_software(campaign: Campaign) -> Campaign:
    """Name the parts and their prefix, unless the campaign repeats one that has named them."""
    if campaign.software:
        return campaign
    needed = [part for workload in campaign.workloads for part in workload.software]
    # A login node's own Apptainer says nothing about the workers'.
    may_lack = campaign.scheduler or not site_apptainer()
    has_pilot = any(workload.payload_image for workload in campaign.workloads)
    wanted = may_lack and (has_pilot or any(map(_needs_apptainer, campaign.arms)))
    # An arm with an image of its own does not have the node's programs.
    wanted = wanted or (has_pilot and any(arm.image != HOST_IMAGE for arm in campaign.arms))
    if wanted and platform.machine() == "x86_64":
        needed.append("apptainer")
    needed += [kernel_part(a) for a in campaign.arms if "guest_kernel" in RUNTIMES[a.runtime].keys]
    if not needed:
        return replace(campaign, prefix=None, pack=None)
    software = {part: parts.folder_name(part) for part in needed}
    return replace(campaign, prefix=campaign.prefix or str(chosen_prefix(None)), software=software)


def install_missing(campaign: Campaign, mirror: str | None) -> None:
    if not campaign.prefix:
        return
    prefix = Path(campaign.prefix)
    relocate(prefix)
    missing = [part for part, name in campaign.software.items() if not (prefix / name).is_dir()]
    for part in missing:
        if parts.folder_name(part) != campaign.software[part]:
            raise HeptareError(
                f"{prefix / campaign.software[part]} is gone, and this heptare would install "
                "another version of it",
                f"run `heptare setup --prefix {prefix}` with the heptare that began the campaign",
            )
    parts.install(missing, prefix, mirror)


def _with_spare_apptainer(campaign: Campaign, mirror: str | None) -> Campaign:
    """A site that has Apptainer probably has it on its workers, so ours is not worth a refusal."""
    if not campaign.prefix or "apptainer" not in campaign.software:
        return campaign
    try:
        parts.install(["apptainer"], Path(campaign.prefix), mirror)
    except HeptareError:
        say("A spare Apptainer could not be installed, so the workers need one of their own.")
        software = {part: name for part, name in campaign.software.items() if part != "apptainer"}
        return replace(campaign, software=software, prefix=campaign.prefix if software else None)
    return campaign


def provide_for_workers(campaign: Campaign, mirror: str | None) -> Campaign:
    """HTCondor's workers get a pack, unless the admin has named a path that they share."""
    transfer = campaign.scheduler == "htcondor" and not campaign.prefix
    is_new = not campaign.software
    campaign = with_software(campaign)
    if is_new and not campaign.pack and site_apptainer():
        campaign = _with_spare_apptainer(campaign, mirror)
    names = sorted(campaign.software.values())
    if campaign.pack:
        if lacking := sorted(set(names) - set(pack.packed_parts(Path(campaign.pack)))):
            raise InputError(
                f"{campaign.pack} lacks {', '.join(lacking)}",
                "make it again with this heptare: heptare setup --pack FILE",
            )
        return campaign
    install_missing(campaign, mirror)
    if transfer and campaign.prefix:
        return replace(campaign, pack=str(pack.workers_pack(Path(campaign.prefix), names)))
    return campaign
