"""Campaigns through real schedulers."""

import os
import shlex
from collections import Counter

from support.events import event_workload, native_arm
from support.privacy import FAILS_LATER, TOKEN, holding, open_to_others
from support.schedulers import folder_of, on
from support.site import shell_workload, toml, wait_until, wrapper_arm

ALL = ("slurm", "slurm-newer", "htcondor")
NATIVE = "[arms.native]\n"
QUICK = shell_workload("sleep 0.05", expected_s=1) + NATIVE
AWKWARD = "a b'c\"d $HOME %j,e#f"


def finished(site):
    return Counter(record["block"] for record in site.records("finished"))


@on(*ALL)
def test_awkward_names_and_a_hostile_shell_change_nothing(login):
    login.out = login.folder / AWKWARD
    login.env |= {
        "SBATCH_PARTITION": "nowhere",
        "SQUEUE_STATES": "FAILED",
        "SLURM_CPUS_PER_TASK": "99",
    }
    login.write("data/file", "input")
    arms = wrapper_arm(AWKWARD, 'exec "$@"') + wrapper_arm("missing", "exit 9")
    workload = shell_workload("cat data/file", inputs="data", output="-", expected_s=1)
    done = login.submit(f"rounds = 2\n{workload}{NATIVE}{arms}", "--wait")
    assert AWKWARD in done.stdout
    assert "missing could not run on wn" in done.stdout
    assert login.rows()[AWKWARD, "wall_s", 1]["n"] == 2
    assert len({record["job"] for record in login.records("node")}) == 2
    assert login.status().startswith("2 of 2 blocks done.")
    assert "Timed 3 trials" in (login.out / "logs/job-0-1.log").read_text()


@on(*ALL)
def test_a_dry_run_submitted_by_hand_gives_the_same_campaign(login, python39):
    login.out = login.folder / "by hand"
    plan = f"rounds = 2\n{QUICK}[{login.scheduler}]\npython = {toml(str(python39))}"
    printed = login.submit(plan, "--dry-run").stdout
    cost, command = printed.splitlines()
    assert "2 blocks in 2 jobs" in cost
    assert "node-hours" in cost
    assert "2 not started" in login.status()
    login.call(*shlex.split(command))
    login.heptare("resume", login.out, "--wait")
    assert sorted(record["job"] for record in login.records("node")) == ["0-0", "0-1"]
    assert {record["facts"]["python"][:4] for record in login.records("node")} == {"3.9."}


@on("slurm", "htcondor")
def test_arms_take_turns_in_a_job_and_resume_adds_rounds(login):
    plan = f"rounds = 1\njob_hours = 6\n{event_workload()}expected_s = 1\n{NATIVE}"
    login.submit(plan + native_arm("slower", UNITS=200), "--wait")
    login.heptare("resume", login.out, "--rounds", "2", "--wait")
    row = login.rows()["slower", "projected_s", 1]
    assert (row["pairing"], row["pairs"]) == ("turns", 2)
    assert row["overhead_pct"] > 50


@on("slurm", "htcondor")
def test_two_resumes_at_once_submit_once(login):
    login.submit(f"rounds = 2\n{QUICK}", "--dry-run")
    both = [login.start("resume", login.out, "--wait") for _ in range(2)]
    assert "".join(process.communicate()[1] for process in both).count("Submitted") == 1
    assert set(finished(login).values()) == {1}


@on("slurm", "slurm-newer")
def test_more_jobs_than_max_array_size_are_split_and_keep_to_max_nodes(login):
    done = login.submit(f"rounds = 6\nmax_nodes = 1\n{QUICK}", "--wait")
    assert "Submitted 4 jobs" in done.stderr
    assert "Submitted 2 jobs" in done.stderr
    assert_one_job_at_a_time(login, 6)


def assert_one_job_at_a_time(site, jobs):
    ends = {record["attempt"]: record["time"] for record in site.records("finished")}
    spans = sorted((record["time"], ends[record["attempt"]]) for record in site.records("node"))
    times = [time for span in spans for time in span]
    assert (len(spans), times) == (jobs, sorted(times))


@on("htcondor")
def test_jobs_that_max_nodes_holds_back_are_waiting_and_not_failed(login):
    done = login.submit(f"rounds = 3\nexclusive = false\n{QUICK}[htcondor]\nmax_nodes = 1")
    assert "Submitted 3 jobs" in done.stderr
    assert "for its turn" in login.status()
    assert "Submitted" not in login.heptare("resume", login.out, "--wait").stderr
    assert_one_job_at_a_time(login, 3)


@on("htcondor")
def test_more_jobs_than_a_user_may_queue_are_fed_in_and_can_be_cancelled(login):
    assert "Submitted 30 jobs" in login.submit(f"rounds = 30\n{QUICK}").stderr
    wait_until(lambda: finished(login))
    login.heptare("cancel", login.out)
    assert login.call("condor_q", "-factory", "-af", "ClusterId") == ""


@on("slurm", "htcondor")
def test_a_shared_job_asks_for_and_keeps_to_its_cpus_and_the_report_says_so(login):
    done = login.submit(f"rounds = 1\nexclusive = false\n{QUICK}", "--wait")
    assert "The node was shared" in done.stdout
    assert login.records("node")[0]["facts"]["usable_cpus"] == 1


@on("slurm")
def test_run_inside_an_allocation_keeps_to_its_cpus(login):
    login.program = ["srun", "--cpus-per-task=1", "--mem=1000", *login.program]
    login.run(f'slots = "full"\nrounds = 1\n{QUICK}')
    assert {trial["slots"] for trial in login.records("trial")} == {1}


@on("slurm")
def test_named_nodes_and_types_get_every_round_and_like_repeats_on_them(login):
    login.submit(f'rounds = 2\n{QUICK}[slurm]\nnodes = ["wn2"]\nnode_types = ["old"]', "--wait")
    hosts = {record["block"]: record["host"] for record in login.records("finished")}
    assert Counter(hosts.values()) == {"wn1": 2, "wn2": 2}
    assert login.rows()["control", "wall_s", 1]["replicated_by"] == "node"
    old, login.out = login.out, login.folder / "again"
    login.heptare("submit", "--like", old, "--out", login.out, "--wait")
    assert {record["block"]: record["host"] for record in login.records("finished")} == hosts


@on("htcondor")
def test_a_job_for_a_node_that_is_not_there_waits_and_gets_advice(login):
    plan = f'rounds = 1\nnodes = ["wn", "gone"]\nmax_wait_hours = 0.003\n{QUICK}'
    assert "max_wait_hours" in login.submit(plan, "--wait", status=1).stderr
    # A busy pool may start the other job only after those few seconds.
    wait_until(lambda: finished(login) and "running" not in login.status())
    for path in [*login.out.glob("jobs/*.jsonl"), login.out / "records"]:
        os.utime(path, (0, 0))
    status = login.status()
    assert status.startswith("1 of 2 blocks done, 1 waiting.")
    assert "condor_drain" in status


@on("slurm")
def test_further_rounds_are_submitted_while_the_fullest_load_is_too_noisy(login):
    meeting = login.folder / "meeting"
    login.call("mkdir", meeting)
    # Of two copies, the second takes a time that differs from trial to trial.
    script = f"cd {meeting}; if mkdir here; then sleep 0.2; rmdir here; else echo >> n; "
    script += "sleep $(($(wc -l < n) == 1 ? 4 : 0)); fi"
    plan = "slots = [1, 2]\nrounds = { min = 3, max = 5 }\nprecision_pct = 40\nnodes = 'wn1'\n"
    login.submit(plan + shell_workload(script, expected_s=1) + NATIVE, "--wait")
    assert Counter(block.rpartition("/")[2] for block in finished(login)) == {"1": 5, "2": 5}


@on("slurm")
def test_a_request_that_slurm_refuses_leaves_no_campaign(login):
    done = login.submit(f'{QUICK}[slurm]\npartition = "nowhere"', status=1)
    assert "invalid partition" in done.stderr
    assert not login.out.exists()


@on("slurm", "slurm-newer")
def test_each_refusal_of_slurm_gets_the_fix_that_fits_it(login):
    fixes = {
        "[kernels.stock]\n[kernels.pti]\n": "`heptare kernel plugins DIR`",
        '[slurm]\nnode_types = ["rome"]': "no node has the feature rome: set node_types",
        '[slurm]\nnodes = ["wn9"]': "compare the plan's nodes",
        '[slurm]\npartition = "nowhere"': "set partition in [slurm]",
        '[slurm]\nreservation = "none"': "`scontrol show reservations`",
        '[slurm]\noptions = ["--colour"]': "correct options in [slurm]",
        '[slurm]\noptions = ["--mincpus=99"]': "no node of the partition has all",
    }
    for table, fix in fixes.items():
        said = login.submit(QUICK + table, status=1).stderr
        assert [text for text in fixes.values() if text in said] == [fix], said
        assert not login.out.exists()


@on("slurm")
def test_a_variable_that_is_hidden_from_sbatch_is_named_only_where_it_could_help(login):
    login.env |= {"SBATCH_PARTITION": "grid", "SBATCH_ACCOUNT": "alice"}
    said = login.submit(f'{QUICK}[slurm]\nreservation = "none"\naccount = "a"', status=1).stderr
    assert "SBATCH" not in said

    login.call("scontrol", "update", "PartitionName=grid", "Default=NO")
    try:
        said = login.submit(QUICK, status=1).stderr
    finally:
        login.call("scontrol", "update", "PartitionName=grid", "Default=YES")
    assert 'hides SBATCH_PARTITION from sbatch, so write partition = "grid" under [slurm]' in said

    # Only a Slurm with an accounting database refuses an account.
    refusal = "Batch job submission failed: Invalid account or account/partition combination"
    login.write("bin/sbatch", f"#!/bin/sh\necho '{refusal}' >&2; exit 1", 0o755)
    login.env["PATH"] = f"{login.folder}/bin:{login.env['PATH']}"
    said = login.submit(f'{QUICK}[slurm]\npartition = "grid"', status=1).stderr
    assert 'write account = "alice" under [slurm]' in said
    assert "sinfo" not in said


@on("slurm")
def test_a_job_that_waits_for_its_start_time_gets_no_advice_on_starving(login):
    login.submit(f'rounds = 1\n{QUICK}[slurm]\noptions = ["--begin=now+1hour"]')
    wait_until(lambda: "BeginTime" in login.status())
    for path in [*login.out.glob("jobs/*.jsonl"), login.out / "records"]:
        os.utime(path, (0, 0))
    assert "starve" not in login.status()


@on("htcondor")
def test_a_submit_line_that_htcondor_refuses_is_not_taken_for_a_silent_schedd(login):
    said = login.submit(f"{QUICK}[htcondor]\noptions = ['+Mine = 7 +']", status=1).stderr
    assert "correct options" in said
    assert not login.out.exists()


@on("slurm", "htcondor")
def test_a_private_plan_gives_private_files_on_a_scheduler_too(login, ordinary_user, public_folder):
    counter = folder_of(ordinary_user, public_folder / f"private-{login.scheduler}")
    workload = shell_workload(FAILS_LATER.format(counter), expected_s=1)
    text = f'rounds = 1\npairing = "whole"\n{workload}env = {{ TOKEN = "{TOKEN}" }}\n{NATIVE}'
    login.write("plan.toml", text, 0o600)
    owner = login.folder.stat()
    os.chown(login.folder / "plan.toml", owner.st_uid, owner.st_gid)
    login.heptare("submit", "plan.toml", "--to", login.scheduler, "--out", login.out)
    # No further command of heptare's runs, which could mend the modes.
    wait_until(lambda: list(login.out.glob("logs/*.done")))
    assert any(trial["failure"] for trial in login.records("trial"))
    assert open_to_others(login.out) == []
    assert holding(login.out, TOKEN) == ["campaign.json", "plan.toml"]


@on("slurm", "slurm-newer")
def test_the_plans_settings_reach_slurm_as_text(login):
    options = toml(["--hold", "--comment", AWKWARD])
    table = (
        f'[slurm]\npartition = "grid"\naccount = "alice"\nconstraint = "new"\noptions = {options}'
    )
    login.submit(f"rounds = 1\nslots = 3\nexclusive = false\n{QUICK}{table}")
    shown = login.call("squeue", "--noheader", "--format=%P|%a|%f|%c|%m|%l|%k")
    assert shown == f"grid|alice|new|3|8600M|11:00|{AWKWARD}\n"


@on("htcondor")
def test_the_plans_settings_reach_htcondor(login):
    table = "[htcondor]\naccounting_group = 'alice'\nrequirements = 'Memory < 0'\n"
    login.submit(f"rounds = 1\nslots = 3\nexclusive = false\n{QUICK}{table}options = ['+Mine = 7']")
    attributes = ["AcctGroup", "RequestCpus", "RequestMemory", "AllowedExecuteDuration", "Mine"]
    assert login.call("condor_q", "-af", *attributes) == "alice 3 8600 660 7\n"
    assert "Memory < 0" in login.call("condor_q", "-af:r", "Requirements")
