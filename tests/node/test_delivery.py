"""A small tree reaches the workload by each method, and by no other than the arm asks for."""

import os
import re
import shutil
import stat

import pytest

from heptare.node.delivery.verifying import COPIED, SERVED
from heptare.node.trial.page_cache import PARTLY
from support.images import small_root
from support.services import need, need_root, output_of
from support.site import Site, shell_workload, toml

ONCE = "rounds = 1\ncontrol = false\n"
FILE_BYTES = 200_000
# By arm: its runtime, its delivery, what the report calls that, and one of the mounts.
METHODS = {
    "bound": ("apptainer", "bound", "bound folder", ""),
    "sandbox": ("apptainer", "sandbox", "sandbox folder", ""),
    "kernel": ("apptainer", "sif-kernel", "SIF through the kernel", "squashfs"),
    "fuse": ("apptainer", "sif-fuse", "SIF through FUSE", "squashfuse"),
    "unpacked": ("apptainer", "sif-unpacked", "SIF unpacked at each start", ""),
    "layer": ("apptainer", "overlay", "overlay through the kernel", "overlay on squashfs"),
    "overlay": ("podman", "overlay", "podman's overlay", "overlay"),
    "fuse-overlay": ("podman", "fuse-overlayfs", "podman's fuse-overlayfs", "fuse-overlayfs"),
    "vfs": ("podman", "vfs", "podman's vfs", ""),
    "docker": ("docker", "image", "image layer", ""),
}


def arm(name, runtime, delivery, **keys):
    keys = {"runtime": runtime, "delivery": delivery, **keys}
    return f"[arms.{name}]\n" + "".join(f"{key} = {toml(value)}\n" for key, value in keys.items())


def stack_in(folder):
    tree = folder / "stack"
    (tree / "data").mkdir(parents=True)
    for number in range(4):
        (tree / f"data/{number}").write_bytes(os.urandom(FILE_BYTES))
    (tree / "first").symlink_to("data/0")
    return tree


def own_cache(site):
    return f"[software]\ncache = {toml(str(site.folder / 'cache'))}\n"


def by_arm(site, kind):
    return {record["arm"]: record for record in site.records(kind)}


@pytest.fixture(scope="module")
def every_method(apptainer, podman, docker, tmp_path_factory):
    need_root("have the kernel mount a SIF")
    site = Site(tmp_path_factory.mktemp("delivery"))
    tree = stack_in(site.folder)
    small_root(site.folder / "root", "sh", "cksum", "grep")
    shutil.copytree(tree, site.folder / "copies/stack", symlinks=True)
    # The workload looks for a bind by itself, apart from heptare's evidence.
    script = f'grep -c " {tree} " /proc/self/mountinfo | grep -qx "${{BINDS:-0}}"'
    script += f" && cksum {tree}/first {tree}/data/*"
    plan = f'{ONCE}pairing = "turns"\n{own_cache(site)}'
    plan += shell_workload(script, binds=[str(tree)], output="-") + "[arms.native]\n"
    for name, (runtime, delivery, *_) in METHODS.items():
        plan += arm(name, runtime, delivery) + 'env.BINDS = "1"\n' * (name == "bound")
    plan += arm("own-root", "apptainer", "sif", image="root")
    plan += arm("fell-back", "apptainer", "sif-kernel", options=["--userns"])
    plan += arm("covered", "apptainer", "sif-fuse", options=["--bind", str(tree)])
    plan += arm("no-cvmfs", "apptainer", "cvmfs", software_from="copies")
    plan += arm("unpublished", "apptainer", "cvmfs", software_from="cvmfs/absent.example.org/x")
    shutil.copytree(tree, site.folder / "stale/stack", symlinks=True)
    (site.folder / "stale/stack/data/2").write_bytes(bytes(FILE_BYTES))
    plan += arm("stale", "apptainer", "bound", software_from="stale")
    site.run(plan + '[cvmfs]\nmount_dir = "cvmfs"\n', "--skip-unavailable")
    return site


def test_each_method_gives_the_same_files_and_is_named_from_its_mounts(every_method):
    arms, trials = by_arm(every_method, "arm"), by_arm(every_method, "trial")
    assert set(trials) == {"native", *METHODS, "own-root"}, by_arm(every_method, "unavailable")
    for name, (_, _, shown, mount) in METHODS.items():
        assert arms[name]["facts"]["delivery"] == shown
        assert mount in arms[name]["facts"]["layers"]
    assert arms["own-root"]["facts"]["delivery"] == "SIF through the kernel"
    assert {trial["failure"] for trial in trials.values()} == {None}
    assert len({trial["checksums"][0] for trial in trials.values()}) == 1


def test_an_arm_that_gets_another_method_than_it_asks_for_is_not_timed(every_method):
    refused = by_arm(every_method, "unavailable")
    assert "stale/stack/data/2 has other contents" in str(refused.pop("stale"))
    assert "from squashfuse" in refused["fell-back"]["cause"]
    assert "apptainer-suid" in refused["fell-back"]["fix"]
    assert "from a bind of the node's folder" in refused["covered"]["cause"]
    assert "from a bind of the node's folder" in refused["no-cvmfs"]["cause"]
    assert "absent.example.org/x/stack does not exist" in refused["unpublished"]["cause"]


def test_arms_whose_reads_or_copies_go_on_while_they_are_stopped_get_whole_trials(every_method):
    trials = by_arm(every_method, "trial")
    reasons = {name: trials[name].get("pairing_reason") for name in METHODS}
    assert {name for name in METHODS if reasons[name] == SERVED} == {"fuse", "fuse-overlay"}
    assert {name for name in METHODS if reasons[name] == COPIED} >= {"unpacked", "vfs"}
    assert trials["sandbox"]["pairing"] == trials["kernel"]["pairing"] == "turns"


def test_a_slow_mount_is_ranked_last_and_its_cost_grows_with_the_job(apptainer, site):
    need_root("open /dev/fuse everywhere")
    tree, slow = stack_in(site.folder), site.folder / "slow"
    shutil.copytree(tree, slow / "stack", symlinks=True)
    # Each event reads a new file, for which the slow mount needs 0.4 s.
    event = "cksum $file; sleep 0.1; echo >&$HEPTARE_EVENT_FD"
    script = f"echo >&$HEPTARE_READY_FD; for file in {tree}/data/*; do {event}; done"
    plan = f"rounds = 2\ncontrol = false\njob_hours = 6\n{own_cache(site)}"
    plan += shell_workload(script, binds=[str(tree)], output="-") + "[arms.native]\n"
    plan += arm("slow", "apptainer", "bound", software_from="slow")
    plan += arm("fuse", "apptainer", "sif-fuse")
    output_of(need("bindfs"), f"--read-rate={FILE_BYTES * 5 // 2}", slow, slow)
    try:
        report = site.run(plan).stdout
    finally:
        output_of("umount", "--lazy", slow)
    ranking = report.partition("How the software came")[2]
    assert re.findall(r"(?m)^ (native|fuse|slow) ", ranking)[:3] == ["native", "fuse", "slow"]
    assert by_arm(site, "arm")["slow"]["facts"]["layers"] == "fuse"
    rows = site.rows()
    for metric in ("wall_s", "projected_s"):
        costs = {name: rows[name, metric, 1]["overhead_pct"] for name in ("slow", "fuse")}
        assert costs["slow"] > costs["fuse"]
    assert costs["slow"] > 100


def test_an_ordinary_user_reads_each_image_cold_and_keeps_it_from_others(
    apptainer, podman, site_of, ordinary_user
):
    site = site_of(ordinary_user)
    tree = stack_in(site.folder)
    script = f'cat {tree}/data/* >/dev/null; grep ^read_bytes /proc/$$/io >>"$HEPTARE_METRICS"'
    plan = f"{ONCE}scratch = {toml(str(site.folder))}\n{own_cache(site)}"
    plan += shell_workload(script, binds=[str(tree)], cache="cold")
    plan += 'metrics.read_bytes = { unit = "bytes", better = "lower" }\n'
    for name in ("bound", "sandbox", "unpacked", "kernel", "fuse", "overlay"):
        plan += arm(name, *METHODS[name][:2])
    site.run(plan, "--skip-unavailable")
    trials, refused = by_arm(site, "trial"), by_arm(site, "unavailable")
    for name in ("bound", "sandbox", "overlay"):
        assert trials[name]["metrics"]["read_bytes"]["values"][0] >= 4 * FILE_BYTES
    assert trials["unpacked"]["notes"] == [PARTLY]
    assert "apptainer-suid" in refused["kernel"]["fix"]
    if "fuse" in refused:  # The remedy of other arms, --unsquash, would have started it.
        assert "/dev/fuse" in refused["fuse"]["fix"]
    else:
        assert by_arm(site, "arm")["fuse"]["facts"]["delivery"] == "SIF through FUSE"
    folder = site.folder / f"cache/images-{ordinary_user.pw_uid}"
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    site.call("rm", "-r", folder)


def test_two_campaigns_build_one_image_and_a_changed_file_or_a_broken_build_gives_a_new_one(
    apptainer, site
):
    tree = stack_in(site.folder)
    workload = shell_workload(f"cat {tree}/version", binds=[str(tree)], output="-")
    arms = "[arms.native]\n" + arm("sif", "apptainer", "sif")
    site.write("plan.toml", f"{ONCE}{own_cache(site)}{workload}{arms}")

    def builds(*outs):
        started = [site.start("run", "plan.toml", "--out", out) for out in outs]
        said = "".join(process.communicate()[1] for process in started)
        assert [process.returncode for process in started] == [0] * len(outs), said
        assert "other output" not in said
        return sorted(re.findall(r"Building \S+/(\S+)\. ", said))

    site.write("stack/version", "1")
    assert builds("a", "b") == ["image.sif", "image.squashfs", "root"]
    (image,) = site.folder.glob("cache/*/*.sif/image.sif")
    image.write_text("cut short")
    image.parent.rename(image.parent.with_name(f".partial-{image.parent.name}"))
    assert builds("c") == ["image.sif"]
    site.write("stack/version", "2")
    assert builds("d") == ["image.sif", "image.squashfs", "root"]


def test_the_stack_in_an_image_has_all_that_its_workloads_read(stack, apptainer, site):
    workloads = '[workloads.load]\n[workloads.pbpb]\nsize = "smoke"\n'
    site.run(ONCE + own_cache(site) + workloads + arm("sandbox", "apptainer", "sandbox"))
    assert [trial["failure"] for trial in site.records("trial")] == [None, None]
    assert site.records("arm")[0]["facts"]["delivery"] == "sandbox folder"
