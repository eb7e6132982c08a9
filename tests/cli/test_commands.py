import sys

import pytest

from heptare.plan.read import read_plan
from heptare.plan.resolve import resolve
from support.services import output_of
from support.site import shell_workload

PLAN = f"rounds = 2\n{shell_workload('true')}[arms.native]"


def test_help_imports_nothing_heavy():
    script = "import sys, heptare.cli; print(*sys.modules)"
    modules = set(output_of(sys.executable, "-c", script).split())
    assert not modules & {"pandas", "numpy", "scipy", "pydantic", "rich", "rattler"}


def test_analyze_prints_the_table_that_run_ended_with(site):
    assert site.run(PLAN).stdout == site.heptare("analyze", site.out).stdout
    site.heptare("analyze", site.out, "--budget", "2%", "--output", "table.csv")
    assert (site.folder / "table.csv").read_text().startswith("workload,metric,")
    assert (
        "nan is not a number" in site.heptare("analyze", site.out, "--budget=nan", status=2).stderr
    )


def test_a_campaign_is_never_overwritten(site):
    site.run(PLAN)
    before = {path: path.read_bytes() for path in site.out.rglob("*") if path.is_file()}
    assert "never overwrites" in site.run(PLAN, status=2).stderr
    site.heptare("analyze", site.out, "--output", site.out / "campaign.json", status=2)
    assert "none missing" in site.heptare("resume", site.out).stderr
    assert before == {path: path.read_bytes() for path in site.out.rglob("*") if path.is_file()}


def test_a_folder_with_other_files_is_left_alone(site):
    notes = site.write("out/notes.txt", "mine")
    assert "not an empty folder" in site.run(PLAN, status=2).stderr
    assert list(site.out.iterdir()) == [notes]


def test_records_hold_no_environment(site):
    site.env["SECRET"] = "hunter2"
    site.run(f'{PLAN}\nenv = {{ TOKEN = "hunter2" }}')
    assert all("hunter2" not in path.read_text() for path in site.out.glob("records/*"))


@pytest.mark.parametrize("command", ["analyze", "resume", "run"])
def test_a_path_that_is_not_there_gets_a_cause_and_a_fix(site, command):
    cause, fix = site.heptare(command, "nowhere", status=2).stderr.splitlines()
    assert cause.startswith("error: ")
    assert "nowhere" in cause
    assert fix.startswith("  fix: ")


def test_init_writes_a_valid_plan_and_keeps_an_existing_one(site):
    site.heptare("init")
    assert resolve(read_plan(site.folder / "site.toml")).campaign.baseline == "native"
    site.write("site.toml", "mine")
    site.heptare("init", status=2)
    assert (site.folder / "site.toml").read_text() == "mine"
