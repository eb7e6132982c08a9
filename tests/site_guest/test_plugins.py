"""The plugins are installed from their packages, isolate real jobs, and are removed again."""

import dataclasses
import json
import re
import shutil

import pytest

from site_guest.guest import IS_EMULATED, USER, USER_WITH_SUBUIDS
from site_guest.packages import installed_tree
from support.services import output_of
from support.site import CHECKOUT

PACKAGES = "heptare-slurm heptare-htcondor heptare-launcher"
PLAN = """
[arms.native]
[arms.apptainer]
nesting = true
[arms.podman]
nesting = true
[plugin.partitions.secure]
enforced = "apptainer"
"""
IS_ISOLATED = "test ! -e /var/log"
# The guest has Open MPI's library and no compiler for it, so Python calls the library itself.
RANKS = """
import ctypes, os

mpi = ctypes.CDLL("libmpi.so.40", ctypes.RTLD_GLOBAL)
world = ctypes.byref(ctypes.c_char.in_dll(mpi, "ompi_mpi_comm_world"))
byte = ctypes.byref(ctypes.c_char.in_dll(mpi, "ompi_mpi_byte"))
rank = ctypes.c_int()
mpi.MPI_Init(None, None)
mpi.MPI_Comm_rank(world, ctypes.byref(rank))
data = ctypes.create_string_buffer(bytes([7 - rank.value]) * 1_000_000)
mpi.MPI_Bcast(data, 1_000_000, byte, 0, world)
print(rank.value, sum(data.raw), os.path.exists("/var/log"), flush=True)
mpi.MPI_Finalize()
"""


def build_packages(release, folder):
    """The guest's own compiler and headers build them, but outside the slow emulator."""
    shutil.copytree(CHECKOUT / "plugins", folder / "plugins")
    make = "for plugin in slurm htcondor; do make -C /mnt/$plugin deb; done"
    script = 'mount --bind "$1" "$2/mnt" && chroot "$2" sh -ec "$3"'
    tree = installed_tree(release)
    output_of("unshare", "--mount", "sh", "-c", script, "-", folder / "plugins", tree, make)
    return {path.name: path for path in folder.glob("plugins/*/build/deb/*.deb")}.values()


def line_after(heading, printed):
    return re.search(rf"(?m)^# {heading}.*\n(.+)", printed)[1]


@pytest.fixture(scope="module")
def printed(guest, release, tmp_path_factory):
    """Installs the plugins and gives Slurm its line. Returns all that `render` printed."""
    for package in build_packages(release, tmp_path_factory.mktemp("packages")):
        guest.copy_in(package, "/root/packages")
    guest.run("dpkg --install packages/*.deb")
    guest.write("plugin.toml", PLAN)
    text = guest.run("heptare plugin render plugin.toml")
    guest.write("/etc/slurm/plugstack.conf", line_after("In plugstack.conf", text) + "\n")
    yield text
    guest.attempt(f"rm /etc/slurm/plugstack.conf; dpkg --remove {PACKAGES}")


def test_an_enforced_job_has_a_home_of_its_own_on_nfs_and_loses_nothing(guest, printed):
    script = f"{IS_ISOLATED} && test ! -e ~/secret && echo 42 >~/result"
    sbatch = f"sbatch --wait --parsable --partition=secure --wrap='{script}'"
    job = guest.run(f"touch secret; mkdir enforced; cd enforced; {sbatch}", USER).strip()
    assert guest.run(f"cat heptare-job-*-{job}.0/home/result", USER) == "42\n"
    guest.wait_for(f'grep -h \'"job": *"{job}"\' /var/spool/heptare/slurm/* | grep -q task')
    records = map(json.loads, guest.run("cat /var/spool/heptare/slurm/*").splitlines())
    assert {record["emulated"] for record in records} == {IS_EMULATED}


@pytest.mark.parametrize("arm", ["apptainer", "podman"])
def test_two_mpi_ranks_run_under_the_plugin(guest, printed, arm):
    if "pmix" not in guest.run("srun --mpi=list 2>&1"):
        pytest.skip("this release's Slurm is built without PMIx")
    srun = f"srun --isolate={arm} --mpi=pmix -n2 python3 -"
    ranks = guest.run(f"OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,sm {srun}", USER, given=RANKS)
    assert sorted(ranks.splitlines()) == ["0 7000000 False", "1 7000000 False"]


def condor_job(guest, name, script, *lines):
    """Return the job's event log and its error output, once it has left the queue."""
    guest.write(f"{name}.sh", f"#!/bin/sh\n{script}\n", USER)
    words = [f"executable={name}.sh", f"log={name}.log", f"error={name}.err", *lines]
    words += ["should_transfer_files=yes", "request_memory=500"]
    guest.run(f"condor_submit - && condor_wait {name}.log", USER, "\n".join([*words, "queue\n"]))
    return guest.run(f"cat {name}.log {name}.err", USER)


def test_htcondor_enforces_the_arm_and_ends_a_job_with_a_wrong_one(guest, printed):
    config = printed[printed.index("# Last in HTCondor's configuration") :]
    guest.write("/etc/condor/config.d/99-heptare.conf", config)
    guest.run("condor_reconfig")
    try:
        guest.wait_for("condor_status -af HeptareCanStart | grep -q true")
        assert "return value 7" in condor_job(guest, "isolated", f"{IS_ISOLATED} && exit 7")
        refused = condor_job(guest, "misnamed", "exit 0", '+HeptareIsolate="nonsense"')
        assert "return value 125" in refused
        assert refused.count("Job executing") == 1
    finally:
        guest.run("rm /etc/condor/config.d/99-heptare.conf; condor_reconfig")


def test_the_printed_lines_for_pam_keep_users_out_and_let_root_in(guest, printed, tmp_path):
    newcomer = dataclasses.replace(guest, folder=tmp_path)  # It has no open connection to use.
    account = line_after("In their /etc/pam.d/sshd", printed)
    rule = line_after("In their /etc/security/access.conf", printed)
    guest.run("cp /etc/pam.d/sshd /etc/security/access.conf .")
    guest.run(f"sed -i '1i {account}' /etc/pam.d/sshd; echo '{rule}' >>/etc/security/access.conf")
    try:
        newcomer.run("true", USER_WITH_SUBUIDS, status=255)
        newcomer.run("true")
    finally:
        guest.run("cp sshd /etc/pam.d/; cp access.conf /etc/security/")
    newcomer.run("true", USER_WITH_SUBUIDS)


def test_removing_the_packages_keeps_the_records_and_the_node_in_service(guest, printed):
    guest.run("srun --isolate=native true", USER)
    guest.run(f": >/etc/slurm/plugstack.conf; dpkg --remove {PACKAGES}")
    guest.run("test ! -e /usr/lib/heptare; test -s /etc/heptare/arms")
    assert '"native"' in guest.run("cat /var/spool/heptare/slurm/*")
    guest.run("srun --partition=secure test -e /var/log", USER)
