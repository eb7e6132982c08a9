"""Fixtures that start private schedulers on loopback, as an ordinary user."""

import asyncio
import contextlib
import ctypes
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import rattler

from heptare.node.system import store
from support.services import need, output_of, succeeds
from support.sets import needs_machine
from support.site import CHECKOUT, as_user, wait_until

PR_SET_CHILD_SUBREAPER = 36
POOL = """
RELEASE_DIR = {tree}/usr
BIN = {wrappers}
SBIN = {wrappers}
LIBEXEC = {wrappers}
LOCAL_DIR = {home}
LOG = {home}/log
LOCK = {home}/lock
RUN = {home}/lock
SPOOL = {home}/spool
EXECUTE = {home}/execute
LOCAL_CONFIG_DIR =
REQUIRE_LOCAL_CONFIG_FILE = false
NETWORK_INTERFACE = 127.0.0.1
BIND_ALL_INTERFACES = false
ENABLE_IPV6 = false
NETWORK_HOSTNAME = wn.test
CONDOR_HOST = 127.0.0.1
COLLECTOR_HOST = 127.0.0.1:{port}
USE_SHARED_PORT = false
# The procd can lose track of its own starters, and then refuses their jobs.
USE_PROCD = false
PID_SNAPSHOT_INTERVAL = 3600
STARTER_INITIAL_UPDATE_INTERVAL = 3600
SEC_USE_FAMILY_SESSION = false
TRUST_DOMAIN = pool.test
UID_DOMAIN = pool.test
SEC_DEFAULT_AUTHENTICATION = REQUIRED
SEC_DEFAULT_AUTHENTICATION_METHODS = IDTOKENS, FS
SEC_PASSWORD_DIRECTORY = {home}/keys
SEC_TOKEN_POOL_SIGNING_KEY_FILE = {home}/keys/POOL
SEC_TOKEN_DIRECTORY = {home}/tokens
SEC_TOKEN_SYSTEM_DIRECTORY = {home}/tokens
ALLOW_READ = *
ALLOW_WRITE = {user}@*, condor@*
ALLOW_DAEMON = $(ALLOW_WRITE)
ALLOW_NEGOTIATOR = $(ALLOW_WRITE)
ALLOW_ADMINISTRATOR = $(ALLOW_WRITE)
NUM_CPUS = 4
use feature : PartitionableSlot
RUNBENCHMARKS = false
BASE_CGROUP =
FILETRANSFER_PLUGINS = /bin/false
JAVA =
DOCKER =
SINGULARITY = {apptainer}
SINGULARITY_TARGET_DIR = /srv
STARTER_JOB_ENVIRONMENT = "DOCKER_HOST={docker_host}"
NEGOTIATOR_INTERVAL = 1
NEGOTIATOR_CYCLE_DELAY = 1
NEGOTIATOR_MIN_INTERVAL = 1
SCHEDD_INTERVAL = 2
SCHEDD_MIN_INTERVAL = 1
UPDATE_INTERVAL = 2
PERIODIC_EXPR_INTERVAL = 2
CLAIM_WORKLIFE = 0
MAX_JOBS_PER_OWNER = 20
"""


def folder_of(user, path):
    path.mkdir()
    os.chown(path, user.pw_uid, user.pw_gid)
    return path


def adopt_orphans():
    """With no procd, a startd crashes on a killed job's zombie, which init may reap late."""
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


@contextlib.contextmanager
def running(argv, stop=signal.SIGTERM, **options):
    with subprocess.Popen(argv, **options) as process:
        try:
            yield process
        finally:
            process.send_signal(stop)


@pytest.fixture(scope="session")
@needs_machine
def newer_debian(public_folder):
    """A newer Debian's HTCondor, Slurm and virtiofsd, and scripts that run them from its tree."""
    tree = os.environ.get("HEPTARE_TEST_NEWER_DEBIAN")
    if not tree:
        pytest.skip("HEPTARE_TEST_NEWER_DEBIAN names no tree; .ci/run shows how to make one")
    tree, wrappers = Path(tree), public_folder / "newer_debian"
    wrappers.mkdir()
    (libraries,) = tree.glob("usr/lib/*-linux-gnu")
    folders = [libraries, libraries / "slurm-wlm", tree / "usr/lib", tree / "usr/lib/condor"]
    loader = f"{next(libraries.glob('ld-linux*'))} --library-path {':'.join(map(str, folders))}"
    programs = [*tree.glob("usr/*bin/condor_*"), *tree.glob("usr/libexec/condor/condor_*")]
    programs += [*tree.glob("usr/sbin/slurm*-wlm"), tree / "usr/libexec/virtiofsd"]
    programs += [
        tree / "usr/bin" / name
        for name in ("salloc", "sbatch", "scancel", "scontrol", "sinfo", "squeue", "srun")
    ]
    for program in programs:
        wrapper = wrappers / program.name.removesuffix("-wlm")
        stepd = f"-d {wrappers}/slurmstepd" if wrapper.name == "slurmd" else ""
        wrapper.write_text(f'#!/bin/sh\nexec {loader} --argv0 "$0" {program} {stepd} "$@"\n')
        wrapper.chmod(0o755)
    (wrappers / "singularity_test_sandbox").symlink_to(
        tree / "usr/libexec/condor/singularity_test_sandbox"
    )
    return tree, wrappers


@pytest.fixture(scope="session")
@needs_machine
def python39():
    """EL9's release of Python, with no packages."""

    def install(partial):
        async def work():
            node = rattler.VirtualPackage.detect()
            packages = await rattler.solve(["conda-forge"], ["python 3.9.*"], virtual_packages=node)
            await rattler.install(
                packages, partial, show_progress=False, cache_dir=partial / "pkgs"
            )

        asyncio.run(work())
        shutil.rmtree(partial / "pkgs")
        shutil.rmtree(partial / "lib/python3.9/site-packages")

    return store.ensure(store.chosen_prefix(None) / "test-python-3.9", install) / "bin/python3.9"


@contextlib.contextmanager
def private_slurm(folder, user, path, *lines):
    script = shutil.copy(CHECKOUT / "tools/slurm_cluster.py", folder)
    env = {"PATH": path, "USER": user.pw_name, "SLURM_CONF": f"{folder}/slurm.conf"}
    argv = [
        Path(sys.executable).resolve(),
        script,
        folder,
        "MaxArraySize=4",
        "MaxJobCount=500",
        *lines,
    ]
    with running(argv, env=env, cwd=folder, stdout=subprocess.PIPE, **as_user(user)) as cluster:
        assert b"Slurm is up" in cluster.stdout.readline()
        yield {"PATH": path, "SLURM_CONF": env["SLURM_CONF"]}


@pytest.fixture(scope="session")
def slurm_of_host(public_folder, ordinary_user):
    for name in ("slurmctld", "slurmd", "sbatch", "munged"):
        need(name)
    folder = folder_of(ordinary_user, public_folder / "slurm")
    with private_slurm(folder, ordinary_user, "/usr/bin:/bin") as env:
        yield env


@pytest.fixture(scope="session")
def slurm_of_newer_debian(public_folder, ordinary_user, newer_debian):
    need("munged")
    tree, wrappers = newer_debian
    folder = folder_of(ordinary_user, public_folder / "slurm-newer")
    (folder / "cgroup.conf").write_text("CgroupPlugin=disabled\n")
    plugins = f"PluginDir={next(tree.glob('usr/lib/*/slurm-wlm'))}"
    with private_slurm(folder, ordinary_user, f"{wrappers}:/usr/bin:/bin", plugins) as env:
        yield env


@pytest.fixture(scope="session")
def htcondor_pool(request, public_folder, homes, ordinary_user, newer_debian, stack, apptainer):
    """Its worker sees neither the submitters' folders nor the installed stack."""
    if os.geteuid() == 0:
        request.getfixturevalue("docker")  # Its jobs must be told where the tests' daemon is.
    tree, wrappers = newer_debian
    home = folder_of(ordinary_user, public_folder / "htcondor")
    for name in ("log", "lock", "spool", "worker-lock", "execute", "keys", "tokens"):
        folder_of(ordinary_user, home / name)
    port = output_of(sys.executable, "-c", FREE_PORT).strip()
    config = POOL.format(
        tree=tree,
        wrappers=wrappers,
        home=home,
        port=port,
        user=ordinary_user.pw_name,
        apptainer=apptainer,
        docker_host=os.environ.get("DOCKER_HOST", ""),
    )
    (home / "config").write_text(f"{config}DAEMON_LIST = MASTER COLLECTOR NEGOTIATOR SCHEDD\n")
    own_master = (
        f"MASTER_NAME = worker\nLOCK = {home}/worker-lock\nMASTER_LOG = {home}/log/WorkerLog\n"
    )
    (home / "worker").write_text(f"{config}DAEMON_LIST = MASTER STARTD\n{own_master}")
    env = {"PATH": f"{wrappers}:/usr/bin:/bin", "CONDOR_CONFIG": str(home / "config")}
    options = {"env": env, "cwd": home, **as_user(ordinary_user)}
    output_of("sh", "-c", "head -c 64 /dev/urandom > keys/POOL", umask=0o077, **options)
    identity = f"{ordinary_user.pw_name}@pool.test"
    create = f"condor_token_create -identity {identity} > tokens/user"
    output_of("sh", "-c", create, umask=0o077, **options)

    hide = f'for d in {homes} {store.chosen_prefix(None)}/p[hb]*; do mount -t tmpfs none "$d"; done'
    if os.geteuid() == 0:
        namespaces = ["--mount"]
        drop = [
            f"--reuid={ordinary_user.pw_uid}",
            f"--regid={ordinary_user.pw_gid}",
            "--clear-groups",
        ]
    else:
        namespaces = ["--mount", "--map-current-user", "--keep-caps"]
        drop = ["--inh-caps=-all", "--ambient-caps=-all"]
    worker = ["unshare", *namespaces, "sh", "-c", f'{hide}; exec "$@"', "-", "setpriv", *drop]
    worker_env = {"PATH": f"{env['PATH']}:{apptainer.parent}", "CONDOR_CONFIG": f"{home}/worker"}
    with (
        # A graceful end would wait out the lease of any job whose worker has gone before it.
        running(["condor_master", "-f"], stop=signal.SIGQUIT, **options),
        running(
            [*worker, "condor_master", "-f"], env=worker_env, cwd=home, preexec_fn=adopt_orphans
        ),
    ):
        ready = "condor_q && condor_status -af Name | grep -q slot"
        wait_until(lambda: succeeds("sh", "-c", ready, **options))
        yield env
        succeeds("condor_rm", "-all", **options)


FREE_PORT = (
    "import socket; s = socket.socket(); s.bind(('127.0.0.1', 0)); print(s.getsockname()[1])"
)
POOLS = {
    "slurm": "slurm_of_host",
    "slurm-newer": "slurm_of_newer_debian",
    "htcondor": "htcondor_pool",
}


@pytest.fixture
def login(request, ordinary_user, site_of):
    """For `indirect` parameters: an ordinary user on the login node of that scheduler."""
    site = site_of(ordinary_user)
    site.scheduler = request.param.partition("-")[0]
    site.env |= request.getfixturevalue(POOLS[request.param]) | {"HEPTARE_POLL_S": "1"}
    yield site
    site.stop_started()
    for log in site.folder.glob("*/logs/*.log"):  # pytest shows this if the test has failed
        print(log, log.read_text()[-3000:], sep="\n")
    for campaign in site.folder.glob("*/campaign.json"):
        site.heptare("cancel", campaign.parent)


def on(*schedulers):
    return pytest.mark.parametrize("login", schedulers, indirect=True)
