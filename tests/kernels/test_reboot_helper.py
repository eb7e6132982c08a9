"""The helper, with a private /etc and a stand-in for the boot loader's tool."""

import os
import subprocess
from pathlib import Path

import pytest

from heptare.core.errors import InputError
from heptare.kernels.routing import write_routing_helpers
from heptare.plan.profiles import read_profile
from support.services import need_root
from support.tables import saved


@pytest.fixture
def helper(tmp_path):
    need_root("own the list of profiles")
    write_routing_helpers(
        tmp_path / "plugins", [read_profile(name, Path()) for name in ("stock", "grid-hardened")]
    )
    saved(tmp_path, f'#!/bin/sh\necho "$@" >> {tmp_path}/grubby.log\n', "sbin/grubby").chmod(0o755)
    (tmp_path / "sysctl.d").mkdir()
    binds = f"mount --bind {tmp_path}/sbin /usr/local/sbin && "
    binds += f'mount --bind {tmp_path}/sysctl.d /etc/sysctl.d && exec "$@"'
    env = {"PATH": os.environ["PATH"], "SLURM_CONF": f"{tmp_path}/plugins/slurm.conf"}

    def call(feature):
        argv = [
            "unshare",
            "--mount",
            "sh",
            "-c",
            binds,
            "-",
            tmp_path / "plugins/heptare-kernel-helper",
            feature,
        ]
        return subprocess.run(argv, env=env, capture_output=True, text=True, check=False).stderr

    return call


def test_a_profile_is_set_for_the_next_boot_and_stock_takes_it_back(helper, tmp_path):
    assert helper("kernel_grid_hardened") == ""
    assert "user.max_net_namespaces = 0" in (tmp_path / "sysctl.d/90-heptare.conf").read_text()
    assert helper("kernel_stock") == ""
    added, removed = (tmp_path / "grubby.log").read_text().splitlines()
    assert "--args=pti=on " in added
    assert removed == added.replace("--args", "--remove-args")
    assert "=" not in (tmp_path / "sysctl.d/90-heptare.conf").read_text()


def test_only_what_root_has_listed_is_booted_and_only_for_named_users(helper, tmp_path):
    profiles = tmp_path / "plugins/profiles"
    for feature in ("kernel_mitigations_off", "../profiles/kernel_stock", "stock"):
        assert "is not on this node's list" in helper(feature)
    saved(profiles, "mitigations=off\n", "kernel_grid_hardened.boot")
    assert "has mitigations=off" in helper("kernel_grid_hardened")
    saved(profiles, "pti=on vmscape=off\n", "kernel_grid_hardened.boot")
    assert "has vmscape=off" in helper("kernel_grid_hardened")
    profiles.chmod(0o775)
    assert "is not root's alone" in helper("kernel_stock")
    profiles.chmod(0o755)
    saved(profiles.parent, "# AllowUserBoot=root\n", "helpers.conf")
    assert "has no AllowUserBoot" in helper("kernel_stock")
    assert not (tmp_path / "grubby.log").exists()


def test_mitigations_off_cannot_be_listed(tmp_path):
    with pytest.raises(InputError, match="no job may reboot"):
        write_routing_helpers(tmp_path, [read_profile("mitigations-off", Path())])
