"""The helper as Slurm calls it, with a private /boot, /proc/sys and command line."""

import os
import subprocess
from pathlib import Path

import pytest

from heptare.core.errors import InputError
from heptare.kernels.routing import write_routing_helpers
from heptare.plan.profiles import read_profile
from support.services import need_root
from support.tables import saved

ENTRY = "boot/loader/entries/linux.conf"
PRIVATE = """
mount --bind boot /boot && mount --bind sys /proc/sys && mount --bind cmdline /proc/cmdline &&
mount -t tmpfs none /etc/default && mount --bind sbin /usr/local/sbin && exec "$@"
"""


def boot(node, number):
    saved(node, (node / ENTRY).read_text().removeprefix("options "), "cmdline")
    saved(node, f"{number:08}\n", "sys/kernel/random/boot_id")


@pytest.fixture
def helper(tmp_path):
    need_root("own the list of profiles")
    profiles = [read_profile(name, Path()) for name in ("stock", "pti", "grid-hardened")]
    write_routing_helpers(tmp_path / "plugins", profiles)
    saved(tmp_path, "options ro lockdown=confidentiality\n", ENTRY)
    saved(tmp_path, "#!/bin/sh\n", "sbin/grubby").chmod(0o755)  # It marks EL9, and is not called.
    boot(tmp_path, 1)
    env = {"PATH": os.environ["PATH"], "SLURM_CONF": f"{tmp_path}/plugins/slurm.conf"}

    def call(*feature):
        program = tmp_path / "plugins/heptare-kernel-helper"
        argv = ["unshare", "--mount", "sh", "-c", PRIVATE, "-", program, *feature]
        done = subprocess.run(
            argv, env=env, cwd=tmp_path, capture_output=True, text=True, check=False
        )
        assert bool(done.returncode) == bool(done.stderr)
        return done.stdout + done.stderr

    return call


def test_a_profile_holds_for_one_boot_and_lowers_nothing(helper, tmp_path):
    own = (tmp_path / ENTRY).read_text()
    scope = saved(tmp_path, "2\n", "sys/kernel/yama/ptrace_scope")
    limit = saved(tmp_path, "500\n", "sys/user/max_net_namespaces")
    assert helper("--check") + helper("kernel_grid_hardened") == ""
    assert (helper(), int(limit.read_text())) == ("kernel_stock\n", 500)

    boot(tmp_path, 2)
    words = (tmp_path / "cmdline").read_text().split()
    assert "slab_nomerge" in words
    assert "lockdown=integrity" not in words
    assert ("pti=on" in words) != ("kpti=1" in words)
    assert helper() == "kernel_grid_hardened\n"
    assert (int(scope.read_text()), int(limit.read_text())) == (2, 0)
    assert (tmp_path / ENTRY).read_text() == own


def test_only_what_root_has_listed_is_booted_and_only_for_named_users(helper, tmp_path):
    profiles, own = tmp_path / "plugins/profiles", (tmp_path / ENTRY).read_text()
    for feature in ("kernel_mitigations_off", "../profiles/kernel_stock", "stock"):
        assert "is not on this node's list" in helper(feature)
    saved(profiles, "pti=on vmscape=off\n", "kernel_grid_hardened.boot")
    for argument in ("kernel_grid_hardened", "--check"):
        assert "has vmscape=off" in helper(argument)
    profiles.chmod(0o775)
    assert "is not root's alone" in helper("kernel_pti")
    profiles.chmod(0o755)
    saved(profiles.parent, "# AllowUserBoot=root\n", "helpers.conf")
    assert "has no AllowUserBoot" in helper("kernel_pti")
    assert helper("kernel_stock") == ""  # A refusal would leave the node down, and not back.
    assert (tmp_path / ENTRY).read_text() == own


def test_mitigations_off_cannot_be_listed(tmp_path):
    with pytest.raises(InputError, match="no job may reboot"):
        write_routing_helpers(tmp_path, [read_profile("mitigations-off", Path())])
