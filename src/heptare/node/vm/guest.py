"""What a VM boots: the kernel, and an initramfs in which the stopwatch is the first process."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from heptare.core.errors import ArmError, NotInstalledError
from heptare.core.spec import Arm
from heptare.node.context import Context, stopwatch_program
from heptare.node.system import images
from heptare.node.system.files import read_text
from heptare.node.system.packs import GUEST_KERNEL
from heptare.node.vm.size import vm_memory_mb

MODULES = "modules.json"  # In a kernel's folder, this lists the files of each module.
ASKING = b"@heptare?"  # A guest writes this to its console once it has booted.
EVIDENCE = ("kernel",)
QUICKLY = ("cryptomgr.notests", "no_timer_check")  # parameters that spare a boot its self-tests


@dataclass(frozen=True)
class Machine:
    kernel: Path  # the folder
    cpus: int
    memory_mb: int

    @property
    def vmlinuz(self) -> Path:
        return self.kernel / "vmlinuz"

    @property
    def quickest(self) -> Path:
        """The uncompressed kernel, if it can be booted directly. It then has no KASLR."""
        vmlinux = self.kernel / "vmlinux"
        direct = vmlinux.exists() and "\nCONFIG_PVH=y" in read_text(self.kernel / "config")
        return vmlinux if direct else self.vmlinuz

    @property
    def modules(self) -> dict[str, list[str]]:
        modules: dict[str, list[str]] = json.loads((self.kernel / MODULES).read_bytes())
        return modules


def kernel_part(arm: Arm) -> str:
    """The name of the arm's guest kernel among the campaign's software."""
    return f"{GUEST_KERNEL} {arm.guest_kernel or ''}".strip()


def machine_for(arm: Arm, context: Context) -> Machine:
    """The VM has one size for all workloads, so that one template serves them."""
    if not (kernel := context.software.get(kernel_part(arm))):
        fix = "`heptare run` fetches one where it can; or name a vmlinuz as the arm's guest_kernel"
        raise NotInstalledError("a kernel for guests is not installed", fix)
    workloads = context.campaign.workloads
    memory_mb = vm_memory_mb(arm, workloads)
    if memory_mb < (most_mb := max(workload.memory_mb or 0 for workload in workloads)):
        cause = f"its VM has {memory_mb} MB, and a workload needs {most_mb:.0f}"
        raise ArmError(cause, "raise the arm's memory_mb")
    if memory_mb > (free_mb := context.capacity.memory_bytes >> 20):
        raise ArmError(f"its VM has {memory_mb} MB, and {free_mb} are free", "lower its memory_mb")
    cpus = arm.cpus or max(workload.cpus_per_slot for workload in workloads)
    return Machine(Path(kernel), cpus, memory_mb)


def make_initramfs(
    context: Context, machine: Machine, modules: Iterable[str], console: str, *root: str
) -> Path:
    """`root` is the kind of the shared file system, or the system's and the work disk."""
    known, needed = machine.modules, list(modules)
    if lacking := [name for name in needed if name not in known]:
        fix = "choose another sharing, or name another vmlinuz as the arm's guest_kernel"
        raise ArmError(f"the guest's kernel lacks {', '.join(lacking)}", fix)
    names = dict.fromkeys(file for name in needed for file in known[name])
    files = {
        f"{number:02}-{name}": (machine.kernel / "modules" / name).read_bytes()
        for number, name in enumerate(names)
    }
    path = images.new_path(context, ".cpio")
    path.write_bytes(initramfs(["vm", console, *root], files))
    return path


def initramfs(command: list[str], modules: dict[str, bytes]) -> bytes:
    """A cpio archive in the "newc" format. src/stopwatch/boot.c reads the command."""
    words = b"".join(os.fsencode(word) + b"\0" for word in command)
    files = {"init": stopwatch_program(), "command": words, **modules, "TRAILER!!!": b""}
    archive = b""
    for number, (name, content) in enumerate(files.items(), 1):
        fields = [number, 0o100755, 0, 0, 1, 0, len(content), 0, 0, 0, 0, len(name) + 1, 0]
        for part in (f"070701{''.join(f'{n:08x}' for n in fields)}{name}\0".encode(), content):
            archive += part + b"\0" * (-len(part) % 4)
    return archive


def facts(
    arm: Arm, machine: Machine, hypervisor: str, sharing: str, *, emulated: bool
) -> dict[str, str]:
    how = f"{arm.start or 'boot'}, {sharing}, {machine.cpus} vCPU, {machine.memory_mb} MB"
    return {
        "version": f"{hypervisor} (emulated)" if emulated else hypervisor,
        "privilege": "rootless" if os.geteuid() else "started by root",
        "mount": how,
        "image_version": images.image_version(arm.image),
    }
