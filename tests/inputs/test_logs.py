"""Logs from the real tools, and written out for faults that those cannot be made to show."""

import gzip
import json
import subprocess

import pytest

from heptare.core.errors import InputError
from support.schedulers import on
from support.services import need, output_of
from support.site import wait_until
from support.tables import analyzed, only, read, saved, texts, times

SLOTS_LOG = """\
starttime: this=1:2017-06-12_23:00:00
endtime: this = 1: 2017-06-13_00:13:26
starttime: this=1:2017-06-13_01:00:00
starttime: this=2:2017-06-13_01:00:02
endtime: this = 2: 2017-06-13_02:00:02
endtime:this=1:2017-06-13_02:01:40
starttime: this=2:2017-06-13_03:00:00
starttime: this=1:2017-06-13_03:00:01
endtime: this = 1: 2017-06-13_04:00:01
starttime: this=1:2017-06-13_05:00:00
starttime: this=2:2017-06-13_05:00:00
endtime: this = 1: 2017-06-13_06:00:00
endtime: this = 2: 2017-06-13_06:00:00
"""


@pytest.mark.parametrize(
    "saving", [str, str.upper, lambda text: gzip.compress(text.replace("\n", "\r\n\r\n").encode())]
)
def test_overlapping_runs_are_one_trial_and_one_that_never_ended_spoils_it(tmp_path, saving):
    table = analyzed(saved(tmp_path, saving(SLOTS_LOG), "rkt_resulttime.log")).table
    one, two = (only(table, arm="rkt", slots=slots) for slots in (1, 2))
    assert (one.n, one["mean"], two.n, two.invalid, two["mean"]) == (1, 4406, 2, 1, 3625)


def test_an_end_before_its_start_is_reported(tmp_path):
    log = "starttime: this=1:2017-10-29_02:50:00\nendtime: this=1:2017-10-29_02:10:00\n"
    assert "clock is set back" in texts(analyzed(saved(tmp_path, log)).warnings)["failed-trials"]


def test_a_line_that_cannot_be_read_is_named(tmp_path):
    with pytest.raises(InputError, match="line 2: cannot read"):
        read(saved(tmp_path, SLOTS_LOG.replace("2017-06-13_00", "13/06/2017 00")))


def test_hyperfine_gives_its_own_means_and_no_failed_run(tmp_path):
    exports = ["--export-json", "out.json", "--export-csv", "out.csv"]
    output_of(
        need("hyperfine"), "-Ni", "-r3", *exports, "true", "sleep 0.01", "false", cwd=tmp_path
    )
    theirs = json.loads((tmp_path / "out.json").read_text())["results"]
    table = analyzed(tmp_path / "out.json").table
    assert only(table, arm="sleep 0.01")["mean"] == pytest.approx(theirs[1]["mean"])
    assert tuple(only(table, arm="false")[["n", "invalid"]]) == (0, 3)
    summary = only(analyzed(tmp_path / "out.csv").table, arm="sleep 0.01")
    assert summary["mean"] == pytest.approx(theirs[1]["mean"])
    assert summary[["ci_low_pct", "verdict"]].isna().all()


@pytest.mark.parametrize(
    "content",
    [
        "Timings\n\nCommand;Mean;Stddev;User\na;1,5;0,1;1\n;;;\nb;3;0,1;1\nTotal;4,5;;",
        "JobID,JobName,State,Elapsed\n1,a,CD,00:01.5\n1.0,x,CD,00:01\n2,b,CD,00:03",
    ],
)
def test_a_tools_table_survives_a_spreadsheet(tmp_path, content):
    assert times(read(saved(tmp_path, content))) == {"a": [1.5], "b": [3]}


def test_gnu_time_says_exit_status_0_of_a_killed_run(tmp_path):
    log = tmp_path / "time.log"
    for script in ("sleep 0.2", "kill -9 $$", "exit 3"):
        subprocess.run([need("time"), "-vao", log, "sh", "-c", script], check=False)
    trials = read(log).trials
    assert list(trials.failure) == ["", "it was terminated by signal 9", "it exited with status 3"]
    assert (trials.arm[0], trials.wall_s[0] >= 0.2) == ("sh -c sleep 0.2", True)


def test_a_shells_time_is_read(tmp_path):
    log = output_of("bash", "-c", "{ time sleep 0.1; time sleep 0.1; } 2>&1")
    assert [time_s >= 0.1 for time_s in times(read(f"a={saved(tmp_path, log)}"))["a"]] == [True] * 2


@pytest.mark.parametrize("form", ["json", "json+", "normal,json"])
def test_fio_counts_the_jobs_of_one_name_as_slots(tmp_path, form):
    options = ["--name=seq", "--rw=read", "--size=1M", "--numjobs=2", f"--output-format={form}"]
    log = saved(tmp_path, output_of(need("fio"), *options, cwd=tmp_path))
    assert tuple(only(read(log).trials, workload="seq")[["slots", "read_bytes"]]) == (2, 1 << 20)


def test_fio_gives_one_copys_figures_with_group_reporting_too(tmp_path):
    options = ["--rw=read", "--size=1M", "--output-format=json", "--group_reporting"]
    log = output_of(need("fio"), *options, "--name=seq", "--numjobs=3", cwd=tmp_path)
    trial = only(read(saved(tmp_path, log)).trials, workload="seq")
    assert (trial.slots, trial.read_bytes) == (3, 1 << 20)
    assert trial.order == pytest.approx(json.loads(log)["timestamp"], abs=60)


def fio_report(*jobs, timestamp=1000):
    moved = {"io_bytes": 8, "io_kbytes": 0, "bw": 1, "iops": 1, "runtime": 9, "clat": {"mean": 1}}
    entries = [{"jobname": "io", "read": moved} | job for job in jobs]
    return json.dumps({"fio version": "3", "timestamp": timestamp, "jobs": entries}) + "\n"


def test_a_group_of_fios_different_jobs_is_not_taken_for_its_first(tmp_path):
    options = ["--rw=read", "--size=1M", "--output-format=json", "--group_reporting"]
    options += ["--time_based", "--runtime=1", "--rate_iops=100", "--name=a", "--name=b"]
    log = saved(tmp_path, output_of(need("fio"), *options, cwd=tmp_path))
    assert list(read(log).trials.workload) == ["a and the rest of its group"]


def test_fios_different_jobs_under_one_name_stay_apart(tmp_path):
    jobs = [{"groupid": at, "job options": {"bs": size}} for at, size in enumerate(["4k", "1M"])]
    assert list(read(saved(tmp_path, fio_report(*jobs))).trials.workload) == ["io", "io #2"]


def test_a_copy_of_fios_totals_so_far_is_no_further_run(tmp_path):
    totals = [fio_report({"elapsed": s}, timestamp=1000 + s) for s in (10, 20, 30)]
    saved(tmp_path, "".join(totals[:2]), "early")
    saved(tmp_path, "".join(totals), "late")
    saved(tmp_path, fio_report({"elapsed": 30}, timestamp=2030), "other")
    assert sorted(read(tmp_path).trials.order) == [1000, 2000]


def test_hyperfines_results_under_one_name_stay_apart(tmp_path):
    def trials(*arguments):
        output_of(need("hyperfine"), "-Nr2", "--export-json", "out", *arguments, cwd=tmp_path)
        return read(tmp_path / "out").trials

    assert list(trials("-n", "x", "-n", "x", "true", "sleep 0").arm.unique()) == ["x", "x #2"]
    assert list(trials("-n", "x", "-L", "s", "0,1", "true {s}").workload.unique()) == ["s=0", "s=1"]


def test_hyperfines_exports_of_different_commands_under_one_name_are_not_pooled(tmp_path):
    for size in ("10", "20"):
        result = {"command": "sim", "times": [float(size)], "parameters": {"events": size}}
        saved(tmp_path, json.dumps({"results": [result]}), size)
    with pytest.raises(InputError, match='"sim" is the name of benchmarks whose'):
        read(tmp_path)


def test_hyperfines_runs_count_once_in_all_its_exports(tmp_path):
    exports = ["--export-json", "out.json", "--export-csv", "out.csv"]
    output_of(need("hyperfine"), "-Nr3", *exports, "true", cwd=tmp_path)
    export = json.loads((tmp_path / "out.json").read_text())
    saved(tmp_path, json.dumps(export), "compact.json")
    assert times(read(tmp_path)) == {"true": export["results"][0]["times"]}


def test_the_csv_of_hyperfine_2_gives_its_unit(tmp_path):
    table = "command,time_wall_clock_unit,time_wall_clock_mean,time_wall_clock_min\na,ms,1500,9\n"
    assert times(read(saved(tmp_path, table))) == {"a": [1.5]}


def test_gnu_times_forms_may_be_mixed_and_a_copy_of_the_log_adds_no_run(tmp_path):
    log = tmp_path / "time.log"
    for options, script in (("-ao", "sleep 0.1"), ("-ao", "kill -9 $$"), ("-vao", "true")):
        subprocess.run([need("time"), options, log, "sh", "-c", script], check=False)
        saved(tmp_path, log.read_text(), f"{len(log.read_text())}.copy")
    trials = read(f"a={tmp_path}").trials
    assert list(trials.failure) == ["", "it was terminated by signal 9", ""]
    assert (trials.wall_s[0] >= 0.1, trials.max_rss_bytes[0] > 0) == (True, True)


def test_a_shell_that_times_gnu_time_reports_the_same_run(tmp_path):
    log = output_of("bash", "-c", f"{{ time {need('time')} true; }} 2>&1")
    assert len(read(saved(tmp_path, log)).trials) == 1


def shell_times(*reals, user="8.10"):
    return "".join(f"real {real}\nuser {user}\nsys 0.05\n" for real in reals)


@pytest.mark.parametrize(
    ("log", "wall_s"),
    [
        (shell_times("8.:0"), 9),
        (shell_times("0m59.:00s", user="0m1,:00s"), 60),
        (shell_times("1h2m3.50s"), 3723.5),
        (shell_times("1m 3.50s"), 63.5),
        (shell_times("12"), 12),
        ("no end of line" + shell_times("8.25"), 8.25),
    ],
)
def test_every_shells_way_to_write_a_time_is_read(tmp_path, log, wall_s):
    assert times(read(f"a={saved(tmp_path, shell_times('8.5') + log)}")) == {"a": [8.5, wall_s]}


def test_a_shells_report_that_is_not_whole_does_not_vanish(tmp_path):
    whole = shell_times("8.5")
    trials = read(saved(tmp_path, f"{whole}real 9.00\nuser 8.")).trials
    assert list(trials.failure) == ["", "its report is cut short"]
    for damaged in ("real 9.00\n", shell_times("9.?0"), "sys 0.05\n"):
        with pytest.raises(InputError, match=r"line [45]: "):
            read(saved(tmp_path, whole + damaged + whole))


def test_a_shells_runs_that_only_look_alike_all_count(tmp_path):
    logs = {"a": ["8.5", "8.5"], "b": ["8.5", "8.6", "8.7"], "c": ["8.5"], "copy": ["8.5", "8.6"]}
    for name, reals in logs.items():
        saved(tmp_path, shell_times(*reals), name)
    assert times(read(tmp_path)) == {"a": [8.5, 8.5], "b": [8.5, 8.6, 8.7], "c": [8.5]}


def verbose_report(command, user_s):
    return (
        f'\tCommand being timed: "{command}"\n\tUser time (seconds): {user_s}\n'
        "\tSystem time (seconds): 0.00\n\tElapsed (wall clock) time (h:mm:ss or m:ss): 1:00.00\n"
        "\tMaximum resident set size (kbytes): 900\n\tExit status: 0\n"
    )


@pytest.mark.parametrize(
    ("command", "user_s", "is_client"),
    [
        ("sudo -u grid /usr/bin/podman run el9 sim", 30, True),
        ("env A=/b timeout 9 nerdctl run el9 sim", 30, True),
        ("sh -c cd work && lxc exec c1 -- sim", 30, True),
        ("ssh vm1 sim", 30, True),
        ("./in-container.sh", 0.03, True),
        ("./sim --label docker", 30, False),
        ("apptainer exec docker://el9 sim", 30, False),
    ],
)
def test_a_clients_cpu_time_and_memory_are_left_out(tmp_path, command, user_s, is_client):
    log = verbose_report("./sim", 59) + verbose_report(command, user_s)
    trials = read(saved(tmp_path, log)).trials
    assert list(trials.wall_s) == [60, 60]
    assert list(trials.cpu_s.isna()) == list(trials.max_rss_bytes.isna()) == [False, is_client]


def test_reports_of_gnu_time_that_ran_into_each_other_are_refused(tmp_path):
    lines = verbose_report("./sim", 59).splitlines(keepends=True)
    with pytest.raises(InputError, match="line 2: this report is mixed"):
        read(saved(tmp_path, "".join(line * 2 for line in lines)))


def prmon_summary(**peaks):
    return json.dumps(
        {"Max": dict.fromkeys(("utime", "rss", "pss", "rchar"), 0) | peaks, "Avg": {}}
    )


def test_prmons_zeros_are_not_measurements(tmp_path):
    for at, peaks in enumerate([{"wtime": 0}, {"wtime": 5}, {"wtime": 7, "rss": 2}]):
        saved(tmp_path, prmon_summary(**peaks), f"{at}.json")
    trials = read(tmp_path).trials
    assert list(trials.failure) == ["prmon took no sample"] * 2 + [""]
    assert trials[["cpu_s", "max_pss_bytes", "rchar_bytes"]].isna().all(axis=None)


def test_prmons_files_of_one_run_count_once_and_those_of_another_do_not(tmp_path):
    def samples(start, *walls):
        rows = (f"{start + s}\t{s}\t{s}\t9\t9\t9\n" for s in walls)
        return "Time\twtime\tutime\trss\tpss\trchar\n" + "".join(rows)

    saved(tmp_path, samples(1000, 30), "copy/prmon.txt")
    saved(tmp_path, samples(1000, 30, 60), "one/prmon.txt")
    saved(tmp_path, prmon_summary(wtime=60, utime=60, rss=9, pss=9, rchar=9), "one/prmon.json")
    saved(tmp_path, samples(2000, 30, 60), "one/second.txt")
    trials = read(f"a={tmp_path}").trials
    assert sorted(zip(trials.order, trials.wall_s, strict=True)) == [(1000, 60), (2000, 60)]


def test_prmons_samples_are_no_table_of_runs_after_a_spreadsheet(tmp_path):
    table = 'Job 7\n"WTIME";"TIME";"RSS"\n30;1030;9\n60;1060;9\n'
    assert times(read(f"a={saved(tmp_path, table)}")) == {"a": [60]}


def test_a_copy_of_start_and_end_lines_adds_no_trial(tmp_path):
    lines = SLOTS_LOG.splitlines(keepends=True)
    for length in range(1, len(lines) + 1):
        saved(tmp_path, "".join(lines[:length]), f"{length}/rkt_resulttime.log")
    measurements = read(tmp_path)
    assert (times(measurements), len(measurements.trials)) == ({"rkt": [4406, 3650, 3600]}, 4)


def test_lmbench_gives_its_node_and_start_and_fails_a_result_without_a_number(tmp_path):
    log = (
        "[lmbench3.0 results for Linux wn7 6.1.0]\n[Thu Jan  1 00:01:00 UTC 1970]\n"
        "Simple read: 0.35 microseconds\nSimple write: -nan microseconds\n"
    )
    trials = read(saved(tmp_path, log)).trials
    assert (set(trials.node), set(trials.order)) == ({"wn7"}, {60})
    assert list(trials.failure) == ["", "lmbench gave no number"]


def test_hepscores_report_counts_once_alone_and_within_the_suites(tmp_path):
    run = {"duration": 9, "start_at": "Thu Jan  1 00:01:00 1970", "report": {"wl-scores": {"a": 1}}}
    report = {"settings": {"container_exec": "docker"}, "benchmarks": {"gen": {"run0": run}}}
    saved(tmp_path, json.dumps(report), "alone.json")
    suite = {"profiles": {"hepscore": report}, "host": {"hostname": "wn7"}}
    saved(tmp_path, json.dumps(suite), "suite.json")
    assert tuple(only(read(tmp_path).trials, workload="gen")[["node", "order"]]) == ("wn7", 60)


def test_an_event_log_without_years_is_right_across_new_year(tmp_path):
    log = (
        "001 (7.000.000) 12/31 23:30:00 Job executing on host: <192.0.2.1:9618>\n...\n"
        "005 (7.000.000) 01/01 00:10:00 Job terminated.\n"
        "\t(1) Normal termination (return value 0)\n...\n"
    )
    assert times(read(f"native={saved(tmp_path, log)}")) == {"native": [2400]}


def test_sacct_dumps_that_overlap_count_a_job_once_and_a_killed_step_spoils_it(tmp_path):
    head = "JobID|JobName|State|ExitCode|Elapsed\n1|a|b|COMPLETED|0:0|1-00:00:01\n"
    saved(tmp_path, head, "monday")
    saved(
        tmp_path, f"{head}2|a|b|COMPLETED|0:0|00:09\n2.0|sim|OUT_OF_MEMORY|0:125|00:08\n", "tuesday"
    )
    measurements = read(tmp_path)
    assert (times(measurements), len(measurements.trials)) == ({"a|b": [86401]}, 2)


@on("htcondor")
def test_htcondors_event_log_and_history_give_the_same_jobs(login):
    login.write("job.sh", '#!/bin/sh\nsleep 2\nexit "$1"\n', 0o755)
    login.write(
        "job.sub",
        "executable = job.sh\nlog = events.log\nbatch_name = logged\nshould_transfer_files = yes\n"
        "request_memory = 16\nrequest_disk = 1024\narguments = $(status)\nqueue status in (0, 3)\n",
    )
    cluster = login.call("condor_submit", "-terse", "job.sub").partition(".")[0]
    wait_until(
        lambda: len(login.call("condor_history", cluster, "-af", "ProcId").split()) == 2, 120
    )
    logs = [
        saved(login.folder, login.call("condor_history", cluster, form), form[1:])
        for form in ("-long", "-json")
    ]
    assert set(read(logs[0]).trials.arm) == {"logged"}
    for log in (*logs, login.folder / "events.log"):
        trials = read(log).trials
        assert sorted(trials.failure) == ["", "it exited with status 3"]
        assert trials.wall_s.between(2, 60).all()
