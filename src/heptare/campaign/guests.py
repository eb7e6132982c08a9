"""Settles what a campaign's guests boot, and how, so that all its boots are alike."""

import os
from dataclasses import replace
from pathlib import Path

from heptare.core.errors import HeptareError, InputError
from heptare.core.messages import say
from heptare.core.spec import FULL, Campaign, Guest
from heptare.node.system.capacity import measure_capacity
from heptare.node.system.store import chosen_prefix
from heptare.node.vm import qemu
from heptare.software.guest_kernel import provide, release_of

SYSTEM_MB = 1024  # with its scratch folder, which is in memory
MB_PER_SLOT = 1024


def with_guest_kernels(campaign: Campaign) -> Campaign:
    if not (guest := campaign.guest):
        return campaign
    program = qemu.program()
    prefix = Path(campaign.prefix or chosen_prefix(None))
    images = {name: provide(name, prefix) for name in {each.image for each in campaign.kernels}}
    kernels = [
        replace(
            each, image=str(images[each.image]), release=release_of(images[each.image] / "vmlinuz")
        )
        for each in campaign.kernels
    ]
    usable = [kind for kind in qemu.sharings(program) if guest.sharing in (None, kind)]
    usable = [
        kind for kind in usable if all((path / f"with-{kind}").exists() for path in images.values())
    ]
    if not usable:
        raise HeptareError(
            f"this QEMU and the kernel have no {guest.sharing or '9p and no virtiofs'} in common",
            "install the package virtiofsd",
        )
    guest = replace(guest, sharing=usable[0])
    emulated = guest.emulated or not qemu.kvm_works(Path(kernels[0].image), program)
    if emulated:
        say("Without KVM the guests are emulated: they show what breaks, and get no verdicts.")
    return replace(campaign, kernels=kernels, guest=_sized(campaign, guest, emulated))


def _sized(campaign: Campaign, guest: Guest, emulated: bool) -> Guest:
    host, widest = measure_capacity(), max(each.cpus_per_slot for each in campaign.workloads)
    slots = max(
        max(1, host.usable_cpus // widest) if each == FULL else int(each) for each in campaign.slots
    )
    slot_mb = max(MB_PER_SLOT, *(1.3 * (each.memory_mb or 0) for each in campaign.workloads))
    free_mb = host.memory_bytes >> 20
    memory_mb = guest.memory_mb or min(int(SYSTEM_MB + slots * slot_mb), free_mb)
    if memory_mb > free_mb:
        raise InputError(
            f"the guest's memory_mb is {memory_mb}, and {free_mb} are free", "lower it"
        )
    cpus = guest.cpus or min(slots * widest, host.usable_cpus, os.cpu_count() or 1)
    return Guest(cpus, memory_mb, emulated, guest.sharing)
