"""Whatever could explain a good result away withholds `within`, and shuts the gate."""

import json
import tempfile
from pathlib import Path
from typing import get_args

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import heptare
from heptare.analysis.estimate import Estimate
from heptare.analysis.gate import obstacles
from heptare.analysis.verdicts import Evidence, judged
from heptare.core.errors import InputError
from heptare.core.spec import Batch, NodeType, Workload
from heptare.inputs.doubts import Doubt, Harmless
from heptare.node.trial.outputs import EMPTY_CHECKSUM
from heptare.report import render
from heptare.report.sections.answer import sentence
from support.made_up import MadeUp, trial
from support.site import CHECKOUT
from support.tables import analyzed, grid, noise, only, saved, texts

ARMS = ["native", "docker"]
JITTER = [0.1, -0.1, 0.05, -0.05, 0.02, -0.02]


def rows_of(**levels):
    rows = grid(**levels, arm=ARMS)
    return rows.assign(wall_s=100 * noise(rows))


def withheld(result, **labels):
    """Why docker is only undecided. The gate must be shut."""
    row = only(result.headlines, arm="docker", **labels)
    assert (row.verdict, bool(list(obstacles(result)))) == ("undecided", True)
    assert "docker is within" not in sentence(result)
    return row.withheld


def is_within(result):
    return not list(obstacles(result))


def blocks(docker_s=100, native=None, **docker):
    return [
        {"native": trial(100, **(native or {})), "docker": trial(docker_s + by, **docker)}
        for by in JITTER
    ]


@pytest.mark.parametrize("doubt", Doubt)
def test_every_doubt_can_withhold_within(doubt):
    good = Estimate(-5, 0.1, 10)
    assert judged(Evidence(overhead=good, doubts={}), 2) == {"verdict": "within"}
    evidence = Evidence(overhead=good, doubts={doubt: "why"}, paired=False, of_long_job=False)
    found = judged(evidence, 2)
    assert found.get("verdict") != "within"
    assert doubt.reason in found["withheld"]


def test_no_kind_is_both_a_doubt_and_harmless_and_the_manual_has_every_reason():
    assert not set(get_args(Harmless)) & set(Doubt)
    manual = (CHECKOUT / "docs/verdicts.md").read_text()
    assert [doubt.reason for doubt in Doubt if doubt.reason not in manual] == []


@pytest.mark.parametrize(("docker_s", "checksums"), [(5, []), (85, []), (5, [EMPTY_CHECKSUM])])
def test_an_arm_that_is_far_faster_must_prove_that_it_did_the_work(tmp_path, docker_s, checksums):
    unproven = MadeUp(tmp_path / "unproven", ARMS)
    unproven.attempt(blocks(docker_s, {"checksums": checksums}, checksums=checksums))
    assert withheld(unproven.result()).startswith("far faster")
    assert "within" not in set(unproven.result().table.verdict)
    proven = MadeUp(tmp_path / "proven", ARMS)
    proven.attempt(blocks(docker_s, {"checksums": ["a"]}, checksums=["a"]))
    assert is_within(proven.result())


@pytest.mark.parametrize("image", ["host", "el9.sif"])
def test_another_output_is_within_only_if_the_plan_allows_it(tmp_path, image):
    made = MadeUp(tmp_path, ARMS)
    made.attempt(blocks(100, {"checksums": ["a"]}, checksums=["b"], image=image))
    assert not is_within(made.result())
    assert "differs from the baseline's" in render(made.result(), "md").decode()
    plan = json.loads((tmp_path / "campaign.json").read_text())
    plan["arms"][1]["output_may_differ"] = True
    (tmp_path / "campaign.json").write_text(json.dumps(plan))
    assert is_within(made.result())


def test_a_later_campaign_with_another_output_is_not_within(tmp_path):
    for name in ("old", "new"):
        made = MadeUp(tmp_path / name, ARMS)
        for number in range(3):
            checksums = {"checksums": [name]}
            on_node = blocks(100 + 0.01 * number * (name == "new"), checksums, **checksums)
            made.attempt(on_node, host=f"wn{number}", first_round=1 + 6 * number)
    result = analyzed(tmp_path / "old", tmp_path / "new", compare="campaign")
    assert withheld(result) == "the output has changed"


def test_a_job_that_notes_something_in_one_arm_alone_is_not_within(tmp_path):
    made = MadeUp(tmp_path, ARMS)
    made.attempt(blocks(notes=["no geometry, so the fast simulation ran"]))
    assert withheld(made.result()) == "the workload noted a difference"


@pytest.mark.parametrize("failing", ["native", "control"])
def test_a_baseline_that_fails_leaves_no_arm_within(tmp_path, failing):
    made = MadeUp(tmp_path, [*ARMS, "control"])
    rounds = [block | {"control": 100 - by} for block, by in zip(blocks(), JITTER, strict=True)]
    rounds[0][failing] = {"metrics": {}, "failure": "exit status 1"}
    made.attempt(rounds)
    assert withheld(made.result()) == "invalid trials"


@pytest.mark.parametrize(("control_by", "lucky"), [(6, True), (0.05, False)])
def test_two_rounds_that_agree_are_not_within_beside_a_noisy_control(tmp_path, control_by, lucky):
    made = MadeUp(tmp_path, [*ARMS, "control"])
    made.attempt(
        [
            {"native": 100.013, "docker": 100.041, "control": 100.013 + control_by},
            {"native": 100.027, "docker": 100.011, "control": 100.027 - control_by},
        ]
    )
    if lucky:
        assert withheld(made.result()) == Doubt.LUCKY.reason
        assert "No choice can be recommended yet." in render(made.result(), "html").decode()
    else:
        assert is_within(made.result())


@pytest.mark.parametrize(
    ("rounds", "reason"),
    [(18, "planned blocks are missing"), (6, "a workload or node was not measured")],
)
def test_a_campaign_that_lacks_some_of_its_nodes_is_not_within(tmp_path, rounds, reason):
    batch = {"slurm": Batch(nodes=["wn1", "wn2", "wn3"])}
    made = MadeUp(tmp_path, ARMS, rounds=rounds, scheduler="slurm", batch=batch)
    made.attempt(blocks())
    assert withheld(made.result()) == reason
    assert (
        only(heptare.overhead(heptare.load(tmp_path)), arm="docker", metric="wall_s").withheld
        == reason
    )


@pytest.mark.parametrize("column", ["workload", "node"])
def test_an_arm_that_lacks_a_workload_or_node_of_the_baseline_is_not_within(tmp_path, column):
    rows = rows_of(**{column: list("abcdef")}, round=range(6))
    assert is_within(analyzed(saved(tmp_path, rows)))
    result = analyzed(saved(tmp_path, rows.query(f"{column} != 'f' or arm == 'native'")))
    assert withheld(result, workload="a" if column == "workload" else "").endswith("not measured")


def test_unpaired_runs_that_drift_are_not_within_and_paired_ones_are(tmp_path):
    rows = rows_of(round=range(20))
    rows["wall_s"] *= 1 - 0.001 * rows["round"]
    assert is_within(analyzed(saved(tmp_path, rows)))
    unpaired = analyzed(saved(tmp_path, rows.drop(columns="round")))
    assert withheld(unpaired) == "unpaired, and the times drift"


def test_arms_on_other_nodes_are_within_only_if_those_are_known_to_be_alike(tmp_path):
    rows = rows_of(node=list("abcde"), run=range(3))
    rows["node"] += rows.arm
    assert withheld(analyzed(saved(tmp_path, rows))) == "the nodes are not known to be alike"
    assert is_within(analyzed(saved(tmp_path, rows.assign(node_type="EPYC 7452"))))


@pytest.mark.parametrize("shared", [["new0"], ["new0", "new1"]])
def test_arms_are_compared_on_the_nodes_that_they_share(tmp_path, shared):
    rows = rows_of(node=[*shared, "old0", "old1", "old2"], run=range(6))
    is_old, is_docker = rows.node.str.startswith("old"), rows.arm == "docker"
    rows["wall_s"] *= np.where(is_old, 1.5, 1) * np.where(is_docker, 1.1, 1)
    row = only(analyzed(saved(tmp_path, rows[~(is_old & is_docker)])).headlines, arm="docker")
    assert (row.overhead_pct, row.verdict) == (pytest.approx(10, abs=0.3), "over")


def test_runs_that_broke_off_unnoticed_do_not_make_an_arm_within(tmp_path):
    rows = rows_of(run=range(200))
    rows["wall_s"] *= np.where(rows.arm == "docker", np.where(rows.run % 12, 1.04, 0.4), 1)
    assert withheld(analyzed(saved(tmp_path, rows))) == "it rests on outliers"


def test_trials_without_a_pair_may_not_be_the_slow_ones(tmp_path):
    rows = rows_of(round=range(12)).query("round < 6 or arm == 'docker'")
    assert is_within(analyzed(saved(tmp_path, rows)))
    slower = rows.assign(wall_s=rows.wall_s * np.where(rows["round"] < 6, 1, 1.04))
    assert withheld(analyzed(saved(tmp_path, slower))) == "its slower trials have no pair"


@pytest.mark.parametrize("slots", [(64, 64, 64), (128, 64, 192)])
def test_each_node_type_is_judged_at_its_own_full_load_and_named(tmp_path, slots):
    kinds = {"EPYC 7452": range(1), "Gold 6130": range(1, 2), "EPYC 9654": range(2, 60)}
    rows = pd.concat(
        rows_of(node=nodes, round=range(6)).assign(node_type=kind, slots=count)
        for (kind, nodes), count in zip(kinds.items(), slots, strict=True)
    )
    rows["wall_s"] *= np.where((rows.arm == "docker") & (rows.node < 2), 1.08, 1)
    result = analyzed(saved(tmp_path, rows))
    assert sentence(result).endswith("docker is over on EPYC 7452 and Gold 6130.")
    assert list(result.headlines.verdict) == ["over", "over", "within"]
    assert set(result.table.query("slots == 64").verdict.dropna()) <= {"over", "undecided"}
    assert "docker (Gold 6130, 64 slots) against native: over" in obstacles(result)


def test_nodes_of_no_named_type_are_judged_at_their_own_full_loads_too(tmp_path):
    rows = rows_of(slots=[64, 192], round=range(6))
    rows["wall_s"] *= np.where((rows.arm == "docker") & (rows.slots == 64), 1.08, 1)
    assert is_within(analyzed(saved(tmp_path, rows.assign(node="wn1"))))
    assert not is_within(analyzed(saved(tmp_path, rows.assign(node=rows.slots))))


def test_a_type_of_the_fleet_that_was_not_measured_leaves_no_arm_within(tmp_path):
    path = saved(tmp_path, rows_of(round=range(6)).assign(node_type="AMD EPYC 7452"))
    fleet = [NodeType("rome", "7452", 100, 2000), NodeType("altra", "Neoverse", 25, 2000)]
    assert is_within(analyzed(path, fleet=fleet[:1]))
    result = analyzed(path, fleet=fleet)
    assert withheld(result) == "a node type was not measured"
    assert abs(only(result.fleet.table, node_type="rome").lost_nodes) < 1


@pytest.mark.parametrize(("spread", "factor"), [(0.3, 1), (0.002, 0.5)])
def test_noise_or_a_gain_in_doubt_is_no_figure_of_capacity(tmp_path, spread, factor):
    rows = grid(round=range(6), arm=ARMS).assign(node_type="AMD EPYC 7452")
    rows["wall_s"] = 100 * noise(rows, spread) * np.where(rows.arm == "docker", factor, 1)
    result = analyzed(saved(tmp_path, rows), fleet=[NodeType("rome", "7452", 100, 2000)])
    assert result.fleet.table.lost_hs23.isna().all()
    assert b"not known" in render(result, "md")


def test_two_sizes_are_not_asked_of_an_input_that_has_them(tmp_path):
    rows = rows_of(size=[10, 11], round=range(6))
    text = texts(analyzed(saved(tmp_path, rows), job_hours=6).notes)["no-projection"]
    assert "must last 1.5 times" in text


def verdict_of(*tables):
    with tempfile.TemporaryDirectory() as folder:
        paths = [saved(Path(folder), rows, f"{at}.csv") for at, rows in enumerate(tables)]
        try:
            result = analyzed(*paths)
        except InputError:
            return "refused"
    assert is_within(result) == (set(result.headlines.verdict) == {"within"})
    return "within" if is_within(result) else "another"


@st.composite
def tables_near_the_budget(draw):
    counter = draw(st.sampled_from(["round", "run", "nothing"]))
    rows = grid(**{counter: range(draw(st.integers(3, 8)))}, arm=ARMS)
    factor = np.where(rows.arm == "docker", draw(st.floats(1, 1.025)), 1)
    wall_s = 100 * factor * noise(rows, 0.01, seed=draw(st.integers(0, 1000)))
    return rows.assign(wall_s=wall_s, status="ok").drop(columns="nothing", errors="ignore")


@settings(derandomize=True, database=None, deadline=None, max_examples=120)
@given(tables_near_the_budget(), st.data())
@pytest.mark.full
def test_failures_duplicates_and_unknown_columns_never_turn_a_verdict_into_within(rows, data):
    places = st.integers(0, len(rows) - 1)
    some = rows.iloc[data.draw(st.lists(places, min_size=1, max_size=30))]
    cells = st.sampled_from(["", "a", "b", "n", "mean", "0", "1", "7.5", "FAILED", "2026-06-01"])
    name = data.draw(st.sampled_from(["extra", "Ende", "x y", "events", "comment"]))
    added = {
        "failures": [pd.concat([rows, some.assign(status="failed", wall_s=1.0)])],
        "lost runs": [rows.assign(status=np.where(rows.index.isin(some.index), "failed", "ok"))],
        "duplicates": [pd.concat([rows, some])],
        "everything again": [pd.concat([rows] * 4)],
        "duplicates in another file": [rows, some],
        "a column": [rows.assign(**{name: [data.draw(cells) for _ in rows.index]})],
    }
    if verdict_of(rows) != "within":
        kind = data.draw(st.sampled_from(list(added)))
        assert verdict_of(*added[kind]) != "within"


def test_a_log_that_was_pasted_again_and_again_is_no_surer(tmp_path):
    def log(*times_s):
        return "".join(f"real {time_s}\nuser 9.10\nsys 0.05\n" for time_s in times_s) * 20

    native = saved(tmp_path, log(10.01, 10.22, 9.83), "native.txt")
    docker = saved(tmp_path, log(10.12, 9.91, 10.33), "docker.txt")
    assert withheld(analyzed(native, docker)) == "it rests on identical rows"


def test_an_arm_whose_jobs_all_still_wait_shuts_the_gate(tmp_path):
    lines = ["JobID|JobName|State|ExitCode|Elapsed"]
    lines += [f"{n}|{ARMS[n % 2]}|COMPLETED|0:0|01:00:{10 + n}" for n in range(12)]
    assert is_within(analyzed(saved(tmp_path, "\n".join(lines))))
    lines.append("99|podman|PENDING|0:0|00:00:00")
    assert withheld(analyzed(saved(tmp_path, "\n".join(lines)))).endswith("had not started")


def test_a_cache_that_stayed_partly_warm_leaves_no_arm_within(tmp_path):
    made = MadeUp(tmp_path, ARMS, [Workload("job", ["job"], cold=True)])
    noted = {"notes": ["only partly cold"]}
    made.attempt(blocks(100, noted, **noted))
    assert withheld(made.result()) == "the cache may not have been cold"


def test_a_metric_that_was_lost_in_a_trial_costs_that_metric_alone(tmp_path):
    def measured(**values):
        kind = {"unit": "ns", "better": "lower", "reported": True}
        return {"metrics": {name: kind | {"values": [value]} for name, value in values.items()}}

    made = MadeUp(tmp_path, ARMS)
    rounds = [
        {"native": measured(open_ns=100, tcp_ns=100), "docker": measured(open_ns=ns, tcp_ns=ns)}
        for ns in (100 + by for by in JITTER)
    ]
    rounds[0]["docker"] = measured(open_ns=100.1)
    made.attempt(rounds)
    assert withheld(made.result(), metric="tcp_ns") == "some runs have no result"
    assert made.row("docker", "open_ns").verdict == "within"
