"""Seccomp profiles, as the kernel then applies them."""

import errno
import json
import os
import subprocess
from pathlib import Path

import pytest

from heptare.core.errors import ArmError
from heptare.node.context import stopwatch_program
from heptare.node.system.seccomp import check_denials, compile_profile
from heptare.node.system.seccomp_profile import SeccompProfileError, read_seccomp_profile
from support.site import shell_workload

pytestmark = pytest.mark.skipif(os.uname().machine != "x86_64", reason="they name x86-64's calls")

PODMANS = Path("/usr/share/containers/seccomp.json")
GETPRIORITY, CLONE, SWAPON, PERSONALITY = 140, 56, 167, 135
X32 = 0x40000000
CLONE_NEWUSER, CLONE_FS = 0x10000000, 0x200
CALLER = """import ctypes, sys
libc = ctypes.CDLL(None, use_errno=True)
failed = libc.syscall(*(ctypes.c_long(int(word)) for word in sys.argv[1:])) < 0
print(ctypes.get_errno() if failed else 0)"""
DENY = {"names": ["getpriority"], "action": "SCMP_ACT_ERRNO"}


def profile(*rules, **keys):
    return json.dumps({"defaultAction": "SCMP_ACT_ALLOW", "syscalls": list(rules), **keys})


def equal(index, value):
    return {"index": index, "op": "SCMP_CMP_EQ", "value": value}


@pytest.fixture
def error_of(tmp_path):
    """The error of one system call under a profile: 0 for none, and None if it is killed."""
    stopwatch, program = tmp_path / "stopwatch", tmp_path / "filter"
    stopwatch.write_bytes(stopwatch_program())
    stopwatch.chmod(0o755)

    def call(text, *numbers):
        compile_profile(text, program)
        argv = [stopwatch, "confine", "no-new-privileges", "seccomp", program, "--"]
        argv += ["/usr/bin/python3", "-ISc", CALLER, *map(str, numbers)]
        printed = subprocess.run(argv, capture_output=True, check=False, cwd=tmp_path).stdout
        return int(printed) if printed else None

    return call


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({}, errno.EPERM),
        ({"names": None, "name": "getpriority"}, errno.EPERM),
        ({"errnoRet": 38}, errno.ENOSYS),
        ({"errnoRet": 1, "errno": "EROFS"}, errno.EROFS),
        ({"action": "SCMP_ACT_KILL_PROCESS"}, None),
        ({"action": "SCMP_ACT_TRACE"}, errno.ENOSYS),
        ({"includes": {"arches": ["amd64", "x32"]}}, errno.EPERM),
        ({"includes": {"arches": ["s390", "s390x"]}}, 0),
        ({"excludes": {"arches": ["amd64"]}}, 0),
        ({"excludes": {"arches": ["arm64"]}}, errno.EPERM),
        ({"includes": {"minKernel": "3.100"}}, errno.EPERM),
        ({"includes": {"minKernel": "100.0"}}, 0),
        ({"excludes": {"minKernel": "3.100"}}, 0),
        ({"excludes": {"minKernel": "100.0"}}, errno.EPERM),
        ({"includes": {"arches": ["amd64"], "minKernel": "100.0"}}, 0),
        ({"includes": {"caps": ["CAP_SYS_NICE"]}}, 0),
        ({"excludes": {"caps": ["CAP_SYS_NICE"]}}, errno.EPERM),
        ({"args": [equal(0, 0), equal(1, 0)]}, errno.EPERM),
        ({"args": [equal(0, 0), equal(1, 7)]}, 0),
        ({"args": [equal(0, 2), equal(0, 0)]}, errno.EPERM),
        ({"args": [{"index": 0, "op": "SCMP_CMP_MASKED_EQ", "value": 1, "valueTwo": 1}]}, 0),
        ({"args": None, "comment": "", "includes": {}, "excludes": None}, errno.EPERM),
    ],
)
def test_a_rule_applies_where_the_format_says(error_of, keys, expected):
    assert error_of(profile({**DENY, **keys}), GETPRIORITY, 0, 0) == expected


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({}, None),
        ({"architectures": ["SCMP_ARCH_X86_64", "SCMP_ARCH_X32"]}, errno.EPERM),
        (
            {
                "archMap": [
                    {"architecture": "SCMP_ARCH_X86_64", "subArchitectures": ["SCMP_ARCH_X32"]}
                ]
            },
            errno.EPERM,
        ),
        (
            {
                "archMap": [
                    {"architecture": "SCMP_ARCH_AARCH64", "subArchitectures": ["SCMP_ARCH_X32"]}
                ]
            },
            None,
        ),
    ],
)
def test_the_rules_hold_for_the_architectures_that_are_named(error_of, keys, expected):
    assert error_of(profile(DENY, **keys), X32 + GETPRIORITY, 0, 0) == expected


@pytest.mark.full
def test_a_rule_for_another_order_of_arguments_opens_no_user_namespace(error_of):
    """Docker's own profile has such a rule for s390. The kernel refuses these two flags together,
    so a call that gets past the filter makes no process."""
    if not PODMANS.exists():
        pytest.skip("podman's profile is not installed")
    given = json.loads(PODMANS.read_text())
    for rule in given["syscalls"]:
        rule["names"] = [name for name in rule["names"] if name != "clone"]
    for index, key in enumerate(("excludes", "includes")):
        plain = {"index": index, "op": "SCMP_CMP_MASKED_EQ", "value": CLONE_NEWUSER}
        rule = {"names": ["clone"], "action": "SCMP_ACT_ALLOW", "args": [plain]}
        given["syscalls"].append({**rule, key: {"arches": ["s390", "s390x"]}})
    assert error_of(json.dumps(given), CLONE, CLONE_NEWUSER | CLONE_FS, 0) == errno.ENOSYS


def test_on_arm_the_rules_for_arm_are_chosen():
    rules = [
        {**DENY, "includes": {"arches": [name]}, "names": [name]} for name in ("amd64", "arm64")
    ]
    chosen = read_seccomp_profile(profile(*rules)).on_node("aarch64", "5.14.0-570.el9").rules
    assert [rule.names for rule in chosen] == [("arm64",)]


@pytest.mark.full
def test_podmans_own_profile_gives_its_errors(error_of):
    if not PODMANS.exists():
        pytest.skip("podman's profile is not installed")
    text = PODMANS.read_text()
    check_denials(text)
    assert error_of(text, GETPRIORITY, 0, 0) == 0
    assert error_of(text, SWAPON, 0, 0) == errno.EPERM
    assert error_of(text, PERSONALITY, 1) == errno.ENOSYS


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[]", "not a JSON object"),
        ('{"syscalls": []}', "defaultAction is missing"),
        ('{"defaultAction": "SCMP_ACT_LOG", "syscalls": [], "syscalls": []}', "twice"),
        (profile(sycalls=[]), 'the key "sycalls"'),
        (profile({**DENY, "exclude": {}}), 'rule 1 has the key "exclude"'),
        (profile({**DENY, "includes": {"arch": ["amd64"]}}), 'the key "arch"'),
        (profile({**DENY, "includes": {"arches": ["x86_64"]}}), 'cannot be "x86_64"'),
        (profile({**DENY, "includes": {"caps": ["SYS_ADMIN"]}}), 'cannot be "SYS_ADMIN"'),
        (profile({**DENY, "includes": {"minKernel": 4.8}}), "minKernel is 4.8"),
        (profile({**DENY, "name": "kill"}), "both name and names"),
        (profile({**DENY, "names": "kill"}), "is not a list"),
        (profile({**DENY, "names": []}), "needs names"),
        (profile({**DENY, "action": "SCMP_ACT_DENY"}), "SCMP_ACT_DENY"),
        (profile({**DENY, "action": "SCMP_ACT_NOTIFY"}), "no listenerPath"),
        (profile({**DENY, "errnoRet": 65537}), "errnoRet is 65537"),
        (profile({**DENY, "errno": "EWRONG"}), "EWRONG"),
        (profile({**DENY, "args": [equal(6, 0)]}), "index is 6"),
        (profile({**DENY, "args": [equal(0, -1)]}), "value is -1"),
        (profile({**DENY, "args": [{**equal(0, 1), "op": "EQ"}]}), 'op cannot be "EQ"'),
        (profile(flags=["FAST"]), 'cannot be "FAST"'),
        (profile(architectures=["SCMP_ARCH_X86"], archMap=[{}]), "both architectures and archMap"),
    ],
)
def test_what_the_format_does_not_define_is_refused(text, cause):
    with pytest.raises(SeccompProfileError, match=cause):
        read_seccomp_profile(text)


def test_rules_that_contradict_each_other_are_refused(tmp_path):
    rule = {**DENY, "args": [equal(0, 0)]}
    with pytest.raises(ArmError, match="the rule for getpriority"):
        compile_profile(profile(rule, {**rule, "action": "SCMP_ACT_KILL"}), tmp_path / "filter")


def test_a_mistyped_denial_is_refused_where_the_rest_is_only_logged():
    with pytest.raises(ArmError, match="denies mkdri"):
        check_denials(profile({**DENY, "names": ["mkdri"]}, defaultAction="SCMP_ACT_LOG"))


def test_every_runtime_applies_the_same_rules_or_refuses_them(apptainer, docker, podman, site):
    """Docker by itself ignores errors by name, podman minKernel, and Apptainer every error."""
    by_name = {**DENY, "errno": "EROFS", "excludes": {"caps": ["CAP_SYS_ADMIN"]}}
    too_new = {"names": ["uname"], "action": "SCMP_ACT_ERRNO", "includes": {"minKernel": "100.0"}}
    site.write("own.json", profile(by_name, too_new))
    site.write("caller.py", CALLER)
    script = f"uname && [ $(python3 -IS caller.py {GETPRIORITY} 0 0) = {errno.EROFS} ]"
    script += " && [ $((0x$(grep CapEff /proc/self/status | cut -f2) >> 21 & 1)) = 0 ]"
    names = ("native", "docker", "podman", "apptainer")
    arms = "".join(f'[arms.{name}]\nseccomp = "own.json"\n' for name in names)
    plan = f"rounds = 1\ncontrol = false\n{shell_workload(script, inputs='caller.py')}{arms}"
    site.run(plan, "--skip-unavailable")
    assert {t["arm"] for t in site.records("trial") if not t["failure"]} == set(names[:3])
    (refused,) = site.records("unavailable")
    assert "Apptainer denies every call with EPERM" in refused["cause"]


def test_a_profile_with_a_mistake_is_refused_with_the_plan(site):
    site.write("own.json", profile({**DENY, "exclude": {}}))
    done = site.run(f'{shell_workload("true")}[arms.native]\nseccomp = "own.json"', status=2)
    assert 'rule 1 has the key "exclude"' in done.stderr


def test_a_profile_with_flags_is_loaded_natively(site):
    site.write("own.json", profile(DENY, flags=["SECCOMP_FILTER_FLAG_SPEC_ALLOW"]))
    site.run(f'rounds = 1\n{shell_workload("true")}[arms.native]\nseccomp = "own.json"')
    assert "seccomp-flags 4" in " ".join(site.records("arm")[0]["command"])
    assert site.records("trial")[0]["inside"]["seccomp"] == "2"
