"""A new output format takes one file in report/ and one line in FORMATS."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import heptare

FILE = """
def render(result):
    return result.table[["arm", "verdict"]].to_csv(sep="\\t", index=False)
"""
LINE = '    "tabs": Format("tabs", ["tsv"], for_programs=True),\n'
TIMES = "arm,round,wall_s\n" + "".join(
    f"native,{number},10.{number}3\ndocker,{number},12.{number}7\n" for number in range(1, 7)
)
TABLE = "arm\tverdict\nnative\t\ndocker\tover\n"


@pytest.fixture(scope="module")
def extended(tmp_path_factory):
    """Runs a copy of the package that has the new format."""
    folder = tmp_path_factory.mktemp("extended")
    report = shutil.copytree(Path(heptare.__file__).parent, folder / "heptare") / "report"
    (report / "tabs.py").write_text(FILE)
    registry = report / "__init__.py"
    registry.write_text(registry.read_text().replace("FORMATS = {\n", "FORMATS = {\n" + LINE))
    (folder / "times.csv").write_text(TIMES)

    def run(*arguments):
        return subprocess.run(
            [sys.executable, "-X", "importtime", "-m", "heptare", *arguments],
            cwd=folder,
            env=os.environ | {"PYTHONPATH": str(folder)},
            capture_output=True,
            text=True,
            check=True,
        )

    return run


def test_the_help_offers_a_new_format_without_importing_pandas(extended):
    done = extended("analyze", "--help")
    assert "tabs|" in done.stdout
    assert "heptare.report" in done.stderr
    assert "pandas" not in done.stderr


def test_a_new_format_is_chosen_by_its_name_and_its_notes_go_beside_it(extended):
    done = extended("analyze", "times.csv", "--format", "tabs")
    assert done.stdout == TABLE
    assert "note: " in done.stderr


def test_a_new_format_is_chosen_by_a_file_ending_that_was_refused_before(extended, tmp_path):
    extended("analyze", "times.csv", "--output", tmp_path / "out.TSV")
    assert (tmp_path / "out.TSV").read_text() == TABLE
