"""The SPANK plugin in real Slurm, as an ordinary user meets it."""

import json
import os
import pty
import re

import pytest

import heptare
from support.plugin import nothing_enforced, stopped_controller
from support.site import wait_until

CONTAINERS = ["apptainer", "podman"]
AWKWARD = ["a b", "", "$HOME `id` %s", "two\nlines", "'\"\\"]
# What differs from one job to the next anyway.
JOBS_OWN = r"SLURM_(JOB_?ID|JOB_SLUID|.*PORT|TASK_PID|JOB_(START|END)_TIME|SPANK_.*)="
LOOK = """
import json, os, resource, sys
print(json.dumps({
    "arguments": sys.argv[1:], "input": sys.stdin.read(), "folder": os.getcwd(),
    "environment": open("/proc/self/environ").read().split("\\0"), "umask": os.umask(0),
    "ids": [os.getuid(), os.getgid()], "cpus": [*os.sched_getaffinity(0)],
    "stack": resource.getrlimit(resource.RLIMIT_STACK), "files": os.listdir("/proc/self/fd"),
    "signals": [line for line in open("/proc/self/status") if line.startswith(("SigB", "SigI"))],
    "isolated": not os.path.exists("/var/log"),
}))
open("written", "a").write("x")
print("to standard error", file=sys.stderr)
sys.exit(7)
"""
WHERE = "[ -e /var/log ] && echo bare || echo isolated"


def test_a_task_is_the_same_with_and_without_isolation(cluster, plugin):
    cluster.env |= {"APPTAINER_BIND": "/var/log", "ODD name": "a\nb", "SECRET": "hunter2"}
    cpu = max(os.sched_getaffinity(0))
    seen = {}
    for arm in (None, *CONTAINERS):
        srun = [
            "srun",
            "--exclusive",
            f"--cpu-bind=map_cpu:{cpu}",
            *[f"--isolate={arm}"] * bool(arm),
        ]
        argv = ["prlimit", "--stack=4194304:", *srun, "python3", "-c", LOOK, *AWKWARD]
        done = cluster.run(*argv, status=7, given="typed", umask=0o027)
        assert re.sub(r"srun: error: .*\n", "", done.stderr) == "to standard error\n"
        seen[arm] = own = json.loads(done.stdout)
        own["environment"] = sorted(v for v in own["environment"] if not re.match(JOBS_OWN, v))
        assert own.pop("isolated") == bool(arm)
    assert seen["apptainer"] == seen[None]
    assert seen["podman"] == seen[None]
    assert (seen[None]["arguments"], seen[None]["cpus"]) == (AWKWARD, [cpu])
    assert ("FROM_PROLOG=yes" in seen[None]["environment"]) == (cluster.release == "22")
    assert (cluster.folder / "written").read_text() == "xxx"

    tasks = plugin.tasks(None, 2)
    assert [task["arm"] for task in tasks] == CONTAINERS
    for task in tasks:
        roots = (task["recorded_by"], task["user"], task["exit_code"], task["name"])
        assert roots == ("root", cluster.account.pw_uid, 7, "python3")
        own = {name: m["values"][0] for name, m in task["self_reported"]["metrics"].items()}
        phases_s = own["launch_s"] + own["loop_s"] + own["teardown_s"]
        assert 0 < own["cpu_s"] < phases_s < task["metrics"]["wall_s"]["values"][0]
        assert 3e6 < own["max_rss_bytes"] < 30e6
        assert {"rootfs", "mnt"} <= set(task["self_reported"]["isolation"])
    assert not re.search("hunter2|HOME|import json", json.dumps(tasks))
    assert not list(plugin.scratch.iterdir())


def test_the_option_is_listed_and_a_wrong_arm_is_refused_at_submission(cluster):
    names = "native, apptainer, podman, slow, survey"
    assert f"--isolate=ARM Run every task in this isolation: {names}" in " ".join(
        cluster.run("srun", "--help").stdout.split()
    )
    for command in (["srun", "true"], ["sbatch", "--wrap=true"], ["salloc", "true"]):
        process = cluster.start(command[0], "--isolate=docker", *command[1:])
        assert f'there is no arm "docker"\n  fix: name one of: {names}' in process.communicate()[1]
        assert process.returncode != 0


def test_every_step_of_a_script_an_array_and_an_allocation_is_isolated(cluster, plugin):
    step = f"srun --ntasks=2 sh -c '{WHERE}'"
    script = (
        f"{WHERE}\n{step}\n{step.replace('srun', 'srun --export=NONE').replace('sh', '/bin/sh')}"
    )
    jobs = [cluster.sbatch(script, f"--isolate={arm}", "--ntasks=2", "-N2") for arm in CONTAINERS]
    cluster.sbatch(f"{WHERE} >array-$SLURM_ARRAY_TASK_ID", "--isolate=podman", "--array=1-2")
    allocated = cluster.run("salloc", "--isolate=apptainer", "-n2", "sh", "-c", f"{step}; {step}")
    plugin.tasks(None, 2 * 5 + 2 + 4)
    assert allocated.stdout.split() == ["isolated"] * 4
    assert [cluster.output(job).split() for job in jobs] == [["isolated"] * 5] * 2
    assert [path.read_text() for path in cluster.folder.glob("array-*")] == ["isolated\n"] * 2
    counted = heptare.load(plugin.spool)
    assert sorted(zip(counted["arm"], counted["tasks"], counted["outcome"], strict=True)) == [
        ("apptainer", 4, "done"),
        ("apptainer", 5, "done"),
        *[("podman", 1, "done")] * 2,
        ("podman", 5, "done"),
    ]


def test_the_shell_that_salloc_starts_on_a_node_stands_for_its_job(cluster, plugin):
    interactive = ["srun", "--interactive", "--preserve-env", "--mpi=none"]
    script = f"srun sh -c '{WHERE}'; {WHERE}"
    done = cluster.run("salloc", "--isolate=apptainer", *interactive, "sh", "-c", script)
    assert done.stdout.split() == ["isolated"] * 2
    tasks = {task["step"]: task for task in plugin.tasks(None, 2)}
    (job,) = heptare.load(plugin.spool).to_dict("records")
    assert (job["tasks"], [job["wall_s"]]) == (2, tasks["batch"]["metrics"]["wall_s"]["values"])


def test_a_program_that_srun_copies_to_the_node_is_found(cluster):
    argv = ["srun", "--isolate=apptainer", f"--bcast={cluster.folder}/", "/bin/sh", "-c", WHERE]
    assert cluster.run(*argv).stdout == "isolated\n"


@pytest.mark.parametrize("cluster", ["22"], indirect=True)
def test_a_job_asks_the_controller_once_however_many_of_its_steps_fail(cluster, plugin):
    def questions():
        found = re.search(r"REQUEST_JOB_INFO_SINGLE .* count:(\d+)", cluster.as_admin("sdiag"))
        return int(found[1]) if found else 0

    with nothing_enforced(cluster, plugin):
        before = questions()
        job = cluster.sbatch("srun false; srun false", "--isolate=native", "-N2", "-t5", "-Jmine")
        tasks = plugin.tasks(job, 5)
        assert questions() == before + 1
    assert {(task["cluster"], task["name"]) for task in tasks} == {("heptare", "mine")}
    assert heptare.load(plugin.spool)["limit_s"].tolist() == [300]


@pytest.mark.parametrize("cluster", ["22"], indirect=True)
def test_a_step_that_gets_no_answer_from_the_controller_stays_with_its_job(cluster, plugin):
    pause = cluster.folder / "pause"  # srun runs it when the controller has granted the step
    pause.write_text("#!/bin/sh\ntouch granted; until [ -e go ]; do sleep 0.1; done\n")
    pause.chmod(0o755)
    with nothing_enforced(cluster, plugin):
        script = f"srun true; srun --prolog='{pause}' true"
        process = cluster.start("salloc", "--isolate=native", "sh", "-c", script)
        wait_until((cluster.folder / "granted").exists)
        with stopped_controller(cluster):
            (cluster.folder / "go").touch()
            plugin.tasks(None, 2)
        assert process.wait(60) == 0
    assert [step["name"] for step in plugin.records("step")] == ["interactive", ""]
    assert heptare.load(plugin.spool)[["cluster", "tasks"]].to_numpy().tolist() == [["heptare", 2]]


COUNT_SIGNALS = """exec python3 -uc '
import signal
wanted = {signal.SIGUSR1, signal.SIGUSR2, signal.SIGHUP, signal.SIGINT, signal.SIGRTMIN + 1}
signal.pthread_sigmask(signal.SIG_BLOCK, wanted)
print("ready")
while True:
    print(int(signal.sigwait(wanted)))
'"""


def test_a_signal_arrives_once_whether_it_is_for_the_script_or_for_all(cluster, plugin):
    jobs = [cluster.sbatch(COUNT_SIGNALS, f"--isolate={arm}") for arm in CONTAINERS]
    wait_until(lambda: all(cluster.output(job) for job in jobs))
    sent = [("--full", 12), ("--full", 1), ("--full", 2), ("--full", 35), ("--batch", 10)]
    for number, (scope, signal) in enumerate(sent, 2):
        cluster.run("scancel", scope, f"--signal={signal}", *jobs)
        wait_until(lambda n=number: all(len(cluster.output(job).split()) >= n for job in jobs))
    for job in jobs:
        assert cluster.output(job).split() == ["ready", *(str(signal) for _, signal in sent)]
    cluster.run("scancel", *jobs)
    assert [task["signal"] for task in plugin.tasks(None, 2)] == [15, 15]
    assert not list(plugin.scratch.iterdir())


def test_an_interactive_task_controls_its_terminal(cluster):
    ours, theirs = pty.openpty()
    script = "import os; open('own', 'w').write(str(os.tcgetpgrp(0) == os.getpgrp()))"
    argv = ["srun", "--isolate=podman", "--pty", "python3", "-c", script]
    assert cluster.start(*argv, stdin=theirs, stdout=theirs).wait(60) == 0
    os.close(ours)
    os.close(theirs)
    assert (cluster.folder / "own").read_text() == "True"


def test_a_partition_has_a_default_or_an_enforced_arm(cluster, plugin):
    def where(*options, status=0):
        done = cluster.run("srun", *options, "sh", "-c", WHERE, status=status)
        return done.stdout.strip() or done.stderr

    assert where() == "bare"
    assert where("-p", "usual") == "isolated"
    assert where("-p", "usual", "--isolate=native") == "bare"
    assert "secure enforces the arm apptainer" in where(
        "-p", "secure", "--isolate=native", status=125
    )
    lying = [
        "env",
        "SLURM_JOB_PARTITION=grid",
        "HEPTARE_TASK_ARM=native",
        "srun",
        "sh",
        "-c",
        WHERE,
    ]
    assert cluster.run("salloc", "-p", "secure", *lying).stdout == "isolated\n"
    chosen = [(task["arm"], task["chosen_by"]) for task in plugin.tasks(None, 3)]
    assert chosen == [("podman", "default"), ("native", "user"), ("apptainer", "enforced")]


def test_several_programs_in_one_step_never_run_bare(cluster):
    (cluster.folder / "ranks").write_text(f"0-1 /bin/sh -c '{WHERE}'\n")
    old = cluster.release == "22"
    argv = ["srun", "-p", "secure", "-n2", "--multi-prog", "ranks"]
    done = cluster.run(*argv, status=125 if old else 0)
    assert done.stdout.split() == ([] if old else ["isolated"] * 2)
    assert ("--multi-prog cannot be isolated before Slurm 23.11" in done.stderr) == old
    (cluster.folder / "5 apples").write_text(WHERE)  # only looks like a table of ranks
    assert cluster.run("srun", "-p", "secure", "sh", "5 apples").stdout == "isolated\n"


@pytest.mark.parametrize("cluster", ["newer"], indirect=True)
def test_a_survey_recovers_a_known_slowdown_and_sees_a_time_limit(cluster, plugin, site):
    pilot = cluster.sbatch("echo up; sleep 600", "--isolate=survey", "-J", "pilot 1", "-t", "10")
    wait_until(lambda: cluster.output(pilot))
    cluster.env["SLURM_TIME_FORMAT"] = "standard"
    site.call(
        "env",
        *(f"{k}={v}" for k, v in cluster.env.items()),
        "scontrol",
        "update",
        f"job={pilot}",
        "EndTime=now+2",
    )
    for name, ms in (("short", 4000), ("long", 7000)):
        sleep = f"sleep $((({ms} + SLURM_ARRAY_TASK_ID * 10) * (100 + SLOWED_PCT)))e-5"
        cluster.sbatch(sleep, "--isolate=survey", "-J", name, "--array=1-21")
    cluster.await_jobs()
    plugin.tasks(None, 43)

    rows = heptare.overhead(plugin.spool)
    (slow,) = rows[rows["headline"]].to_dict("records")
    assert (slow["arm"], slow["replicates"], slow["verdict"]) == ("slow", 40, "over")
    # Load lengthens the jobs, so the estimate is held against the times that were recorded.
    recorded_pct = []
    for name, sleep_s in (("short", 4), ("long", 7)):
        took_s = {"native": [], "slow": []}
        for task in plugin.records("task"):
            if task["name"] == name:
                took_s[task["arm"]] += task["metrics"]["wall_s"]["values"]
        assert min(took_s["native"]) > sleep_s
        assert min(took_s["slow"]) > 1.25 * sleep_s
        ratios = (
            min(took_s["slow"]) / max(took_s["native"]),
            max(took_s["slow"]) / min(took_s["native"]),
        )
        recorded_pct += [100 * (ratio - 1) for ratio in ratios]
    assert min(recorded_pct) < slow["overhead_pct"] < max(recorded_pct)
    pilots = rows[rows["workload"].str.endswith("pilots")].set_index("metric")
    assert pilots["mean"].to_dict() == {"failed_pct": 0, "time_limit_pct": 100}
    done = site.heptare("analyze", plugin.spool, "--gate", status=1)
    print(done.stdout)
    assert "of 40 real jobs, against the budget of 2%: slow is over" in done.stdout
