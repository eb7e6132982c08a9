import json

import pytest

from support import cvmfs
from support.kernels import with_limit
from support.sets import needs_machine
from support.site import shell_workload

PLAN = f"{shell_workload('true')}[arms.native]\n"


@needs_machine  # The doctor asks its schedulers.
def findings(site, *arguments, status):
    checks = json.loads(site.heptare("doctor", "--json", *arguments, status=status).stdout)[
        "checks"
    ]
    assert all(check["fix"] for check in checks if check["status"] != "ok")
    return {check["name"]: check for check in checks}


def test_each_runtime_is_really_started_and_nothing_is_left(apptainer, podman, site):
    (scratch := site.folder / "scratch").mkdir()
    site.env |= {"DOCKER_HOST": f"unix://{site.folder}/no-daemon", "TMPDIR": str(scratch)}
    found = findings(site, status=1)
    assert [found[name]["status"] for name in ("apptainer", "podman", "docker")] == [
        "ok",
        "ok",
        "failed",
    ]
    assert {
        "user namespaces",
        "cgroups",
        "kernel",
        "mitigations",
        "governor",
        "SMT",
        "load",
        "swap",
        "Slurm",
        "HTCondor",
    } < set(found)
    assert not list(scratch.iterdir())


def test_without_user_namespaces_the_setting_is_named(apptainer, ordinary_user, site_of):
    site = site_of(ordinary_user)
    site.program = [*with_limit("max_user_namespaces"), *site.program]
    found = findings(site, site.write("plan.toml", f"{PLAN}[arms.apptainer]"), status=1)
    for name in ("apptainer", "user namespaces", "kernel"):
        assert "user.max_user_namespaces=0 breaks unprivileged Apptainer" in found[name]["text"]
    assert "is active, and breaks unprivileged Apptainer" in site.heptare("kernel", "show").stdout


@pytest.mark.parametrize(
    ("sample", "status"), [("stat-v-warm", "ok"), ("stat-v-server-down", "failed")]
)
def test_a_repository_whose_server_is_down_fails_though_it_is_mounted(site, sample, status):
    cvmfs.repository(site)
    cvmfs.client(site, sample)
    plan = site.write(
        "plan.toml", PLAN + cvmfs.table('repositories = ["test.example.org", "gone.example.org"]')
    )
    found = findings(site, plan, status=1)
    assert [found[f"{name}.example.org"]["status"] for name in ("test", "gone")] == [
        status,
        "failed",
    ]


def test_render_prints_a_profile_with_its_undo_and_show_says_what_is_missing(site):
    text = site.heptare("kernel", "render", "kspp").stdout
    for part in (
        "grubby --update-kernel=ALL --args='pti=on ",
        "--remove-args='pti=on ",
        'GRUB_CMDLINE_LINUX="$GRUB_CMDLINE_LINUX pti=on',
        "\nuser.max_user_namespaces = 0",
        "WARNING: user.max_user_namespaces=0 breaks unprivileged Apptainer",
    ):
        assert part in text
    own = site.write("own.toml", '[sysctl."kernel.ostype=Linux"]\n[boot.no_such_parameter]\n')
    shown = site.heptare("kernel", "show", own, status=1).stdout
    assert "active    kernel.ostype=Linux" in shown
    assert "MISSING   no_such_parameter" in shown


def test_what_run_would_refuse_does_not_pass(site):
    site.write("cvmfs/plain.example.org/file", "")
    repository = cvmfs.table('repositories = "plain.example.org"', 'cache = "cold"')
    found = findings(
        site,
        site.write("plan.toml", f'{PLAN}[kernels.old]\nrelease = "2.6"\n{repository}'),
        status=1,
    )
    names = ("plain.example.org", "cold cache", "plan's kernels")
    assert [found[name]["status"] for name in names] == ["warning", "failed", "failed"]


def test_a_profile_that_weakens_a_node_says_so_and_a_forbidden_value_is_not_set(site):
    own = '[boot."mitigations=off"]\n[sysctl."kernel.randomize_va_space=1"]\nforbidden = true'
    text = site.heptare("kernel", "render", site.write("own.toml", own)).stdout
    assert "WARNING: mitigations=off breaks the isolation of jobs" in text
    assert "randomize_va_space =" not in text


def test_the_doctor_says_what_an_arm_breaks_and_what_would_break_without_namespaces(
    apptainer, podman, ordinary_user, site_of
):
    site = site_of(ordinary_user)
    arms = '[arms.apptainer]\n[arms.offline]\nruntime = "podman"\noptions = ["--network=none"]\n'
    found = findings(site, site.write("plan.toml", PLAN + arms), status=0)
    assert found["in apptainer"]["text"].startswith("pilots can nest; keeps jobs apart")
    assert found["in offline"]["status"] == "warning"
    assert found["in offline"]["fix"] == 'nesting = true; options = ["--network=host"]'
    assert found["user namespaces off"]["text"].startswith(
        "apptainer and offline would not start; native would lose a nested Apptainer"
    )
    assert found["net namespaces off"]["text"] == "offline would not start"
