import json

import pytest

from heptare.analysis.adaptive import total_rounds
from heptare.inputs.campaign.reader import read_measurements
from support.made_up import MadeUp
from support.site import shell_workload, wait_until, wrapper_arm

RANGE = {"rounds": 4, "max_rounds": 30, "precision_pct": 0.5}


@pytest.mark.parametrize(
    ("cost", "noise", "total"),
    [
        pytest.param(2, 0.1, 4, id="precise enough"),
        pytest.param(20, 2, 4, id="over beyond doubt"),
        pytest.param(0, 0.4, 4, id="within beyond doubt"),
        pytest.param(0, 0.55, 6, id="within, but narrowly"),
        pytest.param(2, 3, 8, id="far from either"),
    ],
)
def test_rounds_go_on_until_the_headline_is_decided_or_precise(tmp_path, cost, noise, total):
    made = MadeUp(tmp_path, ["native", "arm"], **RANGE)
    made.attempt([{"native": 100, "arm": 100 + cost + sign * noise} for sign in (1, -1, 1, -1)])
    assert total_rounds(read_measurements(tmp_path), {"job": {"1": 4}}) == {"job": {"1": total}}


def test_noise_at_a_lighter_load_asks_for_no_more_rounds(tmp_path):
    made = MadeUp(tmp_path, ["native", "arm"], slots=[1, 2], **RANGE)
    for slots, noise in [(1, 9), (2, 0.1)]:
        made.attempt([{"native": 100, "arm": 100 + s * noise} for s in (1, -1, 1, -1)], slots=slots)
    done = {"job": {"1": 4, "2": 4}}
    assert total_rounds(read_measurements(tmp_path), done) == done


def test_noise_at_the_recommended_slot_count_asks_for_more_rounds(tmp_path):
    made = MadeUp(tmp_path, ["native", "arm"], slots=[1, 2], **RANGE)
    for slots, time_s, noise in [(1, 100, 9), (2, 300, 0.1)]:
        blocks = [{"native": time_s, "arm": time_s + sign * noise} for sign in (1, -1, 1, -1)]
        made.attempt(blocks, slots=slots)
    done = {"job": {"1": 4, "2": 4}}
    assert total_rounds(read_measurements(tmp_path), done) == {"job": {"1": 8, "2": 8}}


def test_in_format_1_the_first_stage_supplies_the_spread(tmp_path):
    made = MadeUp(tmp_path, ["native", "arm"], format=1, **RANGE)
    made.attempt([{"native": 100, "arm": 100 + sign} for sign in (1, -1, 1, -1)])
    made.attempt([{"native": 100, "arm": 100}] * 10, first_round=5)
    # t = 3.1824 and s = 1.1547, over 14 rounds.
    assert round(made.row("arm").ci_high_pct, 3) == 0.982


def noisy_arm(site):
    return wrapper_arm(
        "noisy", f'echo >> {site.folder}/n; sleep 0.$(($(wc -l < {site.folder}/n) % 2 * 2)); "$@"'
    )


@pytest.mark.full
def test_a_local_run_looks_again_after_each_stage(site):
    top = "rounds = { min = 2, max = 5 }\nbudget_pct = 1000\nprecision_pct = 1\n"
    done = site.run(f"{top}{shell_workload('true')}[arms.native]\n{noisy_arm(site)}")
    assert "2 more rounds of sh" in done.stderr
    assert "1 more round of sh" in done.stderr
    assert json.loads((site.out / "rounds.json").read_text()) == {"sh": {"1": 5}}
    assert site.rows()["noisy", "wall_s", 1]["n"] == 5
    assert site.status().startswith("5 of 5 blocks done")
    site.heptare("resume", site.out)
    assert len(site.records("finished")) == 5


@pytest.mark.full
def test_resume_brings_a_campaign_to_the_rounds_asked_for(site):
    site.run(f"rounds = 2\nslots = [1, 2]\n{shell_workload('true')}[arms.native]\n")
    site.heptare("resume", site.out, "--rounds", "5")
    assert [site.rows()["control", "wall_s", slots]["pairs"] for slots in (1, 2)] == [5, 5]
    site.heptare("resume", site.out, "--rounds", "5")
    assert len(site.records("finished")) == 10
    assert "5 rounds already" in site.heptare("resume", site.out, "--rounds", "3", status=2).stderr


def test_an_undecided_row_names_the_command_that_would_decide_it(site):
    made = MadeUp(site.folder / "my campaign", ["native", "arm"], rounds=4)
    made.attempt([{"native": 100, "arm": 100 + sign * 1.5} for sign in (1, -1, 1, -1)])
    total = 4 + made.row("arm").more_needed
    table = site.heptare("analyze", "my campaign").stdout
    assert f"heptare resume 'my campaign' --rounds {total}" in table


def test_a_dry_run_gives_the_time_and_runs_nothing(site):
    job = shell_workload(f"touch {site.folder}/ran", expected_s=59)
    done = site.run(f"rounds = {{ min = 4, max = 9 }}\n{job}[arms.native]\n", "--dry-run")
    assert "about 10 min" in done.stdout
    assert "9 rounds: 20 min" in done.stdout
    assert sorted(path.name for path in site.folder.iterdir()) == ["plan.toml"]


def test_status_and_cancel_work_on_a_local_campaign(site):
    plan = site.write("plan.toml", f"rounds = 500\n{shell_workload('sleep 0.1')}[arms.native]")
    process = site.start("run", plan, "--out", site.out)
    wait_until(lambda: site.records("finished"))
    assert "running. About" in site.status()
    site.heptare("cancel", site.out)
    assert process.wait(30) == 143
    assert "not started" in site.status()
