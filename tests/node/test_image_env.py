"""An image's PATH and ENV reach the workload, whichever runtime gets whichever kind of image."""

import hashlib
import json
import os
import shutil

import pytest

from heptare.node.runtimes import tree
from heptare.node.system import image_config
from heptare.node.trial.environment import ImageEnv
from support.images import small_root
from support.services import output_of
from support.site import toml

SECRET = "hunter2-of-the-image"
RECO = """#!/bin/sh
[ -z "$FAIL" ] || { echo "error: the login $DB_PASSWORD was refused" >&2; exit 3; }
echo "$RELEASE|$LANG|${LC_ALL-unset}|$OMP_NUM_THREADS|${LEAK-unset}"
[ "$HOME" = "$PWD" ] && echo "in its own folder"
cat /home/physicist/table /var/lib/reco/table /srv/table /table
"""
PRINTED = "v1 of 'reco'|C.UTF-8|unset|1|unset\nin its own folder\n" + "calibration\n" * 4
VARIABLES = f"""RELEASE="v1 of 'reco'" LANG=C.UTF-8 OMP_NUM_THREADS=64 DB_PASSWORD={SECRET}"""
DEFINITION = f"""Bootstrap: localimage
From: root
%environment
    source /opt/reco/setup.sh
    export {VARIABLES} RECO_CACHE="$HOME/cache"
"""
CONTAINERFILE = f"""FROM scratch
COPY root /
ENV PATH=/opt/reco/bin:/bin HOME=/nowhere {VARIABLES}
WORKDIR /srv
ENTRYPOINT ["/bin/no-such-entrypoint"]
"""
ONCE = 'rounds = 1\ncontrol = false\npairing = "whole"\n'
WORKLOAD = '[workload]\ncommand = ["reco"]\noutput = "-"\n'


@pytest.fixture(scope="module")
def images(public_folder, apptainer, docker, podman):
    """reco.sif, the archive reco.tar, the OCI layout reco-oci, and heptare-reco in Docker."""
    folder = public_folder / "reco"
    root = small_root(folder / "root", "sh", "cat")
    files = dict.fromkeys(
        ["home/physicist/table", "var/lib/reco/table", "srv/table", "table"], "calibration\n"
    )
    files |= {"opt/reco/bin/reco": RECO, "opt/reco/setup.sh": 'export PATH="/opt/reco/bin:$PATH"\n'}
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
        (root / name).chmod(0o755)
    (folder / "reco.def").write_text(DEFINITION)
    (folder / "Dockerfile").write_text(CONTAINERFILE)
    env = {**os.environ, "PATH": f"{apptainer.parent}:{os.environ['PATH']}", "DOCKER_BUILDKIT": "0"}
    output_of(docker, "build", "--network=none", "--tag=heptare-reco", folder, env=env)
    output_of(docker, "save", "-o", folder / "reco.tar", "heptare-reco")
    store = ["--root", folder / "store", "--storage-driver=vfs", "--runroot", folder / "run"]
    output_of(podman, *store, "load", "-i", folder / "reco.tar")
    output_of(podman, *store, "save", "--format=oci-dir", "-o", folder / "reco-oci", "heptare-reco")
    build = ["unshare", "--map-root-user", apptainer, "build", "reco.sif", "reco.def"]
    output_of(*build, env=env, cwd=folder)
    yield folder
    output_of(docker, "rmi", "heptare-reco", env=env)


def arm(name, runtime, image, **keys):
    keys = {"runtime": runtime, "image": str(image), **keys}
    return f"[arms.{toml(name)}]\n" + "".join(f"{k} = {toml(v)}\n" for k, v in keys.items())


def printed_by_arm(site):
    return {trial["arm"]: trial["checksums"] for trial in site.records("trial")}


def digest(text):
    return [hashlib.sha256(text.encode()).hexdigest()]


@pytest.mark.parametrize(
    ("image", "runtimes"),
    [
        ("reco.sif", ["apptainer", "docker", "podman", "bubblewrap", "lxc"]),
        ("reco-oci", ["apptainer", "podman", "runc"]),
        ("reco.tar", ["docker", "nspawn"]),
    ],
)
def test_a_program_is_found_through_the_images_own_path_with_no_env_in_the_plan(
    request, images, site, image, runtimes
):
    for runtime in runtimes:
        request.getfixturevalue(runtime)
    site.env |= {"LEAK": "1", "APPTAINERENV_LEAK": "1", "RELEASE": "the admin's"}
    arms = "".join(arm(runtime, runtime, images / image) for runtime in runtimes)
    done = site.run(ONCE + WORKLOAD + arms)
    assert printed_by_arm(site) == dict.fromkeys(runtimes, digest(PRINTED))
    assert f"({runtimes[0]} on {image}), not the bare node" in " ".join(done.stdout.split())


def test_the_plan_overrides_an_image_and_the_images_secrets_stay_out_of_the_campaign(
    bubblewrap, images, site
):
    sif, of_slot = images / "reco.sif", '[ "$RECO_CACHE" = "$HOME/cache" ] && reco'
    arms = [
        arm("named", "docker", "heptare-reco"),
        arm("by-env", "bubblewrap", sif, command=["sh", "-c", of_slot]) + 'env.RELEASE = "v2"\n',
        arm("by-option", "bubblewrap", sif, options=["--setenv", "RELEASE", "v2"]),
        arm("failing", "bubblewrap", sif) + 'env.FAIL = "1"\n',
    ]
    done = site.run(ONCE + WORKLOAD + "".join(arms), "--skip-unavailable")
    changed = digest(PRINTED.replace("v1 of 'reco'", "v2"))
    assert printed_by_arm(site) == {
        "named": digest(PRINTED),
        "by-env": changed,
        "by-option": changed,
    }
    assert "the login *** was refused" in site.records("unavailable")[0]["cause"]
    stored = [path.read_bytes() for path in site.out.rglob("*") if path.is_file()]
    assert not [text for text in [*stored, done.stderr.encode()] if SECRET.encode() in text]


def test_an_image_with_no_shell_still_has_the_env_that_apptainer_converted(
    apptainer, images, tmp_path
):
    build = ["unshare", "--map-root-user", apptainer, "build", "--sandbox", tmp_path / "root"]
    env = {**os.environ, "APPTAINER_CACHEDIR": str(tmp_path / "cache")}
    output_of(*build, f"oci:{images}/reco-oci", env=env)
    found = image_config.variables_of_converted(tmp_path / "root")
    assert found == image_config.variables_of_oci(str(images / "reco-oci"), "oci")
    assert found["RELEASE"] == "v1 of 'reco'"


def test_an_index_for_several_machines_gives_the_env_of_this_one(images, tmp_path):
    layout = shutil.copytree(images / "reco-oci", tmp_path / "layout")
    index = json.loads((layout / "index.json").read_text())
    index["manifests"].insert(0, {"digest": "sha256:0", "platform": {"architecture": "s390x"}})
    (layout / "blobs/sha256/1").write_text(json.dumps(index))
    (layout / "index.json").write_text(json.dumps({"manifests": [{"digest": "sha256:1"}]}))
    assert image_config.variables_of_oci(str(layout), "oci")["PATH"] == "/opt/reco/bin:/bin"


def test_with_no_image_a_workload_has_the_systems_path_and_the_c_locale(tmp_path):
    path = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
    assert ImageEnv().over_defaults(tmp_path) == {"PATH": path, "LC_ALL": "C"}


def test_a_bind_finds_a_place_beside_the_images_own_software(site):
    site.write("image/cvmfs/belle.cern.ch/setup", "")
    root = tree.whole_root_from(str(site.folder / "image"), ["/cvmfs/unpacked.cern.ch"])
    assert "cvmfs" in root.folders
    assert [inside for _, inside in root.binds if "cvmfs" in inside] == ["/cvmfs/belle.cern.ch"]
