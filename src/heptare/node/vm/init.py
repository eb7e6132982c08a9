"""A guest's init, once the host's files are its root: sets the system up and runs the worker.

Progress goes to the second serial port, since the first has the kernel's messages.
"""

from __future__ import annotations

import contextlib
import ctypes
import json
import os
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from heptare.core.errors import HeptareError
from heptare.core.messages import say
from heptare.core.programs import SYSTEM_PATH, call
from heptare.core.spec import Campaign, Kernel, read_campaign

STATUS_FILE = "jobs/guest.status"
SCRATCH = "/run/scratch"
FILE_SYSTEMS = {
    "/proc": "proc",
    "/sys": "sysfs",
    "/dev": "devtmpfs",
    "/dev/pts": "devpts",
    "/dev/shm": "tmpfs",
    "/run": "tmpfs",
    SCRATCH: "tmpfs",
    "/sys/fs/cgroup": "cgroup2",
    "/sys/kernel/security": "securityfs",
}
SHARING = {"9p": "trans=virtio,version=9p2000.L", "virtiofs": ""}
RESTART = 0x01234567  # A restart ends QEMU, and needs no ACPI.
DOCKER_START_S = 300
CONTAINERD_SOCKET = "/run/containerd/containerd.sock"
ENV = {"PATH": SYSTEM_PATH}

libc = ctypes.CDLL(None, use_errno=True)


def main(argument: str) -> None:
    order: dict[str, Any] = json.loads(argument)
    folder = Path(order["folder"])
    for point, kind in FILE_SYSTEMS.items():
        _mount(kind, point, kind, may_fail=kind == "securityfs")
    _mount("campaign", str(folder), order["sharing"], SHARING[order["sharing"]])
    port = os.open("/dev/ttyS1", os.O_WRONLY | os.O_NOCTTY)
    try:
        campaign = read_campaign(folder)
        _set_up(campaign, campaign.kernel(order["kernel"]), order)
        user = {"user": order["uid"], "group": order["gid"], "extra_groups": []}
        env = {"PATH": order["path"], "HOME": SCRATCH, "TMPDIR": SCRATCH, "USER": order["user"]}
        # Through a pipe, so that the worker does not take the port for a terminal.
        worker = subprocess.Popen(order["worker"], env=env, stderr=subprocess.PIPE, **user)
        for line in worker.stderr or ():
            os.write(port, line)
        status = worker.wait()
    except HeptareError as error:
        os.write(port, f"error: {error}\n".encode())
        status = error.exit_status
    os.setegid(order["gid"])
    os.seteuid(order["uid"])
    (folder / STATUS_FILE).write_text(str(status))
    os.seteuid(0)
    libc.tcdrain(port)
    libc.reboot(RESTART)


def _mount(
    source: str, point: str, kind: str, options: str = "", *, may_fail: bool = False
) -> None:
    with contextlib.suppress(OSError):
        os.makedirs(point, exist_ok=True)
    words = map(os.fsencode, (source, point, kind))
    if libc.mount(*words, ctypes.c_ulong(0), options.encode()) and not may_fail:
        sys.exit(f"error: the guest cannot mount {point}: {os.strerror(ctypes.get_errno())}")


def _set_up(campaign: Campaign, kernel: Kernel, order: dict[str, Any]) -> None:
    socket.sethostname(order["host"])
    for name, number in (("stdin", "/0"), ("stdout", "/1"), ("stderr", "/2"), ("fd", "")):
        os.symlink(f"/proc/self/fd{number}", f"/dev/{name}")
    with contextlib.suppress(OSError):
        os.chmod("/dev/fuse", 0o666)  # as udev would
    # The host's account may be in LDAP, and its subordinate IDs need programs that are setuid.
    accounts = [("root", 0, 0), (order["user"], order["uid"], order["gid"])]
    files = {
        "/etc/passwd": "".join(f"{n}:x:{u}:{g}::{SCRATCH}:/bin/sh\n" for n, u, g in accounts),
        "/etc/group": "".join(f"{name}:x:{gid}:\n" for name, _, gid in accounts),
        "/etc/subuid": "",
        "/etc/subgid": "",
    }
    for path, text in files.items():
        Path(f"{path}.new").write_text(text)
        os.replace(f"{path}.new", path)
    if os.path.exists(config := f"{kernel.image}/config"):
        os.makedirs("/boot", exist_ok=True)
        shutil.copyfile(config, f"/boot/config-{kernel.release}")
    if campaign.scratch:
        _mount("tmpfs", campaign.scratch, "tmpfs")
    confinements = [arm.confinement for arm in campaign.arms if arm.confinement]
    for apparmor_profile in {confinement.apparmor_text for confinement in confinements} - {""}:
        Path("/run/profile").write_text(apparmor_profile)
        argv = [shutil.which("apparmor_parser", path=SYSTEM_PATH) or "apparmor_parser", "-rK"]
        call([*argv, "/run/profile"], ENV, "install the package apparmor; check the profile", 600)
    for setting in kernel.settings:
        if setting.wanted and setting.kind == "sysctl":
            with contextlib.suppress(OSError):  # The worker's check then names it.
                Path("/proc/sys", setting.name.replace(".", "/")).write_text(setting.value)
    if order["dockerd"]:
        _start_docker(order["user"])


def _start_docker(group: str) -> None:
    """If the daemon does not start, the arm says that no daemon answers."""
    if not (program := shutil.which("dockerd", path=SYSTEM_PATH)):
        return
    say("Starting Docker in the guest")
    _mount("tmpfs", "/etc/docker", "tmpfs")  # The host's has a key that only root can read.
    options = ["--data-root=/run/docker-data", f"--group={group}"]
    options += ["--iptables=false", "--ip6tables=false", "--bridge=none", "--log-level=warn"]
    daemon = subprocess.Popen([program, *options, *_start_containerd()], env=ENV)
    deadline = time.monotonic() + DOCKER_START_S
    while daemon.poll() is None and time.monotonic() < deadline:
        with contextlib.suppress(HeptareError):
            call(["docker", "version"], ENV, "", DOCKER_START_S)
            return
        time.sleep(1)


def _start_containerd() -> list[str]:
    """Return dockerd's option for it. dockerd gives its own 15 s, too little for a slow guest."""
    if not (program := shutil.which("containerd", path=SYSTEM_PATH)):
        return []
    config = Path("/run/containerd.toml")
    config.write_text('version = 2\ndisabled_plugins = ["io.containerd.grpc.v1.cri"]\n')
    options = [f"--config={config}", "--root=/run/containerd-data", "--log-level=warn"]
    daemon = subprocess.Popen([program, *options], env=ENV)
    deadline = time.monotonic() + DOCKER_START_S
    while daemon.poll() is None and time.monotonic() < deadline:
        if os.path.exists(CONTAINERD_SOCKET):
            return [f"--containerd={CONTAINERD_SOCKET}"]
        time.sleep(1)
    return []
