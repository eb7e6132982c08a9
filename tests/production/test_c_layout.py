"""The C sources depend on each other in one direction, and compile without a warning."""

import re
from collections import defaultdict
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pytest

from support.services import need, output_of
from support.site import CHECKOUT

STOPWATCH, PLUGINS = CHECKOUT / "src/stopwatch", CHECKOUT / "plugins"
SOURCES = [*STOPWATCH.glob("*.[ch]"), *PLUGINS.glob("*/*.[ch]"), *CHECKOUT.glob("analysis/*.[Ch]")]
WARNINGS = ["-Wall", "-Wextra", "-Wconversion", "-Werror"]
PROGRAMS = {
    "stopwatch": [STOPWATCH, PLUGINS / "process"],
    "launcher": [PLUGINS / "launcher", PLUGINS / "policy", PLUGINS / "process"],
}


def included_by(source):
    names = re.findall(r'(?m)^#include "(.+)"', source.read_text())
    return {(source.parent / name).resolve(strict=True) for name in names}


def circle_in(needs):
    try:
        TopologicalSorter(needs).prepare()
    except CycleError as error:
        return [Path(member).name for member in error.args[1]]
    return None


def included_folders():
    needs = defaultdict(set)
    for source in SOURCES:
        needs[source.parent] |= {header.parent for header in included_by(source)} - {source.parent}
    return needs


def test_no_file_and_no_folder_is_part_of_an_include_circle():
    assert circle_in({source: included_by(source) for source in SOURCES}) is None
    assert circle_in(included_folders()) is None


def test_the_stopwatch_includes_nothing_of_the_launcher_or_the_policy():
    needs = included_folders()
    assert needs[STOPWATCH] == {PLUGINS / "process"}
    assert needs[PLUGINS / "process"] == set()


@pytest.mark.parametrize("program", PROGRAMS)
def test_no_files_call_each_other_in_a_circle(program, tmp_path):
    """A header that declares a whole program would hide such a circle from the test above."""
    sources = [source for folder in PROGRAMS[program] for source in folder.glob("*.c")]
    output_of(need("cc"), "-D_GNU_SOURCE", *WARNINGS, "-c", *sources, cwd=tmp_path)
    homes, used = {}, defaultdict(set)
    for source in sources:
        for line in output_of(need("nm"), "-gP", tmp_path / f"{source.stem}.o").splitlines():
            symbol, kind = line.split()[:2]
            if kind == "U":
                used[source].add(symbol)
            else:
                homes[symbol] = source
    needs = {source: {homes[name] for name in used[source] & homes.keys()} for source in sources}
    assert any(needs.values())
    assert circle_in(needs) is None
