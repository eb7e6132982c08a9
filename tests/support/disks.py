"""A file system that is soon full."""

import shutil

import pytest

from support.services import need_root, output_of


@pytest.fixture
def small_disk(site):
    need_root("mount a small file system")
    disk = site.folder / "disk"
    disk.mkdir()
    output_of("mount", "-t", "tmpfs", "-o", "size=4m", "none", disk)
    yield disk
    output_of("umount", disk)


def leave_free(disk, free_bytes):
    ballast = disk / "ballast"
    ballast.unlink(missing_ok=True)
    ballast.write_bytes(bytes(shutil.disk_usage(disk).free - free_bytes))
