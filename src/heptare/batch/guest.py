"""Boots one of a campaign's kernels under QEMU, and runs blocks in it.

The guest sees this machine's files read-only, and can write only to the campaign's folder.
"""

import getpass
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from heptare.batch import shares
from heptare.batch.local import worker_command
from heptare.batch.zipapp import WORKER_FILE
from heptare.core.errors import HeptareError
from heptare.core.messages import say
from heptare.core.programs import complaint, search_path
from heptare.core.records import LOGS_FOLDER, records_of
from heptare.core.spec import Campaign, Kernel
from heptare.node.runtimes import RUNTIMES
from heptare.node.system.files import read_text
from heptare.node.system.processes import stop_with_parent
from heptare.node.vm import qemu
from heptare.node.vm.guest import initramfs
from heptare.node.vm.init import STATUS_FILE
from heptare.plan.migration import IMPORT_GUEST_INIT

PYTHON = os.path.realpath(sys.executable)
ORDINARY_ID = 1000
AS_ORDINARY_USER = ["unshare", f"--map-user={ORDINARY_ID}", f"--map-group={ORDINARY_ID}"]
# By what the console or QEMU has said.
FIXES = {
    "cannot set up guest memory": "lower the guest's memory_mb",
    r"(?i)out of memory|deadlocked on memory|initramfs unpacking failed": (
        "raise the guest's memory_mb"
    ),
    "cannot set up /new": "use a kernel that has overlayfs",
    "cannot set up the host's files": "use a kernel that has 9p or virtiofs",
    r"cannot set up /\S+\.ko": "use a kernel that may load its own modules with these parameters",
    r"(?i)failed to initialize kvm": "let this user use /dev/kvm, or set emulated = true",
}
START = f"""import sys
sys.path.insert(0, sys.argv[1])
{IMPORT_GUEST_INIT}
init.main(sys.argv[2])"""


def _account() -> tuple[list[str], dict[str, object]]:
    """Jobs are never root, so for root QEMU runs where root's files are an ordinary user's."""
    if os.geteuid():
        return [], {"user": getpass.getuser(), "uid": os.geteuid(), "gid": os.getegid()}
    if subprocess.run([*AS_ORDINARY_USER, "true"], capture_output=True, check=False).returncode:
        raise HeptareError("root's guests need a user namespace", "run this as an ordinary user")
    return AS_ORDINARY_USER, {"user": "heptare", "uid": ORDINARY_ID, "gid": ORDINARY_ID}


def _needs_dockerd(campaign: Campaign) -> bool:
    used = {name for arm in campaign.arms for name in (arm.runtime, arm.engine)}
    return any(runtime.needs_dockerd for name, runtime in RUNTIMES.items() if name in used)


def _initramfs(image: Path, folder: Path, order: dict[str, object]) -> bytes:
    """The stopwatch is the first process, and becomes Python."""
    words = [PYTHON, "-I", "-S", "-X", "utf8", "-c", START, str(folder / WORKER_FILE)]
    modules = {path.name: path.read_bytes() for path in image.glob("*.ko")}
    return initramfs([*words, json.dumps(order)], modules)


def run_in_guest(
    folder: Path, campaign: Campaign, kernel: Kernel, assignment: Path, *, skip_unavailable: bool
) -> int:
    """The worker's exit status."""
    guest = campaign.guest
    assert guest and guest.cpus and guest.memory_mb
    folder, image = folder.resolve(), Path(kernel.image)
    prefix, order = _account()
    worker = worker_command(folder, assignment.resolve(), skip_unavailable=skip_unavailable)
    order |= {"folder": str(folder), "kernel": kernel.name, "worker": [PYTHON, *worker]}
    order |= {"host": os.uname().nodename, "path": search_path(), "sharing": guest.sharing}
    order["dockerd"] = _needs_dockerd(campaign)
    log = folder / LOGS_FOLDER / f"guest-{time.time_ns() // 10**6}.log"
    log.parent.mkdir(exist_ok=True)
    (folder / STATUS_FILE).unlink(missing_ok=True)
    settings = [setting for setting in kernel.settings if setting.is_for("x86_64")]
    parameters = [s.label for s in settings if s.wanted and s.kind == "boot"]
    folders = {"host": Path("/"), shares.WRITABLE: folder}
    with (
        tempfile.TemporaryFile() as initrd,
        shares.served(guest, folders, prefix) as shared,
    ):
        initrd.write(_initramfs(image, folder, order))
        initrd.flush()
        argv = [
            *prefix,
            *qemu.hardware(
                qemu.program(), "q35", guest.cpus, guest.memory_mb, emulated=guest.emulated
            ),
            *qemu.booting(image / "vmlinuz", *parameters),
            *("-initrd", f"/proc/self/fd/{initrd.fileno()}"),
            *shared,
            *("-chardev", f"file,id=log,path={qemu.escaped(log)}", "-serial", "chardev:log"),
            *("-serial", "stdio"),
        ]
        said = _relay(argv, initrd.fileno())
    if status := read_text(folder / STATUS_FILE):
        return int(status) if int(status) >= 0 else 1
    console = read_text(log)
    cause = complaint(said or console.partition("Kernel panic")[0] or console) or "it said nothing"
    if said:
        with log.open("a", encoding="utf-8") as file:
            file.write(said)
    fixes = [fix for pattern, fix in FIXES.items() if re.search(pattern, f"{said}\n{console}")]
    fix = "; ".join([*fixes[:1], f"see {_kept(log, folder)}"])
    say(f'error: the guest with the kernel "{kernel.name}" ended early: {cause}\n  fix: {fix}')
    return 1


def _kept(log: Path, folder: Path) -> Path:
    """A campaign that has measured nothing is removed, so its log gets a copy outside it."""
    if any(records_of(folder, "trial")):
        return log
    beside = folder.parent if os.access(folder.parent, os.W_OK) else None
    descriptor, path = tempfile.mkstemp(".log", f"{folder.name}-boot-", beside)
    with open(descriptor, "w", encoding="utf-8") as copy:
        copy.write(f"{read_text(log)}\n")
    return Path(path)


def _relay(argv: list[str], descriptor: int) -> str:
    """Shows the worker's progress until QEMU ends, and returns what QEMU itself said."""
    parent = os.getpid()
    with (
        tempfile.TemporaryFile() as errors,
        subprocess.Popen(
            argv,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=errors,
            pass_fds=[descriptor],
            start_new_session=True,
            preexec_fn=lambda: stop_with_parent(parent),  # noqa: PLW1509
        ) as guest,
    ):
        try:
            for line in guest.stdout or ():
                say(line.decode(errors="replace").rstrip())
            failed = guest.wait()
        finally:
            guest.kill()
        errors.seek(0)
        return errors.read().decode(errors="replace") if failed else ""
