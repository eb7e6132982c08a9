"""Fixtures that build the scheduler plugins, and load them into a Slurm that runs as root."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from heptare.node.system.scratch import remove_folder
from heptare.plan.read import read_plan
from heptare.production.render import Trying, render
from heptare.production.slurm_config import job_submit_lua
from support.services import need, need_root, output_of
from support.site import CHECKOUT, toml, wait_until

ARMS = """
[arms.native]
[arms.apptainer]
executable = {apptainer}
[arms.podman]
[arms.slow]
runtime = "native"
env = {{ SLOWED_PCT = 25 }}

[plugin]
read_only_binds = {binds}
[plugin.partitions.secure]
enforced = "apptainer"
[plugin.partitions.usual]
default = "podman"
[plugin.survey]
shares = {{ native = 1, slow = 1 }}
jobs = 40
pilot_names = "pilot*"
"""
SLURM_LINES = [
    "PartitionName=secure Nodes=ALL",
    "PartitionName=usual Nodes=ALL",
    "TaskPlugin=task/affinity",
    "DefMemPerCPU=100",
    "JobSubmitPlugins=lua",
    "LaunchParameters=use_interactive_step",
]
CLUSTERS = {}  # the process that was started for each slurm.conf


class Installed:
    """The plugins in a folder of root's that no usual bind covers."""

    def __init__(self, folder):
        self.folder = folder
        self.lib = folder / "lib/heptare"
        self.launcher = self.lib / "heptare-isolate"
        self.arms, self.spool, self.scratch = folder / "arms", folder / "spool", folder / "run"

    def make(self, scheduler, *words):
        places = [f"PREFIX={self.folder}", f"VARDIR={self.folder}/var", f"ARMS={self.arms}"]
        flags = [f"BUILD={self.folder}/build", "CFLAGS=-O2 -Werror"]
        output_of("make", "-C", CHECKOUT / "plugins" / scheduler, *places, *flags, *words)

    def plan(self, text):
        own = f'[plugin]\nspool = "{self.spool}"\nscratch = "{self.scratch}"\n'
        path = self.folder / "plan.toml"
        path.write_text(
            text.replace("[plugin]\n", own) if "[plugin]\n" in text else f"{text}\n{own}"
        )
        return path

    def render(self, text, output=None, *, tried=True):
        trying = Trying(self.launcher, "nobody") if tried else None
        render(read_plan(self.plan(text)), output or self.arms, trying)
        return output or self.arms

    def records(self, kind, job=None):
        texts = [path.read_bytes() for path in self.spool.glob("*/*.jsonl")]
        lines = [line for text in texts for line in text.split(b"\n")[:-1]]
        records = (json.loads(line.decode(errors="replace")) for line in lines)
        return [each for each in records if each["kind"] == kind and job in (None, each["job"])]

    def tasks(self, job, number=1):
        """A task's record comes just after its end."""
        wait_until(lambda: len(self.records("task", job)) >= number)
        return self.records("task", job)


@pytest.fixture(scope="session")
def built(ordinary_user, apptainer, podman, public_folder):
    need_root("install the plugins")
    need("cc")
    made = Installed(Path(tempfile.mkdtemp(prefix="ht-", dir="/var/lib")))
    made.folder.chmod(0o755)
    made.make("htcondor", "install")
    tree = os.environ.get("HEPTARE_TEST_NEWER_DEBIAN")
    # An srun in a job needs its cluster's files, which are in a /var/tmp that jobs do not see.
    binds = [str(public_folder / name) for name in ("root22", "root-newer", "newer_debian")]
    binds += [tree] if tree else []
    made.text = ARMS.format(apptainer=toml(str(apptainer)), binds=toml(binds))
    made.content = made.render(made.text).read_text()
    yield made
    remove_folder(made.folder)


@pytest.fixture
def plugin(built):
    """As it was installed, whatever the test before has broken."""
    yield built
    built.arms.unlink(missing_ok=True)
    built.arms.write_text(built.content)
    for path in built.spool.glob("*/*"):
        path.unlink()


@contextlib.contextmanager
def roots_slurm(folder, built, path, kind, *lines):
    """In a PID namespace of its own, with which all of it ends."""
    spool = built.folder / folder.name
    spool.mkdir()
    (folder / "plugstack.conf").write_text(
        f"{kind} {shutil.copy(built.folder / 'build/heptare.so', folder)} enforce=secure "
        "try-as=nobody\n"
    )
    (folder / "job_submit.lua").write_text(job_submit_lua(["secure"]))
    lines = [*SLURM_LINES, f"SlurmdSpoolDir={spool}/%n", *lines]
    apart = ["unshare", "--pid", "--fork", "--mount-proc", "--kill-child"]
    argv = [*apart, sys.executable, CHECKOUT / "tools/slurm_cluster.py", folder, *lines]
    with subprocess.Popen(argv, env={"PATH": path}, cwd=folder, stdout=subprocess.PIPE) as cluster:
        try:
            assert b"Slurm is up" in cluster.stdout.readline()
            CLUSTERS[f"{folder}/slurm.conf"] = cluster.pid
            yield {"PATH": path, "SLURM_CONF": f"{folder}/slurm.conf"}
        finally:
            cluster.kill()


@pytest.fixture(scope="session")
def slurm_22_with_plugin(built, public_folder):
    need("slurmd")
    if not os.path.exists("/usr/include/slurm/spank.h"):
        pytest.skip("Slurm's headers are not installed")
    built.make("slurm", "install")
    (folder := public_folder / "root22").mkdir()
    (folder / "prolog").write_text("#!/bin/sh\necho export FROM_PROLOG=yes\n")
    (folder / "prolog").chmod(0o755)
    prolog = f"TaskProlog={folder}/prolog"  # 24.11 can run none through its libraries' loader
    with roots_slurm(folder, built, "/usr/bin:/bin", "optional", prolog) as env:
        yield env


@pytest.fixture(scope="session")
def slurm_newer_with_plugin(built, public_folder, newer_debian):
    tree, wrappers = newer_debian
    built.make("slurm", f"{built.folder}/build/heptare.so", f"SLURM_PREFIX={tree}/usr")
    (folder := public_folder / "root-newer").mkdir()
    (folder / "cgroup.conf").write_text("CgroupPlugin=disabled\n")
    plugins = f"PluginDir={next(tree.glob('usr/lib/*/slurm-wlm'))}"
    with roots_slurm(folder, built, f"{wrappers}:/usr/bin:/bin", "required", plugins) as env:
        yield env


class User:
    """An ordinary user, in a folder whose name would break a careless mount option."""

    def __init__(self, account, env):
        self.account = account
        self.folder = Path(tempfile.mkdtemp(prefix='ht a,ro "b" $c-', dir="/srv"))
        os.chown(self.folder, account.pw_uid, account.pw_gid)
        self.env = {"PATH": "/usr/bin:/bin", "HOME": account.pw_dir, **env}
        self.started = []

    def start(self, *argv, **options):
        ids = {"user": self.account.pw_uid, "group": self.account.pw_gid, "extra_groups": []}
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        options = {"cwd": self.folder, "env": self.env, "text": True, **pipes, **ids, **options}
        self.started.append(subprocess.Popen(list(map(str, argv)), **options))
        return self.started[-1]

    def run(self, *argv, status=0, given="", **options):
        process = self.start(*argv, **options)
        stdout, stderr = process.communicate(given, timeout=120)
        assert process.returncode == status, stderr + stdout
        return subprocess.CompletedProcess(argv, status, stdout, stderr)

    def sbatch(self, script, *options):
        argv = ["sbatch", "--parsable", "--output=%j.out", *options]
        return self.run(*argv, given=f"#!/bin/bash\n{script}\n").stdout.strip()

    def output(self, job):
        path = self.folder / f"{job}.out"
        return path.read_text() if path.exists() else ""

    def as_admin(self, *argv):
        return output_of(*argv, env={name: self.env[name] for name in ("PATH", "SLURM_CONF")})

    def drained(self):
        """The reason for each node that is out of service."""
        lines = self.run("sinfo", "--noheader", "--Node", "--format=%N %E").stdout.splitlines()
        reasons = dict(line.strip().split(" ", 1) for line in lines)
        return {node: reason for node, reason in reasons.items() if reason != "none"}

    def resume_nodes(self):
        for node in self.drained():
            self.as_admin("scontrol", "update", f"NodeName={node}", "State=RESUME")

    def await_jobs(self):
        wait_until(lambda: not self.run("squeue", "--noheader").stdout, 120)

    def leave(self):
        for process in self.started:
            with process:
                process.kill()
        shutil.rmtree(self.folder)


@pytest.fixture
def user(ordinary_user):
    need_root("make a folder in /srv")
    made = User(ordinary_user, {})
    yield made
    made.leave()


@pytest.fixture(params=["22", "newer"])
def cluster(request, plugin, user):
    """The user, on the login node of each release."""
    user.env |= request.getfixturevalue(f"slurm_{request.param}_with_plugin")
    user.release = request.param
    yield user
    log = (Path(user.env["SLURM_CONF"]).parent / "daemons.log").read_text()
    print(*[line for line in log.splitlines() if "heptare" in line][-10:], sep="\n")
    print(*(path.read_text() for path in user.folder.glob("*.out")))
    user.run("scancel", f"--user={user.account.pw_name}")
    user.await_jobs()
    drained = user.drained()
    user.resume_nodes()
    assert not drained


@contextlib.contextmanager
def plugstack(user, change):
    """Every step reads the file anew."""
    path = Path(user.env["SLURM_CONF"]).with_name("plugstack.conf")
    usual = path.read_text()
    path.write_text(change(usual))
    try:
        yield
    finally:
        path.write_text(usual)


def nothing_enforced(user, plugin):
    plugin.arms.write_text(plugin.content.replace("enforce secure apptainer\n", ""))
    return plugstack(user, lambda line: line.replace(" enforce=secure", ""))


@contextlib.contextmanager
def stopped_controller(user):
    """The daemon is a child of the first process in the cluster's PID namespace."""

    def children(pid):
        return Path(f"/proc/{pid}/task/{pid}/children").read_text().split()

    (first,) = children(CLUSTERS[user.env["SLURM_CONF"]])
    names = {Path(f"/proc/{pid}/comm").read_text().strip(): int(pid) for pid in children(first)}
    os.kill(names["slurmctld"], signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(names["slurmctld"], signal.SIGCONT)
