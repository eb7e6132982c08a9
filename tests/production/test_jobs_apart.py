"""What one job of a pool account sees of another, and what the tasks of one job share."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest

from support.site import toml, wait_until

CONTAINERS = ["apptainer", "podman"]
COMMON = '/tmp /var/tmp /dev/shm "$HOME" "$TMPDIR"'
FIRST = f"""
for place in {COMMON} .; do echo secret >"$place/$MARK"; done
ipcmk --shmem 4321 >/dev/null
echo "proxy: $(cat $X509_USER_PROXY)"
mkdir /tmp/work
echo 'echo "step in $(pwd): $(for d; do cat "$d/$MARK"; done | wc -l)"' >/tmp/work/count
(cd /tmp/work; srun sh count {COMMON} 2>/dev/null)
(exec -a $MARK sleep 600) &
echo ready
until [ -e done ]; do sleep 0.1; done
"""
SECOND = f"""
echo "files: $(find {COMMON} /srv $SPOOL -name "$MARK*" -o -name slurm_script 2>/dev/null)"
echo "processes: $(grep -lsaz "^$MARK" /proc/[0-9]*/cmdline)"
echo "segments: $(grep -w 4321 /proc/sysvipc/shm)"
"""


def folder_of(user, name):
    (folder := user.folder / name).mkdir()
    os.chown(folder, user.account.pw_uid, user.account.pw_gid)
    return folder


def holders(job):
    places = ("/tmp", "/var/tmp", "/dev/shm")
    return [path for place in places for path in Path(place).glob(f"heptare-job-*-{job}.*")]


def after_mounts(user, script):
    """Root runs these words. The user then runs what follows, in a mount namespace of its own."""
    ids = [f"--reuid={user.account.pw_uid}", f"--regid={user.account.pw_gid}", "--clear-groups"]
    return ["unshare", "--mount", "sh", "-ec", f'{script}; exec "$@"', "-", "setpriv", *ids]


@pytest.fixture
def rendered(cluster, plugin, monkeypatch):
    """The cluster, with an arms file for which `render` has asked it. Returns slurmd's spool."""
    for name in ("SLURM_CONF", "PATH"):
        monkeypatch.setenv(name, cluster.env[name])
    plugin.render(plugin.text)
    return Path(re.search(r"(?m)^slurm-spool (.*)/%n$", plugin.arms.read_text())[1])


@pytest.fixture
def proxy(user):
    path = Path(f"/tmp/x509up_{os.urandom(4).hex()}")
    path.write_text("mine")
    os.chown(path, user.account.pw_uid, -1)
    yield path
    path.unlink()


@pytest.mark.parametrize("cluster", ["newer"], indirect=True)
@pytest.mark.parametrize("arm", CONTAINERS)
def test_two_jobs_of_one_account_see_nothing_of_each_other(cluster, rendered, proxy, arm):
    home, tmpdir, work = (folder_of(cluster, name) for name in ("home", "tmp", "home/first"))
    mark = f"mark-{os.urandom(4).hex()}"
    cluster.env |= {"HOME": str(home), "TMPDIR": str(tmpdir), "MARK": mark, "SPOOL": str(rendered)}
    cluster.env["X509_USER_PROXY"] = str(proxy)
    options = [f"--isolate={arm}", "--nodes=1", "--nodelist=wn1"]
    first = cluster.sbatch(FIRST, *options, f"--chdir={work}", f"--output={work}/out")
    out = work / "out"
    wait_until(lambda: out.exists() and re.search("ready|fix:", out.read_text()))
    assert out.read_text() == "proxy: mine\nstep in /tmp/work: 5\nready\n"
    assert len(holders(first)) == 3

    second = cluster.sbatch(SECOND, *options, "--wait", f"--chdir={home}", f"--output={work}/2")
    warning, _, files, processes, segments = (work / "2").read_text().splitlines()
    assert warning.startswith(f"warning: this job works in {home}, and has an empty one of its own")
    assert re.fullmatch(rf"files: {rendered}/wn1/job0*{second}/slurm_script", files)
    assert (processes, segments) == ("processes: ", "segments: ")

    (work / "done").touch()
    cluster.await_jobs()
    assert [*holders(first), *holders(second), *tmpdir.iterdir()] == []
    [result] = home.glob(f"heptare-job-*-{first}.0/home/{mark}")
    assert set(home.iterdir()) == {work, result.parent.parent}
    assert out.read_text().endswith(f"wrote outside its working folder is in {result.parent}\n")
    assert (work / mark).read_text() == "secret\n"


@pytest.mark.parametrize("cluster", ["newer"], indirect=True)
def test_the_steps_of_a_job_with_no_script_keep_their_files_from_one_to_the_next(cluster, rendered):
    steps = "echo $SLURM_JOB_ID; srun -n2 sh -c 'echo x >>/tmp/both'; srun -n1 cat /tmp/both"
    done = cluster.run("salloc", "--isolate=apptainer", "-N1", "-n2", "sh", "-c", steps)
    job, *lines = done.stdout.split()
    (kept,) = holders(job)  # Those with nothing in them are gone.
    os.utime(kept, (0, 0))
    cluster.run("srun", "--isolate=apptainer", "true")
    assert lines == ["x", "x"]
    assert not kept.exists()


def test_a_task_gets_only_its_own_steps_pmix_folders_and_may_write_there(plugin, user):
    spool, tmp = folder_of(user, "spool"), folder_of(user, "tmp")
    own = ["spool/pmix.7.0", f"tmp/spmix_appdir_{user.account.pw_uid}_7.0"]
    for name in (*own, "spool/pmix.7.1", "spool/pmix.8.0", "spool/conf-cache", "spool/job00008"):
        folder_of(user, name)
    text = re.sub(r"(?m)^slurm-spool .*", f"slurm-spool {spool}", plugin.content)
    plugin.arms.write_text(re.sub(r"(?m)^slurm-tmp .*", f"slurm-tmp {tmp}", text))
    user.env |= {"SLURM_JOB_ID": "7", "SLURM_STEP_ID": "0", "PMIX_RANK": "0"}
    user.env |= {"HEPTARE_TASK_ARMS": str(plugin.arms), "TMPDIR": str(spool / "job00008")}
    script = 'cd "$0"; for d in */*; do [ -w $d ] && echo $d || echo "$d, read-only"; done'
    for arm in CONTAINERS:
        user.env["HEPTARE_TASK_ARM"] = arm
        seen = user.run(plugin.launcher, "sh", "-c", script, user.folder, cwd="/").stdout
        assert seen.splitlines() == ["spool/conf-cache, read-only", *own]


def test_a_submitters_folders_bring_in_no_other_slot_of_htcondor(plugin, user):
    names = ("execute", "execute/dir_1", "execute/dir_1/scratch", "execute/dir_1/user")
    execute, _, sandbox, _ = (folder_of(user, name) for name in names)
    (other := folder_of(user, "execute/dir_2")).joinpath("proxy").touch()
    user.env |= {"_CONDOR_SCRATCH_DIR": str(sandbox), "HOME": str(execute), "TMPDIR": str(other)}
    user.env["X509_USER_PROXY"] = str(other / "proxy")
    task = [plugin.launcher, plugin.arms, "apptainer", "sh", "-c", "echo ../../*/*"]
    assert user.run(*task, cwd=sandbox).stdout == "../../dir_1/scratch ../../dir_1/user\n"
    assert "cannot enter the working folder" in user.run(*task, cwd=other, status=125).stderr


def test_the_binds_of_a_sites_apptainer_conf_do_not_reach_a_job(plugin, user, apptainer):
    conf = apptainer.parent.parent / "etc/apptainer/apptainer.conf"
    changed = Path(shutil.copy(conf, plugin.folder))
    changed.write_text(conf.read_text().replace("hostfs = no", "hostfs = yes"))
    with changed.open("a") as file:
        file.write("bind path = /var/log\n")
    node = after_mounts(user, f"mount --bind {changed} {conf}; mount -t tmpfs - /mnt; touch /mnt/x")
    look = ["sh", "-c", "ls -d /var/log /mnt/x 2>/dev/null; true"]
    root = re.search(r"(?m)^word (.*/root-\w+)$", plugin.content)[1]
    plain = [apptainer, "--silent", "exec", "--bind", "/usr,/etc", root]
    as_root = {"user": 0, "group": 0, "cwd": "/"}
    assert user.run(*node, *plain, *look, **as_root).stdout == "/mnt/x\n/var/log\n"
    assert user.run(*node, plugin.launcher, plugin.arms, "apptainer", *look, **as_root).stdout == ""


@pytest.mark.parametrize("folder", ["7/.7/_tmp", "dir_1/tmp"], ids=["Slurm", "HTCondor"])
def test_a_tmp_that_the_scheduler_made_for_the_job_is_passed_on(plugin, user, folder):
    (private := user.folder / folder).mkdir(parents=True)
    private.chmod(0o1777)
    (private / "staged").touch()
    user.env |= {"PRIVATE": str(private), "HOME": "/none"}
    task = [plugin.launcher, plugin.arms, "apptainer"]
    if "dir_" in folder:
        user.env["_CONDOR_SCRATCH_DIR"] = str(private.parent)
    else:
        user.env |= {"HEPTARE_TASK_ARMS": str(task.pop(1)), "HEPTARE_TASK_ARM": task.pop()}
        user.env["SLURM_JOB_ID"] = "7"
    node = after_mounts(user, 'mount --bind "$PRIVATE" /tmp')
    assert user.run(*node, *task, "ls", "/tmp", user=0, group=0, cwd="/").stdout == "staged\n"


def test_a_folder_of_another_users_is_not_taken_for_the_jobs_own(plugin, user):
    tmpdir = folder_of(user, "tmp")
    taken = tmpdir / f"heptare-job-{user.account.pw_uid}-{os.uname().nodename}-7.0/tmp"
    taken.mkdir(parents=True)
    taken.chmod(0o777)
    user.env |= {"HEPTARE_TASK_ARMS": str(plugin.arms), "HEPTARE_TASK_ARM": "apptainer"}
    user.env |= {"SLURM_JOB_ID": "7", "TMPDIR": str(tmpdir)}
    user.run(plugin.launcher, "touch", tmpdir / "written", cwd="/")
    assert [path.parts[-3][-4:] for path in tmpdir.glob("*/tmp/written")] == ["-7.1"]


def test_a_task_without_a_pid_namespace_cannot_look_through_its_launcher(plugin, user):
    prefix = toml(["prlimit", "--core=0"])  # As with setuid Apptainer, there is no user namespace.
    keys = f'runtime = "command"\nprefix = {prefix}\nno_new_privileges = true'
    plugin.render(f'[arms.open]\n{keys}\nexpect = "no_new_privs"', tried=False)
    look = "ls /proc/$(cut -d' ' -f4 /proc/$PPID/stat)/root/"
    done = user.run(plugin.launcher, plugin.arms, "open", "sh", "-c", look, status=2)
    assert "Permission denied" in done.stderr


def test_an_enforced_container_must_hide_the_nodes_processes(site):
    plan = '[arms.apptainer]\nexecutable = "/bin/true"\noptions = ["--pid=false"]\n'
    plan += '[plugin]\npartitions.grid.enforced = "apptainer"'
    where = ["--no-try", "--output", "arms"]
    done = site.heptare("plugin", "render", site.write("plan.toml", plan), *where, status=2)
    assert "could reach the node's files through other processes" in done.stderr


def test_a_site_shares_a_folder_by_binding_it(plugin, user):
    home = folder_of(user, "home")
    (home / "kept").touch()
    binds = f"[plugin]\nbinds = {json.dumps([str(user.folder)])}\n"
    plugin.render(plugin.text.replace("[plugin]\n", binds), tried=False)
    user.env["HOME"] = str(home)
    done = user.run(plugin.launcher, plugin.arms, "apptainer", "ls", cwd=home)
    assert (done.stdout, done.stderr) == ("kept\n", "")


def test_results_in_a_jobs_home_are_kept_and_mere_caches_are_not(plugin, user):
    home = folder_of(user, "home")
    user.env["HOME"] = str(home)
    isolated = [plugin.launcher, plugin.arms, "apptainer", "sh", "-c"]
    user.run(*isolated, "echo 42 >result", cwd=home)
    [holder] = home.iterdir()
    os.utime(holder, (0, 0))  # so old that it would count as a leftover

    user.run(*isolated, "mkdir .cache; touch .cache/fonts", cwd=home)
    assert list(home.iterdir()) == [holder]
    assert (holder / "home/result").read_text() == "42\n"


@pytest.mark.parametrize("arm", CONTAINERS)
def test_a_file_that_is_moved_out_of_the_working_folder_is_never_lost(plugin, user, arm):
    scratch, plain, in_scratch = (folder_of(user, n) for n in ("scratch", "run", "scratch/run"))
    user.env["TMPDIR"] = str(scratch)
    script = "echo 42 >raw; mkdir ../results && mv raw ../results/"
    store = [plugin.launcher, plugin.arms, arm, "sh", "-c", script]
    assert "Read-only" in user.run(*store, cwd=plain, status=1).stderr
    assert (plain / "raw").exists()

    said = user.run(*store, cwd=in_scratch).stderr
    [kept] = scratch.glob("heptare-job-*/tmp")
    assert str(kept) in said
    assert (kept / "results/raw").read_text() == "42\n"
    user.run(plugin.launcher, plugin.arms, arm, "true", cwd=in_scratch)
    assert list(scratch.glob("heptare-job-*")) == [kept.parent]


def test_the_working_folder_is_found_through_a_home_that_is_a_link(plugin, user):
    real, work = folder_of(user, "real"), folder_of(user, "real/work")
    (work / "input").write_text("here")
    (user.folder / "home").symlink_to(real)
    user.env["HOME"] = str(user.folder / "home")
    for arm in CONTAINERS:
        read = [plugin.launcher, plugin.arms, arm, "sh", "-c", "cat ~/work/input"]
        assert user.run(*read, cwd=work).stdout == "here"
    assert list(real.iterdir()) == [work]
