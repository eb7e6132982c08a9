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
from support.services import need, need_root, output_of, succeeds
from support.site import CHECKOUT, Site

PROGRAMS = {"heptare-isolate", "heptare-job-wrapper", "heptare.so"}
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
    others = [text.replace("2000", "2001"), text.replace("nesting = true ", "", 1)]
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
    assert f"HEPTARE_RULE = {plugin.arms}.d/htcondor/partition-a\n" in render(text, 0).stdout
    assert (plugin.arms.stat().st_mode & 0o777, plugin.arms.stat().st_uid) == (0o644, 0)
    assert output_of(plugin.launcher, plugin.arms) == "native\n"


def test_an_arms_file_of_the_first_format_still_runs_jobs(plugin, user):
    shutil.copy(CHECKOUT / "tests/samples/arms-1", plugin.arms)
    done = user.run(plugin.launcher, plugin.arms, "wrapped", "printenv", "SHARE", "WRAPPED")
    assert done.stdout == "100%\ntwo\nlines\n"


@pytest.fixture(scope="module")
def make(wheel_venv, newer_debian, tmp_path_factory):
    """Runs make in the sources that an installed heptare gives, with the newer Slurm's headers."""
    folder = tmp_path_factory.mktemp("packaging")
    Site(folder, [wheel_venv / "bin/heptare"]).heptare("plugin", "source", "sources")

    def run(scheduler, *words):
        options = [f"SLURM_PREFIX={newer_debian[0]}/usr", f"BUILD={folder}/build", "CFLAGS=-O1"]
        output_of("make", "-C", folder / "sources" / scheduler, *options, *words)
        return folder / "build"

    return run


@pytest.fixture(scope="module")
def release(newer_debian):
    said = output_of(newer_debian[1] / "slurmd", "-V")
    return re.search(r"\d+\.\d+", said)[0]


def files_in(root):
    return {str(path.relative_to(root)) for path in root.rglob("*") if path.is_file()}


def test_an_installed_heptare_gives_rpms_and_slurms_is_tied_to_its_release(make, release):
    need("rpmbuild")
    for scheduler in ("slurm", "htcondor"):
        build = make(scheduler, "rpm", "RPMFLAGS=--nodeps")

    def facts(name):
        (package,) = build.glob(f"rpm/RPMS/*/heptare-{name}*.rpm")
        said = output_of("rpm", "-qp", "--requires", "--conflicts", "--list", package)
        return set(said.splitlines())

    version, lib = heptare.__version__, "/usr/lib/heptare"
    tied = {f"slurm >= {release}", f"slurm >= {release}.999", f"{lib}/heptare.so"}
    assert {f"heptare-launcher = {version}", *tied} <= facts(f"slurm-{version}-1.slurm{release}")
    assert {f"heptare-launcher = {version}", f"{lib}/heptare-job-wrapper"} <= facts("htcondor")
    assert {f"{lib}/heptare-isolate", "/var/lib/heptare"} <= facts("launcher")


def test_both_debs_install_together_hold_slurm_back_and_leave_the_records(make, release, tmp_path):
    need_root("run dpkg on a root folder of the test's")
    root, packages = tmp_path / "root", {}
    for scheduler in ("slurm", "htcondor"):
        for package in make(scheduler, "deb").glob("deb/*.deb"):
            packages[package.name.partition("_")[0]] = shutil.copy(package, tmp_path)

    def slurm(version):
        """An empty package of Slurm's name."""
        fields = f"Package: slurm-wlm-basic-plugins\nVersion: {version}\nArchitecture: all\n"
        (tmp_path / version / "DEBIAN").mkdir(parents=True)
        (tmp_path / version / "DEBIAN/control").write_text(
            f"{fields}Maintainer: a\nDescription: b\n"
        )
        output_of("dpkg-deb", "--build", tmp_path / version)
        return tmp_path / f"{version}.deb"

    (root / "var/lib/dpkg").mkdir(parents=True)
    dpkg = [need("dpkg"), f"--root={root}", f"--log={tmp_path}/log"]
    output_of(*dpkg, "--install", slurm(f"{release}.3-1"), *packages.values())
    assert files_in(root / "usr/lib/heptare") == PROGRAMS
    modes = {"spool/heptare/slurm": 0o700, "spool/heptare/htcondor": 0o1777, "lib/heptare": 0o1777}
    assert {name: (root / "var" / name).stat().st_mode & 0o7777 for name in modes} == modes
    assert not succeeds(*dpkg, "--install", slurm(f"{int(release[:2]) + 1}.05.0-1"))
    assert succeeds(*dpkg, "--install", slurm(f"{release}.4-1"))
    (root / "var/spool/heptare/slurm/wn.jsonl").touch()
    output_of(*dpkg, "--purge", *packages)
    assert not (root / "usr/lib/heptare").exists()
    assert files_in(root / "var/spool") == {"heptare/slurm/wn.jsonl"}


def test_uninstall_keeps_the_other_plugin_the_records_and_the_arms_file(make, tmp_path):
    for scheduler in ("slurm", "htcondor"):
        make(scheduler, "install", f"DESTDIR={tmp_path}")
    assert files_in(tmp_path / "usr/local/lib/heptare") == PROGRAMS
    kept = {"etc/heptare/arms", "var/spool/heptare/htcondor/wn.jsonl"}
    for name in kept:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    make("slurm", "uninstall", f"DESTDIR={tmp_path}", "SLURM_PREFIX=/gone")
    assert files_in(tmp_path / "usr/local/lib/heptare") == PROGRAMS - {"heptare.so"}
    assert (tmp_path / "var/lib/heptare").is_dir()
    for _ in range(2):
        make("htcondor", "uninstall", f"DESTDIR={tmp_path}")
    assert files_in(tmp_path) == kept
    left = {str(path.relative_to(tmp_path)) for path in tmp_path.rglob("heptare")}
    assert left == {"etc/heptare", "var/spool/heptare"}


def test_the_doctor_notices_a_plugin_for_another_release(
    plugin, slurm_22_with_plugin, slurm_newer_with_plugin, release, site, monkeypatch
):
    def findings(line):
        site.write("plugstack.conf.d/heptare.conf", line)
        return {each.name: (each.status, each.text) for each in doctor.checks()}

    site.write("plugstack.conf", "include plugstack.conf.d/*.conf")
    site.env["SLURM_CONF"] = str(shutil.copy(slurm_22_with_plugin["SLURM_CONF"], site.folder))
    monkeypatch.setenv("SLURM_CONF", site.env["SLURM_CONF"])
    right = f"optional {plugin.lib}/heptare.so arms={plugin.arms}"
    found = findings(f"{right} enforce=secure")
    assert [found[name][0] for name in ("Slurm plugin", "plugin's arms", "spool")] == ["ok"] * 3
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
    assert f"failed Slurm plugin built for Slurm {release}, and this node has 22.05" in said
