"""QEMU's command line, and the files that a guest boots from."""

import os
import platform
import shutil
import subprocess
from pathlib import Path

from heptare.node.errors import HeptareError
from heptare.node.programs import search_path
from heptare.node.spec import Guest

PROGRAMS = ("qemu-system-x86_64", "/usr/libexec/qemu-kvm")
KVM_BOOT_S = 8  # /dev/kvm may open and still boot nothing
# x86-64-v2, which EL9 needs. It is not taken for a CPU with Meltdown, so pti=on is a change.
EMULATED_CPU = "qemu64,+ssse3,+sse4.1,+sse4.2,+popcnt,+rdrand,model-id=QEMU TCG CPU"
CONSOLE = ["console=ttyS0", "quiet", "panic=-1"]


def program() -> str:
    found = next(filter(None, (shutil.which(name, path=search_path()) for name in PROGRAMS)), None)
    if not found or platform.machine() != "x86_64":
        raise HeptareError(
            "guests need QEMU on an x86-64 machine",
            "install qemu-system-x86 on Debian, or qemu-kvm-core and virtiofsd on EL9",
        )
    return found


def escaped(path: Path) -> str:
    return str(path).replace(",", ",,")


def machine(guest: Guest, image: Path, parameters: list[str]) -> list[str]:
    """With no network and no disk."""
    how = ["tcg", "-cpu", EMULATED_CPU] if guest.emulated else ["kvm", "-cpu", "host"]
    return [
        *(program(), "-nodefaults", "-no-user-config", "-display", "none", "-no-reboot"),
        *("-machine", "q35", "-accel", *how, "-smp", str(guest.cpus), "-m", str(guest.memory_mb)),
        *("-kernel", str(image / "vmlinuz"), "-append", " ".join([*CONSOLE, *parameters])),
    ]


def kvm_works(image: Path) -> bool:
    """With no root to mount, a kernel that runs soon panics, and QEMU ends."""
    if not os.access("/dev/kvm", os.R_OK | os.W_OK):
        return False
    argv = machine(Guest(1, 256, emulated=False), image, [])
    try:
        return not subprocess.run(
            argv, capture_output=True, timeout=KVM_BOOT_S, check=False
        ).returncode
    except subprocess.TimeoutExpired:
        return False


def initramfs(files: dict[str, bytes]) -> bytes:
    """A cpio archive in the "newc" format, of executable files in the root."""
    archive = b""
    for number, (name, content) in enumerate([*files.items(), ("TRAILER!!!", b"")], 1):
        fields = [number, 0o100755, 0, 0, 1, 0, len(content), 0, 0, 0, 0, len(name) + 1, 0]
        for part in (f"070701{''.join(f'{n:08x}' for n in fields)}{name}\0".encode(), content):
            archive += part + b"\0" * (-len(part) % 4)
    return archive
