"""Pilots that start their payloads in the real Apptainer, inside the real runtimes."""

import hashlib
import json
import os
import pwd
import shutil
import subprocess
from pathlib import Path

import pytest

from heptare.core.shipped import shipped
from heptare.node.system.seccomp import for_this_node
from heptare.node.system.seccomp_nesting import FOR_APPTAINER, nesting_profile
from support.images import small_root
from support.services import need_root, output_of
from support.site import shell_workload, toml

ONCE = "rounds = 1\ncontrol = false\n"
PILOT = '[workload]\nname = "pilot"\nsize = "smoke"\n'
CONTAINERS = ("apptainer", "docker", "podman")
NESTING = "".join(f"[arms.{name}]\nnesting = true\n" for name in CONTAINERS)


def pilot_of(script, **keys):
    keys = {"name": "pilot", "payload": ["sh", "-c", script], **keys}
    return "[workload]\n" + "".join(f"{key} = {toml(value)}\n" for key, value in keys.items())


def sha256(text):
    return hashlib.sha256(text.encode()).hexdigest()


def by_arm(site, kind):
    return {record["arm"]: record for record in site.records(kind)}


def given_up(arm):
    return {remedy["without"] for remedy in arm["remedies"]} - {"", "AppArmor", "outer AppArmor"}


def value(trial, metric):
    return trial["metrics"][metric]["values"][0]


@pytest.fixture(params=["root", "an ordinary user"])
def anyones_site(request, apptainer, docker, podman, ordinary_user, site_of):
    if request.param == "root":
        need_root("run a plan as root")
    site = site_of(pwd.getpwuid(0) if request.param == "root" else ordinary_user)
    site.env |= {name: os.environ[name] for name in os.environ.keys() & {"DOCKER_HOST"}}
    return site


def test_a_pilot_runs_natively_and_in_each_container_that_has_nesting(anyones_site, tmp_path):
    site = anyones_site
    arms = f'[arms.native]\n{NESTING}[arms.stock]\nruntime = "docker"\n'
    done = site.run(f'{ONCE}pairing = "turns"\n{PILOT}{arms}', "--skip-unavailable")
    size = {"SHIELD_EVENTS": "4", "SHIELD_NEUTRONS": "2000"}
    output_of("/bin/bash", shipped("jobs/workloads/pilot/shield.sh"), cwd=tmp_path, env=size)
    trials = by_arm(site, "trial")
    assert set(trials) == {"native", *CONTAINERS}
    for trial in trials.values():
        assert trial["checksums"] == [sha256((tmp_path / "depths.txt").read_text())]
        assert 0 < value(trial, "steady_s") < value(trial, "loop_s")
        assert value(trial, "init_s") > 0
        assert trial["turns"]["count"] > 4
        # What the stopwatch saw the stopped processes use is also in the trial's CPU time.
        assert value(trial, "cpu_s") > trial["turns"]["loop"]["cpu_s"] > 0.05
        assert not trial["turns"]["refused"]
        assert trial["inside"]["seccomp"] == ("2" if trial["arm"] in CONTAINERS[1:] else "0")
    ran = by_arm(site, "arm")
    assert given_up(ran["docker"]) == {"stock seccomp", "masked paths"}
    assert given_up(ran["podman"]) == {"masked paths"}
    assert "docker (without stock seccomp, masked paths" in done.stdout
    assert "nesting = true" in by_arm(site, "unavailable")["stock"]["fix"]


def test_a_pilot_in_docker_has_an_account_that_no_file_lists(
    apptainer, docker, ordinary_user, site_of
):
    need_root("take a user ID that has no account")
    uid = max(account.pw_uid for account in pwd.getpwall() if account.pw_uid < 60000) + 1
    site = site_of(pwd.struct_passwd(("ldap", "x", uid, ordinary_user.pw_gid, "", "/", "")))
    site.env["DOCKER_HOST"] = os.environ["DOCKER_HOST"]
    site.run(ONCE + pilot_of("id -u", output="-") + "[arms.docker]\nnesting = true")
    assert site.records("trial")[0]["checksums"] == [sha256(f"{uid}\n")]


def test_apptainer_nests_in_each_runtime_with_containall(anyones_site):
    site = anyones_site
    arm = '[arms.in-{0}]\nruntime = "apptainer"\nengine = "{0}"\noptions = ["--containall"]\n'
    site.run(ONCE + shell_workload("true") + "".join(map(arm.format, CONTAINERS)))
    assert [trial["failure"] for trial in site.records("trial")] == [None] * 3
    assert given_up(by_arm(site, "arm")["in-podman"]) == {"outer masked paths"}


def test_a_payload_has_its_image_its_variables_and_cvmfs(apptainer, site):
    root = small_root(site.folder / "root", "sh", "cat")
    site.write("root/.singularity.d/env/90-environment.sh", "export PATH=/bin:/of/image OWN=1\n")
    path = {**site.env, "PATH": f"{apptainer.parent}:{os.environ['PATH']}"}
    output_of(apptainer, "build", site.folder / "small.sif", root, env=path)
    site.write("cvmfs/any.cern.ch/file", "on CVMFS\n")
    odd = "$(false) 'a\" \\ `b`"
    script = f'cat /etc/marker {site.folder}/cvmfs/*/file; echo "$PATH $OWN"; printf %s "$ODD"; '
    script += "while [ $((n += 1)) -lt 200000 ]; do :; done"
    workloads = "".join(
        pilot_of(script, payload_image=image, output="-").replace("workload", f"workloads.{name}")
        + f"env.ODD = {toml(odd)}\n"
        for name, image in (("folder", "root"), ("sif", "small.sif"))
    )
    site.run(f'{ONCE}cvmfs.mount_dir = "cvmfs"\n{workloads}[arms.native]')
    expected = sha256(f"small image\non CVMFS\n/bin:/of/image 1\n{odd}")
    trials = site.records("trial")
    assert [trial["checksums"] for trial in trials] == [[expected]] * 2
    for trial in trials:
        # The payload marks nothing, and Apptainer's start is still no part of what is stretched.
        assert 0 < value(trial, "steady_s") < value(trial, "loop_s")


def test_a_payload_has_the_variables_and_the_system_that_its_arm_gives(apptainer, podman, site):
    root = small_root(site.folder / "root", "sh", "env")  # Its /bin is no link into /usr.
    (libc,) = root.glob("lib*/**/libc.so.6")
    for library in ("libpthread.so.0", "libresolv.so.2", "libdl.so.2"):  # for Apptainer
        shutil.copy(Path("/", libc.parent.relative_to(root), library), libc.parent)
    site.write("root/etc/passwd", Path("/etc/passwd").read_text())
    site.write("root/etc/group", Path("/etc/group").read_text())
    site.write("root/app/data", "")
    site.write("root/.singularity.d/env/90-environment.sh", "export OWN=/app/data PLAN=image\n")
    preloaded = shutil.copy(libc.with_name("libdl.so.2"), site.folder)
    odd = "$(false) 'a\" \\ `b`\nc"
    script = '[ -e "${OWN:-$LD_PRELOAD}" ] && printf %s "$PLAN"'
    arms = f"""
        [arms.native]
        env.OWN = "/usr"
        [arms.apptainer]
        image = "root"
        nesting = true
        [arms.podman]
        options = ["--env", "OWN=/usr", "--env", "PLAN=option"]
        nesting = true
        [arms.small]
        runtime = "podman"
        image = "root"
        options = ["--env", "OWN=/app/data"]
        nesting = true
        [arms.wrapper]
        runtime = "command"
        prefix = ["env", "LD_PRELOAD={preloaded}"]
    """
    site.run(ONCE + pilot_of(script, output="-") + f"env.PLAN = {toml(odd)}\n{arms}")
    assert [trial["checksums"] for trial in site.records("trial")] == [[sha256(odd)]] * 5
    tried = {attempt["name"]: attempt for attempt in by_arm(site, "arm")["small"]["attempts"]}
    assert "/etc/localtime" in tried["nested_apptainer"]["cure"]  # which the small image lacks


def test_a_payload_that_ran_in_no_container_does_not_count(site):
    script = '#!/bin/sh\nwhile [ "$1" != sh ]; do shift; done\nexec "$@"\n'
    site.env["PATH"] = f"{site.write('bin/apptainer', script, 0o755).parent}:{site.env['PATH']}"
    done = site.run(f"{ONCE}{pilot_of('true')}[arms.native]", status=1)
    assert "the payload did not run in a container of its own" in done.stderr


def test_an_outer_layer_that_isolates_nothing_is_refused(apptainer, docker, site):
    script = f'#!/bin/sh\n[ "$1" = run ] || exec {docker} "$@"\n'
    script += f'while [ "$1" != sh ]; do shift; done\nexec unshare --mount {site.folder}/on "$@"\n'
    site.write("on", '#!/bin/sh\nexec "$@"\n', 0o755)
    site.env = dict(os.environ)
    site.env["PATH"] = f"{site.write('bin/docker', script, 0o755).parent}:{site.env['PATH']}"
    small_root(site.folder / "root", "sh")
    arm = '[arms.apptainer]\nengine = "docker"\nimage = "root"\n'
    done = site.run(ONCE + shell_workload("true") + arm, status=1)
    assert "the outer docker did not give another root file system" in done.stderr


@pytest.mark.parametrize("kind", ["user", "pid"])
def test_a_sysctl_that_stops_a_pilot_is_named(apptainer, site, kind):
    forbid = f'echo 0 >/proc/sys/user/max_{kind}_namespaces && exec "$@"'  # in that namespace alone
    site.program = ["unshare", "--map-root-user", "sh", "-c", forbid, "-", *site.program]
    done = site.run(f"{ONCE}{PILOT}[arms.native]", status=1)
    assert f"user.max_{kind}_namespaces" in done.stderr


def test_the_filter_for_docker_allows_only_apptainers_calls_beyond_dockers_own(docker, tmp_path):
    need_root("read what the daemon gives to runc")
    output_of("tar", "-cf", tmp_path / "root.tar", "-C", small_root(tmp_path / "root", "cat"), ".")
    image = output_of(docker, "import", tmp_path / "root.tar").strip()
    name_file = tmp_path / "name"
    run = [docker, "run", "--rm", "-i", "--network=host", f"--cidfile={name_file}", image, "cat"]
    with subprocess.Popen(run, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as running:
        running.stdin.write(b"up\n")
        assert running.stdout.readline() == b"up\n"
        home = Path(os.environ["DOCKER_HOST"].removeprefix("unix://")).parent
        (config,) = home.glob(f"exec/**/{name_file.read_text()}/config.json")
        stock = json.dumps(json.loads(config.read_text())["linux"]["seccomp"])
    output_of(docker, "rmi", "--force", image)

    def allowed(text, *, always):
        rules = [rule for rule in for_this_node(text).rules if rule.action.passes]
        return {n for rule in rules for n in rule.names if not (always and rule.comparisons)}

    # A later Docker than Debian 12's allows these.
    newer = {"cachestat", "fchmodat2", "map_shadow_stack", "process_vm_readv", "process_vm_writev"}
    newer |= {
        "futex_wake",
        "futex_wait",
        "futex_requeue",
        "pkey_alloc",
        "pkey_free",
        "pkey_mprotect",
    }
    ours = nesting_profile()
    assert allowed(ours, always=False) - allowed(stock, always=False) - newer == {*FOR_APPTAINER}
    assert allowed(ours, always=True).isdisjoint({"clone", "unshare", "personality", "socket"})
