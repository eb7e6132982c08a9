"""An ordinary user, with no subuid range and a home on NFS, measures the site's node."""

import json

import pytest

from site_guest.guest import IS_EMULATED, USER
from support.site import shell_workload

ARMS = ("apptainer", "podman")
PLAN = """
rounds = 2
[workload]
command = ["cat", "/etc/debian_version"]
output = "-"
expected_s = 120  # An emulated node takes that long to start the runtimes.
[arms.native]
[arms.apptainer]
[arms.podman]
"""


def records(guest, campaign, kind):
    lines = guest.run(f"cat {campaign}/records/*.jsonl", USER).splitlines()
    return [record for record in map(json.loads, lines) if record["kind"] == kind]


@pytest.mark.parametrize("scheduler", ["slurm", "htcondor"])
def test_a_campaign_ends_in_a_table(guest, scheduler):
    guest.write("plan.toml", PLAN, USER)
    submit = f"heptare submit plan.toml --to {scheduler} --out {scheduler} --wait --full"
    table = guest.run(submit, USER)
    print(table)
    assert all(f" {arm} " in table for arm in ARMS)
    assert "could not run" not in table

    trials = records(guest, scheduler, "trial")
    assert {trial["arm"] for trial in trials} >= {"native", *ARMS}
    assert {trial["failure"] for trial in trials} == {None}
    # The name of the guest's CPU is the same with KVM and without it.
    assert {trial["emulated"] for trial in trials} == {IS_EMULATED}
    # The namespaces that a scheduler gives its jobs are no container.
    assert {node["facts"]["enclosure"] for node in records(guest, scheduler, "node")} == {""}


@pytest.mark.parametrize("form", ["-P -o JobID,JobName,State,ExitCode,Elapsed,NodeList", "--json"])
def test_slurmdbds_accounting_is_analyzed(guest, form):
    jobs = [("native", "sleep 1")] * 2 + [("slow", "sleep 30")] * 2 + [("slow", "false")]
    submit = "sbatch --parsable --output=/dev/null --job-name={} --wrap='{}'"
    ids = ",".join(guest.run("\n".join(submit.format(*job) for job in jobs), USER).split())
    guest.wait_for(f"[ $(sacct -nX -j {ids} -s CD,F -S now-1day -E now | wc -l) = {len(jobs)} ]")
    guest.run(f"sacct -j {ids} {form} >accounting", USER)
    document = json.loads(guest.run("heptare analyze accounting --format json", USER))
    rows = {row["arm"]: row for row in document["rows"] if row["metric"] == "wall_s"}
    assert (rows["native"]["n"], rows["slow"]["n"], rows["slow"]["invalid"]) == (2, 2, 1)
    assert 15 < rows["slow"]["mean"] - rows["native"]["mean"] < 45


def test_a_block_that_slurm_has_suspended_is_run_again(guest):
    """After its warm-up, the workload's second run is timed. It lasts until the job has resumed."""
    folder = guest.run("mkdir gate; cd gate; pwd", USER).strip()
    script = (
        f"cd {folder}; echo >>runs; [ $(wc -l <runs) != 2 ] || until [ -e go ]; do sleep 1; done"
    )
    top = 'rounds = 1\ncontrol = false\npairing = "whole"\n'
    guest.write("gate.toml", f"{top}{shell_workload(script, expected_s=600)}[arms.native]", USER)
    guest.run("heptare submit gate.toml --to slurm --out suspended", USER)
    guest.wait_for("[ $(wc -l <gate/runs) = 2 ]", USER)
    guest.run("job=$(squeue -h -o %A); scontrol suspend $job; sleep 10; scontrol resume $job")
    guest.run("sleep 5; touch gate/go", USER)
    guest.wait_for('[ -z "$(squeue -h)" ]')
    [suspended] = records(guest, "suspended", "suspended")
    [finished] = records(guest, "suspended", "finished")
    assert suspended["time"] < finished["time"]
