"""A Slurm with a site's limits, nodes of two sizes, and a node that is broken."""

import re

import pytest

from support.schedulers import folder_of, private_slurm
from support.services import need
from support.site import shell_workload, toml, wait_until

QUICK = f"control = false\n{shell_workload('true', expected_s=1)}[arms.native]\n[slurm]\n"
ONE_ROUND = f"rounds = 1\n{QUICK}"
SITE = [
    "wn1: Sockets=1 CoresPerSocket=8 ThreadsPerCore=2 RealMemory=16000",
    "wn2: Sockets=1 CoresPerSocket=2 ThreadsPerCore=2 RealMemory=3000",
    "MaxMemPerCPU=900",
    "PartitionName=capped Nodes=ALL MaxMemPerNode=5000",
    "PartitionName=roomy Nodes=ALL MaxMemPerNode=20000",
    "PartitionName=forced Nodes=ALL OverSubscribe=FORCE:2",
    "PartitionName=wide Nodes=ALL MinNodes=2 MaxTime=5",
]


def newer_slurm(folder, user, newer_debian, *lines):
    need("munged")
    tree, wrappers = newer_debian
    (folder_of(user, folder) / "cgroup.conf").write_text("CgroupPlugin=disabled\n")
    plugins = f"PluginDir={next(tree.glob('usr/lib/*/slurm-wlm'))}"
    return private_slurm(folder, user, f"{wrappers}:/usr/bin:/bin", plugins, *lines)


@pytest.fixture(scope="module")
def cluster(public_folder, ordinary_user, newer_debian):
    with newer_slurm(public_folder / "slurm-site", ordinary_user, newer_debian, *SITE) as env:
        yield env


@pytest.fixture
def user(cluster, site_of, ordinary_user):
    site = site_of(ordinary_user)
    site.scheduler = "slurm"
    site.env |= cluster | {"HEPTARE_POLL_S": "0.3"}
    yield site
    site.call("scancel", f"--user={ordinary_user.pw_name}")


def queue(site, columns):
    return site.call("squeue", "--noheader", "--array", f"--format={columns}").split()


def given(site, plan):
    """The node, CPUs and memory of each job, as Slurm has them once the job has run."""
    submitted = re.findall(r"Submitted .* as (\d+)", site.submit(plan).stderr)
    wait_until(lambda: not queue(site, "%i"))
    assert site.status().startswith(f"{len(submitted)} of {len(submitted)} block")
    shown = [site.call("scontrol", "show", "job", job) for job in submitted]
    return {
        re.search(r" NodeList=(\w+)", job)[1]: re.search(r" (?:Alloc)?TRES=(cpu=\d+,mem=\w+)", job)[
            1
        ]
        for job in shown
    }


@pytest.mark.parametrize(
    ("table", "wn1_mb", "wn2_mb"),
    [
        ("", 14400, 3000),
        ("partition = 'capped'", 5000, 3000),
        ("options = ['-p', 'roomy']", 16000, 3000),
        ("options = ['--mem-per-cpu=100']", 1600, 400),
    ],
)
def test_a_whole_node_job_gets_all_the_memory_that_its_node_allows(user, table, wn1_mb, wn2_mb):
    assert given(user, f"{ONE_ROUND}nodes = ['wn1', 'wn2']\n{table}") == {
        "wn1": f"cpu=16,mem={wn1_mb}M",
        "wn2": f"cpu=4,mem={wn2_mb}M",
    }


@pytest.mark.parametrize(
    ("partition", "request_line"), [("grid", "--mem-per-cpu=750"), ("capped", "--mem-per-cpu=312")]
)
def test_a_request_for_any_node_fits_the_small_and_the_large(user, partition, request_line):
    user.submit(f"{ONE_ROUND}partition = '{partition}'", "--dry-run")
    script = user.out / "jobs/0.sbatch"
    assert f"#SBATCH {request_line}\n" in script.read_text()
    for node in ("wn1", "wn2"):
        user.call("sbatch", "--test-only", f"--nodelist={node}", script)


def test_a_shared_job_gets_a_core_for_each_slot_and_no_more_memory_than_allowed(user):
    plan = f"slots = 4\nexclusive = false\n{ONE_ROUND}partition = 'capped'"
    assert given(user, plan) == {"wn1": "cpu=8,mem=5000M"}


def test_a_job_over_the_memory_limit_is_not_waited_for(user):
    plan = f"{ONE_ROUND}partition = 'capped'\noptions = ['--mem=6000']"
    assert "MaxMemPerLimit; ask for less" in user.submit(plan, "--wait", status=1).stderr


@pytest.mark.parametrize(
    ("partition", "cause"),
    [
        ("forced", "OverSubscribe=FORCE:2"),
        ("wide", "MinNodes=2"),
        ("wide,short", "allow 5 at most"),
    ],
)
def test_a_partition_that_cannot_give_a_job_what_it_needs_is_refused(user, partition, cause):
    assert cause in user.submit(f"{ONE_ROUND}partition = '{partition}'", status=2).stderr
    assert not user.out.exists()


def test_a_job_waits_while_one_of_its_partitions_could_run_it(user):
    user.call("scontrol", "update", "PartitionName=grid", "State=DOWN")
    try:
        user.submit(f"{ONE_ROUND}partition = 'grid,short'")
        wait_until(lambda: queue(user, "%r") == ["PartitionTimeLimit"])
        assert user.status().startswith("0 of 1 block done, 1 waiting.")
    finally:
        user.call("scontrol", "update", "PartitionName=grid", "State=UP")
    user.heptare("resume", user.out, "--wait")


def python_failing_on(site, *nodes):
    script = f'case $SLURMD_NODENAME in {"|".join(nodes)}) exit 127;; esac\nexec python3 "$@"'
    path = site.write("python", f"#!/bin/sh\n{script}\n", 0o755)
    return f"python = {toml(str(path))}\n"


def await_move(site):
    wait_until(lambda: set(queue(site, "%T:%r")) == {"PENDING:BeginTime"})


def start_again(site):
    """Spares requeued jobs Slurm's two minutes. slurmd refuses one within a second of its end."""
    for job in queue(site, "%i"):
        site.call("scontrol", "update", f"job={job}", "StartTime=now+2")


def test_jobs_leave_a_node_that_has_no_python_and_no_round_is_lost(user):
    user.submit(f"rounds = 3\n{QUICK}{python_failing_on(user, 'wn1')}")
    await_move(user)
    assert set(queue(user, "%x")) == {"wn1"}
    start_again(user)
    assert "Submitted" not in user.heptare("resume", user.out, "--wait").stderr
    assert [record["host"] for record in user.records("finished")] == ["wn2"] * 3


def test_a_job_leaves_a_node_that_cannot_read_the_campaigns_folder(user):
    user.submit(f"{ONE_ROUND}options = ['--hold']")
    user.out.chmod(0)
    user.call("scontrol", "release", *queue(user, "%i"))
    await_move(user)
    (broken,) = queue(user, "%x")
    user.out.chmod(0o755)
    start_again(user)
    assert "Submitted" not in user.heptare("resume", user.out, "--wait").stderr
    assert [record["host"] != broken for record in user.records("finished")] == [True]


def test_a_job_that_finds_scratch_on_no_node_fails_with_the_workers_words(user):
    user.submit(f"scratch = '/proc'\n{ONE_ROUND}")
    await_move(user)
    assert "BeginTime, after: no scratch folder exists" in user.status()
    start_again(user)
    wait_until(lambda: queue(user, "%x") not in (["wn1"], ["wn2"]))
    await_move(user)
    start_again(user)
    wait_until(lambda: "failed" in user.status())
    assert "no scratch folder exists" in user.status()
    log = (user.out / "logs/job-0-0.log").read_text()
    assert sorted(re.findall(r"^--- (\w+)", log, re.M)) == ["wn1", "wn2"]


def test_a_signal_to_the_script_alone_reaches_the_worker(user):
    user.submit(ONE_ROUND.replace('"true"', '"sleep 600"'))
    log = user.out / "logs/job-0-0.log"
    wait_until(lambda: log.exists() and "Warming up" in log.read_text())
    user.call("scancel", "--batch", "--signal=TERM", *queue(user, "%i"))
    wait_until(lambda: not queue(user, "%i"))
    assert "it was cancelled" in user.status()


def test_a_full_queue_takes_what_it_has_room_for(
    public_folder, ordinary_user, newer_debian, site_of
):
    folder, site = public_folder / "slurm-full", site_of(ordinary_user)
    with newer_slurm(folder, ordinary_user, newer_debian, "MaxJobCount=3") as env:
        site.scheduler = "slurm"
        site.env |= env
        said = site.submit(f"rounds = 4\n{QUICK}options = ['--hold']").stderr
        assert "The queue has no room for 2 jobs" in said
        assert len(queue(site, "%i")) == 2
