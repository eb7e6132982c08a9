"""Logs from the real tools, and written out for faults that those cannot be made to show."""

import gzip
import json
import subprocess

import pytest

from heptare.node.errors import InputError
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
