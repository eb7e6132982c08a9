"""A file is replaced only when the new one is whole, and a full disk leaves no ruin."""

import os
import shlex
import subprocess

import pytest

from heptare.batch.zipapp import write_worker
from heptare.core.whole_files import write_whole
from support.disks import leave_free
from support.services import output_of
from support.site import CHECKOUT, shell_workload

SAMPLE = CHECKOUT / "tests/samples/format-1"
PAGE = 4096


def test_a_full_disk_leaves_the_old_report_and_plots(site, small_disk):
    old = [small_disk / "report.json", small_disk / "forest.pdf"]
    for path in old:
        path.write_text("good")
    leave_free(small_disk, PAGE)
    for option in (["--output", old[0]], ["--plots", small_disk]):
        said = site.heptare("analyze", SAMPLE, *option, status=1).stderr
        assert f"error: {small_disk}/" in said
        assert "the disk is full" in said
    assert [path.read_text() for path in old] == ["good", "good"]
    assert set(small_disk.iterdir()) == {*old, small_disk / "ballast"}


@pytest.mark.parametrize("command", ["init", "plugin source", "kernel plugins"])
def test_a_full_disk_leaves_no_part_of_what_a_command_writes(site, small_disk, command):
    leave_free(small_disk, 0 if command == "init" else 2 * PAGE)
    said = site.heptare(*command.split(), small_disk / "new", status=1).stderr
    assert "the disk is full" in said
    assert [path.name for path in small_disk.iterdir()] == ["ballast"]


@pytest.mark.parametrize("command", ["run", "submit --to htcondor --dry-run"])
def test_a_full_disk_leaves_a_campaign_that_is_accepted_or_none(site, small_disk, command):
    site.write("data/file", "input")
    site.write("plan.toml", f"rounds = 9\n{shell_workload('true', inputs='data')}[arms.native]")
    write_worker(worker := site.folder / "worker.pyz")
    with_worker = -(-worker.stat().st_size // PAGE) + 1
    site.out = small_disk / "out"
    for pages in (0, 1, with_worker, with_worker + 1, with_worker + 4, with_worker + 5):
        leave_free(small_disk, pages * PAGE)
        said = site.heptare(*command.split(), "plan.toml", "--out", site.out, status=1).stderr
        assert f"error: {site.out}" in said
        assert "the disk is full" in said
        assert not site.out.exists() or "of 9 blocks done" in site.status()
        if site.out.exists():
            break


def test_a_replaced_file_keeps_its_mode_and_its_links(tmp_path):
    (real := tmp_path / "real").write_text("old")
    real.chmod(0o640)
    (link := tmp_path / "link").symlink_to("real")
    (dangling := tmp_path / "dangling").symlink_to("new")
    for path in (link, dangling):
        write_whole(path, b"new")
        assert path.is_symlink()
    assert (real.read_text(), real.stat().st_mode & 0o777) == ("new", 0o640)
    assert (tmp_path / "new").read_text() == "new"


def test_a_file_that_is_a_mount_point_is_overwritten_only_if_there_is_room(site, small_disk):
    (small_disk / "real").write_text("a good one")
    (point := site.folder / "point").touch()
    output_of("mount", "--bind", small_disk / "real", point)
    try:
        leave_free(small_disk, PAGE)
        with pytest.raises(OSError, match="No space"):
            write_whole(point, bytes(9 * PAGE))
        assert point.read_text() == "a good one"
        write_whole(point, b"short")
        assert point.read_text() == "short"
    finally:
        output_of("umount", point)


def test_a_named_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with subprocess.Popen(["cat", pipe], stdout=subprocess.PIPE) as reader:
        write_whole(pipe, b"through")
        assert reader.stdout.read() == b"through"
    assert pipe.is_fifo()


@pytest.mark.full
def test_standard_output_is_written_to_whether_a_pipe_or_a_file_stands_behind_it(site):
    arguments = ["analyze", str(SAMPLE), "--format", "csv", "--output", "/dev/stdout"]
    table = site.heptare(*arguments).stdout
    assert table.startswith("workload,")
    site.call("sh", "-c", f"echo first > log; {shlex.join([*site.program, *arguments])} >> log")
    assert (site.folder / "log").read_text() == f"first\n{table}"
