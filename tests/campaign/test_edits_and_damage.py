"""What happens to a campaign's folder after it has run."""

import json
import re
import shutil
import subprocess
from dataclasses import replace

import pytest

from heptare.core.errors import InputError
from heptare.core.spec import read_campaign
from heptare.inputs.campaign.finished_blocks import finished_blocks
from heptare.inputs.campaign.reader import read_measurements
from heptare.plan.edits import plan_edit
from heptare.plan.read import read_plan
from heptare.plan.resolve import resolve
from support.made_up import MadeUp
from support.site import CHECKOUT, shell_workload

PLAN = f"rounds = 3\n{shell_workload('true')}[arms.native]\n"
DAMAGES = {
    "cut": lambda line: line[:50],
    "zeroed": lambda line: "\0" * len(line),
    "gone": lambda line: "",
    "without a key": lambda line: line.replace('"metrics"', '"metricz"'),
    "without values": lambda line: re.sub(r'"values":\[.*?\]', '"values":[]', line),
    "with a null mean": lambda line: line.replace('"metrics"', '"means":{"wall_s":null},"metrics"'),
    "of a wrong type": lambda line: line.replace('"round":2', '"round":"2"'),
    "of no arm": lambda line: line.replace('"arm":"native"', '"arm":"natjve"'),
    "of no workload": lambda line: line.replace('"workload":"job"', '"workload":"jab"'),
    "of another campaign": lambda line: line.replace('"campaign":"', '"campaign":"x'),
}


def damage_a_trial_of_round_two(path, damage):
    lines = path.read_text().split("\n")
    at = next(at for at, line in enumerate(lines) if '"round":2' in line)
    lines[at] = damage(lines[at])
    path.write_text("\n".join(lines))


@pytest.mark.parametrize("damage", DAMAGES)
def test_any_damage_to_a_trial_costs_its_block_alone_in_every_command(tmp_path, damage):
    made = MadeUp(tmp_path, ["native", "arm"], rounds=3)
    damage_a_trial_of_round_two(made.attempt([{"native": 1, "arm": 2}] * 3), DAMAGES[damage])
    assert list(finished_blocks(tmp_path, read_campaign(tmp_path))) == ["1/job/1", "3/job/1"]
    assert list(read_measurements(tmp_path).trials["round"]) == ["1", "1", "3", "3"]


@pytest.mark.full
def test_resume_repairs_a_damaged_block(site):
    site.run(PLAN)
    damage_a_trial_of_round_two(next(site.out.glob("records/*")), DAMAGES["cut"])
    assert site.rows()["native", "wall_s", 1]["n"] == 2
    assert site.status().startswith("2 of 3 blocks done, 1 damaged.")
    assert "2 finished, 1 missing" in site.heptare("resume", site.out).stderr
    assert site.rows()["native", "wall_s", 1]["n"] == 3
    assert site.status().startswith("3 of 3 blocks done.")


@pytest.mark.full
def test_an_edited_plan_is_named_or_refused_until_it_is_moved_out(site):
    site.run(PLAN)
    copy = site.out / "plan.toml"
    copy.write_text(f"# A comment changes nothing.\n{PLAN}")
    assert "was edited" not in site.status()

    copy.write_text(PLAN.replace("rounds = 3", "rounds = 5"))
    like = ["submit", "--like", site.out, "--to", "htcondor", "--out", "again", "--dry-run"]
    for command in (["resume", site.out], like, ["explain", site.out]):
        said = site.heptare(*command, status=2).stderr
        assert "plan.toml was edited (rounds)" in said
    assert "plan.toml was edited (rounds)" in site.status()
    assert "edited-plan" in [note.kind for note in read_measurements(site.out).notes]

    subprocess.run(re.search("`(mv .*?)`", said)[1], shell=True, cwd=site.folder, check=True)
    site.heptare("resume", site.out)
    site.heptare(*like)
    assert (site.folder / "again/plan.toml").read_text() == PLAN


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize(
    ("old", "new", "key"),
    [
        ("job_hours = 6", "job_hours = 8", "job_hours"),
        ("slots = [1, 2]", "slots = [1, 4]", "slots"),
        ("3", "4", "rounds"),
        ("echo $WORD", "echo", "command"),
        ("WORD=other", "WORD=more", "arms.other-output.prefix"),
        ("[arms.native]", "[arms.native]\n[arms.docker]", "arms"),
        ("[arms.native]", "[arms.native]\nseccomp = 'a.json'", "arms.native.seccomp"),
        ("[arms.native]", "[arms.native", "no longer TOML"),
    ],
)
def test_an_edit_is_found_in_a_campaign_of_an_older_release(tmp_path, version, old, new, key):
    folder = shutil.copytree(CHECKOUT / f"tests/samples/format-{version}", tmp_path / "old")
    assert "plan_text" not in json.loads((folder / "campaign.json").read_text())
    assert plan_edit(folder, read_campaign(folder)) is None
    (folder / "plan.toml").write_text((folder / "plan.toml").read_text().replace(old, new, 1))
    assert key in plan_edit(folder, read_campaign(folder)).cause


@pytest.mark.parametrize("scheduler", [None, "slurm", "htcondor"])
def test_no_shipped_plan_looks_edited_in_a_campaign_of_an_older_release(tmp_path, scheduler):
    compared = 0
    for path in (CHECKOUT / "site-config").glob("*.toml"):
        try:
            campaign = resolve(read_plan(path), scheduler).campaign
        except InputError:  # It is a plan for the plugins, or for one machine.
            continue
        shutil.copy(path, tmp_path / "plan.toml")
        assert plan_edit(tmp_path, replace(campaign, plan_text=None)) is None, path
        compared += 1
    assert compared > 3


def test_the_means_that_the_analysis_reads_are_those_of_the_copies(site):
    site.run(PLAN.replace("rounds = 3", "rounds = 1\nslots = 3"))
    trials = site.records("trial")
    for trial in trials:
        assert len(set(trial["metrics"]["wall_s"]["values"])) == 3
        means = {name: sum(metric["values"]) / 3 for name, metric in trial["metrics"].items()}
        assert trial["means"] == means
    loaded = read_measurements(site.out).trials
    assert list(loaded["wall_s"]) == [trial["means"]["wall_s"] for trial in trials]
