"""What a container around the worker, a shared node and a memory limit put in doubt."""

import json

import pytest

from heptare.core.spec import Batch
from support.made_up import MadeUp, trial
from support.tables import only

ARMS = ["native", "docker"]
JITTER = [0.1, -0.1, 0.05, -0.05, 0.02, -0.02]
WIDE = {"online_cpus": 64, "cores": 32, "usable_cpus": 64, "allowed_cores": 32}
WIDE["cpus"] = list(range(64))
EIGHT_CPUS = WIDE | {"usable_cpus": 8, "allowed_cores": 4, "cpus": list(range(8))}


def campaign(folder, facts, *, docker_s=100, others=(0, 0), load="8", docker=None, **settings):
    """Eight copies, beside `others`: the CPUs that other work used, and those of the job's set."""
    on_node, in_set = others
    counters = {"elapsed_s": 100, "work_elapsed_s": 100, "work_busy_s": 400 + 100 * on_node}
    counters["work_cpu_set_busy_s"] = 400 + 100 * in_set

    def timed(time_s, **fields):
        made = trial(time_s, **{"load": load, "counters": counters, **fields})
        made["metrics"]["cpu_s"] = {"unit": "s", "values": [50]}
        return made

    made = MadeUp(folder, ARMS, slots=[8], rounds=len(JITTER), **settings)
    blocks = [
        {"native": timed(100), "docker": timed(docker_s + by, **docker or {})} for by in JITTER
    ]
    made.attempt(blocks, slots=8, facts=facts)
    return made


def answer(made):
    row = only(made.result().headlines, arm="docker")
    return row.withheld if row.verdict == "undecided" else row.verdict


@pytest.mark.parametrize(
    ("others", "docker_s", "left_cgroup", "expected"),
    [
        ((56, 0), 101.5, False, "within"),
        ((56, 0), 101.5, True, "within"),
        ((4, 4), 100.5, False, "within"),
        ((4, 4), 101.5, False, "other work slowed both sides"),
        ((4, 4), 100.5, True, "outside the job's cgroup, on a busy node"),
        ((4, 4), 105, False, "over"),
    ],
)
def test_other_work_withholds_within_only_where_it_competed_and_could_be_the_cause(
    tmp_path, others, docker_s, left_cgroup, expected
):
    docker = {"left_cgroup": left_cgroup}
    made = campaign(tmp_path, EIGHT_CPUS, docker_s=docker_s, others=others, docker=docker)
    assert answer(made) == expected
    assert "other-load" in made.notes()


@pytest.mark.parametrize(("cpu_s", "stretch"), [(0.0001, 1.005), (0.01, 1.905), (0.1, 4)])
def test_other_work_can_have_lengthened_only_a_trials_computing(tmp_path, cpu_s, stretch):
    counters = {"work_elapsed_s": 0.4, "work_busy_s": 3.2, "work_cpu_set_busy_s": 3.2}
    busy = trial(0.4, counters=counters)
    busy["metrics"]["cpu_s"] = {"unit": "s", "values": [cpu_s]}
    made = MadeUp(tmp_path, ARMS)
    made.attempt([{"native": busy, "docker": busy}])
    assert list(made.result().trials["contention_stretch"]) == pytest.approx([stretch] * 2, 0.001)


def test_the_daemons_of_a_wide_node_are_no_other_load(tmp_path):
    assert not {"other-load", "contended"} & set(campaign(tmp_path, WIDE, others=(1, 1)).notes())


@pytest.mark.parametrize(
    ("facts", "whole"),
    [
        (WIDE | {"usable_cpus": 32}, True),
        (WIDE | {"usable_cpus": 60, "allowed_cores": 30}, True),
        (WIDE | {"usable_cpus": 32, "allowed_cores": 16}, False),
        (WIDE | {"usable_cpus": 8}, False),
    ],
    ids=["one CPU a core", "specialised cores", "half of the cores", "no CPU set"],
)
@pytest.mark.parametrize("scheduler", [None, "slurm"])
def test_a_full_load_is_within_only_on_a_whole_node(tmp_path, facts, whole, scheduler):
    made = campaign(tmp_path, facts, load="full", scheduler=scheduler, batch={"slurm": Batch()})
    assert answer(made) == ("within" if whole else "the full load was only part of a node")
    assert ("shared-node" in made.notes()) != whole


def test_a_process_that_was_killed_for_memory_leaves_no_arm_within(tmp_path):
    made = campaign(tmp_path, WIDE, docker={"counters": {"oom_kills": 1}})
    assert answer(made) == "the job was at its memory limit"


def test_a_later_attempt_on_the_bare_node_does_not_clear_an_enclosed_one(tmp_path):
    made = campaign(tmp_path, WIDE | {"enclosure": "a podman container"})
    made.attempt([], facts=WIDE)
    assert answer(made) == "the baseline is itself in a container"


def test_an_arm_that_the_scheduler_starts_is_meant_to_be_in_a_container(tmp_path):
    made = MadeUp(tmp_path, ARMS, scheduler="htcondor")
    plan = json.loads((tmp_path / "campaign.json").read_text())
    plan["arms"][1]["runtime"] = "htcondor"
    (tmp_path / "campaign.json").write_text(json.dumps(plan))
    made.attempt([{"native": 100}])
    made.attempt([{"docker": 100}], first_round=2, facts={"enclosure": "a Docker container"})
    assert "enclosed" not in made.notes()
