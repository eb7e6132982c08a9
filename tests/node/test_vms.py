"""VMs as arms, under real QEMU. They are emulated, so that every machine runs the same test."""

import shutil

import pytest

from heptare.report import FORMATS, plots, render
from support.clones import assert_unlike, telling_workload
from support.services import need_root
from support.site import Site, processes_with, shell_workload, toml, wait_until
from support.tables import analyzed, only

ONCE = "rounds = 1\ncontrol = false\n"


def vm(name, **keys):
    keys = {"runtime": "qemu", "emulated": True, "start": "clone", **keys}
    return f"[arms.{name}]\n" + "".join(f"{key} = {toml(value)}\n" for key, value in keys.items())


@pytest.fixture(scope="module")
def clones(tmp_path_factory, qemu, bubblewrap):
    site = Site(tmp_path_factory.mktemp("clones"))
    site.plan = f"slots = 2\nrounds = 2\ncontrol = false\n{telling_workload(site)}"
    site.plan += '[software]\ncache = "{}"\n'.format(site.folder / "cache")
    site.plan += '[arms.bubblewrap]\nimage = "root"\n'
    site.said = site.run(
        site.plan + vm("clone", image="root") + vm("disk", image="root", sharing="block")
    ).stderr
    return site


@pytest.mark.parametrize("arm", ["clone", "disk"])
def test_clones_differ_in_identity_and_randomness_know_the_time_and_share_no_writes(clones, arm):
    assert_unlike([trial for trial in clones.records("trial") if trial["arm"] == arm])


def test_a_vms_figures_come_from_the_host_and_emulation_is_named_everywhere(clones):
    for trial in clones.records("trial"):
        in_vm = trial["arm"] != "bubblewrap"
        assert (trial["emulated"], trial["clock"]) == (in_vm, "arrival" if in_vm else "shared")
        assert (min(trial["metrics"]["runtime_pss_bytes"]["values"]) > 20e6) == in_vm
        assert min(trial["metrics"]["loop_s"]["values"]) > 1
    result = analyzed(clones.out)
    assert only(result.table, arm="clone", metric="wall_s").withheld == "emulated"
    assert result.table.verdict.isna().all()
    assert (result.table.emulated == (result.table.arm != "bubblewrap")).all()
    for _, figure in plots.figures(result):
        assert any("Emulated" in text.get_text() for text in figure.texts)
    for form in FORMATS.keys() - {"root", "pdf"}:  # Those are compressed.
        assert b"emulated" in render(result, form), form


def test_a_template_is_used_again_until_what_it_was_made_from_changes(clones):
    def made():
        shutil.rmtree(clones.out.with_name("again"), ignore_errors=True)
        plan = clones.plan.replace("rounds = 2", "rounds = 1").replace("sleep 1", "")
        path = clones.write("again.toml", plan + vm("disk", image="root", sharing="block"))
        said = clones.heptare("run", path, "--out", "again").stderr
        return [kind for kind in ("disk", "template") if f"Making a VM's {kind}" in said]

    assert made() == []
    (clones.folder / "root/bin/new").touch()
    assert made() == ["disk", "template"]
    assert len(list(clones.folder.glob("cache/vm-*"))) == 3  # the older ones are gone


def test_a_guest_that_panics_or_hangs_is_a_failed_trial_with_its_console(qemu, site):
    need_root("crash its guest")
    flags = site.write("flags/none", "").parent
    script = (
        f'[ -e {flags}/armed ] || exit 0; [ -z "$PANIC" ] || echo c >/proc/sysrq-trigger; '
        "echo '<0>stuck here' >/dev/kmsg; sleep 86400"
    )
    arms = vm("panics") + 'env = { PANIC = "1" }\n' + vm("hangs")
    plan = (
        f"rounds = 100\ncontrol = false\n{shell_workload(script, binds=str(flags), timeout_s=12)}"
    )
    process = site.start("run", site.write("plan.toml", plan + arms), "--out", site.out)
    site.await_block(process)
    (flags / "armed").touch()

    def failed():
        return {trial["arm"]: trial for trial in site.records("trial") if trial["failure"]}

    wait_until(lambda: len(failed()) == 2, 120)
    process.terminate()
    process.wait()
    panics, hangs = failed()["panics"], failed()["hangs"]
    assert panics["failure"] == "the guest's kernel panicked: sysrq triggered crash"
    assert "Call Trace" in (site.out / panics["log"]).read_text()
    assert hangs["failure"] == "timed out after 12 s"
    assert "stuck here" in (site.out / hangs["log"]).read_text()
    assert not processes_with(f"heptare-{site.campaign_id}")


def test_an_ordinary_user_boots_a_vm_over_virtiofs_and_it_cannot_write_to_the_node(
    qemu, newer_debian, ordinary_user, site_of
):
    site = site_of(ordinary_user)
    site.env["PATH"] = f"{newer_debian[1]}:{site.env['PATH']}"
    script = f"grep -q virtiofs /proc/mounts && echo >out && ! touch {site.folder}/stray"
    workload = shell_workload(script, binds=str(site.folder), output="out")
    site.run(ONCE + workload + vm("shared", start="boot", sharing="virtiofs"))
    assert site.records("trial")[0]["inside"]["uid"] == str(ordinary_user.pw_uid)


def test_vms_that_would_not_fit_in_memory_are_refused(qemu, site):
    plan = f"slots = 2000\n{ONCE}{shell_workload('true')}{vm('clone')}"
    assert "takes 1074 MB a copy" in site.run(plan, status=2).stderr


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"runtime": "kvm"}, "set its runtime to one of qemu"),
        ({"start": "cloned"}, 'did you mean "clone"'),
        ({"sharing": "virtiofs"}, "a guest with virtiofs cannot be saved"),
        ({"guest_kernel": "plan.toml"}, "is not an x86 kernel image"),
    ],
)
def test_a_vm_that_cannot_be_is_refused_at_once(site, keys, said):
    done = site.run(shell_workload("true") + vm("vm", **keys), status=2)
    assert said in done.stderr.replace("Did", "did")
