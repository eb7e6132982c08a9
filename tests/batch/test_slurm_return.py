"""Slurm brings a rebooted node back. tests/reboots has the cases that wait for its clock."""

from support.rebooting import ENTRY, await_return, plan
from support.site import wait_until
from support.tables import saved


def test_a_campaign_that_is_cancelled_during_the_reboot_brings_its_node_back(rebooting):
    stays_off = saved(rebooting.node, "", "stays-off")
    rebooting.submit(plan("true"))
    wait_until(lambda: "nohz=off" in (rebooting.node / ENTRY).read_text(), 120)
    cancel = rebooting.start("cancel", rebooting.out)
    wait_until(lambda: "CONFIGURING" not in rebooting.call("squeue", "-o", "%T"))
    stays_off.unlink()
    assert cancel.communicate()[1].startswith("Cancelled")
    await_return(rebooting)
    assert "nohz=off" in (rebooting.node / "boots").read_text().splitlines()[-2]


def test_a_plan_that_names_no_nodes_has_none_rebooted(rebooting):
    boots = (rebooting.node / "boots").read_text()
    assert "the plan names none to reboot" in rebooting.submit(plan("true", ""), status=1).stderr
    assert not rebooting.call("squeue", "--noheader")
    assert not rebooting.out.exists()
    assert (rebooting.node / "boots").read_text() == boots


def test_no_node_is_rebooted_if_slurm_refuses_the_job_that_would_bring_it_back(rebooting):
    path, boots = rebooting.env["PATH"], (rebooting.node / "boots").read_text()
    refusal = 'case "$*" in *heptare-return*) echo "a site\'s rule" >&2; exit 1;; esac'
    rebooting.write("bin/sbatch", f'#!/bin/sh\n{refusal}\nPATH={path} exec sbatch "$@"\n', 0o755)
    rebooting.env["PATH"] = f"{rebooting.folder}/bin:{path}"
    assert "a site's rule" in rebooting.submit(plan("true"), status=1).stderr
    wait_until(lambda: not rebooting.call("squeue", "--noheader"))
    assert (rebooting.node / "boots").read_text() == boots
