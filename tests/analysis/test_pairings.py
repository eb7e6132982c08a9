"""Turns and whole trials in one campaign, and the projection to the plan's job."""

import pytest

import heptare
from heptare.analysis.gate import obstacles
from heptare.core.spec import Workload
from heptare.report import render
from support.made_up import MadeUp, trial

SIGNS = (1, -1, 1, -1)


def whole(loop_s, launch_s=0.0, **fields):
    return trial(loop_s, launch_s, **{"together": True, "pairing": "whole", **fields})


def in_turns(loop_s, launch_s=0.0, unseen=0.0, unseen_in_loop=0.0):
    shares = {"run": unseen, "loop": unseen_in_loop}
    found = {span: {"share": share, "cause": "it hides"} for span, share in shares.items()}
    return whole(loop_s, launch_s, pairing="turns", turn_group=1, unseen=found)


def rows_of(result, arm, metric="wall_s"):
    table = result.table
    return table[(table.arm == arm) & (table.metric == metric)].set_index("pairing")


def test_the_two_pairings_are_never_pooled(tmp_path):
    made = MadeUp(tmp_path, ["native", "arm"], rounds=7)
    made.attempt([{"native": in_turns(100), "arm": in_turns(101 + s / 64)} for s in SIGNS])
    made.attempt(
        [{"native": whole(50), "arm": whole(55 + s / 64)} for s in (1, 0, -1)], first_round=5
    )
    result = made.result()
    rows = rows_of(result, "arm")
    assert dict(rows.overhead_pct) == pytest.approx({"turns": 1, "whole": 10})
    assert dict(rows_of(result, "native")["mean"]) == {"turns": 100, "whole": 50}
    assert list(result.headlines.verdict) == ["over"]
    for form in ("table", "html", "root"):
        assert render(result, form)


def test_what_turns_may_have_left_out_costs_the_verdict_only_where_it_counts(tmp_path):
    made = MadeUp(tmp_path, ["native", "init", "loop"], rounds=4, job_hours=6)
    made.attempt(
        [
            {
                "native": in_turns(10),
                "init": in_turns(10 + sign / 777, unseen=0.01),
                "loop": in_turns(10 + sign / 777, unseen=0.01, unseen_in_loop=0.01),
            }
            for sign in SIGNS
        ]
    )
    assert made.row("init", "projected_s").verdict == "within"
    for row in (made.row("init"), made.row("loop", "projected_s")):
        assert row.withheld == "it may be flattered: it hides"
    assert [text.split()[0] for text in obstacles(made.result())] == ["loop"]


def test_copies_that_could_not_be_held_get_no_verdict(tmp_path):
    made = MadeUp(tmp_path, ["native", "arm"], rounds=4)
    made.attempt([{"native": whole(10), "arm": whole(9 + s / 77, together=False)} for s in SIGNS])
    assert "cannot be held" in made.row("arm").withheld


def test_the_gate_and_the_report_are_about_the_job_and_not_the_trials(tmp_path):
    made = MadeUp(tmp_path, ["native", "arm"], rounds=4, job_hours=6)
    made.attempt([{"native": whole(2), "arm": whole(2 + s / 777, 1 + s / 3)} for s in SIGNS])
    result = made.result()
    assert list(result.headlines.metric) == ["projected_s"]
    assert not list(obstacles(result))
    assert made.row("arm").overhead_pct == pytest.approx(50)
    lines = render(result, "table").decode().splitlines()
    (of_trials,) = (line for line in lines if "+50.00%" in line)
    assert of_trials.endswith("%")


def two_sizes(folder, long_s):
    sizes = [Workload(name, ["job"], family="job") for name in ("short", "long")]
    made = MadeUp(folder, ["native", "arm"], sizes, rounds=4, job_hours=6)
    for name, loop_s, jitter in (("short", 2, 0.3), ("long", long_s, -0.3)):
        blocks = [
            {"native": whole(loop_s), "arm": whole(loop_s * (1.01 + s / 7777), 1 + s * jitter)}
            for s in SIGNS
        ]
        made.attempt(blocks, workload=name)
    return made.result().headlines


def test_a_line_through_two_sizes_does_not_stretch_the_jitter_of_launches(tmp_path):
    (row,) = two_sizes(tmp_path, 4).to_dict("records")
    assert (row["verdict"], row["overhead_pct"]) == ("within", pytest.approx(1, abs=0.01))
    assert row["ci_high_pct"] < 1.1


@pytest.mark.parametrize(
    ("jitter", "verdict", "overhead_pct"), [(0.01, "over", 40), (0.17, "undecided", 0)]
)
def test_a_teardown_that_grows_with_the_job_is_not_taken_for_a_fixed_cost(
    tmp_path, jitter, verdict, overhead_pct
):
    sizes = [Workload(name, ["job"], family="job") for name in ("short", "long")]
    made = MadeUp(tmp_path, ["native", "arm"], sizes, rounds=4, job_hours=6)
    for name, loop_s, side in (("short", 2, 1), ("long", 4, -1)):
        arms = [whole(loop_s + s / 7777, 0.4 * loop_s + s * side * jitter) for s in SIGNS]
        made.attempt([{"native": whole(loop_s), "arm": arm} for arm in arms], workload=name)
    (row,) = made.result().headlines.to_dict("records")
    assert (row["verdict"], round(row["overhead_pct"])) == (verdict, overhead_pct)


def test_one_factor_projects_campaigns_of_both_pairings(tmp_path):
    for name, timed in (("old", whole(2)), ("new", in_turns(4))):
        MadeUp(tmp_path / name, ["native"], job_hours=6).attempt([{"native": timed}])
    table = heptare.overhead(tmp_path / "old", tmp_path / "new", compare="campaign")
    row = table[table.metric == "projected_s"].iloc[-1]
    assert (row.overhead_pct, row.withheld) == (pytest.approx(100), "the pairings differ")


def test_sizes_that_are_too_close_get_no_verdict(tmp_path):
    assert set(two_sizes(tmp_path, 2.2).withheld) == {"the sizes are too close"}


def test_a_loop_of_milliseconds_is_not_sold_as_a_long_job(tmp_path):
    made = MadeUp(tmp_path, ["native", "arm"], rounds=4, job_hours=6)
    made.attempt([{"native": whole(0.01), "arm": whole(0.01 + s / 777777)} for s in SIGNS])
    assert "too short to project" in next(obstacles(made.result()))


def test_no_interval_reaches_below_minus_100_percent(tmp_path):
    made = MadeUp(tmp_path, ["native", "arm"], rounds=2)
    made.attempt([{"native": 10, "arm": 1}, {"native": 10, "arm": 19}])
    assert made.row("arm").ci_low_pct == -100
