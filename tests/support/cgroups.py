"""Cgroups of a test's own, in whichever hierarchy this machine has."""

import contextlib
import os
from pathlib import Path

import pytest

from heptare.node.system.capacity import cgroups
from heptare.node.system.files import mounts
from support.services import need_root
from support.site import wait_until


def version_2():
    need_root("make a cgroup")
    found = [point for point, kind in mounts().items() if kind == "cgroup2"]
    return found[0] if found else pytest.skip("cgroup v2 is not mounted")


def with_memory_controller():
    """In version 2, only a cgroup without processes can hand a controller on. The top one may."""
    need_root("make a cgroup")
    ours = cgroups(Path("/"), "memory")
    return next((path for path in ours if (path / "memory.failcnt").exists()), None) or version_2()


@contextlib.contextmanager
def job_cgroup(site, parent):
    """The site's commands run in it from now on."""
    group = parent / f"heptare-test-{os.urandom(4).hex()}"
    group.mkdir()
    site.program = [
        "sh",
        "-c",
        'echo $$ >"$0" && exec "$@"',
        f"{group}/cgroup.procs",
        *site.program,
    ]
    try:
        yield group
    finally:
        site.stop_started()
        wait_until(lambda: not (group / "cgroup.procs").read_text())
        group.rmdir()
