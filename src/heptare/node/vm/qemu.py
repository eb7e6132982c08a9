"""What this node's QEMU can do, and the command line that all its guests share."""

from __future__ import annotations

import functools
import os
import platform
import shutil
import subprocess
from pathlib import Path

from heptare.core.errors import NotInstalledError
from heptare.core.programs import answer, search_path

PROGRAMS = ("qemu-system-x86_64", "/usr/libexec/qemu-kvm")
INSTALL = "install qemu-system-x86 on Debian, or qemu-kvm-core and virtiofsd on EL9"
KVM_BOOT_S = 8  # /dev/kvm may open and still boot nothing
# x86-64-v2, which EL9 needs. It is not taken for a CPU with Meltdown, so pti=on is a change.
EMULATED_CPU = "qemu64,+ssse3,+sse4.1,+sse4.2,+popcnt,+rdrand,model-id=QEMU TCG CPU"
CONSOLE = ["console=ttyS0", "quiet", "panic=-1"]


def program() -> str:
    found = next(filter(None, (shutil.which(name, path=search_path()) for name in PROGRAMS)), None)
    if not found or platform.machine() != "x86_64":
        cause = "guests need QEMU on an x86-64 machine, and it is not installed"
        raise NotInstalledError(cause, INSTALL)
    return found


def escaped(path: Path) -> str:
    return str(path).replace(",", ",,")


def hardware(qemu: str, kind: str, cpus: int, memory_mb: int, *, emulated: bool) -> list[str]:
    """The start of the command line, for a machine with no network and no disk."""
    how = ["tcg", "-cpu", EMULATED_CPU] if emulated else ["kvm", "-cpu", "host"]
    return [
        *(qemu, "-nodefaults", "-no-user-config", "-display", "none", "-no-reboot"),
        *("-machine", kind, "-accel", *how, "-smp", str(cpus), "-m", str(memory_mb)),
    ]


def booting(kernel: Path, *parameters: str) -> list[str]:
    return ["-kernel", str(kernel), "-append", " ".join([*CONSOLE, *parameters])]


@functools.cache
def kvm_works(image: Path, qemu: str) -> bool:
    """With no root to mount, a kernel that runs soon panics, and QEMU ends."""
    if not os.access("/dev/kvm", os.R_OK | os.W_OK):
        return False
    argv = [*hardware(qemu, "q35", 1, 256, emulated=False), *booting(image / "vmlinuz")]
    try:
        return not subprocess.run(
            argv, capture_output=True, timeout=KVM_BOOT_S, check=False
        ).returncode
    except subprocess.TimeoutExpired:
        return False


def virtiofsd() -> str:
    """The path of virtiofsd, or nothing. QEMU's old program of that name needs root."""
    return shutil.which("virtiofsd", path=f"{search_path()}:/usr/libexec") or ""


def virtiofsd_options(*wanted: str) -> list[str]:
    """Those of the `wanted` options that this release lacks are left out."""
    known = answer(virtiofsd(), "--help")
    newer = [option for option in ("--no-announce-submounts", *wanted) if option in known]
    return ["--sandbox=none", "--log-level=error", "--inode-file-handles=never", *newer]


def sharings(qemu: str) -> list[str]:
    """The ways to share a folder, the best first."""
    devices = answer(qemu, "-device", "help")
    kinds = {
        "9p": "virtio-9p-pci" in devices,
        "virtiofs": "vhost-user-fs-pci" in devices and virtiofsd(),
    }
    return [kind for kind, usable in kinds.items() if usable]
