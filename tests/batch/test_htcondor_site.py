"""A pool with a site's rules, a partitionable node, and a static one that is sometimes broken."""

import contextlib
import signal
import sys

import pytest

from support.schedulers import FREE_PORT, POOL, folder_of, running
from support.services import output_of, succeeds
from support.site import as_user, shell_workload, toml, wait_until
from support.tables import read

QUICK = f"control = false\n{shell_workload('true', expected_s=1)}[arms.native]\n[htcondor]\n"
ONE_ROUND = f"rounds = 1\n{QUICK}"
PREFER_STATIC = "options = ['rank = TARGET.Machine == \"static.test\"']\n"
RULES = """
CLAIM_WORKLIFE = 600
NEGOTIATOR_PRE_JOB_RANK = 0
SUBMIT_REQUIREMENT_NAMES = Project
SUBMIT_REQUIREMENT_Project = Forbidden =!= true
SUBMIT_REQUIREMENT_Project_REASON = "Name your experiment."
"""
# The static node's starter gives up on jobs while the file `broken` exists.
WRAPPER = """#!/bin/sh
if [ -e {home}/broken ]; then echo broken >"$_CONDOR_WRAPPER_ERROR_FILE"; exit 1; fi
exec "$@"
"""
STATIC = """
DAEMON_LIST = MASTER STARTD
NETWORK_HOSTNAME = static.test
LOG = {home}/static
LOCK = {home}/static
RUN = {home}/static
EXECUTE = {home}/static-execute
SLOT_TYPE_1_PARTITIONABLE = false
STARTER_JOB_ENVIRONMENT = "STATIC=yes"
USER_JOB_WRAPPER = {home}/wrapper
"""


@pytest.fixture(scope="module")
def pool(public_folder, ordinary_user, newer_debian):
    tree, wrappers = newer_debian
    home = folder_of(ordinary_user, public_folder / "htcondor-site")
    for name in ("log", "lock", "spool", "execute", "keys", "tokens", "static", "static-execute"):
        folder_of(ordinary_user, home / name)
    config = (POOL + RULES).format(
        tree=tree,
        wrappers=wrappers,
        home=home,
        port=output_of(sys.executable, "-c", FREE_PORT).strip(),
        user=ordinary_user.pw_name,
        apptainer="",
        docker_host="",
    )
    (home / "config").write_text(f"{config}DAEMON_LIST = MASTER COLLECTOR NEGOTIATOR SCHEDD STARTD")
    (home / "static.config").write_text(config + STATIC.format(home=home))
    (home / "wrapper").write_text(WRAPPER.format(home=home))
    (home / "wrapper").chmod(0o755)
    env = {"PATH": f"{wrappers}:/usr/bin:/bin", "CONDOR_CONFIG": str(home / "config")}
    options = {"cwd": home, **as_user(ordinary_user)}
    token = f"condor_token_create -identity {ordinary_user.pw_name}@pool.test > tokens/user"
    keys = f"head -c 64 /dev/urandom > keys/POOL && {token}"
    output_of("sh", "-c", keys, umask=0o077, env=env, **options)
    with contextlib.ExitStack() as stack:
        for name in ("config", "static.config"):
            own = env | {"CONDOR_CONFIG": str(home / name)}
            stack.enter_context(
                running(["condor_master", "-f"], signal.SIGQUIT, env=own, **options)
            )
        ready = 'condor_q && [ "$(condor_status -af Name | wc -l)" = 2 ]'
        wait_until(lambda: succeeds("sh", "-c", ready, env=env, **options), 120)
        yield home, env


@pytest.fixture
def user(pool, site_of, ordinary_user):
    site = site_of(ordinary_user)
    site.scheduler = "htcondor"
    site.env |= pool[1] | {"HEPTARE_POLL_S": "0.3"}
    yield site
    site.call("sh", "-c", "condor_rm -all || true")


def history(site, *options):
    ours = f'HeptareCampaign == "{site.campaign_id}"'
    wait_until(lambda: not site.call("condor_q", "-constraint", ours, "-af", "ProcId"))
    return site.call("condor_history", "-constraint", ours, *options)


def hosts(site):
    return [record["host"] for record in site.records("finished")]


def test_rounds_keep_the_whole_node_that_was_emptied_for_them(pool, user):
    log = pool[0] / "log/StartLog"
    before = log.read_text().count("Request accepted")
    user.submit(f"rounds = 3\n{QUICK}nodes = 'wn'", "--wait")
    assert log.read_text().count("Request accepted") - before == 1
    total = user.call("condor_status", "-af", "TotalCpus", "TotalMemory").split()
    given = history(user, "-af", "CpusProvisioned", "MemoryProvisioned").splitlines()
    assert given == [f"{float(total[0]):.0f} {total[1]}"] * 3


def test_a_static_slot_is_used_and_the_jobs_ad_and_log_give_the_time_of_its_process(user):
    user.submit(ONE_ROUND.replace('"true"', '"sleep 0.5"') + "nodes = 'static'", "--wait")
    assert hosts(user) == ["static.test"]
    executed_s = float(history(user, "-af", "ActivationExecutionDuration"))
    # These files are too small for their transfer to show, so the slot's time is lengthened.
    ad = history(user, "-long").replace("RemoteWallClockTime = ", "RemoteWallClockTime = 600 + ")
    for path in (user.write("history.txt", ad), user.out / "logs/htcondor.log"):
        assert list(read(path).trials.wall_s) == [executed_s]


def test_jobs_leave_a_node_that_has_no_python_and_no_round_is_lost(user):
    python = user.write("python", '#!/bin/sh\n[ -z "$STATIC" ] && exec python3 "$@"\n', 0o755)
    user.submit(f"rounds = 3\n{QUICK}{PREFER_STATIC}python = {toml(str(python))}", "--wait")
    assert hosts(user) == ["wn.test"] * 3
    assert "2" in history(user, "-af", "NumJobStarts").split()


def test_a_job_leaves_a_node_whose_starter_gives_up(pool, user):
    (pool[0] / "broken").touch()
    try:
        user.submit(ONE_ROUND + PREFER_STATIC, "--wait")
    finally:
        (pool[0] / "broken").unlink()
    assert hosts(user) == ["wn.test"]
    assert history(user, "-af", "NumShadowStarts") in ("2\n", "3\n")  # 3 on HTCondor 23


def test_a_job_leaves_a_node_that_cannot_start_a_process(pool, user):
    wrapper = pool[0] / "wrapper"
    wrapper.write_text("#!/no/such/shell\n")
    try:
        user.submit(ONE_ROUND + PREFER_STATIC, "--wait")
    finally:
        wrapper.write_text(WRAPPER.format(home=pool[0]))
    assert hosts(user) == ["wn.test"]
    assert history(user, "-af", "NumHolds") == "1\n"


def test_a_job_that_finds_scratch_on_no_node_fails_with_the_workers_words(user):
    said = user.submit(f"scratch = '/proc'\n{ONE_ROUND}", "--wait", status=1).stderr
    assert "1 block in 1 job: no scratch folder exists" in said
    assert user.call("condor_q", "-af", "NumJobStarts") == "2\n"


def test_a_sites_submit_requirement_is_a_refusal(user):
    said = user.submit(f"{ONE_ROUND}options = ['+Forbidden = true']", status=1).stderr
    assert "Name your experiment." in said
    assert "your site asks that of every job" in said
    assert not user.out.exists()


def test_a_pools_credential_producer_is_heeded(user):
    user.env["_CONDOR_SEC_CREDENTIAL_PRODUCER"] = "/bin/false"
    assert "cannot store your credentials" in user.submit(ONE_ROUND, status=1).stderr
    user.env["_CONDOR_SEC_CREDENTIAL_PRODUCER"] = "CREDENTIAL_ALREADY_STORED"
    user.submit(f"{ONE_ROUND}options = ['hold = true']")
    assert user.call("condor_q", "-af", "SendCredential") == "true\n"
