"""The ways round an arm that Slurm offers, in real Slurm, and what the doctor says of them."""

import os
import re
import shutil
from pathlib import Path

import pytest

from heptare.node.doctor import plugin as doctor
from heptare.node.doctor import slurm_bypasses
from heptare.production.slurm_config import job_submit_lua
from support.plugin import plugstack
from support.services import output_of
from support.site import wait_until

WHERE = "[ -e /var/log ] && echo bare || echo isolated"


def test_no_script_of_a_user_runs_beside_an_enforced_arm(cluster):
    for name in ("prolog", "epilog"):
        (script := cluster.folder / name).write_text(f"#!/bin/sh\ntouch ran-{name}\n")
        script.chmod(0o755)
    secure, epilog = ["srun", "-p", "secure"], f"--task-epilog={cluster.folder}/epilog"
    prolog = f"--task-prolog={cluster.folder}/prolog"
    said = cluster.run(*secure, prolog, epilog, "true", status=125).stderr
    assert "--task-prolog or another plugin would run a program outside it" in said
    assert cluster.run(*secure, "-n2", epilog, "sh", "-c", WHERE).stdout == "isolated\n" * 2
    cluster.run(*secure, "--isolate=native", epilog, "true", status=125)
    assert not list(cluster.folder.glob("ran-*"))
    cluster.run("srun", "--isolate=native", prolog, epilog, "true")
    assert len(list(cluster.folder.glob("ran-*"))) == 2


def test_the_printed_job_submit_script_keeps_login_scripts_from_running(cluster):
    script = "echo $SLURM_GET_USER_ENV $HOME $USER"
    job = cluster.sbatch(script, "-p", "secure", "--export=NONE", "--wait")
    assert cluster.output(job).split() == ["0", cluster.account.pw_dir, cluster.account.pw_name]
    held = cluster.sbatch(script, "--get-user-env", "--hold", "--time=9")
    moving = ["scontrol", "update", f"job={held}"]
    said = cluster.run(*moving, "partition=secure", status=1).stderr
    assert re.search("enforces an arm|permission denied", said)  # 22.05 shows only the latter
    cluster.run(*moving, "timelimit=5")
    state = Path(cluster.env["SLURM_CONF"]).with_name("state")
    (environment,) = state.glob(f"hash.*/job.{held}/environment")
    assert b"SLURM_GET_USER_ENV=1" in environment.read_bytes()


def test_a_container_of_the_users_own_is_refused_or_the_arm_stands_aside(cluster, plugin):
    other = Path(cluster.env["SLURM_CONF"]).with_name("spank_pyxis.so")
    tree = "" if cluster.release == "22" else os.environ["HEPTARE_TEST_NEWER_DEBIAN"]
    source = Path(__file__).with_name("other_container.c")
    (headers := other.with_name("headers")).mkdir(exist_ok=True)
    shutil.copytree(f"{tree}/usr/include/slurm", headers / "slurm", dirs_exist_ok=True)
    output_of("cc", "-D_GNU_SOURCE", f"-I{headers}", "-shared", "-fPIC", source, "-o", other)

    def where(*options, status=0):
        done = cluster.run("srun", *options, "sh", "-c", WHERE, status=status)
        return done.stdout + done.stderr

    with plugstack(cluster, lambda line: f"{line}required {other}\n"):
        for own in ("--container-image=x", "--container=/none"):
            assert "asks for a container of its own" in where("-p", "secure", own, status=125)
            assert re.match("bare\n.*without the site's isolation", where("-p", "usual", own))
        assert "both an arm and" in where("--isolate=podman", "--container-image=x", status=125)
        job = cluster.sbatch("true", "-p", "secure", "--container-image=x")
        wait_until(lambda: "asks for a container of its own" in cluster.output(job))
        assert not plugin.records("step")
    with plugstack(cluster, lambda line: f"required {other}\n{line}"):
        assert "has put it into a container" in where("-p", "secure", "--unheard-of=x", status=125)
        assert where("-p", "secure") == "isolated\n"


@pytest.fixture
def warnings(plugin, slurm_22_with_plugin, site, monkeypatch):
    """The doctor's warnings and failures on a node that is set up as `render` says."""
    where = ["--output", plugin.arms, "--installed", plugin.folder]
    plan = plugin.plan('[arms.native]\n[plugin]\npartitions.secure.enforced = "native"')
    printed = site.heptare("plugin", "render", plan, *where).stdout
    assert job_submit_lua(["secure"]) in printed
    site.write("plugstack.conf", re.search(r"(?m)^required .*\n", printed)[0])
    site.write("etc/pam.d/sshd", "@include common-account\n")
    site.write("etc/pam.d/common-account", re.search(r"(?m)^account .*\n", printed)[0])
    config = Path(slurm_22_with_plugin["SLURM_CONF"]).read_text()
    site.write("slurm.conf", re.sub(r"TaskProlog=.*", "", config))
    monkeypatch.setenv("SLURM_CONF", str(site.folder / "slurm.conf"))
    monkeypatch.setattr(slurm_bypasses, "ETC", site.folder / "etc")
    return lambda: {check.name: check.text for check in doctor.checks() if check.status != "ok"}


def test_the_doctor_names_each_way_that_the_configuration_leaves_open(warnings, site, plugin):
    assert warnings() == {}
    site.write("etc/pam.d/sshd", "account required pam_unix.so")
    assert "nothing keeps users from a shell" in warnings()["enforced arm: ssh"]
    site.write("etc/pam.d/sshd", "-account sufficient pam_slurm_adopt.so\n@include common-account")
    site.write("oci.conf", "")
    site.write("job_submit.lua", "-- the site's own")
    line = (site.folder / "plugstack.conf").read_text().replace("required", "optional")
    site.write("plugstack.conf", f"required /lib/spank_pyxis.so\n{line}")
    with (site.folder / "slurm.conf").open("a") as config:
        config.write("Include more.conf\n")
    site.write("more.conf", "taskepilog = /etc/epilog")
    plugin.arms.write_text(re.sub(r"(?m)^word .*", "word /gone", plugin.arms.read_text()))
    found = warnings()
    assert "cannot run /gone" in found.pop("plugin's trial")
    ways = {"ssh", "--container", "login scripts", "pyxis", "loading", "TaskEpilog"}
    assert {name.removeprefix("enforced arm: ") for name in found} == ways
    site.write("plugstack.conf", line.replace("try-as=nobody", ""))
    assert "goes on taking jobs" in warnings()["plugin's trial"]
