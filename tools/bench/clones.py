"""What cloning a QEMU guest saves over booting it, in time and in memory."""

import statistics
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from bench.harness import heptare_run
from bench.target import Target, wall_s
from heptare.core.records import records_of
from heptare.node.system.files import read_fields, read_text

STARTS = ("boot", "restore", "clone")
MANY = 10
IDLE = "[ ! -e {0}/idle ] || {{ touch idle; sleep 3600; }}"


def _arm(start: str) -> str:
    return f'[arms.{start}]\nruntime = "qemu"\nstart = "{start}"\nmemory_mb = 512\n'


def cloned_vms(folder: Path) -> Iterator[Target]:
    plan = 'rounds = 10\n[workload]\nname = "startup"\n' + "".join(map(_arm, STARTS))
    argv, campaign = heptare_run(folder, plan)
    wall_s(*argv)
    trials = list(records_of(campaign, "trial"))
    boot_s, restore_s, clone_s = (
        statistics.mean(t["metrics"]["launch_s"]["values"][0] for t in trials if t["arm"] == start)
        for start in STARTS
    )
    label = ", emulated" if trials[0]["emulated"] else ""
    measured = f"{clone_s:.3f} s; restore {restore_s:.3f} s; boot {boot_s:.3f} s"
    yield Target(f"a clone's launch{label}", measured, "a tenth of a boot", 10 * clone_s <= boot_s)
    booted_mb, cloned_mb = (_idle_mb(folder / start, start) for start in ("boot", "clone"))
    measured = f"{cloned_mb:.0f} MB; booted {booted_mb:.0f} MB"
    yield Target(f"{MANY} idle clones{label}", measured, "at most half", 2 * cloned_mb <= booted_mb)


def _idle_mb(folder: Path, start: str) -> float:
    """Return the sum of the hypervisors' PSS, at a time when all of them run."""
    folder.mkdir()
    plan = f'slots = {MANY}\nrounds = 9\nscratch = "."\n[workload]\nbinds = "."\nmemory_mb = 100\n'
    plan += f'command = ["sh", "-c", "{IDLE.format(folder)}"]\ntimeout_s = 600\n{_arm(start)}'
    argv, campaign = heptare_run(folder, plan)
    with subprocess.Popen(argv, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as heptare:
        try:
            while heptare.poll() is None and len(list(folder.glob("*/trial-*/*/work/idle"))) < MANY:
                if any(records_of(campaign, "arm")):  # The warm-up is over.
                    (folder / "idle").touch()
                time.sleep(0.1)
            time.sleep(2)
            (scratch,) = folder.glob("heptare-*")
            sizes = [
                int(read_fields(process / "smaps_rollup")["Pss"].split()[0])
                for process in Path("/proc").glob("[0-9]*")
                if "qemu" in read_text(process / "comm")
                and scratch.name in read_text(process / "cmdline")
            ]
        finally:
            heptare.terminate()
    assert len(sizes) == MANY
    return sum(sizes) * 1024 / 1e6
