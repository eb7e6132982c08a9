"""What is particular to a runtime. test_contract.py has what holds for all."""

import json
import os
import pwd

import pytest

from heptare.core.shipped import shipped
from support.services import need_root, output_of
from support.site import shell_workload

ONCE = "rounds = 1\ncontrol = false\n"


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
    need_root("use an account that has never run podman")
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


def test_a_sandbox_takes_an_arms_confinement(bubblewrap, runc, site):
    site.write(
        "deny.json",
        '{"defaultAction": "SCMP_ACT_ALLOW", "syscalls": '
        '[{"names": ["mknodat"], "action": "SCMP_ACT_ERRNO"}]}',
    )
    arms = "".join(f'[arms.{name}]\nseccomp = "deny.json"\n' for name in ("bubblewrap", "runc"))
    site.run(ONCE + shell_workload("! mkfifo pipe") + arms)
    assert [trial["inside"]["seccomp"] for trial in site.records("trial")] == ["2", "2"]


def test_sandboxes_need_no_root_unless_they_say_so(
    bubblewrap, runc, gvisor, nspawn, apptainer, podman, ordinary_user, site_of
):
    site = site_of(ordinary_user)
    arms = "[arms.bubblewrap]\n[arms.runc]\n[arms.nspawn]\n"
    arms += f'[arms.gvisor]\nexecutable = "{gvisor}"\n'
    arms += '[arms.pilot]\nruntime = "apptainer"\nengine = "podman"\n'
    done = site.run(ONCE + shell_workload("true") + arms, "--skip-unavailable")
    assert {each["arm"]: each["facts"]["privilege"] for each in site.records("arm")} == (
        dict.fromkeys(["bubblewrap", "runc", "gvisor", "pilot"], "rootless")
    )
    assert "systemd-nspawn needs root" in done.stderr


def test_a_platform_that_docker_lacks_is_not_replaced_by_another(docker, gvisor, site):
    arm = '[arms.gvisor]\nengine = "docker"\nplatform = "ptrace"'
    stderr = site.run(ONCE + shell_workload("true") + arm, status=1).stderr
    assert "runsc is not installed as a runtime of Docker with --platform=ptrace" in stderr
