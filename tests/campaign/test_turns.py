"""Arms that take turns, in real campaigns. `make bench` checks how close their figures come."""

import contextlib
import os
import signal
from pathlib import Path

import pytest

from support.events import PYTHON, event_workload, native_arm
from support.services import need, output_of
from support.site import processes_with, shell_workload, wait_until, wrapper_arm

pytestmark = pytest.mark.full  # They keep a CPU busy for minutes.

TOP = "job_hours = 6\nrounds = 4\ncontrol = false\n"
NATIVE = "[arms.native]\n"
BURNER = f'{PYTHON} -c "while True: pass" & exec "$@"'
EXECS_WITH_THREADS = """
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void *exec_next(void *argv)
{
    execv(((char **)argv)[0], argv);
    abort();
}

int main(int argc, char **argv)
{
    char left[16];
    pthread_t thread;
    if (argc < 2 || atoi(argv[1]) == 0)
        return 0;
    snprintf(left, sizeof left, "%d", atoi(argv[1]) - 1);
    pthread_create(&thread, NULL, exec_next, (char *[]){argv[0], left, NULL});
    pause();
}
"""


def headline(site, arm, slots=1):
    row = site.rows()[arm, "projected_s", slots]
    assert row["headline"]
    return row


def pairings(site):
    return {(trial["arm"], trial["pairing"]) for trial in site.records("trial")}


def workload_states(ours):
    """Of the processes that work in this campaign's slots."""
    states = []
    for pid in processes_with("event_job.py"):
        try:
            if ours in str(Path(f"/proc/{pid}/cwd").readlink()):
                states.append(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0])
        except OSError:
            continue
    return states


def test_extra_work_is_recovered_and_what_is_paid_once_is_not_stretched(site):
    once = wrapper_arm("once", 'sleep 0.2; ONCE_UNITS=1000 "$@"; sleep 0.1')
    arms = NATIVE + native_arm("more", UNITS=160) + once
    done = site.run(f"{TOP}{event_workload(25)}{arms}")
    assert pairings(site) == {("native", "turns"), ("more", "turns"), ("once", "turns")}
    # In a trial, "once" does the most work. In a long job, "more" does.
    assert headline(site, "more")["overhead_pct"] > max(0, headline(site, "once")["overhead_pct"])
    assert headline(site, "once")["overhead_pct"] < site.rows()["once", "wall_s", 1]["overhead_pct"]
    assert "for jobs of 6 h" in done.stdout
    assert "All arms took turns" in done.stdout


def test_an_arms_time_is_the_sum_of_its_own_turns(site):
    site.run(f"rounds = 1\n{event_workload()}{NATIVE}{native_arm('a')}{native_arm('b')}")
    trials = site.records("trial")
    assert len(trials) == 4
    own_s = sum(trial["metrics"]["wall_s"]["values"][0] for trial in trials)
    cpu_s = sum(trial["metrics"]["cpu_s"]["values"][0] for trial in trials)
    assert 0.9 * cpu_s < own_s <= trials[0]["counters"]["elapsed_s"]
    assert min(trial["turns"]["count"] for trial in trials) > 10


def test_sleep_is_counted_although_it_goes_on_while_an_arm_is_stopped(site):
    arms = NATIVE + native_arm("sleeping", SLEEP_PCT=60) + native_arm("a") + native_arm("b")
    site.run(f'pairing = "turns"\nturn_ms = 4\n{TOP}{event_workload(10)}{arms}')
    row = site.rows()["sleeping", "loop_s", 1]
    assert row["pairing"] == "turns"
    assert row["mean"] > 1.3 * site.rows()["sleeping", "cpu_s", 1]["mean"]  # 1.15 if uncounted


def test_an_arm_with_a_busy_helper_gets_whole_trials_beside_its_own_baseline(site):
    arms = NATIVE + native_arm("plain") + wrapper_arm("helped", BURNER)
    done = site.run(f"{TOP}{event_workload()}{arms}")
    assert pairings(site) == {
        *(("native", "turns"), ("plain", "turns")),
        *(("native", "whole"), ("helped", "whole")),
    }
    row = headline(site, "helped")
    assert (row["pairing"], row["pairs"]) == ("whole", 4)
    assert row["pairing_reason"] == "its helper processes use the CPU"
    assert "helped got whole trials: its helper" in " ".join(done.stdout.split())


@pytest.mark.parametrize(
    ("arm", "script", "cause"),
    [
        (wrapper_arm("arm", BURNER), None, "helper processes"),
        # The timer runs beside the work, so only whole trials wait for it.
        (native_arm("arm", TIMER=2.2), 'sleep ${TIMER:-0} & "$@"; wait', "waits for something"),
    ],
    ids=["helper", "timer"],
)
def test_forced_turns_give_no_verdict_where_they_may_flatter(site, arm, script, cause):
    others = NATIVE + native_arm("a") + native_arm("b") + native_arm("c")
    job = event_workload(15, script)
    site.run(f'pairing = "turns"\njob_hours = 6\nrounds = 2\n{job}{others}{arm}')
    row = headline(site, "arm")
    assert (row["pairing"], row["verdict"]) == ("turns", None)
    assert cause in row["withheld"]
    assert headline(site, "a")["verdict"]
    site.heptare("analyze", site.out, "--gate", "--budget", "40", status=1)


def test_a_parent_never_sees_its_child_stopped(site):
    watching = (
        "import os, sys; pid = os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]); "
        "sys.exit(os.waitpid(pid, os.WUNTRACED)[1] != 0)"
    )
    job = event_workload(15, f'exec {PYTHON} -c "{watching}" "$@"')
    site.run(f"rounds = 2\n{job}{NATIVE}")
    assert pairings(site) == {("native", "turns"), ("control", "turns")}


@pytest.mark.parametrize(
    ("script", "cpus"),
    [('"$@"', 1), ('sleep 0.6; EVENTS=8 "$@" & EVENTS=8 "$@"; wait', len(os.sched_getaffinity(0)))],
    ids=["serial", "parallel after a wait"],
)
def test_only_a_serial_job_is_pinned_to_one_cpu(site, script, cpus):
    job = event_workload(15, f"{script}; env -u OMP_NUM_THREADS nproc >{site.folder}/cpus")
    site.run(f'pairing = "turns"\nrounds = 1\n{job}{NATIVE}')
    assert int((site.folder / "cpus").read_text()) == cpus


def test_a_job_of_many_short_processes_takes_turns(site):
    script = "for n in $(seq 150); do head -c 300000 /dev/zero | sha256sum; done"
    site.run(f'pairing = "turns"\nrounds = 2\n{shell_workload(script, output="-")}{NATIVE}')
    assert pairings(site) == {("native", "turns"), ("control", "turns")}


def test_a_stop_that_is_lost_in_an_exec_does_not_give_an_arm_one_endless_turn(site):
    """The kernel drops a SIGSTOP that meets a threaded program's exec, such as Apptainer's."""
    program = site.folder / "execs"
    output_of(need("cc"), "-pthread", site.write("execs.c", EXECS_WITH_THREADS), "-o", program)
    job = shell_workload(f"{program} 2000")
    site.run(f'pairing = "turns"\nturn_ms = 1\nrounds = 1\n{job}{NATIVE}')
    for trial in site.records("trial"):
        turns = trial["turns"]
        assert turns["count"] > 0.2 * turns["run"]["cpu_s"] / turns["length_s"]


def test_a_job_that_cannot_stand_a_stopped_twin_gets_whole_trials(site):
    job = event_workload(15, f'exec flock --nonblock {site.folder}/lock "$@"')
    site.run(f"rounds = 2\n{job}{NATIVE}")
    assert pairings(site) == {("native", "whole"), ("control", "whole")}
    assert "stopped run" in site.rows()["control", "wall_s", 1]["pairing_reason"]


@pytest.mark.parametrize(("share", "groups", "pairing"), [(0.4, 2, "turns"), (0.6, 0, "whole")])
def test_the_baseline_runs_with_as_many_arms_as_memory_holds(site, share, groups, pairing):
    from heptare.node.system.capacity import measure_capacity

    job = f"{event_workload()}memory_mb = {share * measure_capacity().memory_bytes / 1e6}\n"
    site.run(f"rounds = 2\ncontrol = false\n{job}{NATIVE}{native_arm('a')}{native_arm('b')}")
    assert max(trial.get("turn_group", 0) for trial in site.records("trial")) == groups
    for arm in "ab":
        row = site.rows()[arm, "wall_s", 1]
        assert (row["pairing"], row["pairs"]) == (pairing, 2)


@pytest.mark.parametrize("pairing", ["turns", "whole"])
def test_copies_whose_launches_queue_work_together_and_the_queue_is_not_counted(site, pairing):
    log = site.folder / "log"
    lock = f"flock {site.folder}/lock sleep 0.15"
    arm = wrapper_arm("queued", f'{lock}; echo launched >>{log}; "$@"; echo left >>{log}; {lock}')
    job = shell_workload(f"echo began >>{log}; sleep 0.0$(($$ % 10)); echo ended >>{log}")
    top = f'pairing = "{pairing}"\nslots = 7\nrounds = 1\ncontrol = false\n'
    site.run(f'{top}baseline = "queued"\n{job}{arm}[arms.native]\n')
    lines = log.read_text().split()
    ours = lines[-lines[::-1].index("launched") - 7 :]
    assert ours[:7] == ["launched"] * 7
    assert "ended" not in ours[ours.index("left") :][:7]
    (trial,) = (each for each in site.records("trial") if each["arm"] == "queued")
    for phase in ("launch_s", "teardown_s"):
        assert min(trial["metrics"][phase]["values"]) > 0.15
    # Had the copies' waits for each other been counted, these would overlap.
    in_line_s = trial["metrics"]["launch_s"]["values"] + trial["metrics"]["teardown_s"]["values"]
    assert sum(in_line_s) < trial["counters"]["elapsed_s"]


def test_startup_measures_the_queue(site):
    arm = wrapper_arm("queued", f'flock {site.folder}/lock sleep 0.15; "$@"')
    site.run(f'slots = 4\nrounds = 1\n[workload]\nname = "startup"\n{NATIVE}{arm}')
    (trial,) = (each for each in site.records("trial") if each["arm"] == "queued")
    assert max(trial["metrics"]["launch_s"]["values"]) > 0.3  # 0.15 without the queue


def test_the_time_limit_counts_an_arms_own_turns(site):
    arms = "".join(native_arm(name) for name in "abcdefghijk")
    site.run(f"rounds = 1\n{event_workload(10)}timeout_s = 2.5\n{arms}")
    assert site.records("trial")[0]["counters"]["elapsed_s"] > 2.5


@pytest.mark.parametrize("victim", ["command", "worker", "both", "stopwatches", "all"])
def test_a_kill_leaves_nothing_stopped_or_running(site, victim):
    job = event_workload(40, '"$@"; true')
    wrapped = wrapper_arm("wrapped", '"$@" </dev/null')
    plan = site.write("plan.toml", f"rounds = 50\nslots = 2\n{job}{NATIVE}{wrapped}")
    site.env["TMPDIR"] = str(site.folder)  # where the scratch folder may stay
    process = site.start("run", plan, "--out", site.out)
    wait_until(lambda: site.records("arm"))
    ours = f"heptare-{site.campaign_id}"
    wait_until(lambda: workload_states(ours).count("T") >= 8)
    (worker,) = processes_with(f"{site.out}/worker.pyz")
    stopwatches = [pid for pid, line in processes_with(ours).items() if "stopwatch" in line]
    victims = {
        "command": [process.pid],
        "worker": [worker],
        "both": [process.pid, worker],
        "stopwatches": [*stopwatches, worker],
        "all": [process.pid, worker, *stopwatches],
    }
    for pid in victims[victim]:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    process.wait(60)
    wait_until(lambda: not workload_states(ours), 30)
    wait_until(lambda: not processes_with(ours), 30)
