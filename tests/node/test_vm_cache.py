"""The cache of VMs' disks and templates."""

import shutil
from types import SimpleNamespace

from heptare.node.vm.templates import cached


def disk(cache, source):
    context = SimpleNamespace(
        campaign=SimpleNamespace(worker_cache=str(cache)), scratch=SimpleNamespace(path=None)
    )
    return cached(context, "disk", ["host"], [source], 0, lambda folder: (folder / source).touch())


def test_an_outdated_disk_is_removed_only_when_no_worker_uses_it(tmp_path):
    earlier = disk(tmp_path / "other", "a")
    shutil.copytree(earlier, tmp_path / earlier.name)  # as a worker that has ended leaves it
    assert [path.name for path in tmp_path.glob("vm-*/*")] == ["a"]
    disk(tmp_path, "b")
    disk(tmp_path, "c")
    assert sorted(path.name for path in tmp_path.glob("vm-*/*")) == ["b", "c"]
