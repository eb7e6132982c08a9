"""A real Slurm that reboots a node with the real helper.

A node is a mount namespace with its own /boot. To boot it is to give it a new boot ID, make its
entry's options its command line, and start its slurmd again.
"""

import shutil
import subprocess
import sys

import pytest

from support.services import need, need_root, output_of
from support.site import CHECKOUT, Site, shell_workload, wait_until
from support.tables import saved

OWN = "ro quiet nohz=on"
ENTRY = "boot/loader/entries/linux.conf"
KERNELS = '[kernels.stock]\n[kernels.ticking]\nboot = ["nohz=off"]\n'
SLURMD = """#!/bin/sh
node={folder}/node-$3
while :; do
    sed 's/^options //' $node/{entry} | tee -a $node/boots > $node/cmdline
    cat /proc/sys/kernel/random/uuid > $node/boot_id
    unshare --mount sh -c '
        echo $$ > $0/pid && mount --bind $0/boot /boot && mount --bind $0/cmdline /proc/cmdline &&
        mount --bind $0/boot_id /proc/sys/kernel/random/boot_id &&
        mount -t tmpfs none /etc/default && exec "$@"' $node {slurmd} "$@" $rebooted
    rebooted=-b
    sleep 1
    while [ -e $node/stays-off ]; do sleep 0.2; done
done
"""


def plan(script, top='nodes = ["wn1"]\n'):
    workload = shell_workload(script, expected_s=1)
    return f"{top}rounds = 2\ncontrol = false\n{workload}[arms.native]\n{KERNELS}"


@pytest.fixture(scope="session")
def rebooting_slurm(public_folder):
    """Root's Slurm, in a PID namespace with which all of it ends."""
    need_root("run the helper")
    folder = public_folder / "rebooting"
    kernels = saved(folder, KERNELS, "kernels.toml")
    output_of(sys.executable, "-m", "heptare", "kernel", "plugins", folder / "p", "--plan", kernels)
    shutil.copy(folder / "p/helpers.conf", folder)
    for node in ("wn1", "wn2"):
        saved(folder, f"options {OWN}\n", f"node-{node}/{ENTRY}")
    slurmd = SLURMD.format(folder=folder, entry=ENTRY, slurmd=need("slurmd"))
    saved(folder, slurmd, "bin/slurmd").chmod(0o755)
    saved(folder, f"#!/bin/sh\nkill $(cat {folder}/node-wn1/pid)\n", "reboot").chmod(0o755)
    lines = ["NodeFeaturesPlugins=node_features/helpers", f"RebootProgram={folder}/reboot"]
    path = f"{folder}/bin:/usr/bin:/bin"
    apart = ["unshare", "--pid", "--fork", "--mount-proc", "--kill-child"]
    argv = [*apart, sys.executable, CHECKOUT / "tools/slurm_cluster.py", folder, *lines]
    with subprocess.Popen(argv, env={"PATH": path}, cwd=folder, stdout=subprocess.PIPE) as slurm:
        try:
            assert b"Slurm is up" in slurm.stdout.readline()
            yield folder, {"PATH": path, "SLURM_CONF": f"{folder}/slurm.conf"}
        finally:
            slurm.kill()


@pytest.fixture
def rebooting(rebooting_slurm, tmp_path):
    folder, env = rebooting_slurm
    site = Site(tmp_path)
    site.scheduler, site.node = "slurm", folder / "node-wn1"
    site.env |= env | {"HEPTARE_POLL_S": "1"}
    yield site
    print(site.call("squeue"), site.call("scontrol", "show", "node", "wn1"))
    site.call("scancel", "--user=root")
    wait_until(lambda: not site.call("squeue", "--noheader"))
    print((folder / "daemons.log").read_text()[-6000:])  # pytest shows this if the test has failed


def await_return(site):
    """Slurm takes up to 30 s to start a job after a reboot, so the last one is not waited for."""

    def is_back():
        left = site.call("squeue", "--noheader", "-o", "%j %T").split("\n")[:-1]
        ours = f"heptare-return-{site.campaign_id}-wn1 CONFIGURING"
        node = site.call("sinfo", "-h", "-N", "-p", "grid", "-n", "wn1", "-o", "%T").strip()
        booted = (site.node / "cmdline").read_text() == f"{OWN}\n"
        return booted and set(left) <= {ours} and node in ("idle", "mixed", "allocated")

    wait_until(is_back, 100)
    assert (site.node / ENTRY).read_text() == f"options {OWN}\n"
    wait_until(lambda: "not back" not in site.status())
