import json

import pytest

from support.services import need, output_of
from support.site import shell_workload

ARMS = ("native", "apptainer", "docker", "podman")
POLICY = """
class process
class file
sid kernel
class process { transition }
class file { read open }
sensitivity s0;
dominance { s0 }
level s0;
mlsconstrain process transition (l1 eq l2);
type container_t;
type cvmfs_t;
allow container_t self:process transition;
role system_r;
role system_r types container_t;
user system_u roles system_r level s0 range s0;
sid kernel system_u:system_r:container_t:s0
"""
DENIAL = (
    'type=AVC msg=audit(1700000000.123:45): avc:  denied  { read } for  pid=7 comm="root.exe" '
    "scontext=system_u:system_r:container_t:s0 tcontext=system_u:object_r:cvmfs_t:s0 tclass=file\n"
)


def confined_arms(*keys):
    return "".join(
        f'[arms.{name}-confined]\nruntime = "{name}"\n' + "\n".join([*keys, ""]) for name in ARMS
    )


def test_under_its_learned_seccomp_profile_the_simulation_passes_and_another_call_is_denied(
    stack, site
):
    need("strace")
    printed = site.heptare("confine", "--no-guest").stdout
    assert "the workload passes, with the same output" in printed
    assert "`mkfifo pipe` is denied" in printed
    assert "Operation not permitted" in printed
    (rule,) = json.loads((site.folder / "confined/job.seccomp.json").read_text())["syscalls"]
    assert {"mount", "ptrace", "bpf", "unshare"}.isdisjoint(rule["names"])


def test_the_denial_that_confine_hopes_for_is_not_called_skipped(site):
    need("strace")
    plan = site.write("plan.toml", f"{shell_workload('true')}[arms.native]")
    done = site.heptare("confine", plan, "--no-guest")
    assert "`mkfifo pipe` is denied" in done.stdout
    assert "skipped" not in done.stderr
    assert "unconfined" not in done.stderr


def test_a_learned_apparmor_profile_is_shown_in_a_guest(guest_image, site):
    need("strace"), need("apparmor_parser")
    workload = shell_workload("sort /etc/os-release > sorted", output="sorted")
    plan = site.write("plan.toml", f"{workload}[arms.native]\n[guest]\nemulated = true")
    printed = site.heptare("confine", plan).stdout.partition("job.apparmor:")[2]
    assert "the workload passes, with the same output" in printed
    assert "cannot run mkfifo: Permission denied" in printed


def test_the_simulation_passes_under_the_shipped_profile_in_every_runtime(
    stack, docker, podman, site
):
    arms = confined_arms('seccomp = "pbpb"', "drop_capabilities = true", "no_new_privileges = true")
    site.run(f'rounds = 1\ncontrol = false\n[workload]\nsize = "smoke"\n{arms}')
    trials = site.records("trial")
    seen = {
        (t["inside"]["seccomp"], int(t["inside"]["capabilities"], 16), t["inside"]["no_new_privs"])
        for t in trials
    }
    assert (len(trials), seen, len({t["checksums"][0] for t in trials})) == (4, {("2", 0, "1")}, 1)
    assert {t["pairing"] for t in trials} == {"turns"}


def test_every_runtime_denies_a_call_outside_the_profile(apptainer, docker, podman, site):
    arms = "[arms.native]\n" + confined_arms('seccomp = "pbpb"')
    site.run(f"rounds = 1\n{shell_workload('mkfifo pipe')}{arms}", "--skip-unavailable")
    denied = {
        r["arm"]
        for r in site.records("unavailable")
        if r["started"] and "not permitted" in r["cause"]
    }
    assert denied == {f"{name}-confined" for name in ARMS}


def test_a_rule_on_an_argument_is_compiled_too(site):
    signal_0 = {
        "names": ["kill"],
        "action": "SCMP_ACT_ERRNO",
        "args": [{"index": 1, "op": "SCMP_CMP_EQ", "value": 0}],
    }
    site.write("own.json", json.dumps({"defaultAction": "SCMP_ACT_ALLOW", "syscalls": [signal_0]}))
    workload = shell_workload("kill -CONT $$ && ! kill -0 $$")
    site.run(f'rounds = 1\n{workload}[arms.native]\nseccomp = "own.json"')
    assert [trial["failure"] for trial in site.records("trial")] == [None, None]


@pytest.mark.parametrize("key", ['apparmor = "not-loaded"', 'selinux = "no_such_t"'])
def test_a_label_that_the_kernel_cannot_give_is_never_taken_as_given(podman, site, key):
    done = site.run(f"{shell_workload('true')}[arms.native]\n[arms.podman]\n{key}", status=1)
    assert 'arm "podman" cannot run' in done.stderr


def test_an_selinux_module_is_drafted_from_denials_and_compiles(site):
    need("audit2allow")
    output_of(
        need("checkpolicy"),
        "-M",
        "-o",
        "policy.33",
        site.write("policy.conf", POLICY),
        cwd=site.folder,
    )
    done = site.heptare(
        "confine", "--selinux", site.write("audit.log", DENIAL), "--policy", "policy.33"
    )
    assert (
        "allow container_t cvmfs_t:file read;"
        in (site.folder / "confined/heptare_job.te").read_text()
    )
    assert (site.folder / "confined/heptare_job.mod").stat().st_size > 0
    assert "semodule -i" in done.stdout


@pytest.mark.parametrize(
    ("profile", "status", "cause"),
    [
        ({"defaultAction": "SCMP_ACT_ERRNO"}, 2, "denies execve"),
        (
            {
                "defaultAction": "SCMP_ACT_ALLOW",
                "syscalls": [{"names": ["mkdri"], "action": "SCMP_ACT_ERRNO"}],
            },
            1,
            "denies mkdri",
        ),
    ],
)
def test_a_profile_that_allows_or_denies_nothing_is_refused(site, profile, status, cause):
    site.write("own.json", json.dumps(profile))
    plan = f'{shell_workload("true")}[arms.native]\nseccomp = "own.json"'
    assert cause in site.run(plan, status=status).stderr
