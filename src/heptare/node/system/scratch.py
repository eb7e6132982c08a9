"""A worker's folder on the node, and the removal of all that workers leave behind.

Folders, containers and images are named `heptare-CAMPAIGN-WORKER`. While a worker lives it holds
an abstract socket of that name, so others can tell its things from a dead worker's leftovers.
"""

from __future__ import annotations

import contextlib
import ctypes
import functools
import json
import os
import re
import socket
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from heptare.core.errors import ArmError, HeptareError
from heptare.core.messages import say
from heptare.core.programs import call
from heptare.node.system import processes
from heptare.node.system.files import file_system_of
from heptare.node.system.network_folders import network_file_system
from heptare.node.system.removal import Remover, remove_folder

OWNER = re.compile(r"heptare-[0-9a-f]{8}-[0-9a-f]{6}")
SWEEPS_FILE = "sweeps.json"
REMOVERS_FILE = "removers.json"
TRIAL_FOLDER = "trial-"  # how the name of one begins
SHORT_PATH = 35  # podman refuses a run folder of over 50 characters


@dataclass(frozen=True)
class Sweep:
    """How to find a runtime's containers or images, and the command that removes them by name."""

    find: list[str]
    remove: list[str]
    env: dict[str, str]
    last: bool = False  # only when the worker is done, as for images
    singly: bool = False  # `remove` takes one name at a time


class Scratch:
    def __init__(self, campaign_id: str, wanted: str | None) -> None:
        self.campaign_id = campaign_id
        self.name = f"heptare-{campaign_id}-{os.urandom(3).hex()}"
        self.sweeps: list[Sweep] = []
        self.removers: list[Remover] = []
        self._alive = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self._alive.bind(f"\0{self.name}")
        self.path = self._make([Path(wanted)]) if wanted else self._make_on_node()
        self._short = self.path

    def _make_on_node(self) -> Path:
        """sbatch passes the login node's TMPDIR on, and there the trials would time a network."""
        places = _usual_places()
        # A look into a folder lets autofs mount it.
        remote = {p: network_file_system(p) for p in places if os.path.isdir(f"{p}/.")}
        path = self._make([place for place in places if not remote.get(place)])
        if kind := remote.get(places[0]):
            say(f"{places[0]} is on {kind}, so the trials work in {path.parent}")
        return path

    def _make(self, places: list[Path]) -> Path:
        for place in places:
            with contextlib.suppress(OSError):
                if not os.statvfs(place).f_flag & os.ST_NOEXEC:
                    (place / self.name).mkdir(0o700)
                    return (place / self.name).resolve()
        raise HeptareError(
            "no scratch folder exists that is writable and allows programs to run; tried "
            + ", ".join(map(str, places)),
            'name one on a local disk, with scratch = "/path" in the plan or with TMPDIR',
        )

    @functools.cached_property
    def in_memory(self) -> bool:
        return file_system_of(self.path) in ("tmpfs", "ramfs")

    def short_path(self) -> Path:
        """A folder whose path is plain, and leaves room for the names of sockets."""
        if len(str(self._short)) > SHORT_PATH or not is_plain(self._short):
            self._short = self._make([Path("/tmp"), Path("/var/tmp"), Path("/dev/shm")])
        return self._short

    def remember(self, sweep: Sweep) -> None:
        """Call this before making what it sweeps. It is on disk in case this worker is killed."""
        if sweep not in self.sweeps:
            self.sweeps.append(sweep)
            (self.path / SWEEPS_FILE).write_text(json.dumps([asdict(s) for s in self.sweeps]))

    def remember_remover(self, remover: Remover) -> None:
        """Call this for an arm whose workload may run as another user. It is kept on disk too."""
        if remover not in self.removers:
            self.removers.append(remover)
            (self.path / REMOVERS_FILE).write_text(json.dumps([asdict(r) for r in self.removers]))

    def sweep(self, *, last: bool = False) -> None:
        """Remove the containers, or with `last` the images."""
        _sweep([sweep for sweep in self.sweeps if sweep.last == last], self.name)

    def flush(self) -> None:
        """Write fresh images to disk now, or the kernel would do so during the first trials."""
        folder = os.open(self.path, os.O_RDONLY)
        ctypes.CDLL(None).syncfs(folder)
        os.close(folder)

    def clean_up(self) -> None:
        with processes.uninterrupted():
            self.sweep()
            if any(self.path.glob(f"{TRIAL_FOLDER}*")):
                processes.end_orphans()
                _remove_trials(self.path, self.removers)
            self.sweep(last=True)
            processes.end_orphans()
            for folder in {self.path, self._short}:
                remove_folder(folder)
            self._alive.close()


def is_plain(path: Path) -> bool:
    """Whether it can stand in a mount's options as it is."""
    return re.fullmatch(r"[\w./-]+", str(path), re.ASCII) is not None


def _usual_places() -> list[Path]:
    names = [os.environ.get("TMPDIR"), "/tmp", "/var/tmp", "/dev/shm"]
    return [Path(name) for name in names if name]


def _of_living_worker(name: str) -> bool:
    owner = OWNER.search(name)
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as caller:
        return owner is not None and caller.connect_ex(f"\0{owner[0]}") == 0


def _sweep(sweeps: list[Sweep], own_name: str) -> None:
    for sweep in sweeps:
        for tries_left in (2, 1, 0):  # A daemon may be removing the same container.
            try:
                names = call(sweep.find, sweep.env, "").split()
                stale = [n for n in names if own_name in n or not _of_living_worker(n)]
                if sweep.singly:
                    for name in stale:
                        call([*sweep.remove, name], sweep.env, "")
                elif stale:
                    call([*sweep.remove, *stale], sweep.env, "")
                break
            except ArmError as error:
                if not tries_left:
                    say(f"warning: could not clean up: {error.cause}")


def remove_leftovers(campaign_id: str, wanted: str | None) -> None:
    """Remove what this user's dead workers of a campaign have left on this node."""
    folders = {
        folder.parent.resolve() / folder.name
        for place in ([Path(wanted)] if wanted else []) + _usual_places()
        for folder in place.glob(f"heptare-{campaign_id}-*")
        if OWNER.fullmatch(folder.name)
        and not _of_living_worker(folder.name)
        and not folder.is_symlink()
        and folder.stat().st_uid == os.geteuid()
    }
    for folder in folders:
        sweeps = [Sweep(**sweep) for sweep in _saved(folder / SWEEPS_FILE)]
        removers = [Remover(**remover) for remover in _saved(folder / REMOVERS_FILE)]
        _sweep([sweep for sweep in sweeps if not sweep.last], folder.name)
        _remove_trials(folder, removers)
        _sweep([sweep for sweep in sweeps if sweep.last], folder.name)
    for folder in folders:
        remove_folder(folder)


def _saved(path: Path) -> list[dict[str, Any]]:
    try:
        return list(json.loads(path.read_text()))
    except (OSError, ValueError):
        return []


def _remove_trials(scratch: Path, removers: list[Remover]) -> None:
    """This comes before the images go, since a remover may need one."""
    for folder in list(scratch.glob(f"{TRIAL_FOLDER}*")):
        remove_folder(folder, removers)
