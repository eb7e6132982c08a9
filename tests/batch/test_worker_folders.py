"""Where a worker puts its scratch folder and the software of a pack."""

import tarfile

import pytest

from heptare.node.system import files, packs
from heptare.node.system.relocation import MANIFEST
from heptare.node.system.scratch import Scratch


@pytest.fixture
def on_lustre(tmp_path, monkeypatch):
    folder, real = tmp_path / "lustre", files.mounts()
    folder.mkdir()
    monkeypatch.setattr(files, "mounts", lambda: real | {folder: "lustre"})
    return folder


@pytest.mark.parametrize("named", [False, True])
def test_trials_work_on_a_network_only_if_the_plan_says_so(on_lustre, monkeypatch, capsys, named):
    monkeypatch.setenv("TMPDIR", str(on_lustre))
    scratch = Scratch("0123abcd", str(on_lustre) if named else None)
    scratch.path.rmdir()
    scratch._alive.close()
    assert (scratch.path.parent == on_lustre) == named
    assert ("is on lustre, so the trials work in" in capsys.readouterr().err) != named


def test_a_home_on_a_network_is_filled_only_if_asked(on_lustre, tmp_path, monkeypatch):
    monkeypatch.delenv("HEPTARE_CACHE", raising=False)
    monkeypatch.setattr(packs, "_default_caches", lambda: [on_lustre, tmp_path / "local"])
    assert packs.cache_for("pack", 1, None, tmp_path) == tmp_path / "local"
    assert packs.cache_for("pack", 1, str(on_lustre), tmp_path) == on_lustre
    (on_lustre / "pack").mkdir()
    assert packs.cache_for("pack", 1, None, tmp_path) == on_lustre


def test_a_pack_that_overruns_a_quota_leaves_nothing_and_goes_to_scratch(under_quota, tmp_path):
    source = tmp_path / "source"
    (source / "part").mkdir(parents=True)
    (source / MANIFEST).write_text('{"prefix": "/elsewhere", "parts": {}}')
    for number in range(20):
        (source / "part" / str(number)).touch()
    with tarfile.open(tmp_path / "pack.tar.gz", "w:gz") as pack:
        pack.add(source, packs.PACK_SOFTWARE)
    found = packs._unpacked(tmp_path / "pack.tar.gz", ["part"], str(under_quota), tmp_path)
    assert (found.parent, len(list(found.glob("part/*")))) == (tmp_path, 20)
    assert [path.name for path in under_quota.iterdir()] == [".lock"]
