"""What the plugin promises an admin, in real Slurm. 22.05 has it optional, and the newer required.

After each test the fixture sees that no node is left drained.
"""

import json
import os
import re

import pytest

from support.services import output_of

ESCAPE = "touch ran-bare"


def refused(cluster, *options):
    said = cluster.run("srun", *options, "sh", "-c", ESCAPE, status=125).stderr
    assert not (cluster.folder / "ran-bare").exists()
    # srun's own report of the exit can arrive between the task's two lines.
    assert re.search(r"error: the task was not started.*\n(srun: .*\n)*  fix: ", said)
    return said


def unharmed(cluster, *options):
    job = cluster.sbatch("echo script; srun echo step", "--wait", *options)
    assert cluster.output(job) == "script\nstep\n"


def test_the_runtime_starts_as_the_user_and_gets_nothing_of_the_users(cluster, plugin):
    spy = f"(grep -E 'Uid|Gid|CapPrm' /proc/$$/status; env; echo \"$@\") >/tmp/{plugin.folder.name}"
    prefix = json.dumps(["sh", "-c", f'{spy}; exec "$@"', "-"])
    plugin.render(f'{plugin.text}[arms.spy]\nruntime = "command"\nprefix = {prefix}', tried=False)
    cluster.env |= {"BASH_ENV": "SECRET", "LD_LIBRARY_PATH": "/SECRET"}
    cluster.run("srun", "--isolate=spy", "true", "SECRET")
    with open(f"/tmp/{plugin.folder.name}") as file:
        seen = file.read()
    os.unlink(file.name)
    ids = [cluster.account.pw_uid] * 4 + [cluster.account.pw_gid] * 4
    assert [int(word) for word in re.findall(r"\t(\d+)", seen)] == [*ids, 0]
    assert "SECRET" not in seen


def test_a_users_text_reaches_no_path_and_no_shell_of_roots(cluster, plugin):
    name = '../../x","arm":"other","y":"$(touch /tmp/ht-owned)\\\n%n\u00e9'
    job = cluster.sbatch("true", "--isolate=native", f"--job-name={name}", "--wait")
    (task,) = plugin.tasks(job)
    assert (task["name"], task["arm"]) == (name, "native")
    (path,) = (path for path in plugin.spool.rglob("*") if path.is_file())
    assert re.fullmatch(rf"{os.uname().nodename}-0-[0-9a-f]{{16}}\.jsonl", path.name)
    assert not os.path.exists("/tmp/ht-owned")
    for arm in ("../arms", "native --bind /", "x" * 5000):  # past the check at submission
        cluster.env["_SLURM_SPANK_OPTION_heptare_isolate"] = arm
        assert "there is no arm" in refused(cluster)


def test_a_user_can_neither_read_records_nor_forge_roots_part(cluster, plugin):
    (task,) = plugin.tasks(cluster.sbatch("sleep 0.2; exit 3", "--isolate=native"))
    (path,) = plugin.spool.glob("slurm/*")
    for attempt in (["cat", path], ["rm", "-f", path], ["ls", path.parent]):
        assert "Permission denied" in cluster.start(*attempt).communicate()[1]
    # The worst that a task can do: fill the launcher's channel to root, and end the launcher.
    outer = "$(cut -d' ' -f4 /proc/$PPID/stat)"
    forge = f"""for file in /proc/{outer}/fd/*; do
        case $(readlink $file) in *heptare-readings*) yes | tr y '\\377' | head -c 56 1<>$file &&
            echo forged; echo more >>$file || echo sealed;; esac
    done 2>/dev/null; sleep 0.2; kill -9 {outer}; sleep 60"""
    job = cluster.sbatch(forge, "--isolate=native")
    (forged,) = plugin.tasks(job)
    assert cluster.output(job).split()[:2] == ["forged", "sealed"]
    for each, ending in ((task, (3, 0)), (forged, (0, 9))):
        assert (each["exit_code"], each["signal"], each["user"]) == (
            *ending,
            cluster.account.pw_uid,
        )
        assert list(each["metrics"]) == ["wall_s"]
        assert 0.2 < each["metrics"]["wall_s"]["values"][0] < 60


def test_a_task_whose_isolation_cannot_be_given_fails_and_never_runs_bare(cluster, plugin):
    plugin.arms.write_text(re.sub(r"word /\S+/bin/apptainer", "word /gone", plugin.content))
    assert "cannot run /gone: No such file" in refused(cluster, "--isolate=apptainer")
    idle = '[arms.idle]\nruntime = "command"\nprefix = ["env"]\nexpect = "mnt"'
    plugin.render(plugin.text + idle, tried=False)
    assert "the isolation was not active: mnt is as outside" in refused(cluster, "--isolate=idle")
    plugin.launcher.chmod(0o644)
    try:
        assert "there is no launcher" in refused(cluster, "--isolate=native")
        unharmed(cluster)
    finally:
        plugin.launcher.chmod(0o755)
    assert [task["self_reported"]["launch_failed"] for task in plugin.tasks(None, 3)] == [True] * 3


FAULTS = {
    "No such file": lambda path: path.unlink(),
    "it is cut short": lambda path: path.write_text(path.read_text().partition("\narm ")[0]),
    "it is not in the format": lambda path: path.write_bytes(os.urandom(4000)),
    "others than root can change it": lambda path: path.chmod(0o666),
}


def test_a_broken_arms_file_stops_only_the_jobs_that_need_it(cluster, plugin):
    for cause, damage in FAULTS.items():
        plugin.arms.write_text(plugin.content)
        damage(plugin.arms)
        assert cause in refused(cluster, "-p", "secure")
        cluster.await_jobs()
        (reason,) = cluster.drained().values()
        assert cause in reason
        cluster.resume_nodes()
        assert cluster.run("srun", "-p", "usual", "echo", "ran").stdout == "ran\n"
    assert "others than root" in refused(cluster, "--isolate=native")
    unharmed(cluster)


def test_a_full_spool_keeps_its_bound_and_harms_no_job(cluster, plugin):
    plugin.arms.write_text(plugin.content.replace("spool-mb 250", "spool-mb 1"))
    (old := plugin.spool / "slurm/old.jsonl.1").write_bytes(b"\n" * 990_000)
    unharmed(cluster, "--isolate=native")
    assert list(old.parent.iterdir()) == [old]
    old.parent.rename(moved := old.parent.with_name("moved"))
    try:
        unharmed(cluster, "--isolate=native")
    finally:
        moved.rename(old.parent)


@pytest.mark.parametrize("cluster", ["22"], indirect=True)
def test_the_programs_are_hardened_and_the_plugin_uses_no_shell(cluster, plugin):
    for program in ("heptare.so", "heptare-isolate", "heptare-job-wrapper"):
        headers = output_of("readelf", "--wide", "-hlds", plugin.lib / program)
        for mark in (
            r"Type: +DYN",
            "GNU_RELRO",
            "BIND_NOW",
            r"GNU_STACK.* RW ",
            "__stack_chk_fail",
        ):
            assert re.search(mark, headers), (program, mark)
        assert "__snprintf_chk" in headers
        assert ("NEEDED" in headers) == (program == "heptare.so")
    used = output_of("nm", "--dynamic", "--undefined-only", plugin.lib / "heptare.so")
    assert re.findall(r"\b(system|popen|posix_spawn\w*|exec\w+)\b", used) == ["execve"]
    offered = output_of("nm", "--dynamic", "--defined-only", "-j", plugin.lib / "heptare.so")
    assert all(re.match("plugin_|slurm_spank_|spank_plugin_", name) for name in offered.split())
