"""Whose fault a task that did not start is, in real Slurm, and what becomes of job and node.

After each test the fixture sees that no node is left drained.
"""

import re

import pytest

import heptare
from support.plugin import plugstack
from support.site import wait_until


def state(cluster, job):
    said = cluster.run("scontrol", "--oneliner", "show", "job", job).stdout
    return dict(re.findall(r"(\w+)=(\S*)", said))


def await_requeue(cluster, job):
    def is_back():
        now = state(cluster, job)
        assert now["JobState"] != "FAILED"
        return (now["JobState"], now["Restarts"]) == ("PENDING", "1")

    wait_until(is_back)


def break_runtime(plugin):
    plugin.arms.write_text(re.sub(r"word /\S+/bin/apptainer", "word /gone", plugin.content))


def lose_scratch(plugin):
    plugin.arms.write_text(re.sub(r"(?m)^scratch .*", "scratch /none", plugin.content))


FAULTS = {
    "cannot run /gone": break_runtime,
    "cannot make a folder in /none": lose_scratch,
    "arms cannot be used: No such file": lambda plugin: plugin.arms.unlink(),
}


def test_a_nodes_fault_drains_that_node_and_requeues_the_job(cluster, plugin):
    cluster.env["SLURMD_NODENAME"] = "wn2"  # not the job's to say
    for cause, damage in FAULTS.items():
        damage(plugin)
        job = cluster.sbatch("touch ran", "-p", "secure", "--nodelist=wn1")
        await_requeue(cluster, job)
        assert list(cluster.drained()) == ["wn1"]
        assert re.match(f"heptare: .*{cause}", cluster.drained()["wn1"])
        cluster.run("scancel", job)
        cluster.resume_nodes()
    assert not (cluster.folder / "ran").exists()


def test_a_job_whose_own_choice_is_broken_goes_elsewhere_and_drains_nothing(cluster, plugin):
    break_runtime(plugin)
    job = cluster.sbatch("srun echo ran", "--isolate=apptainer")
    await_requeue(cluster, job)
    wait_until(lambda: state(cluster, job)["ExcNodeList"] in ("wn1", "wn2"))
    cluster.run("srun", "-N2", "--isolate=apptainer", "true", status=125)


def test_a_users_own_fault_ends_only_that_job(cluster, plugin):
    def submit(*options, script="true", before=()):
        argv = [*before, "sbatch", "--parsable", "--output=/dev/null", "-p", "secure", *options]
        return cluster.run(*argv, given=f"#!/bin/sh\n{script}\n").stdout.strip()

    jobs = [
        submit("--isolate=native"),
        submit("--chdir=/run/lock"),
        submit(script="exit 125"),
        submit("--propagate=AS", before=["prlimit", "--as=300000000:"]),
        submit("--container=/none"),
    ]
    cluster.await_jobs()
    endings = {(state(cluster, job)["JobState"], state(cluster, job)["Restarts"]) for job in jobs}
    assert endings == {("FAILED", "0")}
    assert "not started" in set(heptare.load(plugin.spool)["outcome"])


@pytest.mark.parametrize("cluster", ["22"], indirect=True)
def test_no_node_is_drained_on_the_word_of_an_account_that_was_never_tried(cluster, plugin):
    break_runtime(plugin)
    for word in ("", f"try-as={cluster.account.pw_name}"):
        with plugstack(cluster, lambda line, word=word: line.replace("try-as=nobody", word)):
            cluster.run("srun", "-p", "secure", "true", status=125)
            cluster.await_jobs()
