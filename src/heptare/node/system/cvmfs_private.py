"""Mounts a repository with an empty cache of its own. The node's cache is never touched."""

from __future__ import annotations

import contextlib
import os
import re
import shlex
import shutil
import signal
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from heptare.core.errors import ArmError, HeptareError
from heptare.core.programs import call, program_env, search_path
from heptare.node.system.files import read_text, stat_fields
from heptare.node.system.processes import uninterrupted
from heptare.node.system.removal import remove_folder

INSTALL = 'install the CVMFS client, or set cache = "warm"'
CHECK_SETUP = "check the node's servers, proxies and keys with `cvmfs_config chksetup`"
ALLOW_FUSE = 'let this user open /dev/fuse and run fusermount3, or set cache = "warm"'
MOUNT_LIMIT_S = 300
CLIENT_GRACE_S = 5  # for it to end by itself, once it is unmounted
# These lead to the node's own cache, sockets, logs and monitoring, or are for a system service.
# All others are kept, since a site's links, such as SITECONF/local, may use any variable.
NODES_OWN = re.compile(
    r"CVMFS_(CACHE_(?!REFCOUNT$|SYMLINKS$)\w+|\w+_CACHE(?<!STREAMING_CACHE)|SERVER_CACHE_MODE"
    r"|WORKSPACE|RELOAD_SOCKETS|(NFS|TALK|TELEMETRY|INFLUX)_\w+|USYSLOG|DEBUGLOG|TRACEFILE"
    r"|SUID|SYSTEMD_NOKILL|OOM_SCORE_ADJ|CPU_AFFINITY)"
)


def parse_settings(text: str) -> dict[str, str]:
    """The client quotes a value that has any but the plainest characters, as each list does."""
    found = {}
    for key, value in re.findall(r"(?m)^(\w+)=(.*)    # from .*$", text):
        found[key] = value[1:-1].replace("\\'", "'") if value.startswith("'") else value
    return found


def settings(repository: str) -> dict[str, str]:
    """`cvmfs_config showconfig` makes the same call, but shows only the names with CVMFS_."""
    if not shutil.which("cvmfs2", path=search_path()):
        raise HeptareError("a cold cache needs cvmfs2, which is not installed", INSTALL)
    try:
        shown = call(["cvmfs2", "-o", "parse", repository, "/"], program_env(), "")
    except ArmError as error:
        cause = f"cannot read the settings of {repository}: {error.cause}"
        raise HeptareError(cause, CHECK_SETUP) from error
    found = parse_settings(shown)
    if not found.get("CVMFS_SERVER_URL"):
        raise HeptareError(f"the CVMFS client knows no server for {repository}", CHECK_SETUP)
    return {key: value for key, value in found.items() if not NODES_OWN.fullmatch(key)}


def try_mount(repository: str) -> None:
    """Raise what a campaign with a cold cache would."""
    given = settings(repository)
    with tempfile.TemporaryDirectory() as folder, mounted(Path(folder, repository), given):
        pass


@contextlib.contextmanager
def mounted(point: Path, given: dict[str, str]) -> Iterator[None]:
    cache = Path(f"{point}.cache")
    for folder in (point, cache):
        folder.mkdir(parents=True, exist_ok=True)
    try:
        _mount(point, cache, given)
        yield
    finally:
        with uninterrupted():
            clients = _clients_of(point)
            _unmount(point)
            _await_end(clients)
            remove_folder(cache)


def _mount(point: Path, cache: Path, given: dict[str, str]) -> None:
    # The client splits its options at commas and colons, and its values at spaces. It is started
    # in the cache, so that no path has to stand in either.
    private = {"CVMFS_CACHE_BASE": ".", "CVMFS_RELOAD_SOCKETS": ".", "CVMFS_SHARED_CACHE": "no"}
    lines = [f"{key}={shlex.quote(value)}\n" for key, value in {**given, **private}.items()]
    (cache / "settings").write_text("".join(lines))
    options = "config=settings,allow_other" if _may_allow_others() else "config=settings"
    argv = ["env", "-C", str(cache), "cvmfs2", "-o", options, point.name, str(point)]
    try:
        call(argv, program_env(), "", MOUNT_LIMIT_S)
    except ArmError as error:
        cause = f"cannot mount {point.name} privately: {error.cause.removeprefix('env: ')}"
        raise HeptareError(cause, CHECK_SETUP if _may_use_fuse() else ALLOW_FUSE) from error


def _may_allow_others() -> bool:
    """Without that option, Docker's daemon and a setuid Apptainer cannot enter the mount."""
    allowed = re.search(r"(?m)^\s*user_allow_other", read_text("/etc/fuse.conf"))
    return os.geteuid() == 0 or allowed is not None


def _may_use_fuse() -> bool:
    helpers = (shutil.which(name, path=search_path()) for name in ("fusermount3", "fusermount"))
    return os.access("/dev/fuse", os.R_OK | os.W_OK) and (os.geteuid() == 0 or any(helpers))


def _clients_of(point: Path) -> list[int]:
    """The client, its watchdog, and the ended forks of theirs that this process has adopted."""
    ending = os.fsencode(f"\0{point.name}\0{point}\0")
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if (process / "comm").read_bytes() != b"cvmfs2\n":
                continue
            adopted = stat_fields(process.name)[:2] == ["Z", str(os.getpid())]
            if adopted or (process / "cmdline").read_bytes().endswith(ending):
                found.append(int(process.name))
    return found


def _unmount(point: Path) -> None:
    for argv in (["fusermount3", "-uz"], ["fusermount", "-uz"], ["umount", "-l"]):
        with contextlib.suppress(ArmError):
            call([*argv, str(point)], program_env(), "")
            break
    # This also unmounts the copies in namespaces that were made meanwhile, such as podman's.
    with contextlib.suppress(OSError):
        point.rmdir()


def _await_end(clients: list[int]) -> None:
    """Otherwise they would run into the next trial, and stay as zombies of the worker."""
    kill_at = time.monotonic() + CLIENT_GRACE_S
    for pid in clients:
        while _is_running(pid) and time.monotonic() < kill_at:
            time.sleep(0.01)
        with contextlib.suppress(OSError):
            if _is_running(pid):
                os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)


def _is_running(pid: int) -> bool:
    return stat_fields(str(pid))[:1] not in ([], ["Z"])
