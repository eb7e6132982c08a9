"""The real CVMFS client of this machine, installed in the guest and mounted by autofs."""

import json
from pathlib import Path

import pytest

from site_guest.guest import USER
from support import cvmfs_repository
from support.cvmfs_node import IMAGE, NAME, fill
from support.cvmfs_repository import Publisher, site_settings
from support.services import need
from support.site import shell_workload

MOUNT = f"/cvmfs/{NAME}"
HOME = "/srv/cvmfs-test"
SERVER_PORTS, PROXY_PORTS = (8001, 8002), (3128, 3129)
# Of the client's own configuration it takes the defaults alone, which name no server.
INSTALL = f"""
    useradd --system cvmfs
    ln -s $prefix/bin/cvmfs* /usr/bin/
    ln -s $prefix/sbin/mount.cvmfs /usr/sbin/
    install -D -t /etc/cvmfs $prefix/etc/cvmfs/default.conf $prefix/etc/cvmfs/config.sh
    cp {HOME}/default.local /etc/cvmfs/
    echo '{NAME} -fstype=cvmfs :{NAME}' >>/etc/auto.cvmfs
    systemctl reload autofs
    systemd-run --unit=cvmfs-test python3 {HOME}/cvmfs_repository.py {HOME}/web $ports
"""
REMOVE = f"""
    umount --lazy {MOUNT} || true
    systemctl stop cvmfs-test
    sed -i '/^{NAME} /d' /etc/auto.cvmfs
    systemctl reload autofs
    rm -rf /usr/bin/cvmfs* /usr/sbin/mount.cvmfs /etc/cvmfs /var/lib/cvmfs {HOME}
    userdel --force cvmfs
"""


@pytest.fixture(scope="module")
def client_prefix():
    prefix = Path(need("cvmfs2")).resolve().parent.parent
    if not (prefix / "etc/cvmfs/default.conf").exists():
        pytest.skip("only a CVMFS client in a prefix of its own can be copied to the guest")
    return prefix


@pytest.fixture(scope="module")
def node(client_prefix, guest, tmp_path_factory):
    folder = tmp_path_factory.mktemp("cvmfs") / Path(HOME).name
    tree = fill(tmp_path_factory.mktemp("tree") / "tree", MOUNT)
    Publisher(NAME, folder / "web", folder / "keys").publish(tree)
    urls = [[f"http://127.0.0.1:{port}" for port in ports] for ports in (SERVER_PORTS, PROXY_PORTS)]
    (folder / "default.local").write_text(site_settings(*urls, f"{HOME}/keys"))
    guest.copy_in(folder, Path(HOME).parent)
    guest.copy_in(cvmfs_repository.__file__, HOME)
    if guest.attempt(f"test -d {client_prefix}").returncode:
        guest.copy_in(client_prefix, client_prefix.parent)
    ports = " ".join(map(str, (*SERVER_PORTS, *PROXY_PORTS)))
    guest.run(f"prefix={client_prefix} ports='{ports}'{INSTALL}")
    guest.wait_for(f"echo >/dev/tcp/127.0.0.1/{PROXY_PORTS[-1]}")
    yield guest
    guest.run(REMOVE)


def downloads(guest, cache, launcher=""):
    """Run a campaign as an ordinary user, and give each arm's downloads."""
    workload = shell_workload(f"grep 'our site' {MOUNT}/SITECONF/local/name")
    arms = "[arms.native]\n[arms.apptainer]\n[arms.podman]\n"
    arms += f'[arms.image]\nruntime = "apptainer"\nimage = "{MOUNT}/{IMAGE}"\n'
    plan = f'rounds = 1\ncontrol = false\n{workload}{arms}[cvmfs]\ncache = "{cache}"\n'
    guest.write("cvmfs.toml", plan, USER)
    guest.run(f"rm -rf cvmfs-out; {launcher} heptare run cvmfs.toml --out cvmfs-out", USER)
    records = map(json.loads, guest.run("cat cvmfs-out/records/*.jsonl", USER).splitlines())
    trials = [record for record in records if record["kind"] == "trial"]
    assert {trial["failure"] for trial in trials} == {None}
    return {trial["arm"]: trial["cvmfs"][NAME]["downloads"] for trial in trials}


def test_a_campaign_has_autofs_mount_the_repository_for_every_arm(node):
    node.run(f"! grep ' {MOUNT} ' /proc/mounts || umount {MOUNT}")
    assert downloads(node, "warm") == {"native": 0, "apptainer": 0, "podman": 0, "image": 0}
    node.run(f"grep '^cvmfs2 {MOUNT} fuse' /proc/mounts")


def test_a_users_cold_cache_reaches_every_arm_in_a_job_with_a_private_tmp(node):
    counts = downloads(node, "cold", "srun --partition=grid --mem=1G")
    assert counts.pop("image") > 3
    assert counts == {"native": 1, "apptainer": 1, "podman": 1}
    assert node.attempt(f"pgrep -u {USER} -x cvmfs2").stdout == ""
