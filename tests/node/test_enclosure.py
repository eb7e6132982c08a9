"""A worker knows whether it is itself in a container, and a scheduler's namespaces are none."""

import os
import sys

import pytest

from heptare.node.system.enclosure import enclosure
from support.events import PYTHON
from support.services import need, need_root, output_of
from support.site import CHECKOUT, shell_workload, toml
from support.tables import saved

SOURCE = str(CHECKOUT / "src")
ASK = f"import sys; sys.path.append({SOURCE!r}); from heptare.node.system import enclosure as e"
ASK += "; print(e.enclosure())"
# Their keys, and a pattern for the answer. As root, none of them has a user namespace.
ARMS = {
    "native": ('runtime = "native"', "^$"),
    "apptainer": ('runtime = "apptainer"', "container"),
    "contained": ('runtime = "apptainer"\noptions = ["--containall"]', "Apptainer"),
    "podman": ('runtime = "podman"', "podman"),
    "docker": ('runtime = "docker"', "Docker"),
    "bubblewrap": ('runtime = "bubblewrap"', "container"),
    "filtered": ('runtime = "native"\nseccomp = "allow.json"', "seccomp"),
}


@pytest.mark.usefixtures("apptainer", "podman", "docker")
def test_each_runtimes_container_is_known_from_inside(site):
    need("bwrap")
    need_root("start containers without a user namespace")
    site.write("allow.json", '{"defaultAction": "SCMP_ACT_ALLOW"}')
    site.env = dict(os.environ)  # which now names the daemon
    script = f'answer=$({PYTHON} -ISBc "$ASK"); echo "$answer" >&2; echo "$answer" | grep "$IN"'
    workload = shell_workload(script, binds=[SOURCE])
    arms = "".join(
        f"[arms.{name}]\n{keys}\nenv = {{ IN = {toml(expected)}, ASK = {toml(ASK)} }}\n"
        for name, (keys, expected) in ARMS.items()
    )
    site.run(f'rounds = 1\ncontrol = false\npairing = "whole"\n{workload}{arms}')
    assert {trial["arm"] for trial in site.records("trial") if not trial["failure"]} == set(ARMS)


@pytest.mark.parametrize("pid_namespace", [[], ["--pid", "--fork", "--mount-proc"]])
def test_a_schedulers_namespaces_and_private_tmp_are_no_container(tmp_path, pid_namespace):
    need_root("make namespaces without a user namespace")
    private = 'mount --bind "$0" /var/tmp && mount -t tmpfs none /dev/shm && exec "$@"'
    job = ["sh", "-c", private, tmp_path, sys.executable, "-ISBc", ASK]
    assert output_of("unshare", "--mount", *pid_namespace, *job) == "\n"


def test_a_chroot_is_known_in_a_pid_namespace_of_its_own(tmp_path):
    need_root("make namespaces without a user namespace")
    (tmp_path / "proc").mkdir()
    enter = f"import os; os.chroot({str(tmp_path)!r}); print("
    job = [sys.executable, "-ISBc", ASK.replace("print(", enter)]
    unshare = ["unshare", "--pid", "--fork", "--mount", "sh", "-c"]
    script = 'mount -t proc none "$0/proc" && exec "$@"'
    assert output_of(*unshare, script, tmp_path, *job) == "a chroot\n"


@pytest.mark.parametrize(
    ("marker", "bound", "expected"),
    [
        (".singularity.d/runscript", "/tmp", ""),
        ("etc/hostname", "/etc/resolv.conf", ""),
        ("dev/termination-log", "/etc/hosts", "a Kubernetes pod"),
        ("run/systemd/container", "/tmp", "a container"),
    ],
    ids=["a node built from an image", "a node with a read-only root", "a pod", "nspawn"],
)
def test_where_the_nodes_init_is_hidden_a_marker_needs_an_engines_mounts(
    tmp_path, marker, bound, expected
):
    saved(tmp_path, "text", marker)
    mounts = f"20 1 0:2 / / rw - tmpfs none rw\n21 20 0:3 /x {bound} rw - tmpfs none rw\n"
    saved(tmp_path, mounts, "proc/self/mountinfo")
    assert enclosure(tmp_path) == expected


def test_a_campaign_in_a_user_namespace_has_no_arm_within_and_says_why(site):
    site.program = [need("unshare"), "--user", "--map-current-user", *site.program]
    arms = '[arms.native]\n[arms.other]\nruntime = "native"\n'
    done = site.run(
        f"rounds = 5\ncontrol = false\nbudget_pct = 1e6\n{shell_workload('true')}{arms}"
    )
    assert site.records("node")[0]["facts"]["enclosure"] == "a user namespace"
    row = site.rows()["other", "wall_s", 1]
    assert (row["verdict"], row["withheld"]) == (
        "undecided",
        "the baseline is itself in a container",
    )
    assert "heptare itself ran in a user namespace" in " ".join(done.stdout.split())
