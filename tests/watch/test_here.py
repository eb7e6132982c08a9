"""Real campaigns on this machine."""

import fcntl
import os
import re

import pytest

from heptare.cli.watch import watch
from heptare.core.shipped import shipped
from heptare.watch.history import read_history
from support.site import shell_workload

PLAN = f"rounds = 1\n{shell_workload('sh job.sh', inputs=['job.sh'])}[arms.native]\n"
WATCH = ("watch", "plan.toml", "--history", "history")


def test_a_changed_input_begins_a_new_history_and_a_broken_job_is_reported(site):
    site.write("plan.toml", PLAN)
    for script in ("true", "true", "sleep 0.1"):
        site.write("job.sh", script)
        report = site.heptare(*WATCH).stdout
    first, second, third = (look.plan for look in read_history(site.folder / "history").looks)
    assert first == second != third
    assert "earlier times are not compared" in " ".join(report.split())

    site.write("job.sh", "exit 3")
    assert f"Failed: {os.uname().nodename}" in site.heptare(*WATCH, status=1).stdout


def test_a_watch_does_not_begin_beside_the_last_one(site):
    site.write("plan.toml", PLAN)
    site.write("job.sh", "true")
    with site.write(f"history/.lock-{os.uname().nodename}", "").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert "is still running" in site.heptare(*WATCH, status=1).stderr


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ([*WATCH], "names kernels"),
        ([*WATCH, "--plot", "x.gif"], "cannot draw"),
        ([*WATCH, "--output", "gone/x.prom"], "no folder gone"),
        ([*WATCH, "--accept", "all"], "takes no plan"),
        (["watch", "--history", "history"], "holds no watch's history"),
    ],
)
def test_bad_input_is_refused_before_anything_runs(site, words, cause):
    site.write("plan.toml", f"{PLAN}[kernels.stock]\n[kernels.pti]\n")
    site.write("job.sh", "true")
    assert cause in site.heptare(*words, status=2).stderr
    assert not (site.folder / "history").exists()


@pytest.mark.parametrize("name", ["watch.cron", "watch.service"])
def test_the_shipped_cron_job_and_unit_give_a_command_that_heptare_takes(name):
    (words,) = re.findall(
        r"(?m)^[^#\n]*heptare watch (watch.toml [^>\n]*)",
        shipped(f"site-config/{name}").read_text(),
    )
    with watch.make_context("watch", words.split()) as context:
        assert context.params["scheduler"] == "slurm"
