"""heptare away from its checkout."""

import sys

import pytest

from support.services import need, output_of
from support.site import CHECKOUT, Site, wait_until

SMOKE = 'rounds = 1\ncontrol = false\n[workload]\nsize = "smoke"\n[arms.native]\n'


def test_from_a_wheel_an_ordinary_user_measures_what_works_and_hears_about_the_rest(
    stack, podman, ordinary_user, site_of, wheel_venv
):
    site = site_of(ordinary_user, wheel_venv)
    site.env["DOCKER_HOST"] = f"unix://{site.folder}/no-daemon"
    process = site.start("run", "--out", site.out)
    wait_until(lambda: site.records("finished") or process.poll() is not None, 300)
    process.terminate()  # one block of the quick plan shows as much as twelve
    process.communicate()
    table = " ".join(site.heptare("analyze", site.out).stdout.split())
    measured = {arm for (arm, _, _), row in site.rows().items() if row["overhead_pct"]}
    assert measured == {"apptainer", "podman", "control"}
    assert "docker could not run" in table
    assert "Fix: start Docker" in table
    assert "for a job of 6 h" in table


def test_from_a_git_url_it_runs_the_simulation(stack, wheel_venv, build_env, tmp_path):
    if not (CHECKOUT / ".git").exists():
        pytest.skip("this is not a git checkout")
    need("git")
    venv = tmp_path / "venv"
    output_of(sys.executable, CHECKOUT / "tools/make_venv.py", venv)
    url = f"git+{CHECKOUT.as_uri()}"
    output_of(venv / "bin/python", "-m", "pip", "install", "--no-deps", url, env=build_env)
    (packages,), (dependencies,) = (v.glob("lib/*/site-packages") for v in (venv, wheel_venv))
    (packages / "dependencies.pth").write_text(str(dependencies))
    assert (packages / "heptare/files/containers/el9.def").exists()
    assert "pbpb (smoke)" in Site(tmp_path, [venv / "bin/heptare"]).run(SMOKE).stdout
