import json

from heptare.analysis.adaptive import total_rounds
from heptare.inputs.campaign import read_measurements
from support.made_up import MadeUp
from support.site import shell_workload, wait_until, wrapper_arm


def test_the_first_stage_fixes_the_total_and_supplies_the_spread(tmp_path):
    settings = {"slots": [1, 2, 3], "rounds": 4, "max_rounds": 30, "precision_pct": 1.0}
    made = MadeUp(tmp_path, ["native", "arm"], **settings)
    for slots, noise in [(1, 0.1), (2, 1), (3, 9)]:
        made.attempt([{"native": 100, "arm": 100 + s * noise} for s in (1, -1, 1, -1)], slots=slots)
    # t = 3.1824 and s = 1.1547, so 13.5 rounds make the half-width 1.
    assert total_rounds(read_measurements(tmp_path)) == {"job": {"1": 4, "2": 14, "3": 30}}
    made.attempt([{"native": 100, "arm": 100}] * 10, slots=2, first_round=5)
    assert round(made.row("arm", slots=2).ci_high_pct, 3) == 0.982


def test_a_local_run_adds_the_rounds_that_the_precision_needs(site):
    noisy = wrapper_arm(
        "noisy", f'echo >> {site.folder}/n; sleep 0.$(wc -l < {site.folder}/n); "$@"'
    )
    top = "rounds = { min = 2, max = 4 }\nprecision_pct = 1\n"
    done = site.run(f"{top}{shell_workload('true')}[arms.native]\n{noisy}")
    assert "2 more rounds of sh at slots = 1" in done.stderr
    assert json.loads((site.out / "rounds.json").read_text()) == {"sh": {"1": 4}}
    assert site.rows()["noisy", "wall_s", 1]["n"] == 4


def test_status_and_cancel_work_on_a_local_campaign(site):
    plan = site.write("plan.toml", f"rounds = 500\n{shell_workload('sleep 0.1')}[arms.native]")
    process = site.start("run", plan, "--out", site.out)
    wait_until(lambda: site.records("finished"))
    assert "running. About" in site.status()
    site.heptare("cancel", site.out)
    assert process.wait(30) == 143
    assert "not started" in site.status()
