"""Where the slots go on made-up nodes, and that real copies are held there."""

import json
import os
from dataclasses import asdict, replace

import pytest

from heptare.core.errors import ArmError
from heptare.core.spec import Arm, Block, Workload
from heptare.node.context import make_context
from heptare.node.runtimes.launcher import Launcher
from heptare.node.system.capacity import Capacity, fit_slots
from heptare.node.system.pinning import cpus_of_slots, places
from heptare.node.system.topology import cache_counts, cores_of, online_in, read_topology
from heptare.node.trial.cpu_count import check_pinnable
from heptare.node.trial.executor import Executor
from heptare.node.worker import Worker
from support.events import event_workload
from support.fake_runtime import FakeNode
from support.services import need
from support.site import shell_workload, toml, wrapper_arm
from support.tables import analyzed, only, saved
from support.topologies import made_up_node

# Each has its cores, the cores that share a cache, and those of a NUMA node.
NODES = {
    "siblings apart": ([(core, core + 8) for core in range(8)], 2, 4),
    "siblings adjacent": ([(2 * core, 2 * core + 1) for core in range(8)], 4, 4),
    "sockets interleaved": ([(core,) for core in (0, 2, 4, 6, 1, 3, 5, 7)], 4, 4),
    "three cores a cache": ([(core, core + 12) for core in range(12)], 3, 6),
    "four threads": ([tuple(range(4 * core, 4 * core + 4)) for core in range(4)], 4, 2),
    "hybrid": ([(0, 1), (2, 3), (4,), (5,), (6,), (7,)], 6, 6),
}
TELL = 'echo "$ARM $HEPTARE_SLOT $(grep Cpus_allowed_list /proc/self/status | cut -f2)" >>'


def node(root, name, allowed=None):
    cores, cache, numa = NODES[name]
    return made_up_node(root, cores, cores_a_cache=cache, cores_a_numa_node=numa, allowed=allowed)


@pytest.fixture
def two_cpus():
    if len(cpus := sorted(os.sched_getaffinity(0))) < 2:
        pytest.skip("it takes two CPUs")
    os.sched_setaffinity(0, cpus[:2])
    yield cpus[:2]
    os.sched_setaffinity(0, cpus)


def test_the_cores_and_the_caches_for_data_are_read_for_the_allowed_cpus(tmp_path):
    cpus = node(tmp_path, "siblings apart", allowed=[0, 1, 2, 8])
    assert cores_of(cpus) == ["0,8", "1,9", "2,10"]
    assert cache_counts(cpus) == [
        {"level": 1, "size_bytes": 32 << 10, "count": 3},
        {"level": 3, "size_bytes": 16 << 20, "count": 2},
    ]


@pytest.mark.parametrize(
    ("name", "pin", "width", "expected"),
    [
        ("siblings apart", "thread", 1, [[0], [4], [2], [6], [1], [5], [3], [7], [8], [12]]),
        ("siblings apart", "core", 1, [[0, 8], [4, 12], [2, 10]]),
        ("siblings apart", "core", 2, [[0, 1, 8, 9], [4, 5, 12, 13], [2, 3, 10, 11]]),
        ("siblings apart", "numa", 1, [[0, 1, 2, 3, 8, 9, 10, 11], [4, 5, 6, 7, 12, 13, 14, 15]]),
        ("siblings adjacent", "thread", 4, [[0, 2, 4, 6], [8, 10, 12, 14], [1, 3, 5, 7]]),
        ("sockets interleaved", "thread", 2, [[0, 2], [1, 3], [4, 6], [5, 7]]),
        ("sockets interleaved", "numa", 8, [[0, 1, 2, 3, 4, 5, 6, 7]]),
        ("three cores a cache", "thread", 2, [[0, 1], [6, 7], [3, 4], [9, 10], [2, 5], [8, 11]]),
        ("hybrid", "thread", 1, [[0], [2], [4], [5], [6], [7], [1], [3], [0]]),
        ("hybrid", "core", 7, [[0, 1, 2, 3, 4, 5, 6, 7]]),
    ],
)
def test_slots_spread_over_the_node_and_each_keeps_its_cpus_close(
    tmp_path, name, pin, width, expected
):
    assert cpus_of_slots(pin, node(tmp_path, name), width, len(expected)) == expected


@pytest.mark.parametrize("allowed", [None, [1, 2, 3, 5, 6]])
@pytest.mark.parametrize("name", NODES)
def test_at_its_full_load_no_two_slots_of_an_arm_share_what_it_pins_to(tmp_path, name, allowed):
    cpus = node(tmp_path, name, allowed)
    numbers, core_of = [cpu.number for cpu in cpus], {cpu.number: cpu.core for cpu in cpus}
    capacity = Capacity(numbers, len(numbers), 1 << 40, cpus)
    for width in (1, 2):
        workload = Workload("job", [], cpus_per_slot=width)
        for pin, part in (("thread", int), ("core", core_of.get)):
            full = fit_slots("full", workload, 1, capacity, pin)
            taken = [set(map(part, slot)) for slot in cpus_of_slots(pin, cpus, width, full)]
            assert {len(parts) for parts in taken} == {width}
            assert len(set().union(*taken)) == full * width > len(set(map(part, numbers))) - width


def test_numa_nodes_of_unequal_size_get_slots_in_proportion(tmp_path):
    cpus = node(tmp_path, "sockets interleaved", allowed=[0, 1, 2, 4])
    assert places("numa", cpus, 1) == [[0, 2, 4], [1], [0, 2, 4], [0, 2, 4]]


def test_where_sysfs_is_hidden_each_cpu_counts_as_a_core(tmp_path):
    assert places("core", read_topology([2, 5], tmp_path), 1) == [[2], [5]]


def test_cpus_that_could_only_be_plugged_in_are_not_among_a_copys(tmp_path):
    saved(tmp_path, "0-1,4\n", "sys/devices/system/cpu/online")
    assert online_in("1-127", tmp_path) == [1, 4]


def test_each_copy_and_its_launcher_get_the_slots_number_and_cpu(site, two_cpus):
    log = site.write("told", "")
    launcher = f'ARM=launcher; {TELL}{log}; ARM=job exec "$@"'
    arms = '[arms.native]\nenv = { ARM = "free" }\n' + wrapper_arm("held", launcher, pin="thread")
    site.run(f"rounds = 1\ncontrol = false\nslots = 2\n{shell_workload(TELL + str(log))}{arms}")
    told = {tuple(line.split()) for line in log.read_text().splitlines()}
    for who in ("launcher", "job"):
        held = {(slot, cpus) for arm, slot, cpus in told if arm == who}
        assert held == {("0", str(two_cpus[0])), ("1", str(two_cpus[1]))}
    assert {slot for arm, slot, _ in told if arm == "free"} == {"0", "1"}


def test_only_arms_that_are_pinned_like_the_baseline_take_turns_with_it(site, two_cpus):
    arms = '[arms.native]\n[arms.twin]\nruntime = "native"\n'
    arms += '[arms.pinned]\nruntime = "native"\npin = "thread"\n'
    arms += wrapper_arm("own-way", f'exec taskset -c {two_cpus[1]} "$@"')
    site.run(f'rounds = 1\ncontrol = false\npairing = "turns"\n{event_workload(1)}{arms}')
    assert {(trial["arm"], trial["pairing"]) for trial in site.records("trial")} == {
        *(("native", "turns"), ("twin", "turns")),
        *(("native", "whole"), ("pinned", "whole"), ("own-way", "whole")),
    }


def test_a_pinned_baseline_and_its_control_take_turns_on_their_own_cpus(site, two_cpus):
    top = 'rounds = 1\nslots = 2\npairing = "turns"\n'
    site.run(f'{top}{shell_workload("true")}[arms.native]\npin = "thread"\n')
    seen = [(trial["pairing"], trial["inside"]["cpus"]) for trial in site.records("trial")]
    assert seen == [("turns", str(two_cpus[0]))] * 2


def test_an_arm_that_undoes_its_pin_gets_no_figure(site, two_cpus):
    arm = wrapper_arm("moved", f'exec taskset -c {two_cpus[1]} "$@"', pin="thread")
    stderr = site.run(f"{shell_workload('true')}[arms.native]\n{arm}", status=1).stderr
    assert f"pinned to CPU {two_cpus[0]}, but it could run on {two_cpus[1]}" in stderr


def test_a_daemons_container_and_a_sandbox_are_pinned_too(site, two_cpus, docker, gvisor):
    """A trial is valid only if each copy kept to its CPU, so the plan's first run shows it."""
    arms = '[arms.docker]\npin = "thread"\n'
    arms += f'[arms.gvisor]\nexecutable = {toml(gvisor)}\npin = "thread"\n'
    site.run(f"rounds = 1\ncontrol = false\nslots = 2\n{shell_workload('true')}{arms}")
    trials = {trial["arm"]: trial for trial in site.records("trial")}
    assert [trial["failure"] for trial in trials.values()] == [None, None]
    assert trials["docker"]["inside"]["cpus"] == str(two_cpus[0])


def test_a_guest_that_a_daemon_starts_cannot_be_pinned():
    arm = Arm("vm", "kata", pin="core")
    check_pinnable(Launcher(arm, ["client"], evidence=("rootfs",), has_daemon=True))
    with pytest.raises(ArmError, match="cannot pin them"):
        check_pinnable(Launcher(arm, ["client"], evidence=("kernel",), has_daemon=True))


def test_a_mistyped_pin_is_answered_with_the_right_one(site):
    plan = f'{shell_workload("true")}[arms.native]\npin = "cores"\n'
    assert '"core"' in site.run(plan, status=2).stderr


def test_one_slot_a_core_is_half_the_full_load_where_a_core_has_two_threads(tmp_path, two_cpus):
    """The worker and its stopwatch are real. It is only told that its CPUs are siblings."""
    arms = [Arm("native", "native"), Arm("roomy", "native", pin="core")]
    made = FakeNode(tmp_path, arms, workload=Workload("job", ["true"]))
    block = Block(1, "job", "full", ["native", "roomy"])
    (tmp_path / "1.json").write_text(json.dumps({"blocks": [asdict(block)]}))
    context = make_context(made.campaign, tmp_path, made.new_scratch())
    siblings = made_up_node(tmp_path, [two_cpus], cores_a_cache=1, cores_a_numa_node=1)
    capacity = replace(context.capacity, usable_cpus=2, topology=siblings)
    Worker(Executor(replace(context, capacity=capacity)), made.assignment()).run()
    loads = [(t["slots"], t.get("baseline_slots"), t["failure"]) for t in made.records("trial")]
    assert loads == [(2, None, None), (1, 2, None)]
    table = analyzed(tmp_path).table
    native, roomy = (only(table, arm=arm.name, metric="wall_s") for arm in arms)
    assert (roomy.slots, roomy.own_slots) == (2, 1)
    assert roomy.overhead_pct == pytest.approx(100 * (2 * roomy["mean"] / native["mean"] - 1))


def test_native_alone_gets_whole_trials_and_a_slot_count_that_no_cpu_could_beat(site, two_cpus):
    site.run(f"rounds = 2\nslots = [1, 3]\n{event_workload(2)}[arms.native]\n")
    trials, result = site.records("trial"), analyzed(site.out)
    assert {trial["pairing"] for trial in trials} == {"whole"}
    assert [choice.counts for choice in result.slots] == [(1, 3)]
    least_cpu_s = min(cpu_s for t in trials for cpu_s in t["metrics"]["cpu_s"]["values"])
    assert result.throughput.jobs_per_hour.max() <= 2 * 3600 / least_cpu_s
    assert ("work_cpu_stall_s" in trials[0]["counters"]) == os.path.exists("/proc/pressure/cpu")


def test_jobs_that_queue_for_a_lock_yield_no_more_than_it_lets_through(site):
    command = json.dumps([str(need("flock")), str(site.folder / "lock"), "sleep", "0.2"])
    site.run(f"rounds = 2\nslots = [1, 3]\n[workload]\ncommand = {command}\n[arms.native]\n")
    assert analyzed(site.out).throughput.jobs_per_hour.max() < 1.1 * 3600 / 0.2


def test_the_time_of_an_arms_own_turns_leaves_out_the_other_arms(site, two_cpus):
    arms = "[arms.native]\n" + wrapper_arm("wrapped", 'exec "$@"')
    site.run(f'rounds = 1\npairing = "turns"\n{event_workload(4)}{arms}')
    counters = [trial["counters"] for trial in site.records("trial")]
    assert len(counters) == 3
    assert 0 < sum(of_arm["work_turns_s"] for of_arm in counters) <= counters[0]["work_elapsed_s"]


def test_in_turns_too_a_job_takes_as_long_as_the_copy_that_waited_longest(site, two_cpus):
    """The copy that makes the folder goes on at once. The other waits, as in a queue."""
    first = site.folder / "first"
    script = f"mkdir {first} || {{ rmdir {first}; sleep 0.4; }}; "
    script += "i=0; while [ $i -lt 20000 ]; do i=$((i + 1)); done"
    arms = "[arms.native]\n" + wrapper_arm("wrapped", 'exec "$@"')
    site.run(f'rounds = 2\nslots = [1, 2]\npairing = "turns"\n{shell_workload(script)}{arms}')
    assert {trial["pairing"] for trial in site.records("trial")} == {"turns"}
    throughput = analyzed(site.out).throughput
    assert throughput.jobs_per_hour[throughput.slots == 2].max() < 1.1 * 2 * 3600 / 0.4
