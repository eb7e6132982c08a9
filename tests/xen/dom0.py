"""Debian's Xen and a dom0 in an emulator. It sees this machine's files, and has no network."""

import contextlib
import gzip
import json
import os
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from heptare.node.system import store
from heptare.node.system.processes import stop_with_parent
from heptare.node.vm import qemu
from heptare.node.vm.guest import initramfs
from heptare.software import guest_kernel
from support.services import output_of
from support.site import wait_until

# A module comes after those that it needs.
MODULES = ("xen-privcmd", "xenfs", "xen-evtchn", "xen-gntdev", "xen-blkback", "loop")
XEN = "console=com1 dom0_mem=2048M,max:2048M xpti=0 spec-ctrl=no bootscrub=off"
LINUX = "console=hvc0 quiet panic=-1 rodata=off mitigations=off cryptomgr.notests"
LIMIT_S = 1500
PYTHON = os.path.realpath(sys.executable)


def _needed_by(*packages):
    return re.findall(r"Depends: (\w\S+)", output_of("apt-cache", "depends", *packages))


def _unpack(folder):
    """Installing them would change this machine's boot loader."""
    xen = _needed_by("--recurse", "--important", "xen-system-amd64")
    xen = [name for name in xen if re.match("(lib)?xen|libyajl|libnl-", name)]
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        for place, packages in (("xen", xen), ("linux", _needed_by("linux-image-amd64"))):
            output_of("env", "-C", scratch, "apt-get", "download", *set(packages))
            for package in Path(scratch).glob("*.deb"):
                output_of("dpkg-deb", "-x", package, folder / place)
                package.unlink()
    [packed] = folder.glob("xen/boot/xen-*.gz")
    (folder / "hypervisor").write_bytes(gzip.decompress(packed.read_bytes()))


@dataclass(frozen=True)
class Dom0:
    shared: Path  # the one folder in which its writes last
    vmlinuz: Path
    emulator: subprocess.Popen

    def run(self, *argv, status=0):
        """As root. Returns all that the command said."""
        answer = self.shared / "answer"
        env = {
            "PATH": "/usr/sbin:/usr/bin",
            "TMPDIR": "/run/scratch",
            "HEPTARE_CACHE": "/run/cache",
        }
        asked = {"args": [*map(str, argv)], "env": env}
        (self.shared / "request.new").write_text(json.dumps(asked))
        (self.shared / "request.new").rename(self.shared / "request")
        wait_until(lambda: answer.exists() or self.emulator.poll() is not None, LIMIT_S)
        assert answer.exists(), (self.shared / "console").read_text(errors="replace")
        ended, said = int(answer.read_text()), (self.shared / "said").read_text()
        answer.unlink()
        assert ended == status, said
        return said

    def leftovers(self):
        """The domains beside dom0, and the files that are still attached as disks."""
        return self.run("sh", "-ec", "xl list; losetup --all").splitlines()[2:]


@contextlib.contextmanager
def booted(shared):
    cache = store.chosen_prefix(None)
    tree = store.ensure(cache / "xen-for-tests", _unpack)
    [vmlinuz] = tree.glob("linux/boot/vmlinuz-*")
    kernel = guest_kernel.provide(str(vmlinuz), cache)
    modules = {path.name: path.read_bytes() for path in kernel.glob("*.ko")}
    for number, name in enumerate(MODULES, 50):
        modules[f"{number}-{name}.ko"] = next(tree.rglob(f"{name}.ko")).read_bytes()
    init = [PYTHON, "-I", "-S", Path(__file__).with_name("dom0_init.py")]
    (shared / "initrd").write_bytes(initramfs([*init, tree / "xen", shared], modules))
    argv = qemu.hardware(qemu.program(), "q35", 1, 4096, emulated=True)
    argv += ["-kernel", tree / "hypervisor", "-append", XEN, "-serial", "stdio"]
    argv += ["-initrd", f"{qemu.escaped(kernel / 'vmlinux')} {LINUX},initrd"]
    for tag, folder in (("host", "/,readonly=on"), ("shared", qemu.escaped(shared))):
        options = f"mount_tag={tag},security_model=none,multidevs=remap"
        argv += ["-virtfs", f"local,path={folder},{options}"]
    parent = os.getpid()
    with (
        (shared / "console").open("w") as console,
        subprocess.Popen(
            argv,
            cwd=shared,
            stdin=subprocess.DEVNULL,
            stdout=console,
            stderr=console,
            preexec_fn=lambda: stop_with_parent(parent),  # noqa: PLW1509
        ) as emulator,
    ):
        try:
            yield Dom0(shared, vmlinuz, emulator)
        finally:
            emulator.kill()
