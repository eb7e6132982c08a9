"""Real schedulers send each block to a node with its kernel."""

import contextlib
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from support.kernels import TWO_KERNELS, with_limit
from support.schedulers import folder_of, on, private_slurm, running
from support.services import need, output_of, succeeds
from support.site import as_user, shell_workload, wait_until
from support.tables import saved

PLAN = f"rounds = 2\ncontrol = false\n{shell_workload('true', expected_s=1)}[arms.native]\n"


@pytest.fixture(scope="module")
def plugins(public_folder):
    plan, folder = saved(public_folder, TWO_KERNELS, "kernels.toml"), public_folder / "plugins"
    output_of(sys.executable, "-m", "heptare", "kernel", "plugins", folder, "--plan", plan)
    return folder


@contextlib.contextmanager
def slurm_with_two_kernels(folder, user, site, *lines):
    """wn2's daemon runs where the limit is 0."""
    limited = shlex.join(with_limit("max_net_namespaces"))
    real = f'{need("slurmd")} "$@"'
    wrapper = f'#!/bin/sh\n[ "$3" = wn2 ] && exec {limited} {real}\nexec {real}\n'
    saved(folder, wrapper, "slurmd").chmod(0o755)
    with private_slurm(folder, user, f"{folder}:/usr/bin:/bin", *lines) as env:
        site.scheduler = "slurm"
        site.env |= env | {"HEPTARE_POLL_S": "1"}
        yield


def hosts_by_kernel(site):
    return {(trial["kernel"], trial["host"]) for trial in site.records("trial")}


def test_slurm_routes_by_feature_and_a_block_on_the_wrong_kernel_refuses(
    public_folder, ordinary_user, site_of
):
    site = site_of(ordinary_user)
    with slurm_with_two_kernels(
        folder_of(ordinary_user, public_folder / "two"), ordinary_user, site
    ):
        for node, features in (("wn1", "kernel_stock,liar"), ("wn2", "kernel_nonet")):
            site.call(
                "scontrol",
                "update",
                f"NodeName={node}",
                f"AvailableFeatures={features}",
                f"ActiveFeatures={features}",
            )
        assert "The kernel nonet against stock" in site.submit(PLAN + TWO_KERNELS, "--wait").stdout
        assert hosts_by_kernel(site) == {("stock", "wn1"), ("nonet", "wn2")}

        site.out = site.folder / "misrouted"
        done = site.submit(f'{PLAN}{TWO_KERNELS}feature = "liar"', "--wait", status=1)
        assert 'this is not the kernel "nonet": it needs user.max_net_namespaces=0' in done.stderr
        assert hosts_by_kernel(site) == {("stock", "wn1")}


@pytest.mark.parametrize("allowed", [False, True])
def test_slurm_learns_each_nodes_profile_from_the_helper_and_lets_only_named_users_change_it(
    plugins, public_folder, ordinary_user, site_of, allowed
):
    site, folder = site_of(ordinary_user), folder_of(ordinary_user, public_folder / f"may{allowed}")
    users = f"=root,{ordinary_user.pw_name}" if allowed else "=root"
    saved(folder, (plugins / "helpers.conf").read_text().replace("=root", users), "helpers.conf")
    lines = ["NodeFeaturesPlugins=node_features/helpers", "RebootProgram=/bin/false"]
    with slurm_with_two_kernels(folder, ordinary_user, site, *lines):
        active = site.call(
            "sinfo", "--noheader", "--Node", "-p", "grid", "-o", "%N %b"
        ).splitlines()
        assert [("kernel_stock" in line, "kernel_nonet" in line) for line in active] == [
            (True, False),
            (True, True),  # It is hardened for good, so that is its own kernel.
        ]
        if allowed:  # Even so, a plan that names no nodes reboots none.
            site.submit(PLAN + TWO_KERNELS, "--wait")
            assert hosts_by_kernel(site) == {("stock", "wn1"), ("nonet", "wn2")}
        both = "AvailableFeatures=kernel_stock,kernel_nonet"
        site.call("scontrol", "update", "NodeName=wn1", both, "ActiveFeatures=kernel_stock")
        job = [
            "sbatch",
            "--test-only",
            "--nodelist=wn1",
            "--constraint=kernel_nonet",
            "--wrap=true",
        ]
        assert succeeds(*job, env=site.env, cwd=folder, **as_user(ordinary_user)) == allowed


@on("htcondor")
def test_htcondor_routes_by_what_the_nodes_advertise(plugins, ordinary_user, login):
    home = Path(login.env["CONDOR_CONFIG"]).parent
    with contextlib.ExitStack() as daemons:
        for name, prefix in (("plain", []), ("limited", with_limit("max_net_namespaces"))):
            own = folder_of(ordinary_user, home / name)
            places = "".join(
                f"{key} = {folder_of(ordinary_user, own / key)}\n"
                for key in ("LOG", "LOCK", "EXECUTE")
            )
            names = f"NETWORK_HOSTNAME = {name}.test\nMASTER_NAME = {name}\n"
            names += "DAEMON_LIST = MASTER STARTD\n"
            text = (
                (home / "config").read_text()
                + places
                + names
                + (plugins / "heptare.config").read_text()
            )
            env = {"PATH": login.env["PATH"], "CONDOR_CONFIG": str(saved(own, text, "config"))}
            daemons.enter_context(
                running(
                    [*prefix, "condor_master", "-f"],
                    env=env,
                    cwd=own,
                    stdout=subprocess.DEVNULL,
                    **as_user(ordinary_user),
                )
            )
        wait_until(
            lambda: (
                {"stock", "nonet"}
                <= set(login.call("condor_status", "-af", "HeptareKernelProfile").split())
            )
        )
        assert "podman" in login.call("condor_status", "-af", "HeptareRuntimes")
        login.submit(PLAN + TWO_KERNELS, "--wait")
    assert hosts_by_kernel(login) == {("stock", "plain.test"), ("nonet", "limited.test")}


@on("slurm", "htcondor")
def test_the_doctor_examines_the_workers(login):
    nodes = '["wn1", "wn2"]' if login.scheduler == "slurm" else '["wn"]'
    done = login.submit(f"nodes = {nodes}\n{PLAN}", "--doctor", "--wait")
    assert done.stdout.count("an ordinary user can make one") == nodes.count("wn")
    assert "For the findings" in login.status()
    assert login.heptare("doctor", login.out).stdout == done.stdout
    assert not login.records("trial")
