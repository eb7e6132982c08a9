"""File systems that are soon full."""

import shutil

import pytest

from support.services import need_root, output_of


def _tmpfs(folder, limit):
    need_root("mount a small file system")
    folder.mkdir()
    output_of("mount", "-t", "tmpfs", "-o", limit, "none", folder)
    yield folder
    output_of("umount", folder)


@pytest.fixture
def small_disk(site):
    yield from _tmpfs(site.folder / "disk", "size=4m")


@pytest.fixture
def under_quota(tmp_path):
    """It shows free space, and yet takes only a few files."""
    yield from _tmpfs(tmp_path / "quota", "nr_inodes=8")


def leave_free(disk, free_bytes):
    ballast = disk / "ballast"
    ballast.unlink(missing_ok=True)
    ballast.write_bytes(bytes(shutil.disk_usage(disk).free - free_bytes))
