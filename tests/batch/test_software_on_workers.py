"""The simulation through both schedulers, and the ways in which software reaches a worker."""

import os
import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest

from support.schedulers import folder_of, on
from support.services import need_root, output_of
from support.site import Site, shell_workload, toml

SMOKE = 'rounds = 1\ncontrol = false\n[workload]\nsize = "smoke"\n[arms.native]\n[arms.apptainer]\n'


@pytest.fixture(scope="module")
def pack(stack, bulk_folder):
    path = bulk_folder / "heptare.tar.gz"
    output_of(sys.executable, "-m", "heptare", "setup", "--pack", path, umask=0o022)
    yield path
    path.unlink()


@pytest.fixture
def worker_cache(bulk_folder, ordinary_user):
    folder = folder_of(ordinary_user, bulk_folder / "worker cache")
    yield folder
    shutil.rmtree(folder)


def assert_same_physics(site, done, arms):
    trials = site.records("trial")
    assert {trial["arm"] for trial in trials} == set(arms)
    assert len({checksum for trial in trials for checksum in trial["checksums"]}) == 1
    assert "pbpb (smoke) on wn" in done.stdout


@on("slurm")
def test_the_simulation_runs_through_a_slurm_array_from_a_shared_path(stack, docker, podman, login):
    login.env["DOCKER_HOST"] = os.environ["DOCKER_HOST"]
    done = login.submit(f"{SMOKE}[arms.docker]\n[arms.podman]", "--wait")
    assert_same_physics(login, done, ["native", "apptainer", "docker", "podman"])


@on("htcondor")
def test_the_simulation_runs_through_htcondor_from_a_pack_on_python_3_9(
    stack, pack, python39, worker_cache, login
):
    tables = f"[software]\ncache = {toml(str(worker_cache))}\n[htcondor]\npython = '{python39}'"
    done = login.submit(f"{SMOKE}[arms.docker]\n{tables}", "--pack", pack, "--wait")
    assert_same_physics(login, done, ["native", "apptainer", "docker"])
    assert (
        f"Unpacking the software into {worker_cache}"
        in (login.out / "logs/job-0-0.log").read_text()
    )


@on("htcondor")
def test_an_htcondor_job_cannot_read_the_campaigns_folder(login):
    workload = shell_workload(f"[ -d {login.folder.parent} ] && [ ! -e {login.out} ]")
    login.submit(f"rounds = 1\n{workload}[arms.native]", "--wait")
    assert login.rows()["native", "wall_s", 1]["n"] == 1


@on("htcondor")
def test_by_default_htcondor_gets_a_pack_that_its_worker_unpacks_once(login, worker_cache):
    login.env["HEPTARE_CACHE"] = str(login.folder / "cache")
    login.env |= {name: value for name, value in os.environ.items() if name.startswith("SSL_CERT")}
    table = f"[software]\ncache = {toml(str(worker_cache))}"
    pilot = '[workload]\nname = "pilot"\nsize = "smoke"\n'
    login.submit(f"rounds = 2\n{pilot}[arms.apptainer]\n{table}", "--wait")
    logs = "".join(path.read_text() for path in login.out.glob("logs/job-*.log"))
    assert (logs.count("Unpacking"), logs.count("Timed 2 trials")) == (1, 2)


@on("htcondor")
def test_a_shared_path_that_the_worker_cannot_see_is_named(stack, login):
    done = login.submit(SMOKE, "--prefix", stack.parent / ".", "--dry-run")
    campaign = login.out / "campaign.json"
    campaign.write_text(campaign.read_text().replace(str(stack.parent), str(login.folder)))
    assert "condor_submit" in done.stdout
    assert "this node cannot see" in login.heptare("resume", login.out, "--wait", status=1).stderr


def test_the_pack_runs_the_simulation_at_another_path_with_no_network(stack, pack, bulk_folder):
    need_root("hide the installed software")
    folder = bulk_folder / "another, longer place"
    folder.mkdir()
    # Three times as fast as gzip, with which HTCondor's worker reads this same file.
    gunzip = shlex.join([sys.executable, "-m", "isal.igzip"])
    output_of("tar", "--use-compress-program", gunzip, "-xf", pack, "-C", folder)
    hide = f'mount -t tmpfs none {stack.parent} && exec "$@"'
    offline = ["unshare", "--net", "--mount", "sh", "-c", hide, "-"]
    site = Site(folder, [*offline, folder / "heptare/heptare"])
    site.env = {"PATH": "/usr/bin:/bin"}
    (library,) = folder.glob("heptare/software/pbpb-*")
    shutil.rmtree(library)  # so that the compiler is shown to work there too
    assert "pbpb (smoke)" in site.run(SMOKE).stdout
    assert len({tuple(trial["checksums"]) for trial in site.records("trial")}) == 1
    shutil.rmtree(folder)


@pytest.fixture(scope="module")
def python_image(public_folder, apptainer, python39):
    """A sandbox with a shell and Python 3.9."""
    root = public_folder / "python-root"
    shutil.copytree(python39.parent.parent, root / "usr/local", symlinks=True)
    programs = [shutil.which(name) for name in ("sh", "mkdir", "sleep")]
    needed = output_of("ldd", *programs, python39) + " ".join(
        f"{path} (" for path in Path("/lib").glob("*-linux-gnu/lib[rdpu][tl]*.so.[0-9]")
    )
    for source in {*programs, *re.findall(r"(/(?:usr/)?lib\S+) \(", needed)}:
        if os.path.exists(source):
            target = root / ("bin/" + Path(source).name if source in programs else source[1:])
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source, target)
    image = public_folder / "python-image"
    env = {**os.environ, "PATH": f"{apptainer.parent}:{os.environ['PATH']}"}
    output_of(apptainer, "build", "--sandbox", image, root, env=env, umask=0o022)
    return image


@on("htcondor")
def test_an_arm_that_htcondor_starts_runs_apart_and_is_compared_unpaired(login, python_image):
    arms = f"[arms.native]\n[arms.universe]\nruntime = 'htcondor'\nimage = '{python_image}'"
    done = login.submit(f"rounds = 2\n{shell_workload('sleep 0.2')}{arms}", "--wait")
    row = login.rows()["universe", "wall_s", 1]
    assert (row["n"], row["pairs"]) == (2, None)
    assert row["ci_low_pct"] < row["overhead_pct"] < row["ci_high_pct"]
    assert "compared unpaired" in done.stdout
    assert "Apptainer, started by HTCondor" in done.stdout


@on("htcondor")
def test_a_container_that_cannot_start_is_not_retried_for_ever(login, public_folder):
    (public_folder / "empty").mkdir()
    arms = f"[arms.native]\n[arms.broken]\nruntime = 'htcondor'\nimage = '{public_folder}/empty'"
    done = login.submit(f"rounds = 1\n{shell_workload('true')}{arms}", "--wait", status=1)
    assert "1 of 2 blocks done, 1 failed" in done.stderr
