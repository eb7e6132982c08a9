"""QEMU: one microVM for each copy, booted, or restored or cloned from a template."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass
from pathlib import Path

from heptare.core.errors import ArmError
from heptare.core.programs import call, program_env
from heptare.core.spec import Arm
from heptare.node.context import Context
from heptare.node.runtimes import sandbox
from heptare.node.runtimes.launcher import NAME, SLOT, Launcher, Start, Symptom, find_executable
from heptare.node.system.files import read_fields
from heptare.node.vm import disks, guest, qemu, qmp, templates

STARTS = ("boot", "restore", "clone")
SHARINGS = ("9p", "virtiofs", "block")
SYMPTOMS = (Symptom("make a user namespace", sandbox.USER_NAMESPACES),)
# The server ends when QEMU does.
WITH_VIRTIOFSD = """"$0" --socket-path=share --shared-dir=root --cache=auto $1 <&- >&2 &
until [ -S share ]; do kill -0 $! || exit; sleep 0.002; done
shift
"$@" && wait $!"""


@dataclass(frozen=True)
class _Vm:
    words: list[str]  # the program and the hardware, which a template and its copies share
    boot: list[str]
    sources: list[object]
    memory_mb: int


def prepare(arm: Arm, context: Context) -> Launcher:
    program = find_executable(arm.executable, qemu.INSTALL) if arm.executable else qemu.program()
    machine, start = guest.machine_for(arm, context), arm.start or "boot"
    sharing = arm.sharing or _best_sharing(program, machine, start)
    emulated = arm.emulated or not qemu.kvm_works(machine.kernel, program)
    said = call([program, "--version"], program_env(), qemu.INSTALL)
    system = disks.system_disk(arm, context) if sharing == "block" else None
    vm = _describe(arm, context, program, machine, sharing, system, emulated=emulated)
    saved = None if start == "boot" else _template(context, vm, said, start)
    root = None if system else sandbox.root_of(arm, context)

    def lay_out(copy: Start) -> None:
        folder = sandbox.own_folder(copy)
        if root:
            sandbox.make_root(root, copy)
        else:
            disks.lay_out(copy)
        for path in saved.iterdir() if saved else ():
            (folder / path.name).symlink_to(path)
        (folder / "qmp.in").write_text(qmp.to_load_clone())
        (folder / "qmp.out").touch()

    argv = [*sandbox.IN_OWN_FOLDER]
    if root:
        argv += [*disks.binding(context, root, "root"), "bind", SLOT, f"root{SLOT}", "--"]
    if sharing == "virtiofs":
        server = find_executable(qemu.virtiofsd() or "virtiofsd", "install virtiofsd 1.0 or later")
        argv += ["/bin/sh", "-c", WITH_VIRTIOFSD, server, " ".join(qemu.virtiofsd_options())]
    version = " ".join(["QEMU", *re.findall(r"\d[\d.]+", said)[:1]])
    return Launcher(
        arm,
        [*argv, *vm.words, "-name", NAME, *_starting(vm, start, shared=sharing == "virtiofs")],
        program_env(),
        guest.EVIDENCE,
        stdin=True,
        symptoms=SYMPTOMS,
        facts=guest.facts(arm, machine, version, sharing, emulated=emulated),
        lay_out=lay_out,
        takes_program=False,
        gather=disks.gather if system else None,
        emulated=emulated,
        memory_mb=machine.memory_mb,
    )


def _best_sharing(program: str, machine: guest.Machine, start: str) -> str:
    """A guest that has a virtiofs device cannot be saved."""
    usable = [kind for kind in qemu.sharings(program) if kind in machine.modules]
    return next((kind for kind in usable if kind == "9p" or start == "boot"), "block")


def _describe(
    arm: Arm,
    context: Context,
    program: str,
    machine: guest.Machine,
    sharing: str,
    system: Path | None,
    *,
    emulated: bool,
) -> _Vm:
    # EL's QEMU has no microvm.
    small = "\nmicrovm " in call([program, "-machine", "help"], program_env(), qemu.INSTALL)
    bus, modules = ("device", ["virtio_mmio"]) if small else ("pci", ["virtio_pci"])
    words = qemu.hardware(
        program, "microvm" if small else "q35", machine.cpus, machine.memory_mb, emulated=emulated
    )
    words += ["-machine", "memory-backend=ram"]
    words += ["-chardev", "file,id=log,path=/dev/stderr,append=on", "-serial", "chardev:log"]
    words += ["-chardev", "stdio,id=marks,signal=off", "-device", f"virtio-serial-{bus}"]
    words += ["-device", "virtconsole,chardev=marks"]
    root = [sharing]
    if system:
        # Bypass the node's cache, so that the guest's O_DIRECT reaches a disk.
        direct = "none" if _takes_direct(context.scratch.path) else "writeback"
        drives = [f"{qemu.escaped(system)},readonly=on", f"{disks.WORK_DISK},cache={direct}"]
        for number, drive in enumerate(drives):
            words += ["-drive", f"file={drive},id=disk{number},format=raw,if=none"]
            words += ["-device", f"virtio-blk-{bus},drive=disk{number}"]
        modules += ["virtio_blk", *disks.modules(machine.modules)]
        root = ["/dev/vda", "/dev/vdb"]
    elif sharing == "9p":
        words += ["-fsdev", "local,id=root,path=root,security_model=none,multidevs=remap"]
        words += ["-device", f"virtio-9p-{bus},fsdev=root,mount_tag=root"]
        modules += ["9pnet_virtio", "9p"]
    else:
        words += ["-chardev", "socket,id=root,path=share"]
        words += ["-device", f"vhost-user-fs-{bus},chardev=root,tag=root"]
        modules += ["virtiofs"]
    initrd = guest.make_initramfs(
        context, machine, [*modules, "virtio_console"], "/dev/hvc0", *root
    )
    clock_rate = _clock_rate() if emulated else []
    boot = qemu.booting(machine.quickest, "reboot=t", *guest.QUICKLY, *clock_rate)
    boot += ["-initrd", str(initrd)]
    return _Vm(
        [*words, *arm.options], boot, [machine.vmlinuz, initrd, str(system)], machine.memory_mb
    )


def _takes_direct(folder: Path) -> bool:
    try:
        os.close(os.open(folder / "direct", os.O_WRONLY | os.O_CREAT | os.O_DIRECT))
    except OSError:
        return False
    return True


def _clock_rate() -> list[str]:
    """An emulated guest cannot time its own clock, which is the node's. BogoMIPS are twice that."""
    bogomips = read_fields("/proc/cpuinfo").get("bogomips")
    return [f"tsc_early_khz={500 * float(bogomips):.0f}", "tsc=reliable"] if bogomips else []


def _memory(vm: _Vm, kind: str, *options: str) -> list[str]:
    return ["-object", ",".join([f"memory-backend-{kind},id=ram,size={vm.memory_mb}M", *options])]


def _starting(vm: _Vm, start: str, *, shared: bool) -> list[str]:
    if start == "restore":
        return [*_memory(vm, "ram"), "-incoming", f"exec:cat {qmp.STATE}"]
    if start == "clone":  # The mapping is private: the kernel copies a page that the clone writes.
        monitor = ["-chardev", "pipe,id=qmp,path=qmp", "-mon", "qmp,mode=control"]
        memory = _memory(vm, "file", "mem-path=memory", "share=off")
        return [*memory, "-incoming", "defer", *monitor]
    return [*(_memory(vm, "memfd", "share=on") if shared else _memory(vm, "ram")), *vm.boot]


def _template(context: Context, vm: _Vm, version: str, start: str) -> Path:
    def make(folder: Path) -> None:
        address = context.scratch.short_path() / "qmp"
        (folder / "root").mkdir()
        disks.blank_disk(folder)
        in_file = _memory(vm, "file", "mem-path=memory", "share=on")
        argv = [*vm.words, *(in_file if start == "clone" else _memory(vm, "ram")), *vm.boot]
        argv += ["-qmp", f"unix:{address},server=on,wait=off"]
        with templates.booted(argv, folder) as hypervisor:
            qmp.save(address, with_memory=start == "restore")
            if hypervisor.wait():
                raise ArmError("QEMU failed after it had saved the guest", qmp.FIX)
        (folder / "root").rmdir()
        (folder / disks.WORK_DISK).unlink()

    purpose = [start, [word for word in vm.words if "readonly=on" not in word]]
    sources = [version, Path(vm.words[0]), vm.words, *vm.sources]
    return templates.template(context, purpose, sources, vm.memory_mb, make)
