"""The job wrapper in real HTCondor."""

import re
from pathlib import Path

import pytest

import heptare
from support.schedulers import on
from support.site import wait_until

JOB = """#!/bin/sh
[ -e /var/log ] && echo bare || echo isolated
echo "$1|$2|$OWN|$(cat input)" >result
[ -z "$STAY" ] || { trap 'exit 9' TERM; touch "$STAY"; sleep 600 & wait; }
exit 3
"""
SUBMIT = """executable = job.sh
arguments = "'a b' c"
environment = "OWN=kept {env}"
transfer_input_files = input
should_transfer_files = yes
transfer_output_remaps = "result = {name}.result"
output = {name}.out
error = {name}.err
log = {name}.log
request_memory = 100
request_disk = 1000
{isolate}
queue
"""


@pytest.fixture
def pool(login, plugin):
    """Each starter reads the worker's configuration anew."""
    config = Path(login.env["CONDOR_CONFIG"]).with_name("worker")
    before = config.read_text()
    config.write_text(f"{before}USER_JOB_WRAPPER = {plugin.lib}/heptare-job-wrapper\n")
    login.write("job.sh", JOB, 0o755)
    login.write("input", "sent")
    yield login
    config.write_text(before)


def submit(pool, name, isolate, env=""):
    line = f"+HeptareIsolate = {isolate}" if isolate else ""
    pool.call("condor_submit", pool.write(name, SUBMIT.format(name=name, isolate=line, env=env)))


def ending(pool, name):
    log = pool.folder / f"{name}.log"
    wait_until(lambda: "return value" in log.read_text(), 120)
    said = "".join((pool.folder / f"{name}.{end}").read_text() for end in ("out", "err"))
    return int(re.search(r"return value (\d+)", log.read_text())[1]), said


@on("htcondor")
def test_a_job_attribute_chooses_the_arm_and_the_job_is_recorded(pool, plugin, public_folder):
    asked = {"plain": None, "apptainer": '"apptainer"', "podman": "podman", "wrong": '"docker"'}
    for name, isolate in asked.items():
        submit(pool, name, isolate)
    started = Path(f"/tmp/{plugin.folder.name}-started")
    submit(pool, "removed", '"native"', f"STAY={started}")
    assert ending(pool, "plain") == (3, "bare\n")
    for name in ("apptainer", "podman"):
        assert ending(pool, name) == (3, "isolated\n")
        assert (pool.folder / f"{name}.result").read_text() == "a b|c|kept|sent\n"
    status, said = ending(pool, "wrong")
    assert status == 125
    assert said.startswith('error: the job was not started: there is no arm "docker"\n  fix: name')
    wait_until(started.exists)
    started.unlink()
    pool.call("condor_rm", "-constraint", 'HeptareIsolate == "native"')

    codes = {task["arm"]: task["exit_code"] for task in plugin.tasks(None, 3)}
    assert codes == {"apptainer": 3, "podman": 3, "native": 9}
    jobs = heptare.load(plugin.spool).set_index("arm")
    assert set(zip(jobs["name"], jobs["recorded_by"], strict=True)) == {("job.sh", "user")}
    assert "rootfs" in jobs.loc["podman", "isolation"]
    assert all(path.stat().st_mode & 0o777 == 0o600 for path in plugin.spool.glob("htcondor/*"))


def test_a_slot_enforces_its_arm_and_no_user_gets_at_anothers_records(plugin, user):
    (user.folder / ".job.ad").write_text('GlobalJobId = "submit#1.0#1"\n')
    (user.folder / ".machine.ad").write_text('HeptarePartition = "secure"\nHeptareEnforce = true\n')
    (bait := plugin.spool / "htcondor/bait.jsonl").touch()
    bait.chmod(0o666)
    job = [plugin.lib / "heptare-job-wrapper", "/bin/test", "!", "-e", "/var/log"]
    user.run(*job)
    assert [task["chosen_by"] for task in plugin.tasks(None)] == ["enforced"]
    assert bait.read_text() == ""
    (own,) = set(bait.parent.iterdir()) - {bait}
    for attempt in (["cat", own], ["rm", "-f", own], ["mv", own, bait.with_name("x")]):
        user.run(*attempt, user=65534, group=65534, cwd="/", status=1)
    plugin.arms.unlink()
    assert "the job was not started" in user.run(*job, status=125).stderr
    (user.folder / ".machine.ad").write_text("")
    assert user.run(*job, status=1).stderr == ""
