"""Whatever a workload leaves is removed, and what it prints does not fill the disk."""

import hashlib
import os
import signal

import pytest

from heptare.node.trial.slot_logs import MAX_LOG_BYTES
from support.site import processes_with, shell_workload, wait_until

ONCE = "rounds = 1\ncontrol = false\n"
DEEP = (
    "python3 -c \"import os\nfor _ in range(3000): os.mkdir('deep'); os.chdir('deep')\n"
    "open('file', 'w'); os.chmod('.', 0)\""
)
LOCKED = "mkdir -p a/b; touch a/b/c; chmod 0 a/b/c a/b a"
FLOOD_BYTES = 4 * MAX_LOG_BYTES
# It waits until its log has been cut, so the test does not depend on the machine's speed.
FLOOD = (
    f"head -c {FLOOD_BYTES} /dev/zero >&$FD; "
    f"until [ $(du -B1 ../$LOG | cut -f1) -le {MAX_LOG_BYTES + 10**6} ]; do :; done; echo end >&$FD"
)


def with_scratch(site):
    site.call("mkdir", "s")
    site.env["TMPDIR"] = str(site.folder / "s")
    return site.folder / "s"


def run_and_find_nothing_left(site, plan):
    scratch = with_scratch(site)
    said = site.run(ONCE + plan).stderr
    assert [trial["failure"] for trial in site.records("trial") if trial["failure"]] == []
    assert "could not" not in said
    assert os.listdir(scratch) == []


def test_a_very_deep_tree_and_locked_folders_are_removed(ordinary_user, site_of):
    workload = shell_workload(f"{DEEP}; {LOCKED}; mkfifo pipe; chmod 0 .")
    arms = '[arms.native]\n[arms.twin]\nruntime = "native"'
    run_and_find_nothing_left(site_of(ordinary_user), workload + arms)


def test_folders_of_subordinate_ids_are_removed(podman, ordinary_user, site_of):
    workload = shell_workload(f"{LOCKED}; chown -R 1234:1234 a")
    run_and_find_nothing_left(site_of(ordinary_user), f"{workload}[arms.podman]")


@pytest.fixture
def docker_site(docker, ordinary_user, site_of):
    site = site_of(ordinary_user)
    site.env["DOCKER_HOST"] = os.environ.get("DOCKER_HOST", "")
    return site


AS_ROOT = '[arms.docker]\noptions = ["--user=0"]'


def test_folders_of_dockers_root_are_removed_and_no_link_is_followed(docker_site):
    kept = docker_site.write("kept/file", "")
    workload = shell_workload(f"{LOCKED}; ln -s {kept.parent} a/link; ln -s / a/root; {DEEP}")
    run_and_find_nothing_left(docker_site, workload + AS_ROOT)
    assert kept.exists()


def test_they_are_removed_after_a_worker_was_killed_too(docker_site):
    site, scratch = docker_site, with_scratch(docker_site)
    workload = shell_workload(f"{LOCKED}; touch hanging; sleep 86400")
    cli = site.start("run", site.write("plan.toml", ONCE + workload + AS_ROOT), "--out", site.out)
    wait_until(lambda: list(scratch.glob("*/trial-*/0/work/hanging")))
    (worker,) = processes_with(f"{site.out}/worker.pyz")
    os.kill(worker, signal.SIGKILL)
    assert "could not" not in cli.communicate(timeout=60)[1]
    assert os.listdir(scratch) == []


@pytest.mark.parametrize("pairing", ["whole", "turns"])
@pytest.mark.full
def test_a_flood_of_compared_output_is_cut_and_keeps_its_checksum(site, pairing):
    workload = shell_workload(f"FD=1 LOG=stdout.log; {FLOOD}", output="-", timeout_s=30)
    arms = '[arms.native]\n[arms.twin]\nruntime = "native"'
    site.run(f'{ONCE}pairing = "{pairing}"\n{workload}{arms}')
    expected = hashlib.sha256(bytes(FLOOD_BYTES) + b"end\n").hexdigest()
    trials = site.records("trial")
    assert [(t["pairing"], t["checksums"]) for t in trials] == [(pairing, [expected])] * 2
    cut_while_running = ["logs are cut" in t["unseen"]["run"]["cause"] for t in trials]
    assert cut_while_running == [pairing == "whole"] * 2


@pytest.mark.parametrize("stream", ["FD=1 LOG=stdout.log", "FD=2 LOG=stderr.log"])
@pytest.mark.full
def test_a_flood_that_is_not_compared_is_cut_and_its_metrics_are_read(site, stream):
    script = f'{stream}; {FLOOD}; echo "rate 2" >> "$HEPTARE_METRICS"'
    metrics = 'metrics.rate = { unit = "1/s", better = "higher" }\n'
    site.run(f"{ONCE}{shell_workload(script, timeout_s=30)}{metrics}[arms.native]")
    assert [trial["metrics"]["rate"]["values"] for trial in site.records("trial")] == [[2]]


def test_the_last_words_of_a_log_that_was_cut_still_give_the_cause(site):
    script = f"head -c {MAX_LOG_BYTES + 1} /dev/zero >> big; echo '\nerror: no beam' >> big; "
    script += "cat big >&2; while [ $(wc -c < ../stderr.log) -gt 99 ]; do sleep 0.05; done; exit 1"
    done = site.run(f"{ONCE}{shell_workload(script, timeout_s=30)}[arms.native]", status=1)
    assert "error: no beam" in done.stderr
