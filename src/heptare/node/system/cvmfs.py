"""Keeps a campaign's CVMFS repositories mounted, and counts what each trial downloads."""

from __future__ import annotations

import contextlib
import errno
import os
from collections.abc import Callable, Iterator
from pathlib import Path

from heptare.core.errors import ArmError, HeptareError
from heptare.core.record_types import Repository
from heptare.core.spec import Campaign
from heptare.node.system import cvmfs_private

Usage = dict[str, Repository]  # by name


def repositories_in(paths: list[str], top: str) -> list[str]:
    inside = (Path(path).relative_to(top) for path in paths if Path(path).is_relative_to(top))
    return [path.parts[0] for path in inside if path.parts]


def attribute(mount: Path, name: str) -> int | None:
    try:
        return int(os.getxattr(mount, f"user.{name}"))
    except (OSError, ValueError):
        return None


def hold(mount: Path) -> int:
    """Opening a repository has autofs mount it, and it stays while the descriptor is open."""
    fix = f"add it to CVMFS_REPOSITORIES, and see `cvmfs_config probe {mount.name}` and `chksetup`"
    try:
        descriptor = os.open(mount, os.O_RDONLY | os.O_DIRECTORY)
        if os.listdir(descriptor):
            return descriptor
        os.close(descriptor)
        cause = "it is an empty folder"
    except OSError as error:
        cause = error.strerror or ""
        if error.errno == errno.ELOOP:  # autofs has mounted it, in another mount namespace.
            fix = "let autofs's mounts reach jobs, as with Shared=true in job_container.conf"
    raise HeptareError(f"the CVMFS repository {mount} is not mounted on this node: {cause}", fix)


class Repositories:
    def __init__(self, campaign: Campaign, scratch: Path) -> None:
        wanted = campaign.cvmfs
        names = [*wanted.repositories, *repositories_in([campaign.prefix or ""], wanted.mount_dir)]
        self.mounts = [Path(wanted.mount_dir, name) for name in dict.fromkeys(names)]
        if campaign.doctor:  # The doctor reports a missing repository, and goes on.
            self.mounts = []
        self._private = scratch / "cvmfs" if wanted.cache == "cold" else None
        for mount in self.mounts:
            hold(mount)
        # Where the repository of one arm's software is missing, only that arm cannot run.
        copies = [arm.software_from or "" for arm in campaign.arms if not campaign.doctor]
        for name in sorted({*repositories_in(copies, wanted.mount_dir)} - {*names}):
            with contextlib.suppress(HeptareError):
                hold(Path(wanted.mount_dir, name))
                self.mounts.append(Path(wanted.mount_dir, name))
        self._settings = {m: cvmfs_private.settings(m.name) for m in self.mounts if self._private}
        # A runtime that keeps a mount namespace from trial to trial leaves a way to renew it here.
        # In a batch job, the old namespace would not get the new private mounts.
        self.renewals: dict[str, Callable[[], None]] = {}

    def source(self, path: str) -> str:
        """Where a trial finds what is at `path` on the node."""
        if not self._private:
            return path
        # Images are often absolute links, which would lead back into the node's own cache.
        target = Path(os.path.realpath(path))
        for mount in self.mounts:
            if target.is_relative_to(top := os.path.realpath(mount)):
                return str(self._private / mount.name / target.relative_to(top))
        return path

    def private_mounts(self) -> list[tuple[str, str]]:
        return [(self.source(str(mount)), str(mount)) for mount in self._settings]

    @contextlib.contextmanager
    def during_trial(self) -> Iterator[Usage]:
        """What is yielded is filled when the trial is over."""
        with contextlib.ExitStack() as stack:
            used = {mount.name: Path(self.source(str(mount))) for mount in self.mounts}
            for mount, settings in self._settings.items():
                stack.enter_context(cvmfs_private.mounted(used[mount.name], settings))
            for renew in self.renewals.values() if self._settings else ():
                with contextlib.suppress(ArmError):  # That arm's own trial will tell.
                    renew()
            before = {name: attribute(path, "ndownload") for name, path in used.items()}
            usage: Usage = {}
            yield usage
            for name, path in used.items():
                then, now = before[name], attribute(path, "ndownload")
                # `cvmfs_config reload` sets the counter back.
                downloads = None if then is None or now is None or now < then else now - then
                usage[name] = {"revision": attribute(path, "revision"), "downloads": downloads}
