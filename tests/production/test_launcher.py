"""The launcher by itself, as both schedulers use it."""

import json
import os
import re
import signal
from pathlib import Path

import pytest

from heptare.node.system.capacity import cgroups
from support.services import need_root, output_of
from support.site import processes_with, toml, wait_until

CONTAINERS = ["apptainer", "podman"]


@pytest.fixture
def isolate(plugin):
    return lambda arm, *argv: [plugin.launcher, plugin.arms, arm, *argv]


@pytest.fixture
def job_cgroups(ordinary_user):
    need_root("make cgroups")
    """Two below our own, with 100 MB each, that the user may enter."""
    own = next((each for each in cgroups(Path("/"), "memory") if each.is_dir()), None)
    if not own or not (own / "memory.limit_in_bytes").exists():
        pytest.skip("the memory controller is not that of cgroups v1")
    made = [own / f"heptare-test-{os.getpid()}-{number}" for number in (1, 2)]
    for each in made:
        each.mkdir()
        (each / "memory.limit_in_bytes").write_text("100M")
        os.chown(each / "cgroup.procs", ordinary_user.pw_uid, -1)
    yield made
    for each in made:
        wait_until(lambda group=each: not (group / "cgroup.procs").read_text())
        each.rmdir()


def test_the_jobs_cgroup_limits_hold_and_a_runtime_that_leaves_them_is_refused(
    plugin, user, isolate, job_cgroups
):
    enter, leave = (["sh", "-c", f'echo 0 >{g}/cgroup.procs; exec "$@"', "-"] for g in job_cgroups)
    for arm in CONTAINERS:
        grow = "b = b'x' * 20_000_000; print('20 MB', flush=True); b *= 20"
        done = user.run(*enter, *isolate(arm, "python3", "-c", grow), status=-signal.SIGKILL)
        assert done.stdout == "20 MB\n"
    plugin.render(f'[arms.away]\nruntime = "command"\nprefix = {toml(leave)}', tried=False)
    assert "left the job's cgroup" in user.run(*enter, *isolate("away", "true"), status=125).stderr


@pytest.mark.parametrize("arm", CONTAINERS)
def test_a_killed_launcher_takes_its_task_along_and_the_next_one_cleans_up(
    arm, plugin, user, isolate
):
    mark = f"86403.{os.getpid()}"
    task = user.start(*isolate(arm, "sh", "-c", f"sleep {mark} & echo up; wait"))
    assert task.stdout.readline() == "up\n"
    (left,) = plugin.scratch.iterdir()
    os.utime(left, (0, 0))
    user.run(*isolate(arm, "true"))
    assert left.exists()
    pause = [int(path.read_text()) for path in left.rglob("pause.pid")]  # a scheduler ends that
    task.kill()
    wait_until(lambda: not processes_with(mark) and not processes_with(str(left)))
    for pid in pause:
        os.kill(pid, signal.SIGKILL)
    os.utime(left, (0, 0))
    user.run(*isolate(arm, "true"))
    assert not list(plugin.scratch.iterdir())


@pytest.mark.parametrize("arm", CONTAINERS)
def test_open_files_pass_but_a_users_folders_bring_in_no_part_of_the_system(
    arm, plugin, user, isolate, tmp_path
):
    (user.folder / "link").symlink_to("/var")
    with (tmp_path / "log").open("w") as log:
        script = f"ls -d /var/log {plugin.scratch} /run/lock >&{log.fileno()} 2>&1"
        user.env |= {"HOME": str(user.folder / "link"), "TMPDIR": "/run/lock"}
        user.run(*isolate(arm, "bash", "-c", script), status=2, cwd="/", pass_fds=[log.fileno()])
    assert (tmp_path / "log").read_text().count("No such file") == 3
    said = user.run(*isolate(arm, "true"), status=125, cwd="/run/lock").stderr
    assert "cannot enter the working folder /run/lock" in said
    assert (
        "cannot run nothing in its isolation" in user.run(*isolate(arm, "nothing"), status=2).stderr
    )


def test_an_arm_may_have_its_own_image_and_a_confinement(plugin, user, isolate, apptainer):
    image = plugin.folder / "image"
    for path in ("/bin/sh", *re.findall(r"/\S+", output_of("ldd", "/bin/sh"))):
        output_of("install", "-D", path, f"{image}{path}")
    output_of("install", "-D", "/dev/null", image / "etc/of-the-image")
    rule = {"names": ["mkdir", "mkdirat"], "action": "SCMP_ACT_ERRNO"}
    profile = plugin.folder / "no-mkdir.json"
    profile.write_text(json.dumps({"defaultAction": "SCMP_ACT_ALLOW", "syscalls": [rule]}))
    runtimes = {"native": "", "apptainer": f'executable = "{apptainer}"\n', "podman": ""}
    arms = [
        f'[arms.{name}-{kind}]\nruntime = "{name}"\n{keys}{more}\n'
        for name, keys in runtimes.items()
        for kind, more in (
            ("confined", f'seccomp = "{profile}"\ndrop_capabilities = true'),
            *[("image", f'image = "{image}"')] * (name != "native"),
        )
    ]
    plugin.render("".join(arms))
    for name in runtimes:
        done = user.run(*isolate(f"{name}-confined", "mkdir", "new"), status=1)
        assert "Operation not permitted" in done.stderr
    for name in CONTAINERS:
        done = user.run(*isolate(f"{name}-image", "/bin/sh", "-c", 'echo /etc/of-* "$(pwd)"'))
        assert done.stdout == f"/etc/of-the-image {user.folder}\n"
