import os
import shutil
import signal
from pathlib import Path

import pytest

from heptare.batch.zipapp import write_worker
from support.services import output_of
from support.site import processes_with, shell_workload, wait_until

NAP = "sleep 86400.5"


def stuck_in_second_block(site, runtime):
    """Starts a campaign, and returns once a trial after its first block hangs."""
    flags = site.folder / "flags"
    flags.mkdir()
    workload = shell_workload(f'if [ -e {flags}/hang ]; then sleep "8640$((0)).5"; fi; sleep 0.3')
    plan = f'rounds = 4\ncontrol = false\n{workload}binds = "flags"\n[arms.{runtime}]'
    process = site.start("run", site.write("plan.toml", plan), "--out", site.out)
    wait_until(lambda: site.records("finished"))
    (flags / "hang").touch()
    wait_until(lambda: processes_with(NAP))
    (flags / "hang").unlink()
    return process


def worker_of(site):
    (pid,) = processes_with(f"{site.out}/worker.pyz")
    return pid


KILLS = {
    "ctrl-c": lambda cli, worker: os.killpg(cli, signal.SIGINT),
    "sigterm": lambda cli, worker: os.kill(cli, signal.SIGTERM),
    "sigkill": lambda cli, worker: os.killpg(cli, signal.SIGKILL),
    "sigkill-worker": lambda cli, worker: os.kill(worker, signal.SIGKILL),
    "sigkill-both": lambda cli, worker: [
        os.kill(pid, number) for number in (signal.SIGSTOP, signal.SIGKILL) for pid in (worker, cli)
    ],
}
CASES = [(runtime, kill) for runtime in ("native", "docker") for kill in KILLS]
CASES += [
    (runtime, kill) for runtime in ("apptainer", "podman") for kill in ("ctrl-c", "sigkill-both")
]


@pytest.mark.parametrize(("runtime", "kill"), CASES, indirect=["runtime"])
def test_nothing_outlives_an_interruption_and_resume_does_only_the_rest(runtime, site, kill):
    process = stuck_in_second_block(site, runtime)
    KILLS[kill](process.pid, worker_of(site))
    _, stderr = process.communicate(timeout=60)
    name = f"heptare-{site.campaign_id}"
    wait_until(lambda: not processes_with(NAP) | processes_with(name))
    assert "Traceback" not in stderr
    if kill in ("ctrl-c", "sigterm", "sigkill-worker"):
        assert f"heptare resume {site.out}" in stderr
    if kill != "sigkill-both":
        assert not list(Path("/tmp").glob(f"{name}*"))
    if runtime == "docker":
        wait_until(lambda: name not in output_of("docker", "ps", "--no-trunc"))

    (first_file,) = site.out.glob("records/*")
    before = first_file.read_bytes()
    site.heptare("resume", site.out)
    assert first_file.read_bytes() == before
    assert sorted(record["block"] for record in site.records("finished")) == [
        f"{number}/sh/1" for number in (1, 2, 3, 4)
    ]
    assert not list(Path("/tmp").glob(f"{name}*"))
    if runtime == "docker":
        assert name not in output_of("docker", "ps", "--all") + output_of("docker", "images")


def test_a_container_ends_when_its_stopwatch_and_client_are_killed(docker, site):
    process = stuck_in_second_block(site, "docker")
    (stopwatch,) = processes_with(f"heptare-{site.campaign_id}").keys() & processes_with(
        "/stopwatch outside"
    )
    for pid in (worker_of(site), process.pid):
        os.kill(pid, signal.SIGSTOP)
    for pid in (stopwatch, worker_of(site), process.pid):
        os.kill(pid, signal.SIGKILL)
    wait_until(lambda: not processes_with(NAP))
    site.heptare("resume", site.out)
    assert len(site.records("finished")) == 4


def test_two_resumes_at_once_do_not_both_run(site):
    stuck_in_second_block(site, "native")
    assert "another heptare is working" in site.heptare("resume", site.out, status=1).stderr


def test_a_full_disk_under_the_campaign_loses_no_finished_block(site, small_disk):
    site.out = small_disk / "out"
    write_worker(worker := site.folder / "worker.pyz")
    room = shutil.disk_usage(small_disk).free - worker.stat().st_size
    (small_disk / "ballast").write_bytes(bytes(room - 100_000))
    done = site.run(f"rounds = 300\n{shell_workload('true')}[arms.native]", status=1)
    assert "the disk is full" in done.stderr
    assert 0 < site.rows()["native", "wall_s", 1]["n"] < 300
    (small_disk / "ballast").unlink()
    site.heptare("resume", site.out)
    assert site.rows()["native", "wall_s", 1]["n"] == 300


def test_a_full_scratch_disk_is_not_blamed_on_an_arm(site, small_disk):
    script = f"echo >> {site.folder}/n; [ $(wc -l < {site.folder}/n) != 6 ] || cat /dev/zero > big"
    done = site.run(f'scratch = "disk"\n{shell_workload(script)}[arms.native]', status=1)
    assert f"{small_disk}: the disk is full" in done.stderr
    site.heptare("resume", site.out)
    assert site.rows()["control", "wall_s", 1]["n"] == 6
