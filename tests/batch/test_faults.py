"""No finished block is lost or counted twice, and nothing waits for ever."""

import os
import shutil
import signal
from collections import Counter

import pytest

from heptare.node.system.files import read_fields
from support.schedulers import on
from support.services import output_of
from support.site import processes_with, shell_workload, toml, wait_until

NAP = "sleep 86400.7"
BLOCKS = 3


@pytest.fixture
def flags(public_folder, request):
    folder = public_folder / f"flags-{os.urandom(4).hex()}"
    folder.mkdir()
    folder.chmod(0o777)
    return folder


def hang_after_first_block(site, flags, arm="native", settings="", trial_s=0.7):
    """One job of three blocks. Returns once it has finished one and hangs in a later one."""
    script = f'if [ -e {flags}/hang ]; then sleep "8640$((0)).7"; fi; sleep {trial_s}'
    workload = shell_workload(script, binds=str(flags), expected_s=2)
    site.submit(
        f'slots = "1-{BLOCKS}"\nrounds = 1\ncontrol = false\n{workload}[arms.{arm}]\n{settings}'
    )
    wait_until(lambda: site.records("finished"))
    (flags / "hang").touch()
    wait_until(lambda: processes_with(NAP))
    (flags / "hang").unlink()


def ancestors(pid):
    while pid := int(read_fields(f"/proc/{pid}/status").get("PPid", 0)):
        yield pid


def job_id(site):
    if site.scheduler == "slurm":
        return site.call("squeue", "--noheader", "--array", "--format=%i").strip()
    return site.call("condor_q", "-af", 'strcat(ClusterId, ".", ProcId)').strip()


def start_again(site, identifier, *settings):
    """Spares a requeued job Slurm's two minutes. slurmd refuses it within the second of its end."""
    wait_until(lambda: "waiting" in site.status())
    site.call("scontrol", "update", f"job={identifier}", "StartTime=now+3", *settings)


def assert_each_block_finished_once(site):
    assert list(Counter(r["block"] for r in site.records("finished")).values()) == [1] * BLOCKS
    assert {row["n"] for key, row in site.rows().items() if key[2] != "all"} == {1}


@on("slurm", "slurm-newer", "htcondor")
def test_removing_a_job_in_a_docker_trial_leaves_nothing_and_resume_completes(docker, login, flags):
    login.env["DOCKER_HOST"] = os.environ["DOCKER_HOST"]
    hang_after_first_block(login, flags, "docker")
    assert "running" in login.status()
    login.call("scancel" if login.scheduler == "slurm" else "condor_rm", job_id(login))
    name = f"heptare-{login.campaign_id}"
    wait_until(lambda: "it was cancelled" in login.status())
    assert not processes_with(NAP) | processes_with(name)
    assert name not in output_of(docker, "ps", "--all") + output_of(docker, "images")
    assert "failed" not in login.status()
    assert f"log: {login.out}/logs/job-0-0.log" in login.status()
    assert "so far" in login.heptare("analyze", login.out).stdout
    login.heptare("resume", login.out, "--wait")
    assert_each_block_finished_once(login)


@on("slurm", "htcondor")
def test_cancel_returns_when_no_job_and_no_container_is_left(docker, login, flags):
    login.env["DOCKER_HOST"] = os.environ["DOCKER_HOST"]
    hang_after_first_block(login, flags, "docker")
    login.heptare("cancel", login.out)
    assert job_id(login) == ""
    status = login.status()
    assert "ended by `heptare cancel`" in status
    assert " cancelled." in status.splitlines()[0]
    assert "failed" not in status
    assert login.campaign_id not in output_of(docker, "ps", "--all")


@on("slurm")
def test_a_requeued_job_goes_on_where_it_was(login, flags):
    hang_after_first_block(login, flags)
    identifier = job_id(login)
    login.call("scontrol", "requeue", identifier)
    start_again(login, identifier)
    assert "Submitted" not in login.heptare("resume", login.out, "--wait").stderr
    assert_each_block_finished_once(login)


@on("htcondor")
def test_an_evicted_job_goes_on_where_it_was(login, flags):
    hang_after_first_block(login, flags)
    login.call("condor_vacate_job", job_id(login))
    assert "Submitted" not in login.heptare("resume", login.out, "--wait").stderr
    assert len(login.records("node")) == 2
    assert_each_block_finished_once(login)


@on("slurm", "htcondor")
def test_a_job_that_dies_without_a_word_keeps_its_finished_blocks(login, flags):
    # With no procd, HTCondor 23.9's starter crashes if a process that it has seen outlives the job.
    # It looks two seconds after the start, so the trial that hangs must begin later.
    hang_after_first_block(login, flags, trial_s=2)
    workers = processes_with(f"worker.pyz --scheduler {login.scheduler}")  # other tests' too
    (worker,) = workers.keys() & {pid for nap in processes_with(NAP) for pid in ancestors(nap)}
    os.kill(worker, signal.SIGKILL)
    wait_until(lambda: "it was killed, or its node went down" in login.status())
    login.heptare("resume", login.out, "--wait")
    assert_each_block_finished_once(login)


@on("slurm")
def test_a_dead_nodes_job_moves_to_another_node(login, flags):
    hang_after_first_block(login, flags)
    identifier, node = job_id(login), login.records("node")[0]["host"]
    login.call("scontrol", "update", f"node={node}", "state=down", "reason=test")
    try:
        start_again(login, identifier, f"ExcNodeList={node}")
        login.heptare("resume", login.out, "--wait")
    finally:
        login.call("sh", "-c", f"scontrol update node={node} state=resume || true")  # or it is back
    assert len({record["host"] for record in login.records("finished")}) == 2
    assert_each_block_finished_once(login)


@on("slurm", "htcondor")
def test_a_job_that_reaches_its_time_limit_is_given_twice_the_time(login, flags):
    hang_after_first_block(login, flags)
    if login.scheduler == "slurm":
        login.call("scontrol", "update", f"job={job_id(login)}", "EndTime=now+1")
    else:
        login.call("condor_qedit", job_id(login), "AllowedExecuteDuration", "1")
        login.call(
            "condor_hold", "-reason", "The job exceeded allowed execute duration", job_id(login)
        )
    wait_until(lambda: "failed: " in login.status(), 120)
    assert "it reached its time limit" in login.status()
    login.heptare("resume", login.out, "--wait")
    (again,) = login.out.glob("jobs/1.s*")
    assert (
        "--time=21\n" if login.scheduler == "slurm" else "duration = 1260\n"
    ) in again.read_text()
    assert_each_block_finished_once(login)


@on("slurm", "htcondor")
def test_a_block_whose_record_is_damaged_is_no_failure_and_is_submitted_again(login):
    login.submit(f"rounds = 1\n{shell_workload('true')}[arms.native]", "--wait")
    wait_until(lambda: not job_id(login))
    (path,) = login.out.glob("records/*.jsonl")
    path.write_text(path.read_text().replace('"metrics":{', '"metrics":', 1))
    assert login.status().startswith("0 of 1 block done, 1 damaged.")
    login.heptare("resume", login.out, "--wait")
    assert login.rows()["native", "wall_s", 1]["n"] == 1


@on("slurm", "slurm-newer", "htcondor")
def test_a_held_job_is_a_failure_and_is_not_waited_for(login):
    option = "--hold" if login.scheduler == "slurm" else "hold = true"
    plan = f"rounds = 1\n{shell_workload('true')}[arms.native]\n[{login.scheduler}]\n"
    done = login.submit(f"{plan}options = {toml([option])}", "--wait", status=1)
    assert "failed: 1 block in 1 job: it cannot start: " in done.stderr
    held = job_id(login)
    login.heptare("resume", login.out)
    wait_until(lambda: held not in job_id(login))


@on("htcondor")
def test_jobs_behind_a_held_one_are_not_waited_for_either(login):
    plan = f"rounds = 3\nmax_nodes = 1\n{shell_workload('true')}[arms.native]\n"
    # HTCondor 25.14 ignores `hold = true` for the jobs that it feeds in itself.
    table = "[htcondor]\nrequirements = 'Memory < 0'\noptions = ['periodic_hold = true']"
    done = login.submit(plan + table, "--wait", status=1)
    assert "2 blocks in 2 jobs: it cannot start: held jobs take up" in done.stderr


@on("slurm")
def test_a_job_that_its_partition_can_never_run_is_not_waited_for(login):
    plan = f"rounds = 1\n{shell_workload('true')}[arms.native]\n[slurm]\npartition = 'short'"
    assert "PartitionTimeLimit" in login.submit(plan, "--wait", status=1).stderr


@on("slurm", "htcondor")
def test_a_workers_own_error_is_the_cause(login):
    plan = f"rounds = 1\n{shell_workload('echo no geometry >&2; exit 4')}[arms.native]"
    assert "exited with status 4: no geometry" in login.submit(plan, "--wait", status=1).stderr


def stand_in(site, name, script):
    """Puts a script in front of one of Slurm's commands, which it can call as $real."""
    real = shutil.which(name, path=site.env["PATH"])
    path = site.write(f"bin/{name}", f"#!/bin/sh\nreal={real}\n{script}\n", 0o755)
    site.env["PATH"] = f"{path.parent}:{site.env['PATH']}"


@on("slurm")
def test_a_silent_scheduler_is_never_taken_to_mean_that_jobs_ended(login, flags):
    silence = 'echo "slurm_load_jobs error: Socket timed out on send/recv operation" >&2; exit 1'
    stand_in(login, "squeue", f'if [ -e {flags}/silent ]; then {silence}; fi; exec $real "$@"')
    hang_after_first_block(login, flags)
    waiting = login.start("resume", login.out, "--wait")
    assert "running" in waiting.stderr.readline()
    (flags / "silent").touch()
    assert "does not answer" in waiting.stderr.readline()
    assert "failed" not in login.heptare("status", login.out, status=1).stdout
    assert "Socket timed out" in login.heptare("resume", login.out, status=1).stderr
    assert waiting.poll() is None
    (flags / "silent").unlink()
    assert "running" in waiting.stderr.readline()

    os.killpg(waiting.pid, signal.SIGHUP)  # the shell is closed
    assert "The jobs go on" in waiting.stderr.read()
    assert "running" in login.status()


@on("slurm")
def test_jobs_are_fed_in_under_a_limit_that_only_an_accounting_database_could_set(login):
    refusal = "echo 'sbatch: error: QOSMaxSubmitJobPerUserLimit' >&2; exit 1"
    script = f'case "$*" in *--array=[0-9]-*) {refusal};; esac\n'
    script += f'[ -z "$(squeue -h)" ] || {{ {refusal}; }}'
    stand_in(login, "sbatch", f'{script}\necho "Maintenance on 2027-01-05"; exec $real "$@"')
    done = login.submit(f"rounds = 3\n{shell_workload('true')}[arms.native]")
    assert "no room for 2 jobs" in done.stderr
    login.heptare("resume", login.out, "--wait")
    assert sorted(record["job"] for record in login.records("node")) == ["0-0", "0-1", "0-2"]


@on("slurm")
def test_a_cluster_that_sbatch_names_is_named_in_later_calls(login):
    stand_in(login, "sbatch", 'echo "$($real "$@");far"')
    stand_in(
        login, "squeue", f'echo "$1" > {login.folder}/asked; shift; echo CLUSTER: far; $real "$@"'
    )
    login.submit(f"rounds = 1\n{shell_workload('true')}[arms.native]", "--wait")
    assert (login.folder / "asked").read_text() == "--clusters=far\n"
