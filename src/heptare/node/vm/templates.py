"""Booted VMs that are saved for later starts, and the cache that keeps them and the disks."""

from __future__ import annotations

import contextlib
import fcntl
import hashlib
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from heptare.core.errors import ArmError
from heptare.core.messages import say
from heptare.core.programs import complaint, program_env
from heptare.node.context import Context
from heptare.node.system import packs, store
from heptare.node.system.files import read_fields
from heptare.node.system.processes import stop_with_parent
from heptare.node.trial.slot import file_sha256
from heptare.node.vm.guest import ASKING

BOOT_LIMIT_S = 600


def _digest(things: Sequence[object]) -> str:
    texts = (file_sha256(thing) if isinstance(thing, Path) else repr(thing) for thing in things)
    return hashlib.sha256("\0".join(texts).encode(errors="replace")).hexdigest()[:12]


def cached(
    context: Context,
    kind: str,
    purpose: Sequence[object],
    sources: Sequence[object],
    need_bytes: float,
    make: Callable[[Path], None],
) -> Path:
    """A folder that `make` has filled, now or in an earlier run.

    The cache keeps one for each `purpose`, and makes it anew when the `sources` change. A source
    that is a Path counts by its content. An older folder stays while any worker uses it.
    """
    family = f"vm-{kind}-{_digest([os.geteuid(), os.uname().nodename, *purpose])}"
    name = f"{family}-{_digest(sources)}"
    cache = packs.cache_for(name, need_bytes, context.campaign.worker_cache, context.scratch.path)

    def replace_older(partial: Path) -> None:
        kept = f"which is kept in {cache / name}"
        lost = "for this run alone: no cache has room and may be written to (see HEPTARE_CACHE)"
        say(f"Making a VM's {kind}, {lost if cache == context.scratch.path else kept}")
        partial.chmod(0o700)  # It may hold what only this user can read.
        try:
            make(partial)
        except BaseException:
            shutil.rmtree(partial, ignore_errors=True)
            raise
        for older in cache.glob(f"{family}-*"):
            _remove_unless_held(older)

    while not _hold(store.ensure(cache / name, replace_older)):
        pass  # Another worker has removed it just now.
    return cache / name


def _hold(folder: Path) -> bool:
    """Take a shared lock, which lasts until this worker ends."""
    try:
        descriptor = os.open(folder, os.O_RDONLY)
    except FileNotFoundError:
        return False
    with contextlib.suppress(OSError):  # Where there are no locks, nothing is removed either.
        fcntl.flock(descriptor, fcntl.LOCK_SH)
    return folder.is_dir()


def _remove_unless_held(folder: Path) -> None:
    with contextlib.suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            shutil.rmtree(folder, ignore_errors=True)
        finally:
            os.close(descriptor)


def template(
    context: Context,
    purpose: Sequence[object],
    sources: Sequence[object],
    memory_mb: int,
    make: Callable[[Path], None],
) -> Path:
    """A saved guest has seen the CPU, so it is also made anew for another CPU or host kernel."""
    cpu = read_fields("/proc/cpuinfo")
    node = [os.uname().release, *(cpu.get(key) for key in ("model name", "flags", "microcode"))]
    return cached(context, "template", purpose, [*node, *sources], memory_mb << 20, make)


@contextlib.contextmanager
def booted(argv: Sequence[str], folder: Path) -> Iterator[subprocess.Popen[bytes]]:
    """Runs a hypervisor, whose output is the guest's console, until the guest has booted."""
    parent, deadline = os.getpid(), time.monotonic() + BOOT_LIMIT_S
    with (
        tempfile.NamedTemporaryFile("ab", dir=folder) as console,
        subprocess.Popen(
            argv,
            cwd=folder,
            env=program_env(),
            stdin=subprocess.PIPE,
            stdout=console,
            stderr=console,
            start_new_session=True,
            preexec_fn=lambda: stop_with_parent(parent),  # noqa: PLW1509
        ) as hypervisor,
    ):
        try:
            while ASKING not in (said := Path(console.name).read_bytes()):
                if hypervisor.poll() is not None or time.monotonic() > deadline:
                    text = said.decode(errors="replace")
                    cause = complaint(text.partition("Kernel panic")[0] or text) or "it hangs"
                    fix = 'see whether it runs with start = "boot"'
                    raise ArmError(f"its template did not boot: {cause}", fix)
                time.sleep(0.05)
            yield hypervisor
        finally:
            hypervisor.kill()
