"""Real Xen domains, in a dom0 that is itself emulated. `make test-xen` runs this."""

import shutil
from dataclasses import replace

import pytest

from heptare.batch.ledger import write_assignment
from heptare.batch.local import worker_command
from heptare.campaign import folder
from heptare.campaign.software import with_software
from heptare.plan.blocks import round_blocks
from heptare.plan.read import read_plan
from heptare.plan.resolve import resolve
from support.clones import assert_unlike, telling_workload
from support.site import Site, shell_workload, toml
from xen.dom0 import PYTHON, booted

# As soon as a domain runs, all who could clean up are killed.
KILLING = """"$@" & worker=$!
until line=$(xl list | grep '^heptare.*-trial-.* [r-][b-]----'); do kill -0 $worker || exit; done
xl pause "${line%% *}"
stopwatch=$(cat /proc/$worker/task/$worker/children)
launcher=$(cat /proc/${stopwatch% }/task/*/children)
kill -STOP $worker $stopwatch
kill -KILL -$launcher $stopwatch $worker"""


@pytest.fixture(scope="module")
def dom0(tmp_path_factory):
    with booted(tmp_path_factory.mktemp("xen")) as made:
        yield made


@pytest.fixture(scope="module")
def telling(dom0):
    """With the image "root", from which all tests get the same template."""
    return telling_workload(Site(dom0.shared))


@pytest.fixture
def site(dom0, telling, request):
    made = Site(dom0.shared)
    made.out = dom0.shared / request.node.name
    return made


def worker(site, dom0, workload, slots=1, **keys):
    """Its command. The campaign is made outside, since heptare's libraries load slowly in dom0."""
    keys = {"image": "root", "memory_mb": 192, "guest_kernel": str(dom0.vmlinuz), **keys}
    text = f"rounds = 1\ncontrol = false\nslots = {slots}\n{workload}[arms.xen]\n"
    text += "".join(f"{key} = {toml(value)}\n" for key, value in keys.items())
    plan = resolve(read_plan(site.write("plan.toml", text)))
    campaign = with_software(plan.campaign)
    untimed = [replace(each, warmup_env={"UNTIMED": "1"}) for each in campaign.workloads]
    campaign = replace(campaign, workloads=untimed)
    folder.create(site.out, replace(plan, campaign=campaign))
    job = write_assignment(site.out, "local", round_blocks(campaign, 1))
    return [PYTHON, *worker_command(site.out, job, skip_unavailable=False)]


def test_clones_of_a_saved_domain_run_a_workload_and_are_unlike(site, dom0, telling):
    dom0.run(*worker(site, dom0, telling, slots=2, start="clone"))
    [trial], [arm] = site.records("trial"), site.records("arm")
    assert trial["failure"] is None
    assert_unlike([trial])
    assert "restore" in arm["command"]
    assert trial["emulated"] and "kernel" in trial["isolation"]
    assert not {"cpu_s", "runtime_cpu_s", "runtime_pss_bytes"} & trial["metrics"].keys()
    assert arm["facts"]["version"].endswith("(emulated)")
    assert not dom0.leftovers()


def test_a_booted_domain_takes_options_and_passes_the_workloads_status_on(site, dom0):
    script = "case $(cat /proc/cmdline) in *' marked'*) exit 7; esac"
    options = [
        'cmdline = "console=hvc0 quiet cryptomgr.notests rodata=off marked"',
        'name = "other"',
    ]
    command = worker(site, dom0, shell_workload(script), options=options)
    awkward = '/run/a "b" \\c,d\'é'
    dom0.run("mkdir", awkward)
    said = dom0.run("env", f"TMPDIR={awkward}", *command, status=1)
    assert "the workload exited with status 7" in said
    assert not dom0.leftovers()


@pytest.mark.parametrize(
    ("script", "failure", "logged"),
    [
        ("echo c >/proc/sysrq-trigger", "panicked: sysrq triggered crash", "Call Trace"),
        ("echo '<0>stuck here' >/dev/kmsg; sleep 86400", "timed out after", "stuck here"),
    ],
    ids=["panic", "hang"],
)
def test_a_guest_that_fails_is_a_failed_trial_with_its_console(site, dom0, script, failure, logged):
    workload = shell_workload(f'[ "$UNTIMED" ] || {{ {script}; }}', timeout_s=150)
    dom0.run(*worker(site, dom0, workload, start="restore"))
    [trial] = site.records("trial")
    assert failure in trial["failure"]
    assert logged in (site.out / trial["log"]).read_text()
    assert not dom0.leftovers()


def test_the_next_worker_removes_the_domain_of_one_that_was_killed(site, dom0):
    command = worker(site, dom0, shell_workload(":"), start="clone")
    dom0.run("sh", "-c", KILLING, "-", *command)
    assert any(f"heptare-{site.campaign_id}" in line for line in dom0.leftovers())
    shutil.move(dom0.shared / "root", dom0.shared / "away")  # so that it starts no domain itself
    try:
        dom0.run(*command, status=1)
    finally:
        shutil.move(dom0.shared / "away", dom0.shared / "root")
    assert not dom0.leftovers()


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"executable": "/no/xl"}, "fix: install Xen's tools"),
        ({"options": ["no such line"]}, "fix: make each option a line as in xl.cfg(5)"),
        ({"memory_mb": 100_000}, "fix: lower its memory_mb"),
    ],
    ids=["xl", "options", "memory"],
)
def test_a_domain_that_cannot_be_is_refused_with_a_fix(site, dom0, keys, said):
    assert said in dom0.run(*worker(site, dom0, shell_workload(":"), **keys), status=1)
