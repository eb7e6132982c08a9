"""`heptare watch` through real schedulers."""

import json

import pytest

from support.schedulers import folder_of, on, private_slurm
from support.services import need
from support.site import shell_workload, toml, wait_until

NODES = ("wn1", "wn2", "wn3", "wn4")
# All nodes are this machine. So each gets a scratch folder of its own, with the time that a job
# takes there. A job sleeps, which takes as long on any CPU, and its warm-up does not even do that.
PYTHON = """#!/bin/sh
export TMPDIR="{folder}/$SLURMD_NODENAME"
rm -f "$TMPDIR/warm"
exec /usr/bin/python3 "$@"
"""
JOB = """
node=${PWD%/heptare-*}
if [ -e "$node/warm" ]; then read -r seconds <"$node/seconds"; exec sleep "$seconds"; fi
: >"$node/warm"
"""
QUICK = f"rounds = 2\ncontrol = false\n{shell_workload('true', expected_s=1)}[arms.native]\n"


@pytest.fixture(scope="module")
def cluster(public_folder, ordinary_user):
    for name in ("slurmctld", "slurmd", "sbatch", "munged"):
        need(name)
    folder = folder_of(ordinary_user, public_folder / "slurm-watch")
    sizes = [f"{node}: CPUs=2 RealMemory=4000" for node in NODES]
    with private_slurm(folder, ordinary_user, "/usr/bin:/bin", *sizes) as env:
        yield env


@pytest.fixture
def admin(cluster, site_of, ordinary_user):
    site = site_of(ordinary_user)
    site.scheduler = "slurm"
    site.env |= cluster | {"HEPTARE_POLL_S": "0.3"}
    drain(site, "wn4")
    yield site
    site.call("scancel", f"--user={ordinary_user.pw_name}")


def drain(site, node):
    site.call("scontrol", "update", f"NodeName={node}", "State=DRAIN", "Reason=new fan")


def command(site):
    return (
        "watch",
        "plan.toml",
        "--history",
        "history",
        "--to",
        site.scheduler,
        "--output",
        "w.json",
    )


def rows(site):
    return {row["node"]: row for row in json.loads((site.folder / "w.json").read_text())["rows"]}


def watch_jobs(site):
    return [name for name in site.call("squeue", "-h", "-o", "%j").split() if name != "busy"]


def test_the_one_node_that_was_slowed_by_10_percent_is_named_and_no_other(admin):
    admin.call("mkdir", *NODES)
    for node in NODES:
        admin.write(f"{node}/seconds", "2\n")
    python = admin.write("python", PYTHON.format(folder=admin.folder), 0o755)
    plan = f"rounds = 1\ncontrol = false\nbudget_pct = 5\n{shell_workload(JOB, expected_s=2)}"
    admin.write("plan.toml", f"{plan}[arms.native]\n[slurm]\npython = {toml(str(python))}\n")
    for _ in range(3):
        admin.heptare(*command(admin))

    admin.write("wn2/seconds", "2.2\n")
    for _ in range(10):  # Four looks are enough, unless this machine's load adds noise.
        process = admin.start(*command(admin))
        report, errors = process.communicate()
        if process.returncode:
            break
    states = {node: row["state"] for node, row in rows(admin).items()}
    assert (states["wn2"], states["wn4"]) == ("slow", "drained"), errors
    # Load on this machine can make a look suspect, which is no alarm.
    assert {states["wn1"], states["wn3"]} <= {"steady", "learning", "suspect"}
    assert process.returncode == 1
    assert rows(admin)["wn2"]["slowdown_pct"] == pytest.approx(10, abs=3)
    assert report.startswith("1 of 4 nodes is slow.")
    assert "- Slow: wn2. " in report
    assert "Passed over: wn4 (drained: new fan)." in report


def test_busy_nodes_are_given_up_and_no_job_outlives_its_watch(admin):
    for node in ("wn2", "wn3"):
        busy = ["--job-name=busy", "--exclusive", f"--nodelist={node}", "--output=/dev/null"]
        admin.call("sbatch", *busy, "--wrap=sleep 600")
    admin.write("plan.toml", QUICK)
    killed = admin.start(*command(admin))
    wait_until(lambda: list(admin.folder.glob("history/campaigns/*/logs/job-0-0.done")))
    wait_until(lambda: len(watch_jobs(admin)) == 2)  # wn1 has had both its rounds in one job
    killed.kill()
    killed.wait()

    admin.write("plan.toml", f'max_wait_hours = 0.0001\nnodes = ["wn2", "wn4"]\n{QUICK}')
    report = admin.heptare(*command(admin), status=1).stdout
    assert "Not measured: wn2 (no job ran there within 1 s)." in report
    assert "2 looks since" in report
    assert not watch_jobs(admin)

    admin.write("plan.toml", f'nodes = ["wn3"]\n{QUICK}')
    waiting = admin.start(*command(admin))
    wait_until(lambda: watch_jobs(admin))
    drain(admin, "wn3")
    assert "Passed over: wn3 (draining: new fan)." in waiting.communicate(timeout=120)[0]
    assert not watch_jobs(admin)
    admin.call("scontrol", "update", "NodeName=wn3", "State=RESUME")


@on("htcondor")
def test_htcondors_nodes_are_found_by_the_plans_requirements(login):
    login.write("plan.toml", f'{QUICK}[htcondor]\nrequirements = "TotalCpus > 1000"\n')
    assert "shows no node" in login.heptare(*command(login), status=1).stderr
    login.write(
        "plan.toml", f'{QUICK}[htcondor]\nrequirements = "TotalCpus > 1 && TARGET.Memory > 1"\n'
    )
    login.heptare(*command(login))
    assert rows(login)["wn.test"]["state"] == "learning"
    assert rows(login)["wn.test"]["measured"]
