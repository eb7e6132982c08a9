import pytest

from heptare.core.spec import Campaign, Cvmfs
from heptare.node.system.cvmfs import Repositories
from support import cvmfs
from support.services import need
from support.site import shell_workload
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


def test_aliroot_runs_in_a_copy_of_its_benchmark_with_alienvs_environment(apptainer, site):
    mount = cvmfs.repository(site, "alice.cern.ch")
    site.write(mount / BENCHMARK / "sim.C", "")
    site.write(mount / BENCHMARK / "OCDB/GRP", "")
    answer = '[ "$*" = "printenv VO_ALICE@AliRoot::v5-05-Rev-16" ] && '
    answer += f'echo "export PATH={mount}/bin:$PATH;"'
    site.write(mount / "bin/alienv", f"#!/bin/sh\n{answer}\n", 0o755)
    checks = '[ "$*" = "-l -b -q sim.C" ] && [ -f sim.C ] && echo > "$ALICE_ROOT_OCDB/GRP"'
    site.write(mount / "bin/aliroot", f"#!/bin/sh\n{checks} && echo hits > galice.root\n", 0o755)
    site.run(
        'rounds = 1\n[workload]\nname = "aliroot"\n[arms.native]\n[arms.apptainer]\n'
        + cvmfs.table()
    )
    assert [list(trial["cvmfs"]) for trial in site.records("trial")] == [["alice.cern.ch"]] * 3
    assert (mount / BENCHMARK / "OCDB/GRP").read_text() == ""
