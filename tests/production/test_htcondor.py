"""The job wrapper in real HTCondor."""

import os
import re
from pathlib import Path

import pytest

import heptare
from heptare.node.doctor import htcondor as doctor
from support.schedulers import on
from support.site import wait_until

JOB = """#!/bin/sh
[ -e /var/log ] && echo bare$SITE || echo isolated$SITE
echo "$1|$2|$OWN|$(cat input)" >result
[ -z "$STAY" ] || { trap 'exit 9' TERM; touch "$STAY"; sleep 600 & wait; }
[ -z "$SEGMENTS" ] || { echo >>count; [ "$(wc -l <count)" = "$SEGMENTS" ] || exit 85; }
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
{lines}
queue
"""
SITE_WRAPPER = """#!/bin/sh
[ -e /var/log ] && SITE=", wrapped outside" || SITE=", wrapped inside"
export SITE
exec "$@"
"""


class Worker:
    """The pool's worker, as its admin sets it up."""

    def __init__(self, login, plugin, site):
        self.login, self.plugin, self.site = login, plugin, site
        self.config = Path(login.env["CONDOR_CONFIG"]).with_name("worker")
        self.before = self.config.read_text()
        site.env |= {"PATH": login.env["PATH"], "CONDOR_CONFIG": str(self.config)}

    def rendered(self, partition=None):
        """The lines that `render` prints for a worker of that partition."""
        where = ["--output", self.plugin.arms, "--installed", self.plugin.folder, "--no-try"]
        said = self.site.heptare("plugin", "render", self.plugin.plan(self.plugin.text), *where)
        self.plugin.arms.write_text(self.plugin.content)  # with the remedies that this node needs
        every, *others = said.stdout[said.stdout.index("# Last in HTCondor's") :].split("\n\n")
        return "\n".join([every, *(lines for lines in others if f" {partition}:" in lines), ""])

    def write(self, lines):
        self.config.write_text(self.before + lines)

    def configure(self, lines):
        mark = os.urandom(4).hex()
        self.write(f'{lines}Mark = "{mark}"\nSTARTD_ATTRS = $(STARTD_ATTRS) Mark\n')
        self.login.call("condor_reconfig", "-daemon", "startd", "-name", "wn.test")
        wait_until(lambda: mark in self.login.call("condor_status", "-af", "Mark"))

    def shows(self, expression):
        return "true" in self.login.call("condor_status", "-af", expression)


@pytest.fixture
def worker(login, plugin, site):
    made = Worker(login, plugin, site)
    login.write("job.sh", JOB, 0o755)
    login.write("input", "sent")
    yield made
    # pytest shows this if the test has failed.
    for name in ("WorkerLog", "StartLog", "StarterLog.slot1_1"):
        for log in made.config.with_name("log").glob(name):
            print(log, log.read_text()[-3000:], sep="\n")
    print(login.call("condor_q", "-af:h", "ClusterId", "JobStatus", "NumShadowStarts"))
    print(*(log.read_text()[-3000:] for log in login.folder.glob("*.log")), sep="\n")
    if login.call("condor_q", "-af", "ClusterId"):
        login.call("condor_rm", "-all")
        wait_until(lambda: not login.call("condor_q", "-af", "ClusterId"))
    made.configure("")
    made.write("")


def submit(pool, name, *lines, env=""):
    text = SUBMIT.format(name=name, lines="\n".join(lines), env=env)
    return pool.call("condor_submit", "-terse", pool.write(name, text)).split()[0]


def arm(name):
    return f'+HeptareIsolate = "{name}"'


def of_job(pool, job, expression):
    return pool.call("condor_q", job, "-af", expression).strip()


def was_matched(pool, job):
    return of_job(pool, job, "LastMatchTime > 0 || NumShadowStarts > 0") == "true"


def await_negotiation(worker):
    """Long enough for a job that is idle now to be matched, if any slot would take it."""
    log = worker.config.with_name("log") / "NegotiatorLog"

    def last_cycle():
        return re.findall(r"(?m)^.* Finished Negotiation Cycle", log.read_text())[-1:]

    for _ in range(3):
        wait_until(lambda before=last_cycle(): last_cycle() != before)  # noqa: B008


def ending(pool, name):
    log = pool.folder / f"{name}.log"
    wait_until(lambda: "return value" in log.read_text(), 120)
    said = "".join((pool.folder / f"{name}.{end}").read_text() for end in ("out", "err"))
    return int(re.search(r"return value (\d+)", log.read_text())[1]), said


@on("htcondor")
def test_a_job_attribute_chooses_the_arm_and_the_job_is_recorded(worker, plugin):
    pool = worker.login
    worker.configure(worker.rendered())
    submit(pool, "plain")
    submit(pool, "apptainer", arm("apptainer"))
    submit(pool, "podman", "+HeptareIsolate = podman")
    submit(pool, "wrong", arm("docker"))
    submit(pool, "segments", arm("slow"), "checkpoint_exit_code = 85", env="SEGMENTS=3")
    docker = submit(pool, "docker", arm("apptainer"), "+WantDocker = true")
    started = Path(f"/tmp/{plugin.folder.name}-started")
    removed = submit(pool, "removed", arm("native"), env=f"STAY={started}")
    assert ending(pool, "plain") == (3, "bare\n")
    for name in ("apptainer", "podman"):
        assert ending(pool, name) == (3, "isolated\n")
        assert (pool.folder / f"{name}.result").read_text() == "a b|c|kept|sent\n"
    status, said = ending(pool, "wrong")
    assert status == 125
    assert said.startswith('error: the job was not started: there is no arm "docker"\n  fix: name')
    wait_until(started.exists)
    started.unlink()
    pool.call("condor_rm", removed)
    assert ending(pool, "segments")[0] == 3
    assert not was_matched(pool, docker)

    tasks = plugin.tasks(None, 6)
    codes = {task["arm"]: task["exit_code"] for task in tasks}
    assert codes == {"apptainer": 3, "podman": 3, "native": 9, "slow": 3}
    jobs = heptare.load(plugin.spool).set_index("arm")
    segments = [task for task in tasks if task["arm"] == "slow"]
    assert [task.get("checkpoint") for task in segments] == [True, True, None]
    total_s = sum(task["metrics"]["wall_s"]["values"][0] for task in segments)
    assert jobs.loc["slow", "wall_s"] == pytest.approx(total_s)
    assert set(zip(jobs["name"], jobs["recorded_by"], strict=True)) == {("job.sh", "user")}
    assert "rootfs" in jobs.loc["podman", "isolation"]
    assert all(path.stat().st_mode & 0o777 == 0o600 for path in plugin.spool.glob("htcondor/*"))


@on("htcondor")
def test_an_enforced_arm_holds_and_the_ways_round_it_are_closed(worker, plugin):
    pool = worker.login
    own = plugin.folder / "site-wrapper"
    own.write_text(SITE_WRAPPER)
    own.chmod(0o755)
    worker.write(f"USER_JOB_WRAPPER = {own}\n")
    lines = worker.rendered("secure")
    worker.configure(lines)
    assert worker.rendered("secure") == lines
    ways = [
        '+PreCmd = "job.sh"',
        '+PostCmd = ifThenElse(JobStatus == 1, undefined, "job.sh")',
        '+ToolDaemonCmd = "job.sh"',
        "transfer_plugins = own=job.sh",
        "+WantDocker = true",
        "+WantContainer = true",
        "+InteractiveJob = true",
    ]
    refused = [submit(pool, f"way{at}", way) for at, way in enumerate(ways)]
    await_negotiation(worker)  # These wait in front of the others, and must not hold them up.
    pool.write(".machine.ad", 'HeptarePartition = "other"\n')
    submit(pool, "replaced", "transfer_input_files = input, .machine.ad")
    submit(pool, "other", arm("native"))
    assert ending(pool, "replaced") == (3, "isolated, wrapped inside\n")
    status, said = ending(pool, "other")
    assert (status, "the partition secure enforces the arm apptainer" in said) == (125, True)
    assert not any(was_matched(pool, job) for job in refused)


@on("htcondor")
def test_a_broken_worker_gives_its_job_back_and_takes_no_more_until_it_is_repaired(worker, plugin):
    pool, job = worker.login, "STARTD_CRON_HEPTARE_HEALTH"
    lines = worker.rendered("secure") + "CLAIM_WORKLIFE = 1200\n"  # HTCondor's default
    worker.configure(lines)
    wait_until(lambda: worker.shows("HeptareCanStart"))
    plugin.arms.write_text(re.sub(r"(?m)^scratch .*", "scratch /none", plugin.content))
    first = submit(pool, "first")
    wait_until(lambda: of_job(pool, first, "JobStatus == 1 && NumShadowStarts > 0") == "true")
    wait_until(lambda: not worker.shows("DynamicSlot"))
    starts = of_job(pool, first, "NumShadowStarts")
    await_negotiation(worker)
    assert of_job(pool, first, "NumShadowStarts") == starts
    assert "heptare: the arm apptainer did not start" in (pool.folder / "first.log").read_text()

    worker.configure(f"{lines}{job}_PERIOD = 2\n")
    wait_until(lambda: worker.shows("HeptareCanStart == false"))
    second = submit(pool, "second")
    await_negotiation(worker)
    assert not was_matched(pool, second)
    plugin.arms.write_text(plugin.content)
    assert ending(pool, "second") == (3, "isolated\n")
    assert of_job(pool, first, "NumShadowStarts") == starts
    pool.call("condor_qedit", first, "JobCurrentStartExecutingDate", "1")  # Its pause is over.
    assert ending(pool, "first") == (3, "isolated\n")
    jobs = heptare.load(plugin.spool)
    assert sorted(jobs["failed_starts"] > 0) == [False, True]


@on("htcondor")
def test_a_job_that_is_killed_with_its_wrapper_is_lost_once_its_slot_runs_another(worker, plugin):
    """The kernel does the same to a job that is out of memory."""
    pool = worker.login
    worker.configure(worker.rendered())
    killed = submit(pool, "killed", arm("native"), "kill_sig = SIGKILL", env="STAY=started")
    wait_until(lambda: plugin.records("step"))
    log = worker.config.with_name("log") / "StartLog"
    before = log.stat().st_size
    pool.call("condor_hold", killed)
    wait_until(lambda: b"no longer needed, deleting" in log.read_bytes()[before:])
    assert heptare.load(plugin.spool)["outcome"].tolist() == ["running"]
    submit(pool, "next", arm("native"))
    ending(pool, "next")
    assert heptare.load(plugin.spool)["outcome"].tolist() == ["lost", "failed"]


@on("htcondor")
def test_the_doctor_finds_what_leaves_an_enforced_arm_open(login, plugin, site, monkeypatch):
    worker = Worker(login, plugin, site)
    worker.config = site.write("worker", worker.before)
    site.env["CONDOR_CONFIG"] = str(worker.config)
    for name in ("PATH", "CONDOR_CONFIG"):
        monkeypatch.setenv(name, site.env[name])

    def failures(lines):
        worker.write(lines)
        return " ".join(f"{c.status}: {c.text}" for c in doctor.checks() if c.status != "ok")

    assert list(doctor.checks()) == []
    lines, old = worker.rendered("secure"), 'HeptarePartition = "secure"\nHeptareEnforce = true\n'
    assert (
        failures(f"START = Cpus > 0 || false\n{old}{lines}START = $(START) && Memory > 0\n") == ""
    )
    bare = f"USER_JOB_WRAPPER = {plugin.lib}/heptare-job-wrapper\n"
    assert "failed: USER_JOB_WRAPPER names no rule file" in failures(old + bare)
    assert "failed: USER_JOB_WRAPPER is /bin/env" in failures(f"{lines}USER_JOB_WRAPPER = /bin/env")
    said = failures(f'{lines}START = $(START) || Owner == "a"\nENABLE_SSH_TO_JOB = True\n')
    assert re.search("round the enforced arm through PreCmd, .* ENABLE_SSH_TO_JOB = True", said)
    assert "through PreCmd" in failures(f"{lines}SLOT_TYPE_1_START = true\n")
    forgotten = worker.rendered()
    plugin.arms.unlink()
    said = failures(old + forgotten)
    assert "failed: HeptarePartition has no effect" in said
    assert f"failed: {plugin.arms} cannot be used" in said


@pytest.fixture
def by_hand(plugin, user, site):
    """The wrapper without a starter: returns a function that gives the rule of a partition."""
    where = ["--output", plugin.arms, "--installed", plugin.folder, "--no-try"]
    site.heptare("plugin", "render", plugin.plan(plugin.text), *where)
    plugin.arms.write_text(plugin.content)
    for name in (".job.ad", ".machine.ad"):
        (user.folder / name).touch()
    user.env["_CONDOR_SCRATCH_DIR"] = str(user.folder)
    user.env["_CONDOR_WRAPPER_ERROR_FILE"] = str(user.folder / "given-back")
    return lambda partition: Path(f"{plugin.arms}.d/htcondor/partition-{partition}")


def test_in_a_pid_namespace_the_wrapper_leaves_the_status_that_the_starter_wants(
    by_hand, plugin, user, newer_debian
):
    status, kept = user.folder / ".condor_pid_ns_status", user.folder / "kept"
    user.env["_CONDOR_PID_NS_INIT_STATUS_FILENAME"] = str(status)
    (program := plugin.folder / "elsewhere.sh").write_text('#!/bin/sh\neval "$1"\n')
    program.chmod(0o755)

    def first_process(script, exit_code):
        ids = [f"--reuid={user.account.pw_uid}", f"--regid={user.account.pw_gid}", "--clear-groups"]
        apart = ["unshare", "--pid", "--fork", "--mount-proc", "setpriv", *ids]
        job = [by_hand("secure"), newer_debian[1] / "condor_pid_ns_init", program, script]
        user.run(*apart, *job, user=0, group=0, status=exit_code)
        return status.read_text()

    script = f"echo text >kept; ln -s kept {status.name}; [ -e /var/log ] || exit 3"
    assert first_process(script, 3) == f"Exited: {3 << 8}\n"
    assert kept.read_text() == "text\n"
    assert first_process("kill -TERM $$", 128 + 15) == "Exited: 15\n"
    (user.folder / ".job.ad").write_text('HeptareIsolate = "wrong"\n')
    assert first_process("true", 125) == f"Exited: {125 << 8}\n"
    assert not (user.folder / "given-back").exists()


def test_only_a_fault_of_the_node_gives_the_job_back(by_hand, plugin, user):
    given_back, rule = user.folder / "given-back", by_hand("secure")
    for name in ("JOB", "MACHINE"):
        user.env[f"_CONDOR_{name}_AD"] = str(user.folder / f".{name.lower()}.ad")
    said = user.run(rule, "/bin/true", cwd="/run/lock", status=125).stderr
    assert "cannot enter the working folder" in said
    user.run(rule, "/bin/sh", "-c", "exit 125", status=125)
    sshd = ["/bin/true", "-f", user.folder / ".condor_ssh_to_job_1/sshd_config"]
    user.run(rule, *sshd)
    assert len(plugin.records("step")) == 2
    plugin.arms.unlink()
    user.run(rule, *sshd, status=125)
    assert not given_back.exists()
    user.run(rule, "/bin/true", status=125)
    assert given_back.read_text().startswith(f"heptare: {plugin.arms} cannot be used")


def test_a_job_in_an_arm_finds_the_file_for_condor_chirp_beside_its_sandbox(by_hand, user):
    sandbox, config = user.folder / "dir_1/scratch", user.folder / "dir_1/user/.chirp.config"
    user.run("mkdir", "-p", sandbox, config.parent)
    user.run("cp", ".job.ad", ".machine.ad", sandbox)
    config.write_text("host port cookie")
    user.env |= {"_CONDOR_CHIRP_CONFIG": str(config), "_CONDOR_SCRATCH_DIR": str(sandbox)}
    assert user.run(by_hand("secure"), "/bin/cat", config, cwd=sandbox).stdout == "host port cookie"


def test_a_default_arm_is_not_put_around_a_container_of_htcondors(by_hand, user):
    (user.folder / ".job.ad").write_text("WantContainer = true\n")
    user.run(by_hand("usual"), "/bin/test", "-e", "/var/log")
    user.run(by_hand("secure"), "/bin/test", "!", "-e", "/var/log")


def test_a_broken_arm_turns_away_only_the_jobs_that_would_get_it(
    by_hand, plugin, user, newer_debian
):
    names = [None, "native", "apptainer", "podman", "survey"]
    ads = [
        f'Name = "{name}"\n' + (f'HeptareIsolate = "{name}"\n' if name else "") for name in names
    ]
    (user.folder / "jobs").write_text("\n".join(ads))

    def taken(partition):
        """HTCondor evaluates the answer for each job. Alone, a job's ad is no TARGET."""
        said = user.run(plugin.lib / "heptare-job-wrapper", "--health", by_hand(partition)).stdout
        can_start = said.removeprefix("HeptareCanStart = ").replace("TARGET.", "").strip()
        argv = [newer_debian[1] / "condor_status", "-ads", "jobs", "-af", "Name", can_start]
        lines = user.run(*argv, env={"CONDOR_CONFIG": "/dev/null"}).stdout.splitlines()
        assert len(lines) == len(names)
        return [name for name in names if f"{name} true" in lines]

    plugin.arms.write_text(plugin.content.replace("arm podman\n", "arm podman\nword /none\n"))
    assert taken("usual") == ["native", "apptainer", "survey"]
    assert len(taken("secure")) == 5
    plugin.arms.unlink()
    assert (taken("usual"), taken("secure")) == ([None], [])


def test_a_worker_with_no_rule_starts_no_job_that_a_partition_might_isolate(by_hand, plugin, user):
    (user.folder / ".machine.ad").write_text('HeptarePartition = "other"\n')
    job = [plugin.lib / "heptare-job-wrapper", "/bin/true"]
    user.run(*job, status=125)
    assert "this worker has no rule" in (user.folder / "given-back").read_text()
    plugin.render("[arms.native]", tried=False)
    user.run(*job)


def test_no_user_gets_at_anothers_records(by_hand, plugin, user):
    (user.folder / ".job.ad").write_text('GlobalJobId = "submit#1.0#1"\n')
    (bait := plugin.spool / "htcondor/bait.jsonl").touch()
    bait.chmod(0o666)
    job = [by_hand("secure"), "/bin/test", "!", "-e", "/var/log"]
    user.run(*job)
    assert [task["chosen_by"] for task in plugin.tasks(None)] == ["enforced"]
    assert bait.read_text() == ""
    (own,) = set(bait.parent.iterdir()) - {bait}
    for attempt in (["cat", own], ["rm", "-f", own], ["mv", own, bait.with_name("x")]):
        user.run(*attempt, user=65534, group=65534, cwd="/", status=1)
    plugin.arms.unlink()
    assert "the job was not started" in user.run(*job, status=125).stderr
    assert user.run(by_hand("usual"), *job[1:], status=1).stderr == ""
