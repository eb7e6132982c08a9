"""Campaigns on the real CVMFS client."""

import os
import re
import signal
from pathlib import Path

import pytest

from support.cvmfs_node import IMAGE, NAME
from support.services import need, output_of, succeeds
from support.site import CHECKOUT, as_user, processes_with, shell_workload, toml, wait_until
from support.tables import analyzed, saved, texts

ONCE = "rounds = 1\ncontrol = false\n"
CACHES = ["warm", "cold"]
SANDBOXES = ["bubblewrap", "runc", "crun", "nspawn", "lxc", "lxd", "gvisor"]
ARMS = ["apptainer", "podman", "docker", *SANDBOXES, "apptainer in podman", "apptainer in docker"]
IMPORTING = ("podman", "docker")  # They copy an image into their store before the timing.


def reading(node, script="true"):
    return shell_workload(f"grep -x payload {node.mount}/data/file && {script}")


def arm(request, name, label, **keys):
    runtime, _, engine = name.partition(" in ")
    program = request.getfixturevalue(runtime)
    if engine:
        request.getfixturevalue(engine)
        keys["engine"] = engine
    if runtime == "gvisor":
        keys["executable"] = program
    lines = [f"{key} = {toml(value)}\n" for key, value in {"runtime": runtime, **keys}.items()]
    return f"[arms.{label}]\n{''.join(lines)}"


def downloads(site):
    return {trial["arm"]: trial["cvmfs"][NAME]["downloads"] for trial in site.records("trial")}


def mounts_in(folder):
    return [line for line in Path("/proc/mounts").read_text().splitlines() if str(folder) in line]


@pytest.mark.parametrize("cache", CACHES)
@pytest.mark.parametrize("name", ARMS)
def test_a_runtime_reads_files_and_an_image_from_the_cache_that_was_asked_for(
    request, node, site, name, cache
):
    arms = arm(request, name, "host") + arm(request, name, "image", image=f"{node.mount}/{IMAGE}")
    # The site is older than the daemons' fixtures, and so has not got their addresses yet.
    site.env = {**os.environ, "TMPDIR": str(node.folder)}
    site.run(f"{ONCE}{reading(node)}[arms.native]\n{arms}{node.table(site, cache)}")
    counts = downloads(site)
    if cache == "warm":
        assert counts == {"native": 0, "host": 0, "image": 0}
    else:
        assert (counts["native"], counts["host"]) == (1, 1)
        assert (counts["image"] == 1) if name in IMPORTING else (counts["image"] > 3)
    assert "cvmfs-cache" not in texts(analyzed(site.out).notes)


@pytest.mark.parametrize("cache", CACHES)
def test_an_ordinary_user_gets_the_cache_that_was_asked_for(
    request, node, ordinary_user, site_of, cache
):
    if cache == "cold" and not succeeds("test", "-w", "/dev/fuse", **as_user(ordinary_user)):
        pytest.skip(f"{ordinary_user.pw_name} may not use /dev/fuse")
    site, names = site_of(ordinary_user), ["apptainer", "podman", "bubblewrap"]
    arms = "".join(arm(request, name, name) for name in names)
    site.run(f"{ONCE}{reading(node)}[arms.native]\n{arms}{node.table(site, cache)}")
    assert downloads(site) == dict.fromkeys(["native", *names], 1 if cache == "cold" else 0)


def test_a_cold_cache_takes_the_sites_route_and_leaves_the_nodes_cache_alone(node, site):
    def cached():
        return {path: path.stat().st_size for path in node.cache.rglob("*")}

    before = cached()
    for proxy in node.proxies:
        proxy.asked.clear()
    site.run(f"{ONCE}slots = [2]\n{reading(node)}[arms.native]\n{node.table(site, 'cold')}")
    asked = [url for proxy in node.proxies for url in proxy.asked]
    assert asked
    assert all(url.startswith(f"{node.servers[0].url}/cvmfs/{NAME}/") for url in asked)
    assert [server.asked for server in node.servers] == [[], []]
    assert cached() == before


def test_a_cold_cache_has_the_sites_links_external_data_and_limit_on_open_files(node, site):
    checks = [
        f"grep 'our site' {node.mount}/SITECONF/local/name",
        f"grep 'far away' {node.mount}/data/large.external",
        f"[ $({need('attr')} -qg maxfd {node.mount}) = {node.attribute('maxfd')} ]",
    ]
    site.run(f"{ONCE}{reading(node, ' && '.join(checks))}[arms.native]\n{node.table(site, 'cold')}")
    assert downloads(site) == {"native": 2}  # External data has a counter of its own.


def test_a_cache_that_the_site_shares_between_nodes_does_not_warm_a_cold_trial(new_node, site):
    node = new_node()
    shared = f"CVMFS_ALIEN_CACHE={node.folder}/alien\nCVMFS_QUOTA_LIMIT=-1\nCVMFS_SHARED_CACHE=no\n"
    node.config.write_text(node.config.read_text() + shared)
    node.start()
    assert (node.mount / "data/file").read_text() == "payload\n"
    site.run(f"{ONCE}{reading(node)}[arms.native]\n{node.table(site, 'cold')}")
    assert downloads(site) == {"native": 1}


def test_a_cold_cache_works_in_an_odd_scratch_folder_and_no_client_outlives_its_trial(node, site):
    scratch = site.folder / "long,  'odd': $scratch"
    scratch.mkdir()
    site.env["TMPDIR"] = str(scratch)
    # The worker adopts each client, which has a watchdog too.
    worker = f"$(pgrep -f '{site.out}/worker[.]pyz')"
    count = f"pgrep -c -x cvmfs2 -P {worker} >> {site.folder}/clients"
    site.run(f"rounds = 2\n{reading(node, count)}[arms.native]\n{node.table(site, 'cold')}")
    assert len(set((site.folder / "clients").read_text().split())) == 1
    assert not list(scratch.iterdir())


@pytest.mark.parametrize("victim", ["command", "worker"])
def test_a_cold_campaign_that_is_cut_short_leaves_no_mount_and_no_client(node, site, victim):
    scratch = site.folder / "scratch"
    scratch.mkdir()
    site.env["TMPDIR"] = str(scratch)
    workload = reading(node, f"touch {site.folder}/started && sleep 600")
    plan = site.write("plan.toml", f"{ONCE}{workload}[arms.native]\n{node.table(site, 'cold')}")
    cli = site.start("run", plan, "--out", site.out)
    wait_until((site.folder / "started").exists)
    assert mounts_in(scratch)
    if victim == "worker":
        (worker,) = processes_with(f"{site.out}/worker.pyz")
        os.kill(worker, signal.SIGKILL)
    else:
        cli.terminate()
    cli.communicate(timeout=120)
    wait_until(lambda: not processes_with(str(scratch)))
    assert not mounts_in(scratch)
    assert not list(scratch.iterdir())


def test_a_cold_mount_that_fails_gives_the_clients_reason(node, site):
    (node.folder / f"web/cvmfs/{NAME}/.cvmfspublished").unlink()
    plan = f"{ONCE}{reading(node)}[arms.native]\n{node.table(site, 'cold')}"
    said = site.run(plan, status=1).stderr
    assert re.search(rf"cannot mount {NAME} privately: .*catalog", said)
    assert "cvmfs_config chksetup" in said


def test_the_doctor_tells_whether_a_user_can_have_a_cold_cache(node, ordinary_user, site_of):
    site = site_of(ordinary_user)
    plan = site.write("plan.toml", f"{reading(node)}[arms.native]\n{node.table(site, 'cold')}")
    for question in ("sinfo", "condor_status"):  # This machine's schedulers are not to be asked.
        (node.cvmfs2.parent / question).symlink_to("/bin/true")
    site.env |= {"SLURM_CONF": os.devnull, "DOCKER_HOST": f"unix://{site.folder}/no-daemon"}
    allowed = succeeds("test", "-w", "/dev/fuse", **as_user(ordinary_user))
    said = site.heptare("doctor", plan, status=0 if allowed else 1).stdout
    assert "mounted, at revision 1" in said
    assert ("/dev/fuse" in said) != allowed


def test_a_new_revision_and_its_downloads_are_reported(node, site):
    talk = [need("cvmfs_talk"), "-p", f"{node.cache}/cvmfs_io.{NAME}"]
    ready, go = site.folder / "ready", site.folder / "go"
    # The warm-up and the first trial pass. The second waits for the new revision.
    wait = f"echo >> {ready}; [ $(wc -l < {ready}) != 3 ] || until [ -e {go} ]; do sleep 0.1; done"
    workload = shell_workload(f"{wait}; cat {node.mount}/data/*")
    head = 'rounds = 2\ncontrol = false\npairing = "whole"\n'
    plan = site.write("plan.toml", f"{head}{workload}[arms.native]\n{node.table(site, 'warm')}")
    cli = site.start("run", plan, "--out", site.out)
    wait_until(lambda: ready.exists() and len(ready.read_text()) == 3)
    saved(node.tree, "new\n", "data/new")
    node.publisher.publish(node.tree)
    output_of(*talk, "remount", "sync")
    go.touch()
    said = " ".join(cli.communicate(timeout=120)[0].split())
    assert f"{NAME} changed during the campaign, from revision 1 to 2" in said
    assert "CVMFS downloaded during 1 trial of native" in said


@pytest.mark.parametrize(
    ("name", "key", "value"),
    [
        ("alice.cern.ch", "CVMFS_NFILES", "524288"),
        ("unpacked.cern.ch", "CVMFS_HIDE_MAGIC_XATTRS", "yes"),
    ],
)
def test_the_client_takes_the_shipped_configuration(new_node, site, name, key, value):
    node, shipped = new_node(name), CHECKOUT / "cvmfs"
    files = [shipped / "default.local", node.config, shipped / f"config.d/{name}.local"]
    node.config.write_text("".join(file.read_text() for file in files))
    assert f"\n{key}={value} " in output_of(node.cvmfs2, "-o", "parse", name, "/")
    node.start()
    assert (os.listxattr(node.mount) == []) == (name == "unpacked.cern.ch")
    site.run(f"{ONCE}{reading(node)}[arms.native]\n{node.table(site, 'cold')}")
    assert site.records("trial")[0]["cvmfs"] == {name: {"revision": 1, "downloads": 1}}


@pytest.mark.usefixtures("apptainer", "podman")
def test_the_documented_hepscore_plan_runs_a_script_that_only_the_image_has(new_node, site):
    section = (CHECKOUT / "docs/workloads.md").read_text().partition("\n## hepscore\n")[2]
    plan = re.search(r"```toml\n(.*?)```", section, re.DOTALL)[1]
    node = new_node("unpacked.cern.ch")
    image = node.tree / re.search(r'"/cvmfs/unpacked.cern.ch/(.*)"', plan)[1]
    image.parent.mkdir(parents=True)
    image.symlink_to(node.mount / IMAGE)
    # As the real ones do, it leaves the working folder before it writes to the one it was given.
    summary = '{"report": {"wl-scores": {"gen-sim-reco": 30.8}, "log": "ok"}}'
    script = f"#!/bin/sh\ncd / && [ $1 = --resultsdir ] && echo '{summary}' > $2/a_summary.json\n"
    saved(node.tree / ".flat/small", script, re.search(r"/(bmk/\S+)", plan)[1]).chmod(0o755)
    node.start()
    plan = plan.replace('"/cvmfs/', f'"{node.mount.parent}/').replace('"full"', "1")
    site.run(f"{ONCE}{plan}{node.table(site, 'warm')}")
    scores = {trial["arm"]: trial["metrics"]["score"]["values"] for trial in site.records("trial")}
    assert scores == {"apptainer": [pytest.approx(2)], "podman": [pytest.approx(2)]}
