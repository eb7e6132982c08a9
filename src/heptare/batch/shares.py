"""Shows a guest this machine's folders: through QEMU's own 9p, or through virtiofsd as on EL9."""

import contextlib
import os
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from heptare.core.spec import Guest
from heptare.node.system.processes import stop_with_parent
from heptare.node.vm import qemu

WRITABLE = "campaign"  # This is the tag of the only share that a guest may write to.


@contextlib.contextmanager
def served(guest: Guest, folders: dict[str, Path], prefix: list[str]) -> Iterator[list[str]]:
    """QEMU's options for these folders, by their tags. A server is started behind `prefix`."""
    if guest.sharing == "9p":
        yield [word for tag, folder in folders.items() for word in _over_9p(tag, folder)]
        return
    memory = f"memory-backend-memfd,id=ram,size={guest.memory_mb}M,share=on"
    options = ["-object", memory, "-numa", "node,memdev=ram"]
    with contextlib.ExitStack() as stack:
        sockets = stack.enter_context(tempfile.TemporaryDirectory(prefix="heptare-", dir="/tmp"))
        for tag, folder in folders.items():
            server = stack.enter_context(
                _server(prefix, folder, f"{sockets}/{tag}", writable=tag == WRITABLE)
            )
            stack.callback(server.kill)
            options += ["-chardev", f"socket,id={tag},path={sockets}/{tag}"]
            options += ["-device", f"vhost-user-fs-pci,chardev={tag},tag={tag}"]
        yield options


def _over_9p(tag: str, folder: Path) -> list[str]:
    options = f"mount_tag={tag},security_model=none,multidevs=remap"
    if tag != WRITABLE:
        options += ",readonly=on"
    return ["-virtfs", f"local,path={qemu.escaped(folder)},{options}"]


def _server(
    prefix: list[str], folder: Path, address: str, *, writable: bool
) -> subprocess.Popen[bytes]:
    """Its socket listens before it starts, so QEMU need not wait for it."""
    options = qemu.virtiofsd_options() if writable else qemu.virtiofsd_options("--readonly")
    parent = os.getpid()
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(address)
        listener.listen()
        argv = [*prefix, qemu.virtiofsd(), f"--fd={listener.fileno()}", f"--shared-dir={folder}"]
        argv += ["--cache=auto" if writable else "--cache=always"]
        return subprocess.Popen(
            [*argv, *options],
            stdin=subprocess.DEVNULL,
            pass_fds=[listener.fileno()],
            start_new_session=True,
            preexec_fn=lambda: stop_with_parent(parent),  # noqa: PLW1509
        )
