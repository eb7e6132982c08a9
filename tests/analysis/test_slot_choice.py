"""From made-up campaigns to a slot count, its knee, and arms at their own full loads."""

import json
from dataclasses import asdict

import numpy as np
import pytest

from heptare.analysis.paired_trials import paired_trials
from heptare.core.spec import NodeType, Workload
from heptare.report import render
from support.made_up import MadeUp
from support.site import CHECKOUT
from support.tables import analyzed, grid, noise, only, saved

GB = 1e9
NODE = {
    "cpu": "EPYC",
    "usable_cpus": 16,
    "online_cpus": 16,
    "cores": 8,
    "allowed_cores": 8,
    "memory": "62500000 kB",
    "numa_nodes": ["0-3,8-11", "4-7,12-15"],
    "caches": [{"level": 3, "size_bytes": 1 << 24, "count": 4}],
}
COUNTS = (1, 2, 4, 6, 8, 12, 16)


def with_smt(slots):
    """Seconds a job, where a core's second thread adds a quarter."""
    return 100 * slots / np.interp(slots, [0, 8, 16], [0, 8, 10])


def measured(wall_s, counters=None, **metrics):
    metrics = {"wall_s": wall_s, "loop_s": wall_s, "max_rss_bytes": GB} | metrics
    described = {name: {"unit": "", "values": [value]} for name, value in metrics.items()}
    return {"metrics": described, "counters": counters or {}}


def scan(made, trial_at, counts=COUNTS, **attempt):
    """`trial_at` gets the slots and a factor of noise."""
    random = np.random.default_rng(1)
    for slots in counts:
        blocks = [{"native": trial_at(slots, factor)} for factor in random.normal(1, 0.002, 6)]
        made.attempt(blocks, slots=slots, **{"facts": NODE} | attempt)
    return made


def choice_for(folder, trial_at, counts=COUNTS, **attempt):
    (choice,) = (
        scan(MadeUp(folder, ["native"], rounds=6), trial_at, counts, **attempt).result().slots
    )
    return choice


def computing(slots, factor):
    return measured(with_smt(slots) * factor, cpu_s=with_smt(slots) * factor)


def test_native_alone_gets_every_thread_and_a_knee_at_the_cores(tmp_path):
    made = scan(MadeUp(tmp_path, ["native"], rounds=6), computing)
    result = made.result()
    (choice,) = result.slots
    assert choice.sentence == (
        "Run 16 slots on EPYC (95% interval 14 to 16): with jobs of 3 min, a node finishes 360 an "
        "hour, in 16 GB of memory out of 64 GB."
    )
    assert (choice.main, choice.knee, choice.knee_on) == (True, 8, ("cores",))
    assert choice.sentence in render(result, "md").decode().replace("\\", "")
    assert json.loads(json.dumps(asdict(choice), allow_nan=False))["slots"] == 16


def test_a_curve_that_still_rises_says_that_the_best_may_lie_beyond(tmp_path):
    choice = choice_for(tmp_path, computing, (1, 2, 4))
    assert (choice.slots, choice.may_be_more, choice.knee) == (4, True, None)
    assert "4 or more)" in choice.sentence
    assert "may lie above those that were run" in choice.sentence


def test_memory_that_holds_no_more_ends_the_search(tmp_path):
    choice = choice_for(tmp_path, lambda _, f: measured(100 * f, max_rss_bytes=9 * GB), (1, 4, 6))
    assert (choice.slots, choice.high, choice.may_be_more) == (6, 6, False)
    assert choice.sentence.endswith("54 GB of memory out of 64 GB; its memory holds no more.")


def test_the_memory_that_a_plan_declares_counts_where_the_trials_took_less(tmp_path):
    made = MadeUp(tmp_path, ["native"], [Workload("job", ["job"], memory_mb=6000)], rounds=6)
    (choice,) = scan(made, computing).result().slots
    assert (choice.slots, choice.high, choice.memory_bytes) == (8, 9, 48 * GB)


def test_a_count_whose_trials_fail_is_not_recommended_for_its_survivors(tmp_path):
    def trial_at(slots, factor):
        failure = "killed" if slots == 16 and factor > 1 else None
        return measured(100 * factor) | {"failure": failure}

    choice = choice_for(tmp_path, trial_at)
    assert (choice.slots, choice.high, choice.failed_counts) == (12, 15, (16,))


def test_copies_that_end_early_on_a_crowded_node_do_not_make_it_look_better(tmp_path):
    """Of 24 copies on 16 CPUs, 8 end after 100 s and the others after 150 s."""
    choice = choice_for(
        tmp_path, lambda n, f: measured((133 if n > 16 else 100) * f, cpu_s=100 * f), (8, 16, 24)
    )
    assert (choice.slots, choice.low, choice.high, choice.knee_on) == (16, 16, 16, ("cpus",))


@pytest.mark.parametrize(
    ("knee", "stalled_on", "causes", "words"),
    [
        (2, "", ("numa",), "the 2 NUMA nodes"),
        (4, "", ("caches",), "the 4 L3 caches"),
        (12, "memory", ("memory-pressure",), "stalled for memory rises from 0% to 20%"),
        (12, "io", ("io-pressure",), "stalled for I/O rises"),
        (12, "", (), "no stall rises there"),
    ],
)
def test_the_knee_is_put_down_to_what_it_falls_on(tmp_path, knee, stalled_on, causes, words):
    def trial_at(slots, factor):
        wall_s = 100 * max(slots / knee, 1) * factor
        stalls = {f"work_{kind}_stall_s": 0 for kind in ("cpu", "memory", "io")}
        stalls[f"work_{stalled_on}_stall_s"] = wall_s - 100 * factor
        return measured(wall_s, {"work_elapsed_s": wall_s, **stalls})

    choice = choice_for(tmp_path, trial_at, (1, 2, 4, 8, 10, 12, 14, 15))
    assert (choice.knee, choice.knee_on) == (knee, causes)
    assert words in choice.knee_sentence


@pytest.mark.parametrize(("cpu_share", "jobs_per_hour"), [(0.01, 36), (1, 57.6)])
def test_copies_that_end_apart_count_as_a_queue_only_if_they_waited(
    tmp_path, cpu_share, jobs_per_hour
):
    def one_after_another(slots, factor):
        mean_s = 100 * factor * (slots + 1) / 2
        return measured(mean_s, {"work_elapsed_s": 100 * factor * slots}, cpu_s=cpu_share * mean_s)

    result = scan(MadeUp(tmp_path, ["native"], rounds=6), one_after_another, (1, 2, 4)).result()
    assert result.throughput.jobs_per_hour.max() == pytest.approx(jobs_per_hour, rel=0.01)
    assert result.slots[0].slots == (4 if cpu_share == 1 else 1)


def test_a_node_that_was_busy_with_other_work_gets_no_count_though_no_stretch_is_known(tmp_path):
    def beside_others(slots, factor):
        wall_s = with_smt(slots) * factor
        counters = {"elapsed_s": wall_s, "busy_s": (slots + 4) * wall_s}
        return measured(wall_s, counters, cpu_s=wall_s)

    assert choice_for(tmp_path, beside_others, (1, 2, 4)).withheld.startswith("other work")


def test_noise_alone_makes_no_knee(tmp_path):
    def trial_at(slots, factor):
        return measured(100 * factor**200 * (1.5 if slots == 16 else 1))

    choice = choice_for(tmp_path, trial_at, (8, 12, 16))
    assert (choice.knee, choice.knee_on) == (None, ())


def test_a_long_job_is_judged_by_its_loop_and_not_by_a_start_that_queues(tmp_path):
    def trial_at(slots, factor):
        loop_s = 2 * factor
        return measured(loop_s + slots**2, loop_s=loop_s) | {"together": True}

    made = scan(MadeUp(tmp_path, ["native"], rounds=6), trial_at)
    (short,), (long,) = made.result().slots, made.result(job_hours=6).slots
    assert (short.slots, long.slots) == (1, 16)
    assert long.jobs_per_hour == pytest.approx(16 / 6)


def test_jobs_per_kwh_leave_out_the_idle_node_while_the_copies_launch(tmp_path):
    def trial_at(slots, factor):
        work_j = (200 + 10 * slots) * 100
        counters = {"work_energy_j": work_j}
        return measured(100 * factor, counters, energy_j=(work_j + 200 * slots) / slots)

    choice = choice_for(tmp_path, trial_at)
    assert choice.jobs_per_kwh == pytest.approx(1600)
    assert "or 1,600 a kWh" in choice.sentence


@pytest.mark.parametrize(
    ("attempt", "reason"),
    [
        ({"emulated": True}, "emulated"),
        ({"facts": NODE | {"cores": 64, "online_cpus": 128}}, "only a part of the node"),
    ],
)
def test_what_is_not_the_real_whole_node_gets_no_count(tmp_path, attempt, reason):
    choice = choice_for(tmp_path, computing, **attempt)
    assert choice.slots is None
    assert reason in choice.sentence


@pytest.mark.parametrize(("others", "counts"), [(8, COUNTS), (2, (14, 15, 16, 20))])
def test_other_work_that_may_have_moved_the_best_count_withholds_it(tmp_path, others, counts):
    def beside_others(slots, factor):
        wall_s = 100 * max(slots / (16 - others), 1) * factor
        busy_s = 100 * slots + others * wall_s
        counters = {"work_elapsed_s": wall_s, "work_cpu_set_busy_s": busy_s}
        return measured(wall_s, counters, cpu_s=100)

    assert "other work" in choice_for(tmp_path, beside_others, counts).withheld


def test_each_node_type_gets_its_own_count_and_a_fast_node_flatters_none(tmp_path):
    rows = grid(node=list("abcdef"), slots=[2, 4, 8, 16], arm=["native", "box"])
    is_small = rows.node < "d"
    seconds = 100 * (rows.slots / is_small.map({True: 4, False: 8})).clip(lower=1)
    seconds *= np.where(rows.node == "a", 1.5, 1) * noise(rows, 1e-4)
    rows = rows.assign(node_type=is_small.map({True: "old", False: "new"}), wall_s=seconds)
    rows = rows[(rows.node != "a") | (rows.slots != 8)]
    result = analyzed(saved(tmp_path, rows), fleet=[NodeType("rack 7", "old", 10, 1000)])
    main = [choice for choice in result.slots if choice.main]
    assert [(c.node_type, c.slots, c.replicated_by) for c in main] == [
        ("old", 4, "node"),
        ("new", 8, "node"),
    ]
    assert main[0].sentence.startswith("Run 4 slots on rack 7 (95%")
    old = result.throughput.query("node_type == 'old' and arm == 'native' and slots >= 4")
    assert old.jobs_per_hour.max() == pytest.approx(old.jobs_per_hour.min(), rel=1e-3)


def test_the_published_study_was_still_gaining_at_its_last_count():
    result = analyzed(CHECKOUT / "analysis/bilanovic-2017.csv")
    (choice,) = (choice for choice in result.slots if choice.main)
    assert (choice.kernel, choice.slots, choice.may_be_more) == ("stock", 10, True)
    assert (choice.low, choice.knee, choice.knee_on) == (None, 8, ())


def test_one_slot_a_core_is_judged_by_the_nodes_output_and_not_by_its_faster_jobs(tmp_path):
    made = MadeUp(tmp_path, ["native", "roomy"], rounds=6, slots=[16, "full"])
    factors = np.random.default_rng(1).normal(1, 0.001, (6, 2))
    full = {"load": "full", "together": True}
    own = full | {"slots": 8, "baseline_slots": 16}
    blocks = [
        {"native": measured(160 * a) | full, "roomy": measured(100 * b) | own} for a, b in factors
    ]
    made.attempt(blocks, slots=16, facts=NODE)
    doubled = [{arm: measured(160) | {"together": True} for arm in ("native", "roomy")}] * 6
    made.attempt(doubled, slots=16, facts=NODE, first_round=7)
    result = made.result(job_hours=6, fleet=[NodeType("all of them", "EPYC", 100, 1000)])
    headline = only(result.headlines, arm="roomy")
    assert (headline.verdict, headline.slots, headline.own_slots) == ("over", 16, 8)
    assert headline.overhead_pct == pytest.approx(25, abs=0.3)
    assert only(result.fleet.table, node_type="all").lost_nodes == pytest.approx(20, abs=0.3)

    def row(metric):
        return only(result.table, arm="roomy", metric=metric)

    assert row("wall_s")["mean"] == pytest.approx(100, abs=0.2)
    assert row("max_rss_bytes").overhead_pct == 0
    pairs = paired_trials(result.trials, result.comparison).query("arm == 'roomy'")
    assert pairs.wall_s.mean() / pairs.baseline_wall_s.mean() == pytest.approx(1.25, abs=0.003)
