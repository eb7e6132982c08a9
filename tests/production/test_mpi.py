"""Open MPI through Slurm's PMIx, with each rank in a container of its own."""

import subprocess

import pytest

from support.services import need

# The message is large, so that Open MPI would copy it straight from rank to rank if it could.
RANKS = """
import os
from mpi4py import MPI

world = MPI.COMM_WORLD
data = bytearray([7 - world.rank]) * 4_000_000
world.Bcast(data)
sums, spaces = world.gather(sum(data)), world.gather(os.readlink("/proc/self/ns/pid"))
if world.rank == 0:
    print(*sums, len(set(spaces)), os.path.exists("/var/log"))
"""


@pytest.fixture(scope="module")
def open_mpi():
    need("mpirun")
    if subprocess.run(["/usr/bin/python3", "-c", "import mpi4py"], check=False).returncode:
        pytest.skip("the system's Python has no mpi4py")


@pytest.mark.parametrize("cluster", ["22"], indirect=True)  # The newest is built without PMIx.
def test_two_ranks_talk_through_shared_memory_under_each_shipped_arm(
    open_mpi, cluster, plugin, monkeypatch
):
    monkeypatch.setenv("SLURM_CONF", cluster.env["SLURM_CONF"])
    plugin.render(plugin.text)
    cluster.env |= {"OMPI_MCA_pml": "ob1", "OMPI_MCA_btl": "self,vader"}
    for arm in ("apptainer", "podman"):
        srun = ["srun", f"--isolate={arm}", "--mpi=pmix", "-N1", "-n2"]
        done = cluster.run(*srun, "python3", "-c", RANKS)
        assert (done.stdout, done.stderr) == ("28000000 28000000 2 False\n", "")
