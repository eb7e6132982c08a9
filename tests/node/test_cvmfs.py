import subprocess

import pytest

from heptare.core.spec import Campaign, Cvmfs
from heptare.node.system.cvmfs import Repositories
from heptare.node.system.cvmfs_private import settings
from support import cvmfs
from support.services import need
from support.site import CHECKOUT, shell_workload
from support.tables import analyzed, texts

NAMED = 'repositories = ["test.example.org"]'
ARMS = "[arms.native]\n[arms.apptainer]\n[arms.docker]\n[arms.podman]\n"
BENCHMARK = "x86_64-2.6-gnu-4.1.2/Packages/AliRoot/v5-05-Rev-16/test/PbPbbench"


@pytest.mark.parametrize(
    ("before", "after", "downloads"),
    [
        ("cold", "first-read", 201),
        ("first-read", "second-read", 0),
        ("first-read", "after-wipecache", None),
    ],
)
def test_the_change_of_the_real_clients_counter_tells_cold_from_warm(
    site, before, after, downloads
):
    mount = cvmfs.repository(site)
    wanted = Cvmfs([mount.name], mount_dir=str(mount.parent))
    repositories = Repositories(
        Campaign("", 0, [], [], "", None, [], 1, 2, cvmfs=wanted), site.folder
    )
    cvmfs.set_attributes(mount, f"xattr-{before}")
    with repositories.during_trial() as usage:
        cvmfs.set_attributes(mount, f"xattr-{after}")
    assert usage == {mount.name: {"revision": 1, "downloads": downloads}}


@pytest.mark.parametrize(("cache", "seen"), [("warm", "node"), ("cold", "private")])
def test_every_runtime_sees_the_repository_from_the_cache_that_was_asked_for(
    apptainer, docker, podman, site, cache, seen
):
    need("setfattr")
    mount = cvmfs.repository(site)
    cvmfs.client(site, "showconfig-s")
    workload = shell_workload(f"grep -x {seen} {mount}/which")
    site.run(f"rounds = 1\n{workload}{ARMS}{cvmfs.table(NAMED, f'cache = {cache!r}')}")
    assert [t["cvmfs"] for t in site.records("trial")] == [
        {mount.name: {"revision": 1, "downloads": 0}}
    ] * 5
    assert (mount / "which").read_text() == "node\n"
    assert ("they were not cold" in texts(analyzed(site.out).notes).get("cvmfs-cache", "")) == (
        cache == "cold"
    )
    if cache == "cold":
        config = (site.folder / "private.conf").read_text()
        assert "CVMFS_SERVER_URL=http://127.0.0.1:8000/cvmfs/test.example.org\n" in config
        assert "/var/lib/cvmfs" not in config


def test_an_ordinary_users_native_arm_gets_the_cold_cache_too(ordinary_user, site_of):
    site = site_of(ordinary_user)
    mount = cvmfs.repository(site)
    cvmfs.client(site, "showconfig-s")
    workload = shell_workload(
        f"grep -x private {mount}/which && [ $(id -u) = {ordinary_user.pw_uid} ]"
    )
    site.run(f"rounds = 1\n{workload}[arms.native]\n" + cvmfs.table(NAMED, 'cache = "cold"'))
    assert [trial["failure"] for trial in site.records("trial")] == [None, None]


def test_a_new_revision_and_downloads_in_a_warm_campaign_are_reported(site):
    mount = cvmfs.repository(site)
    count = f"echo >> {site.folder}/n; n=$(wc -l < {site.folder}/n)"
    script = f"{count}; for a in revision ndownload; do setfattr -n user.$a -v $n {mount}; done"
    need("setfattr")
    notes = site.run(
        f"rounds = 2\ncontrol = false\n{shell_workload(script)}[arms.native]\n{cvmfs.table(NAMED)}"
    ).stdout
    assert "test.example.org changed during the campaign, from revision 2 to 3" in notes
    assert "CVMFS downloaded during 2 trials of native" in notes


def test_an_empty_mount_point_is_not_taken_for_a_repository(site):
    (site.folder / "cvmfs/test.example.org").mkdir(parents=True)
    done = site.run(f"{shell_workload('true')}[arms.native]\n{cvmfs.table(NAMED)}", status=1)
    assert "is not mounted on this node: it is an empty folder" in done.stderr


def test_a_cold_cache_keeps_the_sites_lists_and_variables_but_not_its_cache(site, monkeypatch):
    kept = {
        "CVMFS_SERVER_URL": "'http://127.0.0.1:1/cvmfs/a.b;http://127.0.0.1:2/cvmfs/a.b'",
        "CVMFS_HTTP_PROXY": "'http://127.0.0.1:3|http://127.0.0.1:4;DIRECT'",
        "CVMFS_NFILES": "131072",
        "CVMFS_CACHE_REFCOUNT": "yes",
        "CVMFS_STREAMING_CACHE": "no",
        "CMS_LOCAL_SITE": "T2_Test",
    }
    own = ["CVMFS_ALIEN_CACHE", "CVMFS_CACHE_DIR", "CVMFS_CACHE_ram_TYPE", "CVMFS_WORKSPACE"]
    shown = {**kept, **dict.fromkeys(own, "/var/lib/cvmfs")}
    lines = [f"{key}={value}    # from /etc/cvmfs/default.local" for key, value in shown.items()]
    program = site.write("bin/cvmfs2", "\n".join(["#!/bin/sh\ncat <<EOF", *lines, "EOF\n"]), 0o755)
    monkeypatch.setenv("PATH", str(program.parent))
    assert settings("a.b") == {key: value.strip("'") for key, value in kept.items()}


def aliroot(site, last_step="true"):
    """It reads and writes where AliSimulation does for this sim.C, and exits 0 as ROOT does."""
    mount = cvmfs.repository(site, "alice.cern.ch")
    package = (mount / BENCHMARK).parent.parent
    site.write(mount / BENCHMARK / "sim.C", "")
    site.write(package / "OCDB/GRP", "")
    answer = '[ "$*" = "printenv VO_ALICE@AliRoot::v5-05-Rev-16" ] && '
    answer += f'echo "export ALICE_ROOT={package} PATH={mount}/bin:$PATH;"'
    site.write(mount / "bin/alienv", f"#!/bin/sh\n{answer}\n", 0o755)
    steps = [
        '[ "$*" = "-l -b -q sim.C" ] && [ -f sim.C ] && echo > galice.root',
        'cat "$ALICE_ROOT/OCDB/GRP"',
        "for name in ITS TPC TRD TOF; do echo > $name.Digits.root; done",
        "mkdir $ALIMDC_RAWDB1 $ALIMDC_RAWDB2 $ALIMDC_TAGDB",
        "head -c 200000 /dev/zero > $ALIMDC_RAWDB1/run.root",
        "mv $ALIMDC_RAWDB1/*.root raw.root",
        last_step,
    ]
    site.write(mount / "bin/aliroot", f"#!/bin/sh\n{' && '.join(steps)}\nexit 0\n", 0o755)
    return mount


def test_aliroot_runs_in_a_copy_of_its_benchmark_with_alienvs_environment(apptainer, site):
    mount = aliroot(site)
    arms = "[arms.native]\n[arms.apptainer]\n"
    site.run(f'rounds = 1\nslots = [2]\n[workload]\nname = "aliroot"\n{arms}{cvmfs.table()}')
    trials = site.records("trial")
    assert [(t["failure"], list(t["cvmfs"])) for t in trials] == [(None, ["alice.cern.ch"])] * 3
    assert [path.name for path in (mount / BENCHMARK).iterdir()] == ["sim.C"]


@pytest.mark.parametrize(
    ("fault", "missing"),
    [
        ("rm TPC.Digits.root", "TPC.Digits.root"),
        ("rm raw.root", "raw.root"),
        ("echo header > raw.root", "event to raw.root"),
    ],
)
def test_an_aliroot_that_gave_up_a_step_has_failed_though_it_exits_0(site, fault, missing):
    mount = aliroot(site, fault)
    script = CHECKOUT / "jobs/workloads/aliroot/run.sh"
    argv = ["sh", script, mount / "bin/alienv", "VO_ALICE@AliRoot::v5-05-Rev-16"]
    done = subprocess.run(argv, cwd=mount / BENCHMARK, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr) == (1, f"error: aliroot wrote no {missing}\n")
