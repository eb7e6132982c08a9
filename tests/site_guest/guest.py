"""Boots the site's disk, and runs commands in it through ssh. The guest can reach nothing else."""

import contextlib
import functools
import os
import shlex
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from heptare.node.system.processes import stop_with_parent
from heptare.node.vm import qemu
from slurm_cluster import free_ports
from support.site import wait_until

CPUS = 2
MEMORY_MB = 4096
# It has what numpy needs. As an AMD it needs no page-table isolation, which is slow to emulate.
EMULATED_CPU = "qemu64,vendor=AuthenticAMD,+ssse3,+sse4.1,+sse4.2,+popcnt"
IS_EMULATED = not os.environ.get("HEPTARE_TEST_KVM")
BOOT_S = 900
COMMAND_S = 1800
USER = "grid001"  # It has no subuid range.
USER_WITH_SUBUIDS = "grid002"


@dataclass(frozen=True)
class Guest:
    key: Path
    port: int
    folder: Path  # It holds the console's log and ssh's sockets.

    def ssh(self, user):
        options = {
            "BatchMode": "yes",
            "IdentitiesOnly": "yes",
            "StrictHostKeyChecking": "no",
            "UserKnownHostsFile": "/dev/null",
            "LogLevel": "ERROR",
            "ConnectTimeout": 60,
            "ServerAliveInterval": 30,
            "ControlMaster": "auto",
            "ControlPath": f"{self.folder}/%r",
            "ControlPersist": 600,
        }
        words = [f"-o{name}={value}" for name, value in options.items()]
        return ["ssh", "-F", "none", "-i", self.key, f"-p{self.port}", *words, f"{user}@127.0.0.1"]

    def attempt(self, script, user="root", given=""):
        """Run a shell script, which stops at its first failure, in the user's home."""
        argv = [*self.ssh(user), shlex.join(["bash", "-ec", script])]
        options = {"capture_output": True, "text": True, "timeout": COMMAND_S}
        return subprocess.run(argv, input=given, check=False, **options)

    def run(self, script, user="root", given="", status=0):
        """Return the script's standard output."""
        done = self.attempt(script, user, given)
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout

    def write(self, path, text, user="root"):
        self.run(f"cat >{shlex.quote(str(path))}", user, given=text)

    def copy_in(self, source, folder):
        """Copy a file or a folder of this machine into a folder of the guest, as root's."""
        source, folder = Path(source), shlex.quote(str(folder))
        pack = ["tar", "-c", "--exclude=__pycache__", "-C", source.parent, source.name]
        unpack = f"mkdir -p {folder} && tar -x --no-same-owner -C {folder}"
        with subprocess.Popen(pack, stdout=subprocess.PIPE) as packing:
            subprocess.run([*self.ssh("root"), unpack], stdin=packing.stdout, check=True)
        assert packing.returncode == 0

    def wait_for(self, script, user="root", limit_s=BOOT_S):
        """Run the script again and again until it succeeds, also across a reboot."""
        wait_until(lambda: self.attempt(f"sleep 2; {script}", user).returncode == 0, limit_s)

    def await_services(self):
        self.wait_for("systemctl is-system-running --wait | grep -qx 'running\\|degraded'")

    def await_schedulers(self):
        self.wait_for("sinfo -h -p grid -o %T | grep -qx idle")
        self.wait_for("condor_status -af Name | grep -q slot")

    def power_off(self):
        self.attempt("systemctl poweroff")
        wait_until(lambda: "reboot: Power down" in self.console(), BOOT_S)

    def console(self):
        return (self.folder / "console").read_text(errors="replace")


def _accelerator():
    """/dev/kvm may open and yet boot nothing, so KVM is used only where it is asked for."""
    if IS_EMULATED:
        return ["-accel", "tcg", "-cpu", EMULATED_CPU]
    return ["-accel", "kvm", "-cpu", "host"]


@contextlib.contextmanager
def booted(site, *, keep_changes=False):
    """`site` is a folder with a disk and its key. What the guest writes outlasts its reboots."""
    (port,) = free_ports(1)
    disk = f"file={qemu.escaped(site / 'disk')},format=raw,if=virtio,cache=unsafe"
    network = f"user,model=virtio,restrict=on,ipv6=off,hostfwd=tcp:127.0.0.1:{port}-10.0.2.15:22"
    argv = [qemu.program(), "-nodefaults", "-no-user-config", "-display", "none", *_accelerator()]
    argv += ["-machine", "q35", "-smp", str(CPUS), "-m", str(MEMORY_MB), "-serial", "stdio"]
    argv += ["-drive", disk, "-nic", network, "-device", "virtio-rng-pci"]
    if not keep_changes:
        argv.append("-snapshot")
    with (
        tempfile.TemporaryDirectory(prefix="ht-site-") as folder,
        Path(folder, "console").open("w") as console,
        subprocess.Popen(
            argv,
            stdin=subprocess.DEVNULL,
            stdout=console,
            stderr=console,
            preexec_fn=functools.partial(stop_with_parent, os.getpid()),  # noqa: PLW1509
        ) as emulator,
    ):
        guest = Guest(site / "key", port, Path(folder))
        try:
            guest.await_services()
            yield guest
        finally:
            print(guest.console()[-3000:])  # pytest shows this if a test has failed.
            emulator.terminate()
