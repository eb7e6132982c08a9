"""Slurm reboots the node into grid-hardened and back, set up as docs/kernels.md says."""

import json

import pytest

from site_guest.guest import BOOT_S, USER

HELPERS = "/usr/local/libexec/heptare"
SET_UP = f"""
heptare kernel plugins {HELPERS} grid-hardened
sed 's/^AllowUserBoot=root/&,{USER}/' {HELPERS}/helpers.conf >/etc/slurm/helpers.conf
cd /etc/slurm
sed -i 's/^ExecTime=.*/ExecTime={BOOT_S}/' helpers.conf # An emulated update-grub is slow.
cp slurm.conf slurm.conf.before
printf '#!/bin/sh\\nexec systemctl reboot\\n' >reboot
chmod 755 reboot
cat >>slurm.conf <<END
NodeFeaturesPlugins=node_features/helpers
RebootProgram=/etc/slurm/reboot
ResumeTimeout={BOOT_S}
END
{HELPERS}/heptare-kernel-helper --check
systemctl restart slurmctld slurmd
"""
RESERVE = f"""
scontrol create ReservationName=heptare Users={USER} Nodes=wn1 StartTime=now Duration=1-0
"""
TAKE_DOWN = f"""
scancel --user={USER}
scontrol delete ReservationName=heptare || true
mv /etc/slurm/slurm.conf.before /etc/slurm/slurm.conf
rm -r {HELPERS} /etc/slurm/helpers.conf /etc/slurm/reboot
systemctl restart slurmctld slurmd
"""
# HTCondor writes its own file anew at each start, and is still at it when systemd says "running".
STATE = """
cat /proc/cmdline /sys/kernel/security/lockdown
grep '^[[:space:]]*linux' /boot/grub/grub.cfg
find /etc/default /etc/sysctl.d -type f ! -name 99-htcondor.conf | sort | xargs sha256sum
sysctl kernel.yama.ptrace_scope kernel.kptr_restrict user.max_net_namespaces
"""
PLAN = """
nodes = ["wn1"]
rounds = 1
control = false
[workload]
command = ["grep", "-qx", "2", "/proc/sys/kernel/yama/ptrace_scope"]
expected_s = 5
[arms.native]
[slurm]
reservation = "heptare"
[kernels.stock]
[kernels.hardened]
profile = "grid-hardened"
"""
IS_STOCK = "sinfo -h -p grid -o %b | grep -qx kernel_stock"


@pytest.fixture
def rebootable(guest):
    guest.run(SET_UP)
    guest.wait_for(IS_STOCK)
    guest.run(RESERVE)
    yield guest
    guest.await_services()
    print(guest.run("tail -n 40 /var/log/slurm/slurmctld.log /var/log/slurm/slurmd.log"))
    guest.run(TAKE_DOWN)
    guest.await_schedulers()


def test_slurm_reboots_the_node_into_grid_hardened_and_back(rebootable):
    guest, before = rebootable, rebootable.run(STATE)
    guest.write("reboot.toml", PLAN, USER)
    # The node is also the login node, so its jobs must not start until heptare has queued them all.
    guest.run("scontrol update PartitionName=grid State=DOWN")
    guest.run("heptare submit reboot.toml --to slurm --out reboot", USER)
    guest.run("scontrol update PartitionName=grid State=UP")
    guest.wait_for(f'jobs=$(squeue -h); test -z "$jobs"; {IS_STOCK}', limit_s=4 * BOOT_S)
    guest.await_services()

    assert guest.run(STATE).splitlines() == before.splitlines()
    assert guest.run("sinfo -h -p grid -o %T").strip() in ("idle", "reserved")
    status = guest.run("heptare status reboot", USER)
    assert "2 of 2 blocks done" in status
    assert "not back" not in status
    records = [json.loads(line) for line in guest.run("cat reboot/records/*", USER).splitlines()]
    assert {r["kernel"] for r in records if r["kind"] == "trial"} == {"stock", "hardened"}
    [hardened] = [r for r in records if r["kind"] == "node" and r["kernel"] == "hardened"]
    words = hardened["facts"]["kernel_command_line"].split()
    assert [words.count(word) for word in ("lockdown=integrity", "slab_nomerge")] == [1, 1]
