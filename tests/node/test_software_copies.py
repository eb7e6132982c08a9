"""The copy that `software_from` names is compared with the original."""

import shutil

import pytest

from heptare.core.errors import ArmError
from heptare.node.delivery import comparing


@pytest.fixture
def copy(tmp_path):
    for name, text in {"bin/job": "run 10", "lib/old.a": "", "__pycache__/job.pyc": "a"}.items():
        (tmp_path / "app" / name).parent.mkdir(parents=True)
        (tmp_path / "app" / name).write_text(text)
    (tmp_path / "app/job").symlink_to("bin/job")
    return shutil.copytree(tmp_path / "app", tmp_path / "copy", symlinks=True)


def check(copy, *, trimmed=False):
    comparing.check_same(str(copy.with_name("app")), str(copy), trimmed=trimmed)


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda top: (top / "bin/job").write_text("run 05"), "bin/job has other contents"),
        (lambda top: (top / "bin/job").write_text("run 5"), "bin/job is a file of 5 bytes"),
        (lambda top: (top / "lib/old.a").unlink(), "lib/old.a is missing"),
        (lambda top: (top / "fast").touch(), "fast is only in the copy"),
        (lambda top: [(top / "job").unlink(), (top / "job").symlink_to("x")], "job is a link to x"),
    ],
)
def test_a_copy_that_differs_is_refused_and_the_file_is_named(copy, change, said):
    check(copy)
    change(copy)
    with pytest.raises(ArmError) as refusal:
        check(copy)
    assert f"{copy}/{said}" in refusal.value.cause


def test_a_copy_may_differ_in_what_no_workload_reads(copy):
    shutil.rmtree(copy / "__pycache__")
    (copy / "lib/old.a").unlink()
    (copy / "lib/.cvmfscatalog").touch()
    check(copy, trimmed=True)


def test_small_files_are_read_even_beyond_the_limit_for_larger_ones(copy, monkeypatch):
    for top, byte in ((copy, b"a"), (copy.with_name("app"), b"b")):
        (top / "a.so").write_bytes(byte * (comparing.SMALL_FILE_BYTES + 1))
    (copy / "bin/job").write_text("run 05")
    with pytest.raises(ArmError, match=r"a\.so has other"):
        check(copy)
    monkeypatch.setattr(comparing, "LARGER_FILES_BYTES", 0)
    with pytest.raises(ArmError, match="bin/job has other"):
        check(copy)
