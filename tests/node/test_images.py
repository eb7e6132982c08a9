"""Any runtime takes any kind of image."""

import hashlib
import os
from pathlib import Path

import pytest

from support.images import small_root
from support.services import output_of
from support.site import CHECKOUT, shell_workload, toml

# Apptainer cannot unpack a SIF for a root that lacks a capability, as in many CI machines.
ALL_CAPABILITIES = ["unshare", "--map-root-user"]
MARKER = hashlib.sha256(b"small image\n").hexdigest()


@pytest.fixture(scope="module")
def images(public_folder, apptainer, docker):
    """A small system of this machine's sh, sed, ls and cat, built with the shipped definitions."""
    folder = public_folder / "images"
    root = small_root(folder / "root", "sh", "sed", "ls", "cat", "mkdir")

    env = {**os.environ, "PATH": f"{apptainer.parent}:{os.environ['PATH']}"}
    output_of(apptainer, "build", folder / "small.sif", root, env=env)
    output_of("tar", "-C", root, "-cf", folder / "root.tar", ".")
    output_of(docker, "import", folder / "root.tar", "heptare-test-base")
    output_of(
        *(docker, "build", "--network=none", "--build-arg=BASE=heptare-test-base"),
        *("--tag=heptare-test", f"--file={CHECKOUT}/containers/Containerfile", root / "tmp"),
        env={**os.environ, "DOCKER_BUILDKIT": "0"},
    )
    output_of(docker, "save", "-o", folder / "saved.tar", "heptare-test")
    yield folder
    output_of(docker, "rmi", "heptare-test", "heptare-test-base")


def arm(name, runtime, image, options=()):
    lines = [f"[arms.{name}]", f"runtime = {toml(runtime)}", f"image = {toml(str(image))}"]
    return "\n".join([*lines, f"options = {toml(list(options))}", ""])


def run_all(site, arms):
    workload = shell_workload("cat /etc/marker", output="-")
    site.run(f"rounds = 1\ncontrol = false\n{workload}" + "".join(arms))
    assert [trial["checksums"] for trial in site.records("trial")] == [[MARKER]] * len(arms)
    return {record["arm"]: record["facts"] for record in site.records("arm")}


@pytest.mark.parametrize("runtime", ["apptainer", "docker", "podman"], indirect=True)
def test_a_folder_a_sif_and_an_archive_all_run(runtime, images, site):
    names = ["root", "small.sif", "saved.tar"]
    run_all(site, [arm(Path(name).stem, runtime, images / name) for name in names])


def test_sandboxes_take_a_folder_and_an_archive(bubblewrap, runc, nspawn, lxc, images, site):
    arms = [arm(name, name, images / "root") for name in ("runc", "nspawn", "lxc")]
    run_all(site, [*arms, arm("bubblewrap", "bubblewrap", images / "saved.tar")])


def test_an_oci_archive_and_an_oci_folder_run(podman, images, site):
    store = ["--root", site.folder / "store", "--storage-driver=vfs", "--runroot", images / "run"]
    output_of(podman, *store, "import", images / "root.tar", "small")
    for form in ("oci-archive", "oci-dir"):
        output_of(podman, *store, "save", "--format", form, "-o", site.folder / form, "small")
    run_all(site, [arm("a", "podman", "oci-archive"), arm("b", "apptainer", "oci-dir")])


def test_an_image_in_dockers_store_runs_and_stays(docker, images, site):
    run_all(site, [arm("named", "docker", "heptare-test")])
    assert output_of(docker, "images", "-q", "heptare-test")


def test_the_way_that_a_sif_is_mounted_is_recorded(images, site):
    sif = images / "small.sif"
    site.program = [*ALL_CAPABILITIES, *site.program]
    facts = run_all(
        site, [arm("usual", "apptainer", sif), arm("b", "apptainer", sif, ["--unsquash"])]
    )
    assert facts["b"]["mount"] == "SIF unpacked at each start"
    assert "unknown" not in facts["usual"]["mount"]


def test_the_simulation_runs_in_an_image_built_from_the_definition(stack, apptainer, images, site):
    output_of(
        *(*ALL_CAPABILITIES, apptainer, "build", "--build-arg=bootstrap=localimage"),
        *(f"--build-arg=base={images}/small.sif", site.folder / "built.sif"),
        CHECKOUT / "containers/el9.def",
        env={**os.environ, "PATH": f"{apptainer.parent}:{os.environ['PATH']}"},
    )
    plan = 'rounds = 1\ncontrol = false\n[workload]\nsize = "smoke"\nbinds = BINDS\n'
    glibc = [path for path in ("/lib/x86_64-linux-gnu", "/usr/lib64") if os.path.isdir(path)][:1]
    site.run(plan.replace("BINDS", toml(glibc)) + arm("built", "apptainer", "built.sif"))
    assert site.records("trial")[0]["failure"] is None


def test_a_file_that_is_no_image_is_refused(apptainer, site):
    site.write("notes.sif", "not an image")
    done = site.run(shell_workload("true") + arm("a", "apptainer", "notes.sif"), status=1)
    assert "is not a SIF file or an OCI image" in done.stderr
