"""Firecracker: one microVM for each copy, booted or cloned from a snapshot."""

from __future__ import annotations

import functools
import json
import os
import re
import socket
import subprocess
from pathlib import Path

from heptare.core.errors import ArmError
from heptare.core.programs import SLOW_S, call, complaint, program_env
from heptare.core.spec import Arm
from heptare.node.context import Context
from heptare.node.runtimes import sandbox
from heptare.node.runtimes.launcher import NAME, Launcher, Start, Symptom, find_executable
from heptare.node.system import images
from heptare.node.system.processes import stop_with_parent
from heptare.node.vm import disks, guest, templates
from heptare.node.vm.size import SYSTEM_MB

# 1.8 brought ACPI, without which a distribution's kernel finds no disks. Before 1.16, a console
# that was saved while it printed stayed silent in the clones.
OLDEST = {"boot": (1, 8), "clone": (1, 16)}
STARTS = tuple(OLDEST)
MAX_CPUS = 32
KVM = "/dev/kvm"
KVM_BOOT_S, EMULATED_BOOT_S = 15, 300
INSTALL = "put the program of a Firecracker release in PATH, or name it as the arm's executable"
USE_QEMU = 'or use runtime = "qemu", which can emulate'
SAVE_FIX = 'free some space in the cache, or set start = "boot"'
PARAMETERS = (
    *("console=ttyS0", "loglevel=3"),  # only grave messages, since they can tear a mark apart
    *("panic=-1", "reboot=k"),  # a reset through the keyboard controller ends Firecracker
    *("i8042.noaux", "i8042.nomux", "i8042.dumbkbd", "swiotlb=noforce"),  # as Firecracker sets
    *guest.QUICKLY,
)
QUIETLY = ("--level", "Error")  # Its log shares standard output with the marks.
SOCKET, STATE, MEMORY = "api", "state", "memory"
# The File backend is a private mapping: the kernel copies a page when the clone writes to it.
LOAD = {
    "snapshot_path": STATE,
    "mem_backend": {"backend_type": "File", "backend_path": MEMORY},
    "resume_vm": True,
}
SYMPTOMS = (Symptom("(?i)snapshot", 'remove its template from the cache, or set start = "boot"'),)


def prepare(arm: Arm, context: Context) -> Launcher:
    program, start = find_executable(arm.executable or "firecracker", INSTALL), arm.start or "boot"
    version, emulated = _version(program, start), context.emulated
    machine = guest.machine_for(arm, context)
    _check(program, machine, context)
    system = disks.system_disk(arm, context)
    modules = ["virtio_mmio", "virtio_blk", *disks.modules(machine.modules)]
    initrd = guest.make_initramfs(context, machine, modules, "/dev/ttyS0", "/dev/vda", "/dev/vdb")
    config = images.new_path(context, ".json")
    config.write_text(_configuration(machine, initrd, system))
    words, saved = [program, *QUIETLY, *arm.options], None
    if start == "clone":
        purpose = [words, arm.image, str(machine.kernel), machine.cpus, machine.memory_mb]
        sources = [Path(program), machine.vmlinuz, initrd, str(system), _configuration(machine)]
        saved = templates.template(
            context,
            purpose,
            sources,
            machine.memory_mb,
            lambda folder: _save([*words, "--config-file", str(config)], folder, context),
        )
        load = [str(context.stopwatch), "put", SOCKET, "/snapshot/load", json.dumps(LOAD)]
        argv = [*load, *words, "--api-sock", SOCKET]
    else:
        argv = [*words, "--no-api", "--config-file", str(config)]

    def lay_out(copy: Start) -> None:
        disks.lay_out(copy)
        for path in saved.iterdir() if saved else ():
            (sandbox.own_folder(copy) / path.name).symlink_to(path)

    return Launcher(
        arm,
        [*sandbox.IN_OWN_FOLDER, *argv, "--id", NAME],
        program_env(),
        guest.EVIDENCE,
        stdin=True,
        symptoms=SYMPTOMS,
        facts=guest.facts(arm, machine, version, "block", emulated=emulated),
        lay_out=lay_out,
        takes_program=False,
        gather=disks.gather,
        emulated=emulated,
        memory_mb=machine.memory_mb,
    )


def _version(program: str, start: str) -> str:
    said = call([program, "--version"], program_env(), INSTALL)
    if not (found := re.search(r"Firecracker v((\d+)\.(\d+)\S*)", said)):
        raise ArmError(f"{program} is not Firecracker", INSTALL)
    if (int(found[2]), int(found[3])) < OLDEST[start]:
        fix = "install Firecracker {}.{} or later".format(*OLDEST[start])
        raise ArmError(f"Firecracker {found[1]} is too old to {start} these guests", fix)
    return f"Firecracker {found[1]}"


def _check(program: str, machine: guest.Machine, context: Context) -> None:
    if not os.path.exists(KVM):
        fix = f"turn on virtualisation and load kvm_intel or kvm_amd, {USE_QEMU}"
        raise ArmError(f"Firecracker needs {KVM}, which this node lacks", fix)
    if not os.access(KVM, os.R_OK | os.W_OK):
        raise ArmError(f"this user may not open {KVM}", f"join its group, {USE_QEMU}")
    if machine.cpus > MAX_CPUS:
        raise ArmError(f"Firecracker gives a VM at most {MAX_CPUS} CPUs", "lower the arm's cpus")
    if not (machine.kernel / "vmlinux").exists():
        fix = "install zstd, or name a vmlinuz packed with gzip or xz as the arm's guest_kernel"
        raise ArmError("Firecracker needs the guest's kernel unpacked, and that failed", fix)
    if not kvm_boots(program, machine.kernel, context.scratch.path, emulated=context.emulated):
        fix = f"use a physical node or turn on nested virtualisation, {USE_QEMU}"
        raise ArmError(f"{KVM} opens, but no guest boots on it", fix)


@functools.cache
def kvm_boots(program: str, kernel: Path, scratch: Path, *, emulated: bool) -> bool:
    """With no root to mount, a kernel that runs soon panics, and Firecracker ends."""
    config = scratch / "firecracker-probe.json"
    config.write_text(_configuration(guest.Machine(kernel, 1, SYSTEM_MB)))
    try:
        done = subprocess.run(
            [program, *QUIETLY, "--no-api", "--config-file", str(config)],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=EMULATED_BOOT_S if emulated else KVM_BOOT_S,
            check=False,
            preexec_fn=functools.partial(stop_with_parent, os.getpid()),
        )
    except subprocess.TimeoutExpired:
        return False
    if done.returncode:
        said = complaint((done.stdout or done.stderr).decode(errors="replace"))
        fix = f"see that Firecracker supports this node's CPU and kernel, {USE_QEMU}"
        raise ArmError(f"Firecracker cannot run a guest: {said}", fix)
    return True


def _configuration(
    machine: guest.Machine, initrd: Path | None = None, system: Path | None = None
) -> str:
    """A snapshot keeps the work disk's path, which is relative so that each clone has its own."""
    drives: list[dict[str, object]] = [
        {"drive_id": "system", "path_on_host": str(system), "is_read_only": True},
        # By default Firecracker ignores the guest's flushes, which the other arms pay for.
        {"drive_id": "work", "path_on_host": disks.WORK_DISK, "cache_type": "Writeback"},
    ]
    usual = {"is_root_device": False, "is_read_only": False}
    boot = {
        "kernel_image_path": str(machine.kernel / "vmlinux"),
        "boot_args": " ".join(PARAMETERS),
        **({"initrd_path": str(initrd)} if initrd else {}),
    }
    return json.dumps(
        {
            "boot-source": boot,
            "drives": [{**usual, **drive} for drive in drives] if system else [],
            "machine-config": {"vcpu_count": machine.cpus, "mem_size_mib": machine.memory_mb},
        }
    )


def _save(argv: list[str], folder: Path, context: Context) -> None:
    address = context.scratch.short_path() / f"api-{os.urandom(4).hex()}"
    disk = disks.blank_disk(folder)
    with templates.booted([*argv, "--api-sock", str(address)], folder):
        _ask(address, "PATCH", "/vm", state="Paused")
        files = {"snapshot_path": STATE, "mem_file_path": MEMORY}
        _ask(address, "PUT", "/snapshot/create", snapshot_type="Full", **files)
    disk.unlink()


def _ask(address: Path, method: str, resource: str, **body: str) -> None:
    import http.client  # At the top, this import would cost every worker several MB.

    link = http.client.HTTPConnection("localhost")
    with socket.socket(socket.AF_UNIX) as link.sock:
        try:
            link.sock.settimeout(SLOW_S)
            link.sock.connect(str(address))
            link.request(method, resource, json.dumps(body))
            with link.getresponse() as answer:
                fault = answer.read().decode(errors="replace")
        except (OSError, http.client.HTTPException) as error:
            raise ArmError(f"Firecracker failed to save the guest: {error}", SAVE_FIX) from error
    if answer.status != http.client.NO_CONTENT:
        raise ArmError(f"Firecracker cannot save the guest: {fault}", SAVE_FIX)
