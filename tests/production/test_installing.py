"""Rendering, building, packaging and checking the plugin, as its admin does."""

import re
import shutil
from pathlib import Path

import pytest

import heptare
from heptare.core.shipped import shipped
from heptare.node.doctor import plugin as doctor
from heptare.plan.read import read_plan
from heptare.production.plan import resolve_policy
from support.services import need, output_of
from support.site import CHECKOUT, Site

TWO = '[arms.native]\n[arms.other]\nruntime = "native"\n'


@pytest.mark.parametrize(
    ("plan", "said"),
    [
        ('[arms."a b"]\nruntime = "native"', "cannot be a name for --isolate"),
        (f'{TWO}[plugin.partitions.grid]\nenforced = "othr"', 'did you mean "other"'),
        (f'{TWO}[plugin.partitions.grid]\nenforce = "other"', 'did you mean "enforced"'),
        (f"{TWO}[plugin.partitions.grid]", "needs one arm"),
        (f"{TWO}[plugin.survey]\naccounts = 'alice'", "survey.jobs: is missing"),
        (f"{TWO}[plugin.survey]\njobs = 99\nshares = {{ other = 1 }}", "has one arm"),
        (f'{TWO}[plugin]\nbinds = "scratch"', "give the whole path"),
    ],
)
def test_a_mistake_in_the_plugins_table_is_named(site, plan, said):
    with pytest.raises(heptare.InputError, match=f"(?i){said}"):
        resolve_policy(read_plan(site.write("plan.toml", plan)))


def test_a_survey_is_another_one_only_if_its_terms_change(site):
    def survey(text):
        return resolve_policy(read_plan(site.write("plan.toml", text))).survey.id

    text = shipped("site-config/plugin.toml").read_text()
    assert survey(text) == survey(
        text.replace("binds = []", 'binds = "/data"') + "accounts = 'alice'"
    )
    others = [text.replace("2000", "2001"), text.replace("[arms.podman]", 'options = ["-C"]')]
    assert len(set(map(survey, [text, *others]))) == 3


def test_render_keeps_the_old_file_unless_every_arm_starts(plugin, site):
    def render(text, status):
        where = ["--output", plugin.arms, "--installed", plugin.folder]
        return site.heptare("plugin", "render", plugin.plan(text), *where, status=status)

    said = render("[arms.native]\n[arms.docker]", 2).stderr
    assert "arms.docker: cannot isolate real jobs: Docker needs its daemon's socket" in said
    said = render('[arms.podman]\noptions = ["--no-such"]', 1).stderr
    assert re.search('arm "podman" does not start for nobody: .*unknown flag: --no-such', said)
    assert plugin.arms.read_text() == plugin.content
    text = (
        '[arms.native]\n[arms.docker]\n[plugin]\narms = "native"\npartitions.a.enforced = "native"'
    )
    assert f"USER_JOB_WRAPPER = {plugin.lib}/heptare-job-wrapper" in render(text, 0).stdout
    assert (plugin.arms.stat().st_mode & 0o777, plugin.arms.stat().st_uid) == (0o644, 0)
    assert output_of(plugin.launcher, plugin.arms) == "native\n"


def test_an_arms_file_of_the_first_format_still_runs_jobs(plugin, user):
    shutil.copy(CHECKOUT / "tests/samples/arms-1", plugin.arms)
    done = user.run(plugin.launcher, plugin.arms, "wrapped", "printenv", "SHARE", "WRAPPED")
    assert done.stdout == "100%\ntwo\nlines\n"


def test_an_installed_heptare_gives_an_rpm_that_is_tied_to_its_slurm(
    wheel_venv, newer_debian, tmp_path
):
    need("rpmbuild")
    Site(tmp_path, [wheel_venv / "bin/heptare"]).heptare("plugin", "source", "sources")
    words = ["rpm", f"SLURM_PREFIX={newer_debian[0]}/usr", "RPMFLAGS=--nodeps"]
    output_of("make", "-C", tmp_path / "sources/slurm", *words)
    (package,) = tmp_path.glob("sources/slurm/build/rpm/RPMS/*/*.rpm")
    assert package.name.startswith(f"heptare-slurm-{heptare.__version__}-1.slurm24.11")
    said = output_of("rpm", "-qp", "--requires", "--conflicts", "--list", package).splitlines()
    assert {"slurm >= 24.11", "slurm >= 24.11.999", "/usr/lib/heptare/heptare.so"} <= set(said)


def test_the_doctor_notices_a_plugin_for_another_release(
    plugin, slurm_22_with_plugin, slurm_newer_with_plugin, site, monkeypatch
):
    def findings(line):
        site.write("plugstack.conf.d/heptare.conf", line)
        return {each.name: (each.status, each.text) for each in doctor.checks()}

    site.write("plugstack.conf", "include plugstack.conf.d/*.conf")
    site.env["SLURM_CONF"] = str(shutil.copy(slurm_22_with_plugin["SLURM_CONF"], site.folder))
    monkeypatch.setenv("SLURM_CONF", site.env["SLURM_CONF"])
    right = f"optional {plugin.lib}/heptare.so arms={plugin.arms}"
    assert [status for status, _ in findings(f"{right} enforce=secure").values()] == ["ok"] * 3
    assert findings(right)["plugin's arms"][0] == "warning"
    plugin.arms.write_text(plugin.content.replace("enforce secure", "enforce secrue"))
    assert "Slurm has no partition secrue" in findings(right)["plugin's partitions"][1]
    plugin.arms.write_text(re.sub(r"(?m)^scratch .*", "scratch /none", plugin.content))
    assert "/none is missing" in findings(right)["plugin's scratch"][1]
    plugin.arms.chmod(0o600)
    assert "is closed to users" in findings(right)["plugin's arms"][1]
    plugin.arms.chmod(0o666)
    assert "others than root can change it" in findings(right)["plugin's arms"][1]
    findings(f"required {Path(slurm_newer_with_plugin['SLURM_CONF']).parent}/heptare.so")
    plan = site.write("plan.toml", '[workload]\ncommand = ["true"]\n[arms.native]')
    said = " ".join(site.heptare("doctor", plan, status=1).stdout.split())
    assert "failed Slurm plugin built for Slurm 24.11, and this node has 22.05" in said
