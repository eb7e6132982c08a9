"""Docker and podman on a node like a site's, against the real ones."""

import csv
import gzip
import hashlib
import http.server
import io
import json
import os
import pwd
import subprocess
import tarfile
import threading

import pytest

from support.images import small_root
from support.services import need, need_root, output_of
from support.site import as_user, shell_workload, toml

ONCE = 'rounds = 1\ncontrol = false\npairing = "whole"\n'
# Uses up all but two of the account's keys, until its input ends.
HOARD_KEYS = """
import ctypes, itertools, os, sys
call = ctypes.CDLL(None).syscall
add_key = {"x86_64": 248, "aarch64": 217}[os.uname().machine]
most = int(open("/proc/sys/kernel/keys/maxkeys").read())
me = f"{os.getuid()}:"
def used():
    mine = [words for words in map(str.split, open("/proc/key-users")) if words[0] == me]
    return int(mine[0][3].split("/")[0]) if mine else 0
names = (b"%d" % number for number in itertools.count())
while used() < most - 2:
    assert call(add_key, b"user", next(names), b"x", 1, -2) > 0
print("full", flush=True)
sys.stdin.read()
"""


def test_more_slots_than_keyrings_run_and_are_named_as_without_them(podman, runc, site_of):
    need_root("use an account whose keys no other test needs")
    user = pwd.getpwnam("daemon")
    site, pipes = site_of(user), {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    arms = "[arms.native]\n[arms.podman]\n[arms.runc]\n"
    with subprocess.Popen(["/usr/bin/python3", "-c", HOARD_KEYS], **pipes, **as_user(user)) as keys:
        assert keys.stdout.readline() == b"full\n"
        done = site.run(f"{ONCE}slots = 3\n{shell_workload('true')}{arms}")
    assert [trial["failure"] for trial in site.records("trial")] == [None] * 3
    assert done.stdout.count("podman (without keyring)") >= 3  # the answer, and two tables
    table = csv.DictReader(site.heptare("analyze", site.out, "--format=csv").stdout.splitlines())
    named = {(row["arm"], row["without"]) for row in table}
    assert named == {("native", ""), ("podman", "keyring"), ("runc", "keyring")}


def test_podman_runs_in_a_job_that_may_not_start_setuid_programs(podman, ordinary_user, site_of):
    site = site_of(ordinary_user)
    site.program = [need("setpriv"), "--no-new-privs", *site.program]
    site.run(ONCE + shell_workload("true") + "[arms.podman]")
    assert site.records("arm")[0]["facts"]["privilege"] == "rootless, single UID"


def image_blobs(root):
    """The manifest and the blobs of an image whose files have two owners, as a distribution's."""

    def owned(member):
        member.uid = member.gid = 42 if member.name.endswith("marker") else 0
        member.mode |= 0o444
        return member

    with tarfile.open(fileobj=(layer := io.BytesIO()), mode="w") as archive:
        archive.add(root, ".", filter=owned)
    blobs = {}

    def described(kind, data):
        digest = f"sha256:{hashlib.sha256(data).hexdigest()}"
        blobs[digest] = data
        media_type = f"application/vnd.oci.image.{kind}"
        return {"mediaType": media_type, "digest": digest, "size": len(data)}

    files = {"type": "layers", "diff_ids": [described("layer.v1.tar", layer.getvalue())["digest"]]}
    machine = {"x86_64": "amd64", "aarch64": "arm64"}[os.uname().machine]
    config = {"architecture": machine, "os": "linux", "config": {}, "rootfs": files}
    manifest = {
        "schemaVersion": 2,
        "config": described("config.v1+json", json.dumps(config).encode()),
        "layers": [described("layer.v1.tar+gzip", gzip.compress(layer.getvalue(), 1))],
    }
    return json.dumps(manifest).encode(), blobs


@pytest.fixture
def registry(tmp_path):
    """The address of a stand-in for Docker Hub, on loopback, with the image library/small."""
    manifest, blobs = image_blobs(small_root(tmp_path / "root", "sh", "cat"))
    files = {f"/v2/library/small/blobs/{digest}": data for digest, data in blobs.items()}
    files |= {"/v2/": b"{}", "/v2/library/small/manifests/latest": manifest}

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200 if self.path in files else 404)
            self.send_header("Content-Type", "application/vnd.oci.image.manifest.v1+json")
            self.end_headers()
            self.wfile.write(files.get(self.path, b""))

        def log_message(self, *_):
            """It would only fill the test's output."""

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture
def fuse_mount():
    """Mounts a folder over itself through FUSE, with bindfs's options."""
    need_root("open /dev/fuse everywhere")
    mounted = []

    def mount(folder, *options, runner=()):
        output_of(*runner, need("bindfs"), *options, folder, folder)
        mounted.append(folder)

    yield mount
    for folder in mounted:
        output_of("umount", "--lazy", folder)


def test_a_single_uid_pulls_short_names_from_the_hub_with_its_home_on_a_network(
    podman, registry, fuse_mount, site_of, tmp_path
):
    user = pwd.getpwnam("nobody")
    site = site_of(user)
    site.call("mkdir", "home")
    fuse_mount(site.folder / "home")
    settings = site.write(
        "registries.conf",
        f'unqualified-search-registries = ["{registry}"]\n'
        f'[[registry]]\nprefix = "docker.io"\nlocation = "{registry}"\ninsecure = true\n',
    )
    site.env |= {"HOME": f"{site.folder}/home", "CONTAINERS_REGISTRIES_CONF": str(settings)}
    site.env["https_proxy"] = f"http://{registry}"  # so that nothing can leave this machine
    arms = '[arms.podman]\nimage = "docker://small"\n'
    arms += '[arms.named]\nruntime = "podman"\nimage = "small"\n'
    # An image that the user has made is only in the store on the network.
    archive = ["--owner=0", "--group=0", "--mode=a+rX", "-C", tmp_path / "root", "."]
    output_of("tar", "-cf", site.folder / "root.tar", *archive)
    try:
        site.call(podman, "import", "root.tar", "mine")
    finally:
        site.call(podman, "system", "migrate")  # This ends podman's pause process.
    arms += '[arms.mine]\nruntime = "podman"\nimage = "mine"\n'
    site.run(ONCE + shell_workload("cat /etc/marker", output="-") + arms)
    marker = hashlib.sha256(b"small image\n").hexdigest()
    assert [trial["checksums"] for trial in site.records("trial")] == [[marker]] * 3
    assert all("--root" in arm["command"] for arm in site.records("arm"))


def test_a_bind_that_dockers_daemon_cannot_reach_is_named(
    docker, fuse_mount, ordinary_user, site_of
):
    site = site_of(ordinary_user)
    data = site.write("home/data/table", "").parent
    # The mount's owner is the user, and it keeps all others out, root too.
    os.chown(data.parent, ordinary_user.pw_uid, ordinary_user.pw_gid)
    as_owner = [need("setpriv"), f"--ruid={ordinary_user.pw_uid}", f"--rgid={ordinary_user.pw_gid}"]
    fuse_mount(data.parent, "--no-allow-other", runner=[*as_owner, "--keep-groups"])
    site.env["DOCKER_HOST"] = os.environ["DOCKER_HOST"]
    done = site.run(ONCE + shell_workload("true", binds=[str(data)]) + "[arms.docker]", status=1)
    assert f"fix: Docker's daemon cannot reach {data}, as on NFS with root squash" in done.stderr


@pytest.mark.parametrize("engine", ["docker", "podman"])
def test_a_pilots_apptainer_starts_in_an_engine_and_what_that_took_is_named(
    request, engine, apptainer, site
):
    request.getfixturevalue(engine)
    site.env = dict(os.environ)  # which now names the daemon
    root = small_root(site.folder / "root", "sh")
    path = f"{apptainer.parent}:{os.environ['PATH']}"
    output_of(apptainer, "build", site.folder / "small.sif", root, env={**site.env, "PATH": path})
    arm = f'[arms.pilot]\nruntime = "apptainer"\nengine = {toml(engine)}\nimage = "small.sif"\n'
    arm += 'options = ["--containall"]\n'
    done = site.run(f"{ONCE}{shell_workload('true')}[arms.native]\n{arm}")
    (pilot,) = (record for record in site.records("arm") if record["arm"] == "pilot")
    assert pilot["facts"]["mount"] == "SIF mounted through FUSE"
    given_up = {remedy["without"] for remedy in pilot["remedies"]}
    assert "outer masked paths" in given_up
    assert ("outer stock seccomp" in given_up) == (engine == "docker")
    assert "pilot (without " in done.stdout


def test_a_node_with_no_network_namespaces_names_that_and_refuses_an_arm_that_needs_one(
    docker, site
):
    need_root("use the daemon from a user namespace")
    forbid = 'echo 0 >/proc/sys/user/max_net_namespaces && exec "$@"'  # in that namespace alone
    site.program = ["unshare", "--map-root-user", "sh", "-c", forbid, "-", *site.program]
    site.env = dict(os.environ)
    arms = '[arms.native]\n[arms.docker]\n[arms.own]\nruntime = "docker"\noptions = ["--net=none"]'
    done = site.run(ONCE + shell_workload("true") + arms, "--skip-unavailable")
    assert "docker (without net namespace)" in done.stdout
    (refused,) = site.records("unavailable")
    assert "it needs a network namespace, and this node allows none" in refused["cause"]


def test_kata_is_sized_as_the_other_vms_are(docker, site):
    """runc stands in for Kata, and is refused for lacking another kernel."""
    script = f'#!/bin/sh\necho "$@" >>{site.folder}/calls\n'
    script += f'[ "$1" != version ] && exec {docker} "$@"\necho 26.1.5\n'
    site.write("docker", script, 0o755)
    site.env = dict(os.environ)
    arm = '[arms.kata]\nexecutable = "./docker"\noptions = ["--runtime=runc"]\n'
    done = site.run(ONCE + shell_workload("true", memory_mb=200) + arm, status=1)
    assert "the workload lacked another kernel" in done.stderr
    assert " --cpus=1 --memory=516m " in (site.folder / "calls").read_text()
