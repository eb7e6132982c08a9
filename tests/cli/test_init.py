"""`heptare init --from` hands out the shipped plans and macros."""

import re
import sys

import pytest

from heptare.plan import catalogue
from heptare.plan.handout import hand_out
from heptare.plan.read import read_plan
from heptare.plan.resolve import resolve
from support.site import CHECKOUT

PLANS = sorted(path.stem for path in CHECKOUT.glob("site-config/*.toml"))


def files_in(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())


@pytest.mark.parametrize("words", [["--from", "ful-study"], ["--from", "../README.md"]])
def test_a_wrong_name_lists_every_choice_with_a_line(site, words):
    cause, fix, *lines = site.heptare("init", *words, status=2).stderr.splitlines()
    assert cause.startswith("error: ")
    assert ('did you mean "full-study"' in fix) == ("ful-study" in words)
    listed = dict(line.split(maxsplit=1) for line in lines)
    assert set(listed) >= {*PLANS, "overhead.C", "example.py", "sim.C"}
    assert max(map(len, lines)) <= 100
    assert not files_in(site.folder)


def test_from_alone_lists_the_choices_and_is_no_error(site):
    done = site.heptare("init", "--from")
    assert {line.split()[0] for line in done.stdout.splitlines()} >= {*PLANS, "overhead.C"}
    assert not done.stderr
    assert not files_in(site.folder)


@pytest.mark.parametrize("name", sorted(set(PLANS) - {"plugin"}))  # That one has no workload.
def test_every_plan_resolves_where_it_is_handed_out(tmp_path, name):
    hand_out(catalogue.find(name), tmp_path / "mine.toml")
    assert resolve(read_plan(tmp_path / "mine.toml")).campaign.arms


@pytest.mark.parametrize(
    ("name", "files"),
    [
        ("full-study", "full-study.toml"),
        ("userland.toml", "containers/el9.def userland.toml"),
        ("overhead", "cells.h draw.h headlines.h overhead.C"),
        ("sim.C", "diffractive.mpi nondiffractive.mpi pbpb.cmnd sim.C"),
    ],
)
def test_a_file_comes_with_those_that_it_needs(site, name, files):
    said = site.heptare("init", "--from", name).stderr
    assert files_in(site.folder) == files.split()
    assert all(file in said for file in files.split())


def test_the_python_example_runs_where_it_is_handed_out(site):
    site.heptare("init", "--from", "example.py", "mine.py")
    assert re.search(r"-3\.38", site.call(sys.executable, "mine.py"))


def test_a_new_plan_is_offered_with_the_profile_that_it_names(site, monkeypatch):
    site.write("shipped/site-config/new.toml", '# Ours. More.\nprofile = "kernels/ours.toml"\n')
    site.write("shipped/site-config/kernels/ours.toml", 'based_on = "stock"\n')
    monkeypatch.setattr(catalogue, "shipped", lambda relative: site.folder / "shipped" / relative)
    site.out.mkdir()
    hand_out(catalogue.find("new"), site.out / "new.toml")
    assert files_in(site.out) == ["kernels/ours.toml", "new.toml"]


@pytest.mark.parametrize("taken", ["overhead.C", "draw.h"])
def test_nothing_is_written_if_anything_would_be_overwritten(site, taken):
    site.write(taken, "mine")
    assert taken in site.heptare("init", "--from", "overhead.C", status=2).stderr
    assert files_in(site.folder) == [taken]
    assert (site.folder / taken).read_text() == "mine"


def test_a_failure_half_way_leaves_nothing(site):
    site.write("containers", "a file, where a folder is needed")
    site.heptare("init", "--from", "userland", status=1)
    assert files_in(site.folder) == ["containers"]


def test_a_needed_file_that_is_there_already_is_no_obstacle(site):
    site.heptare("init", "--from", "userland", "one.toml")
    assert "el9.def" not in site.heptare("init", "--from", "userland", "two.toml").stderr


def test_a_root_macro_keeps_its_name(site):
    assert "keep the name" in site.heptare("init", "--from", "overhead.C", "a.C", status=2).stderr


def test_standard_output_gets_the_one_file(site):
    done = site.heptare("init", "--from", "overhead.C", "-")
    assert done.stdout == (CHECKOUT / "analysis/overhead.C").read_text()
    assert "cells.h" in done.stderr
    assert not files_in(site.folder)
