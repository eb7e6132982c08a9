"""What is tried in each arm of a campaign, with the real stopwatch and the real runtimes."""

import json
import os
import subprocess
import tempfile
from pathlib import Path

import pytest

from heptare.core.abilities import NEEDS, THREATS
from heptare.core.programs import complaint
from heptare.node.abilities.answers import read_answers
from heptare.node.context import stopwatch_program
from support import cvmfs
from support.kernels import with_limit
from support.services import need, need_root
from support.site import Site, processes_with, shell_workload, toml, wrapper_arm

ONCE = f"rounds = 1\ncontrol = false\n{shell_workload('true')}"
NESTING = ["nested_apptainer", "user_namespaces"]
APART = ["see_processes", "signal_processes", "read_tmp", "read_home"]


def attempts_of(site, kind="arm"):
    return {
        record["arm"]: {attempt["name"]: attempt for attempt in record.get("attempts", [])}
        for record in site.records(kind)
    }


def outcomes(attempts, names):
    return {attempts[name]["outcome"] for name in names}


def denying(site, name, action, *calls):
    rules = [{"names": calls, "action": action}]
    site.write(f"{name}.json", json.dumps({"defaultAction": "SCMP_ACT_ALLOW", "syscalls": rules}))
    return f'[arms.{name}]\nruntime = "native"\nseccomp = "{name}.json"\n'


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    """A campaign whose arms need no runtime."""
    site = Site(tmp_path_factory.mktemp("plain"))
    cvmfs.repository(site)
    arms = '[arms.native]\n[arms.meek]\nruntime = "native"\nno_new_privileges = true\n'
    arms += denying(site, "killing", "SCMP_ACT_KILL_PROCESS", "shmget")
    arms += denying(site, "mute", "SCMP_ACT_ERRNO", "connect")
    arms += wrapper_arm("picky", 'grep -qa argument=try "$3" && exit 3; exec "$@"')
    site.run(f"rounds = 1\n{shell_workload('true')}{arms}{cvmfs.table()}")
    return site


def test_every_arm_but_the_control_has_tried_every_ability_and_nothing_is_left(plain):
    tried = attempts_of(plain)
    assert tried.pop("control") == {}
    names = [ability.name for ability in (*NEEDS, *THREATS)]
    assert [list(attempts) for attempts in tried.values()] == [names] * 5
    assert not processes_with(f"heptare-{plain.campaign_id}")
    assert not list(Path("/tmp").glob(f"heptare-{plain.campaign_id}-*"))


def test_without_isolation_jobs_have_what_they_need_and_reach_each_other(plain):
    native = attempts_of(plain)["native"]
    assert outcomes(native, ["cvmfs", "shared_memory", "socket", "proxy_file"]) == {"works"}
    assert outcomes(native, APART) == {"works"}
    assert {native[name]["cure"] for name in APART} == {'runtime = "apptainer"'}


def test_the_cure_for_gaining_privileges_works(plain):
    native, meek = (attempts_of(plain)[arm]["gain_privileges"] for arm in ("native", "meek"))
    assert (native["outcome"], native["cure"]) == ("works", "no_new_privileges = true")
    assert meek["outcome"] == "fails"


def test_a_try_that_a_filter_kills_or_denies_fails_alone(plain):
    tried = attempts_of(plain)
    for arm, broken in (("killing", "shared_memory"), ("mute", "socket")):
        changed = {
            name
            for name, attempt in tried[arm].items()
            if attempt["outcome"] != tried["meek"][name]["outcome"]
        }
        assert changed == {broken}
        assert tried[arm][broken]["cure"] == "allow that in the arm's seccomp profile"
    assert "a seccomp filter kills" in tried["killing"]["shared_memory"]["detail"]


def test_an_arm_in_which_the_tries_do_not_run_is_timed_and_nothing_is_claimed(plain):
    picky = attempts_of(plain)["picky"]
    of_arm = [name for name, attempt in picky.items() if not attempt.get("on_node_too")]
    assert outcomes(picky, of_arm) == {"untried"}
    assert [trial["failure"] for trial in plain.records("trial") if trial["arm"] == "picky"] == [
        None
    ]


@pytest.mark.full
def test_a_try_that_hangs_shows_nothing_and_the_next_one_runs(site):
    stopwatch = site.folder / "stopwatch"
    stopwatch.write_bytes(stopwatch_program())
    stopwatch.chmod(0o755)
    os.mkfifo(never := site.folder / "never-written")
    argv = [stopwatch, "try", "same", "read_tmp", f"0 {never}", "proxy_file", "-"]
    printed = subprocess.run(argv, capture_output=True, text=True, check=True).stdout
    answers = read_answers(printed, ["read_tmp", "proxy_file"])
    assert [answer.outcome for answer in answers.values()] == ["untried", "works"]
    assert not processes_with(str(never))


def test_an_ordinary_users_containers_keep_jobs_apart_and_the_cures_work(
    apptainer, podman, ordinary_user, site_of
):
    need("bwrap")
    site = site_of(ordinary_user)
    arms = "[arms.native]\n[arms.apptainer]\n[arms.podman]\n[arms.bubblewrap]\n"
    arms += '[arms.cured]\nruntime = "podman"\nnesting = true\n'
    opening = ["--pid=false", "--bind=/tmp", f"--bind={ordinary_user.pw_dir}"]
    arms += f'[arms.open]\nruntime = "apptainer"\noptions = {toml(opening)}\n'
    site.run(ONCE + arms)
    tried = attempts_of(site)
    for arm in ("native", "apptainer", "cured"):
        assert tried[arm]["nested_apptainer"]["detail"] == "a payload started in Apptainer"
    # Its calls work there, but the arm does not show the Apptainer that would prove it.
    assert [tried["bubblewrap"][name]["outcome"] for name in NESTING] == ["untried", "works"]
    stopped = tried["podman"]["nested_apptainer"]
    assert (stopped["outcome"], stopped["cure"], stopped["blame"]) == (
        "fails",
        "nesting = true",
        [],
    )
    assert "cannot mount a /proc" in stopped["detail"]
    for arm in ("apptainer", "podman", "cured"):
        assert outcomes(tried[arm], [*APART, "gain_privileges"]) == {"fails"}
    assert [tried["open"][name]["cure"] for name in APART] == [
        *["remove --pid=false from the arm's options"] * 2,
        "remove --pid=false and --bind=/tmp from the arm's options",
        "do not bind the home",
    ]


def test_roots_containers_answer_for_an_ordinary_user(apptainer, docker, site):
    need_root("start Apptainer without a user namespace")
    need("bwrap")
    arms = "[arms.native]\n[arms.apptainer]\n[arms.docker]\n[arms.bubblewrap]\n"
    arms += '[arms.cured]\nruntime = "docker"\nnesting = true\n'
    cvmfs.repository(site)
    site.run(ONCE + arms + cvmfs.table())
    tried = attempts_of(site)
    assert outcomes(tried["docker"], NESTING) == {"fails"}
    assert {tried["docker"][name]["cure"] for name in NESTING} == {"nesting = true"}
    assert tried["cured"]["nested_apptainer"]["detail"] == "a payload started in Apptainer"
    # Root has no capability there to make a user namespace with, and an ordinary user needs none.
    assert [tried["apptainer"][name]["outcome"] for name in NESTING] == ["untried", "works"]
    assert tried["apptainer"]["nested_apptainer"]["cure"] == "run heptare as a job's account"
    assert tried["bubblewrap"]["nested_apptainer"]["outcome"] == "untried"
    unbound = tried["docker"]["cvmfs"]
    assert (unbound["outcome"], unbound["cure"]) == (
        "untried",
        "name the repositories under [cvmfs]",
    )


def test_a_limit_of_the_kernel_is_blamed_and_what_the_node_lacks_is_held_against_no_arm(site):
    need("unshare")
    limited = with_limit("max_pid_namespaces", 'mount -t tmpfs -o ro none /dev/shm && exec "$@"')
    site.program = [limited[0], "--mount", *limited[1:], *site.program]
    site.run(ONCE + "[arms.native]\n" + wrapper_arm("same", 'exec "$@"'))
    for attempts in attempts_of(site).values():
        nested = attempts["nested_apptainer"]
        assert (nested["outcome"], nested["blame"]) == ("fails", ["user.max_pid_namespaces=0"])
        assert nested["cure"] == "sysctl user.max_pid_namespaces=15000"
        assert attempts["user_namespaces"]["outcome"] == "works"
        lacking = attempts["shared_memory"]
        assert (lacking["outcome"], lacking["on_node_too"], lacking["cure"]) == ("fails", True, "")


def test_the_nodes_tmp_and_homes_are_found_wherever_an_arm_mounts_them(apptainer, site):
    need_root("count /home as the home")
    binds = ["--bind", "/tmp:/host/their tmp:ro", "--bind", "/home:/home:ro"]
    arms = "[arms.native]\n[arms.apptainer]\n"
    site.run(f'{ONCE}{arms}[arms.open]\nruntime = "apptainer"\noptions = {toml(binds)}\n')
    tried = attempts_of(site)
    assert outcomes(tried["apptainer"], APART) == {"fails"}
    assert outcomes(tried["open"], ["read_tmp", "read_home"]) == {"works"}
    assert tried["open"]["read_tmp"]["detail"] == "through the mount at /host/their tmp"


def test_software_under_tmp_is_not_held_against_an_image_that_holds_it(apptainer, site):
    with tempfile.TemporaryDirectory(dir="/tmp") as software:
        site.env["HEPTARE_CACHE"] = str(site.folder / "cache")
        arm = f'[arms.held]\nruntime = "apptainer"\nexecutable = "{apptainer}"\n'
        workload = f'[workload]\ncommand = ["true"]\nbinds = ["{software}"]\n'
        site.run(
            f'rounds = 1\ncontrol = false\n{workload}[arms.native]\n{arm}delivery = "sandbox"\n'
        )
    proxy = attempts_of(site)["held"]["proxy_file"]
    assert proxy["outcome"] == "untried"
    assert "outside /tmp" in proxy["cure"]


def test_the_cause_of_a_go_crash_is_not_its_last_register():
    reason = "runtime/cgo: pthread_create failed: Resource temporarily unavailable"
    dump = "goroutine 0 gp=0x1 m=0 [idle]:\nruntime.fatalthrow()\n\nfs     0x0\ngs     0x0\n"
    assert complaint(f"{reason}\nSIGABRT: abort\n\n{dump}") == reason
    assert complaint(dump) == "a program written in Go crashed"
