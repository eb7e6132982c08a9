"""Slurm starts a job up to 30 s after its reboot, so each of these takes a minute or two."""

from support.rebooting import OWN, await_return, plan
from support.site import wait_until


def test_a_campaign_that_nobody_waits_for_brings_its_node_back(rebooting):
    assert "reserve the node" in rebooting.submit(plan("true")).stderr
    await_return(rebooting)
    lines = {
        node["kernel"]: node["facts"]["kernel_command_line"] for node in rebooting.records("node")
    }
    assert lines["stock"] == OWN
    assert "nohz=off" in lines["ticking"]
    assert "4 of 4 blocks done" in rebooting.status()


def test_a_node_whose_returning_job_was_removed_is_named_with_the_jobs_that_it_runs(rebooting):
    rebooting.submit(plan("! grep -q nohz=off /proc/cmdline || sleep 600"))
    wait_until(lambda: "ticking" in {node["kernel"] for node in rebooting.records("node")}, 120)
    assert "wn1 is not back: it has kernel_ticking. Job " in rebooting.status()
    rebooting.call("scancel", f"--name=heptare-return-{rebooting.campaign_id}-wn1")
    rebooting.call("scancel", "--state=PENDING")
    rebooting.call("scancel", "--state=RUNNING")
    other = rebooting.call("sbatch", "--parsable", "--nodelist=wn1", "--wrap=sleep 600").strip()
    wait_until(lambda: rebooting.call("squeue", "-h", "-j", other, "-o", "%T") == "RUNNING\n")
    status = rebooting.status()
    assert "no job will bring it back" in status
    assert "wn1 runs 1 other job under that kernel" in status
    assert "will bring it back (" in rebooting.heptare("cancel", rebooting.out).stderr
    rebooting.call("scancel", other)
    await_return(rebooting)
