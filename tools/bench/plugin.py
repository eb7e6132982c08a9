"""What the Slurm plugin adds to a step of one task, in a private Slurm."""

import contextlib
import os
import pwd
import random
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from bench.target import Target
from heptare.core.shipped import shipped
from heptare.node.runtimes import RUNTIMES, real_jobs
from heptare.node.runtimes.launcher import bind_mount
from heptare.node.system import store
from heptare.plan.read import read_plan
from heptare.production.plan import resolve_policy
from heptare.production.render import Trying, render
from heptare.software import parts

USER = pwd.getpwnam("nobody")
PLAN = """[arms.apptainer]
executable = "{apptainer}"
[plugin]
spool = "{folder}/spool"
scratch = "{folder}/run"
usual_binds = false
binds = "/tmp"
"""
# Where any partition enforces an arm, every srun must ask the controller for its own. That is one
# authenticated call, here over loopback, on top of the millisecond that the plugin may take.
ASKING_BUDGET_MS = 3
Step = Callable[[], float]


def slurm_plugin(folder: Path) -> Iterator[Target]:
    if os.geteuid() != 0:
        yield Target("the Slurm plugin", "not measured: its Slurm needs root", "be measured", False)
        return
    folder.chmod(0o755)
    line, by_hand, apptainer_env = _install(folder)
    with _allocation(folder) as env:

        def step(plugstack: str, *words: str) -> Step:
            def run() -> float:
                (folder / "plugstack.conf").write_text(plugstack)  # Every step reads it anew.
                began = time.perf_counter()
                _as_user(["srun", *words], env | apptainer_env)
                return 1e3 * (time.perf_counter() - began)

            return run

        plain, unused, enforcing = (
            step(plugstack, "true") for plugstack in ("", line, f"{line} enforce=x")
        )
        yield _more("plugin, not used", unused, plain, 600, 1)
        yield _more("  and asking the controller", enforcing, plain, 600, ASKING_BUDGET_MS)
        used = step(line, "--isolate=apptainer", "true")
        yield _more("plugin, with Apptainer", used, step("", *by_hand), 150, 10)


def _more(what: str, ours: Step, beside: Step, pairs: int, max_ms: float) -> Target:
    times = [{step: step() for step in random.sample([ours, beside], 2)} for _ in range(pairs)]
    more = sorted(pair[ours] - pair[beside] for pair in times)
    middle = statistics.median(more)
    reach = round(0.98 * pairs**0.5)  # The median's 95% interval reaches this many ranks each way.
    span = f"{more[pairs // 2 - reach]:+.2f} to {more[pairs // 2 + reach]:+.2f}"
    usual = statistics.median(pair[beside] for pair in times)
    measured = f"{middle:+.2f} ms ({span}) on {usual:.0f} ms"
    return Target(what, measured, f"at most {max_ms} ms more", middle <= max_ms)


def _install(folder: Path) -> tuple[str, list[str], dict[str, str]]:
    """Return the line for plugstack.conf, and the same container as a command and its variables."""
    places = [f"{name}={folder}" for name in ("PREFIX", "VARDIR", "BUILD")]
    make = ["make", "-C", str(shipped("plugins/slurm")), "install", *places]
    subprocess.run(make, check=True, capture_output=True)
    parts.install(["apptainer"], prefix := store.chosen_prefix(None), None)
    apptainer = prefix / parts.folder_name("apptainer") / "bin/apptainer"
    (folder / "plan.toml").write_text(PLAN.format(apptainer=apptainer, folder=folder))
    plan, installed = read_plan(folder / "plan.toml"), folder / "lib/heptare"
    render(plan, folder / "arms", Trying(installed / real_jobs.PROGRAM, USER.pw_name))

    for_real_jobs = RUNTIMES["apptainer"].for_real_jobs
    assert for_real_jobs
    launcher, scratch = for_real_jobs(resolve_policy(plan).arms[0], lambda: folder), folder / "own"
    scratch.mkdir()
    os.chown(scratch, USER.pw_uid, USER.pw_gid)
    words = [
        word.replace(real_jobs.INSTALLED, str(installed))
        for part in launcher.command(str(scratch))[:-1]
        for word in (bind_mount("/tmp", "/tmp") if part == real_jobs.BINDS else [part])
    ]
    # It gets the same PATH: an Apptainer that cannot find its helpers skips its image driver.
    env = {"APPTAINER_CONFIGDIR": f"{scratch}/config", "PATH": (launcher.env or {})["PATH"]}
    return f"optional {installed}/heptare.so arms={folder}/arms", [*words, "/bin/true"], env


def _as_user(argv: list[str], env: dict[str, str]) -> str:
    return subprocess.run(
        argv,
        env=env,
        cwd="/",
        user=USER.pw_uid,
        group=USER.pw_gid,
        extra_groups=[],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        check=True,
    ).stderr


@contextlib.contextmanager
def _allocation(folder: Path) -> Iterator[dict[str, str]]:
    in_namespace = ["unshare", "--pid", "--fork", "--mount-proc", "--kill-child", sys.executable]
    script = Path(__file__).parent.parent / "slurm_cluster.py"
    env = {"PATH": "/usr/bin:/bin", "SLURM_CONF": str(folder / "slurm.conf")}
    with subprocess.Popen([*in_namespace, script, folder], stdout=subprocess.PIPE) as cluster:
        try:
            assert cluster.stdout and b"Slurm is up" in cluster.stdout.readline()
            _as_user(["salloc", "--no-shell"], env)
            yield env | {"SLURM_JOB_ID": "1"}
        finally:
            cluster.kill()
