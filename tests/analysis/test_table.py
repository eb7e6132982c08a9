import json

import pandas as pd
import pytest

from support.made_up import MadeUp, trial

JITTER = [0.1, -0.1, 0.05, -0.05, 0.02, -0.02]


def steady(**times):
    return [{"native": 100.0} | {arm: t + j for arm, t in times.items()} for j in JITTER]


def test_a_verdict_needs_the_whole_interval_on_one_side_of_the_budget(tmp_path):
    made = MadeUp(tmp_path, ["native", "cheap", "dear", "close"])
    made.attempt(steady(cheap=101, dear=103, close=102.03))
    verdicts = [made.row(arm).verdict for arm in ("cheap", "dear", "close")]
    assert verdicts == ["within", "over", "undecided"]
    assert made.row("close").more_needed > 0
    assert made.row("dear", budget_pct=5).verdict == "within"
    assert made.row("native", baseline="dear").overhead_pct == pytest.approx(-300 / 103)


def test_pairing_takes_a_drift_out(tmp_path):
    made = MadeUp(tmp_path, ["native", "arm"])
    made.attempt([{"native": t, "arm": 1.01 * t} for t in (100, 130, 90, 160)])
    assert made.row("arm").ci_high_pct == pytest.approx(1)


def test_an_arm_that_failed_once_loses_that_pair_and_is_never_within(tmp_path):
    made = MadeUp(tmp_path, ["native", "arm"])
    made.attempt(
        [*steady(arm=100), {"native": 900, "arm": {"metrics": {}, "failure": "timed out"}}]
    )
    row = made.row("arm")
    assert (row.n, row.invalid, row.pairs, row.verdict) == (6, 1, 6, "undecided")
    assert row.overhead_pct == pytest.approx(0)
    assert "1 of 7 trials of arm invalid: timed out" in made.notes()["failed-trials"]


def test_one_round_gets_no_verdict(tmp_path):
    made = MadeUp(tmp_path, ["native", "arm"])
    made.attempt([{"native": 100, "arm": 150}])
    assert made.row("arm").overhead_pct == pytest.approx(50)
    assert pd.isna(made.row("arm").verdict)


def test_the_pooled_row_uses_complete_rounds_and_is_not_within_while_a_load_is_over(tmp_path):
    made = MadeUp(tmp_path, ["native", "arm"], slots=[1, 8])
    made.attempt([*steady(arm=104), {"native": 100, "arm": 104}], slots=1)
    made.attempt([{"native": 900, "arm": 900 + j} for j in JITTER], slots=8)
    pooled = made.row("arm", slots="all")
    assert pooled.overhead_pct == pytest.approx(0.4)
    assert pooled.ci_high_pct < 2
    assert (made.row("arm").verdict, pooled.verdict) == ("over", "undecided")


def test_with_several_nodes_the_node_is_the_unit(tmp_path):
    made = MadeUp(tmp_path, ["native", "arm"])
    for number, time_s in enumerate([100, 101, 102]):
        made.attempt(steady(arm=time_s), host=f"wn{number}", first_round=1 + 6 * number)
    row = made.row("arm")
    assert (row.replicated_by, row.n) == ("node", 18)
    assert row.ci_high_pct == pytest.approx(1 + 4.302653 / 3**0.5)


def test_a_node_with_more_rounds_weighs_no_more(tmp_path):
    made = MadeUp(tmp_path, ["native", "arm"])
    made.attempt([{"native": 100, "arm": 110}] * 5, host="fast")
    made.attempt([{"native": 200, "arm": 202}], host="slow", first_round=6)
    assert (made.row("native")["mean"], made.row("arm")["mean"]) == (150, 156)
    assert made.row("arm").overhead_pct == pytest.approx(4)
    assert "rest on 2 values" in made.notes()["nodes"]


def test_a_launch_cost_fades_in_a_long_job_and_a_loop_cost_stays(tmp_path):
    made = MadeUp(tmp_path, ["native", "slow-start", "slow-loop"], job_hours=1)
    made.attempt([{"native": 4, "slow-start": trial(4, launch_s=0.36), "slow-loop": 4.2}] * 3)
    assert made.row("slow-start").overhead_pct == pytest.approx(9)
    assert made.row("slow-start", "projected_s").overhead_pct == pytest.approx(0.01)
    assert made.row("slow-start", "fixed_s").difference == pytest.approx(0.36)
    assert made.row("slow-loop", "projected_s").overhead_pct == pytest.approx(5)
    assert pd.isna(made.row("slow-loop", "projected_s").verdict)


def test_an_emulated_node_gets_no_verdict(tmp_path):
    made = MadeUp(tmp_path, ["native", "arm"])
    made.attempt(steady(arm=150), emulated=True)
    assert pd.isna(made.row("arm").verdict)
    assert "emulated" in made.notes()


@pytest.mark.parametrize(("control_s", "differs"), [(100, False), (101, True)])
def test_a_control_that_differs_is_noticed(tmp_path, control_s, differs):
    made = MadeUp(tmp_path, ["native", "control"])
    made.attempt(steady(control=control_s))
    assert ("control-differs" in made.notes()) == differs


def test_speculation_flags_that_differ_are_named(tmp_path):
    made = MadeUp(tmp_path, ["native", "arm"])
    made.attempt(
        [{"native": 1, "arm": trial(1, inside={"store_bypass": "thread force mitigated"})}]
    )
    assert "thread force mitigated" in made.notes()["speculation"]


@pytest.mark.parametrize("asked", [[], ["store_bypass"]])
def test_seccomp_is_not_blamed_for_mitigations_that_the_plan_asks_for(tmp_path, asked):
    made = MadeUp(tmp_path, ["native", "arm"])
    campaign = json.loads((tmp_path / "campaign.json").read_text())
    campaign["arms"][1]["mitigations"] = asked
    (tmp_path / "campaign.json").write_text(json.dumps(campaign))
    made.attempt([{"native": 1, "arm": trial(1, inside={"store_bypass": "thread mitigated"})}])
    (note,) = (note for note in made.result().notes if note.kind == "speculation")
    assert ("seccomp" in note.advice) == (not asked)


def test_a_loop_of_almost_nothing_is_not_projected(tmp_path):
    made = MadeUp(tmp_path, ["native", "arm"], job_hours=6)
    made.attempt([{"native": 0.001, "arm": 0.002}] * 3)
    assert "projected_s" not in set(made.result().table.metric)
