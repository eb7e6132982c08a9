"""A teardown that may grow, and a runtime's CPU time that no time holds, withhold `within`."""

import pytest

from heptare.core.spec import Workload
from heptare.inputs.doubts import Doubt
from support.made_up import MadeUp
from support.site import shell_workload, toml
from support.tables import only

ARMS = ["native", "box"]
JITTER_S = [0.004, -0.004, 0.002, -0.002, 0.001, -0.001]
BARE = {"launch_s": 0, "teardown_s": 0, "runtime_cpu_s": 0}
ENGINE = {"launch_s": 0.2, "teardown_s": 0.1, "runtime_cpu_s": 0.3}
LONG_ENDS, OWN_CPU = Doubt.LONG_ENDS.reason, Doubt.OWN_CPU.reason


def timed(loop_s, costs):
    values = {"loop_s": loop_s, "cpu_s": loop_s} | costs
    values["wall_s"] = values["launch_s"] + values["loop_s"] + values["teardown_s"]
    metrics = {name: {"unit": "s", "values": [value]} for name, value in values.items()}
    return {"metrics": metrics, "together": True}


def add(made, costs, *, loop_s=4, empty=ENGINE, **where):
    blocks = [
        {"native": timed(loop_s, BARE), "box": timed(loop_s + by_s, ENGINE | costs)}
        for by_s in JITTER_S
    ]
    made.attempt(blocks, empty_starts={"native": BARE, "box": empty} if empty else None, **where)


def answer(made):
    row = only(made.result().headlines, arm="box")
    return row.withheld if row.verdict == "undecided" else row.verdict


@pytest.mark.parametrize(
    ("costs", "slots", "budget_pct", "expected"),
    [
        ({}, 1, 2, "within"),
        ({"teardown_s": 0.3, "runtime_cpu_s": 0.7}, 1, 2, "within"),
        ({"teardown_s": 0.6}, 128, 2, "within"),
        ({"teardown_s": 0.6}, 1, 2, LONG_ENDS),
        ({"teardown_s": 2.1}, 128, 45, LONG_ENDS),
        ({"teardown_s": 2.1}, 1, 55, "within"),
        ({"launch_s": 2}, 1, 2, LONG_ENDS),
        ({"runtime_cpu_s": 2}, 1, 2, OWN_CPU),
    ],
)
def test_a_projection_is_not_within_if_what_exceeds_the_empty_start_could_pass_the_budget(
    tmp_path, costs, slots, budget_pct, expected
):
    made = MadeUp(tmp_path, ARMS, slots=[slots], rounds=6, job_hours=6, budget_pct=budget_pct)
    add(made, costs, slots=slots)
    assert answer(made) == expected


@pytest.mark.parametrize(
    ("costs", "job_hours", "expected"),
    [
        ({"runtime_cpu_s": 4}, None, OWN_CPU),
        ({"runtime_cpu_s": 4}, 6, "within"),
        ({"runtime_cpu_s": 1}, None, "within"),
        ({"runtime_cpu_s": 1.3, "launch_s": 1.2}, None, "within"),
        ({"runtime_cpu_s": 1.3, "loop_s": 5, "cpu_s": 4}, None, "within"),
        ({"runtime_cpu_s": 1.3, "loop_s": 5, "cpu_s": 5}, None, OWN_CPU),
    ],
    ids=["large", "paid once", "small", "in the launch", "in the loop", "beside a slower loop"],
)
def test_a_runtimes_own_cpu_time_counts_where_no_time_holds_it(
    tmp_path, costs, job_hours, expected
):
    made = MadeUp(tmp_path, ARMS, rounds=6, job_hours=job_hours, budget_pct=40)
    add(made, costs, empty=ENGINE | {"runtime_cpu_s": costs["runtime_cpu_s"]})
    assert answer(made) == expected


@pytest.mark.parametrize(("long_cpu_s", "expected"), [(4, "within"), (8, OWN_CPU)])
def test_a_second_size_tells_whether_a_cost_grows(tmp_path, long_cpu_s, expected):
    sizes = [Workload(name, ["job"], family="job") for name in ("short", "long")]
    made = MadeUp(tmp_path, ARMS, sizes, rounds=6, job_hours=6)
    add(made, {"teardown_s": 2, "runtime_cpu_s": 4}, workload="short")
    add(made, {"teardown_s": 2, "runtime_cpu_s": long_cpu_s}, workload="long", loop_s=8)
    assert answer(made) == expected


def test_a_campaign_without_empty_starts_keeps_its_verdict(tmp_path):
    made = MadeUp(tmp_path, ARMS, rounds=6, job_hours=6)
    add(made, {"teardown_s": 2, "runtime_cpu_s": 8}, empty=None)
    assert answer(made) == "within"


def test_a_wrapper_that_stages_the_jobs_output_out_is_told_to_add_a_size(site):
    output = site.folder / "output"
    stage = ["sh", "-c", f'"$@" && if [ -e {output} ]; then sleep 1; fi', "sh"]
    workload = shell_workload(f"sleep 0.2; touch {output}")
    arms = f'[arms.native]\n[arms.stage]\nruntime = "command"\nprefix = {toml(stage)}\n'
    done = site.run(f"rounds = 2\ncontrol = false\njob_hours = 6\n{workload}{arms}")
    assert "Add a second size of the workload" in " ".join(done.stdout.split())
