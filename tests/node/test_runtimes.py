"""The contract of every runtime, against the real ones."""

import hashlib
import json
import os
import pwd

import pytest

from heptare.shipped import shipped
from support.services import output_of
from support.site import processes_with, shell_workload, toml

ONCE = "rounds = 1\ncontrol = false\n"
CONTAINERS = ["apptainer", "docker", "podman"]
AWKWARD = "a b,c:'\"$HOME `id` %s {slot} \\"


@pytest.mark.parametrize("runtime", CONTAINERS, indirect=True)
def test_a_container_gets_the_same_job_as_native_and_shows_its_isolation(runtime, site):
    data = site.write("shared data, $x/file", "bound\n").parent
    site.write("input.txt", "copied\n")
    script = (
        '#!/bin/sh\nprintf "%s\\n" "$1" "$AWKWARD" "$LC_ALL" "$OMP_NUM_THREADS" "${LEAK-unset}"\n'
        'cat input.txt "$2/file" /etc/os-release\n'
        "grep Cpus_allowed_list /proc/self/status\n"
        "python3 -c 'b = bytearray(b\"x\") * 200_000_000; sum(range(10_000_000))'\n"
    )
    site.write("job.sh", script, 0o755)
    site.env |= {"LEAK": "1", "APPTAINERENV_LEAK": "1", "LC_ALL": "de_DE.UTF-8"}
    site.env |= {"OMP_NUM_THREADS": "64", "TMPDIR": str(data.parent / "long, 'odd' $scratch")}
    os.mkdir(site.env["TMPDIR"])
    cpu = max(os.sched_getaffinity(0))
    site.program = ["taskset", "-c", str(cpu), *site.program]
    site.run(
        f"{ONCE}[workload]\ncommand = {toml(['./job.sh', AWKWARD, str(data)])}\n"
        f'inputs = "input.txt"\nbinds = [{toml(str(data))}]\noutput = "-"\n'
        f"env = {{ AWKWARD = {toml(AWKWARD)} }}\n[arms.native]\n[arms.{runtime}]"
    )

    with open("/etc/os-release") as release:
        printed = f"{AWKWARD}\n{AWKWARD}\nC\n1\nunset\ncopied\nbound\n{release.read()}"
    expected = hashlib.sha256(f"{printed}Cpus_allowed_list:\t{cpu}\n".encode()).hexdigest()
    trials = {trial["arm"]: trial for trial in site.records("trial")}
    assert [trial["checksums"] for trial in trials.values()] == [[expected]] * 2
    assert trials["native"]["isolation"] == []
    assert {"rootfs", "mnt"} <= set(trials[runtime]["isolation"])
    measured = {name: metric["values"][0] for name, metric in trials[runtime]["metrics"].items()}
    assert 200e6 < measured["max_rss_bytes"] < 260e6  # the workload's, and not the client's
    assert 0.05 < measured["cpu_s"] < 1.05 * measured["loop_s"]
    assert measured["launch_s"] > 0
    assert os.listdir(site.env["TMPDIR"]) == []
    assert not processes_with(f"heptare-{site.campaign_id}")


@pytest.mark.parametrize("runtime", CONTAINERS, indirect=True)
def test_the_workloads_failure_comes_through_a_container(runtime, site):
    workload = shell_workload('[ -z "$FAIL" ] || { echo "no such detector" >&2; exit 3; }')
    arms = f'[arms.native]\n[arms.{runtime}]\nenv = {{ FAIL = "1" }}'
    done = site.run(ONCE + workload + arms, status=1)
    assert "the workload exited with status 3: no such detector" in done.stderr


def test_an_arms_options_reach_the_runtime(apptainer, docker, site):
    site.run(
        ONCE
        + shell_workload("true")
        + '[arms.apptainer]\noptions = ["--containall"]\nexpect = ["pid", "ipc"]\n'
        + '[arms.docker]\noptions = ["--network=none", "--cap-drop=all"]\nexpect = "net"\n'
    )
    trials = {trial["arm"]: trial for trial in site.records("trial")}
    assert "pid" in trials["apptainer"]["isolation"]
    assert int(trials["docker"]["inside"]["capability_bound"], 16) == 0
    assert (
        output_of(docker, "images", "-q", "-f", f"label=heptare.campaign={site.campaign_id}") == ""
    )


def test_a_sites_own_apptainer_is_preferred_and_ours_is_not_fetched(apptainer, site):
    own = site.write("bin/apptainer", f'#!/bin/sh\nexec {apptainer} "$@"\n', 0o755)
    site.env |= {
        "PATH": f"{own.parent}:{site.env['PATH']}",
        "HEPTARE_CACHE": f"{site.folder}/cache",
    }
    site.run(ONCE + shell_workload("true") + "[arms.apptainer]")
    assert site.records("arm")[0]["command"][0] == str(own)
    assert not (site.folder / "cache").exists()


def test_an_apptainer_that_isolates_nothing_is_found_out(site):
    script = '#!/bin/sh\n[ "$1" = exec ] || exit 0\nshift $(($# - 3))\nexec "$@"\n'
    site.write("fake", script, 0o755)
    arms = '[arms.native]\n[arms.apptainer]\nexecutable = "./fake"'
    done = site.run(ONCE + shell_workload("true") + arms, status=1)
    assert "the isolation was not active: the workload lacked another root file" in done.stderr


@pytest.mark.parametrize("account", ["with a subuid range", "nobody"])
def test_rootless_podman_runs_with_no_session_and_leaves_nothing(
    podman, ordinary_user, site_of, account
):
    user = pwd.getpwnam("nobody") if account == "nobody" else ordinary_user
    site = site_of(user)
    site.env["XDG_RUNTIME_DIR"] = "/run/user/gone"
    site.run(ONCE + shell_workload("true") + "[arms.podman]")
    privilege = "rootless, single UID" if account == "nobody" else "rootless"
    assert site.records("arm")[0]["facts"]["privilege"] == privilege
    assert "user" in site.records("trial")[0]["isolation"]
    assert "podman" not in output_of("sh", "-c", f"ps -o args= -u {user.pw_uid}; true")
    assert not os.path.exists(f"{user.pw_dir}/.local/share/containers")


def test_a_mistyped_option_is_not_blamed_on_the_kernel(apptainer, site):
    plan = shell_workload("true") + '[arms.apptainer]\noptions = ["--containal"]'
    stderr = site.run(plan, status=1).stderr
    assert "unknown flag: --containal" in stderr
    assert "fix: check the arm's options" in stderr


def test_the_shipped_plan_confines_podman_as_much_as_apptainer(
    apptainer, podman, ordinary_user, site_of
):
    site = site_of(ordinary_user)
    plan = shipped("site-config/equal-confinement.toml").read_text()
    done = site.run(f"rounds = 1\n{shell_workload('true')}{plan[plan.index('[arms.native]') :]}")
    document = json.loads(site.heptare("analyze", site.out, "--format", "json").stdout)
    seen = {each["arm"]: each for each in document["confinement"]}
    contained, alike = seen["apptainer-contained"], seen["podman-alike"]
    for key in ("privilege", "isolation", "seccomp", "capabilities"):
        assert contained[key] == alike[key]
    assert (alike["privilege"], alike["seccomp"], alike["capabilities"]) == ("rootless", "off", [])
    assert "--cap-drop=all" in done.stdout
    assert "could not remove" not in done.stderr
