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

SYSTEM_MB = 1024  # This includes the guest's scratch folder, which is in memory.
MB_PER_SLOT = 1024


def with_guest_kernels(campaign: Campaign) -> Campaign:
    if not (guest := campaign.guest):
        return campaign
    program = qemu.program()
    prefix = Path(campaign.prefix or chosen_prefix(None))
    images = {name: provide(name, prefix) for name in {kernel.image for kernel in campaign.kernels}}
    kernels = [
        replace(
            kernel,
            image=str(images[kernel.image]),
            release=release_of(images[kernel.image] / "vmlinuz"),
        )
        for kernel in campaign.kernels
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
    """Give the guest the CPUs and memory of the plan's heaviest load, unless the plan sets them."""
    host = measure_capacity()
    widest = max(workload.cpus_per_slot for workload in campaign.workloads)
    full = max(1, host.usable_cpus // widest)
    slots = max(full if load == FULL else int(load) for load in campaign.slots)
    largest_mb = max(workload.memory_mb or 0 for workload in campaign.workloads)
    slot_mb = max(MB_PER_SLOT, 1.3 * largest_mb)
    free_mb = host.memory_bytes >> 20
    memory_mb = guest.memory_mb or min(int(SYSTEM_MB + slots * slot_mb), free_mb)
    if memory_mb > free_mb:
        raise InputError(
            f"the guest's memory_mb is {memory_mb}, and {free_mb} are free", "lower it"
        )
    cpus = guest.cpus or min(slots * widest, host.usable_cpus, os.cpu_count() or 1)
    return Guest(cpus=cpus, memory_mb=memory_mb, emulated=emulated, sharing=guest.sharing)
