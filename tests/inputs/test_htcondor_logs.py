"""Event logs and job ads, written out for what a real pool cannot be made to show."""

import json
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from heptare.core.errors import InputError
from support.tables import read, saved, texts, times

USAGE = "\t\tUsr 0 00:59:00, Sys 0 00:00:10  -  Run Remote Usage\n" * 4
BYTES = "".join(
    f"\t0  -  {span} Bytes {way} By Job\n"
    for span in ("Run", "Total")
    for way in ("Sent", "Received")
)
RESOURCES = "\tPartitionable Resources :    Usage  Request Allocated \n"
EXECUTING = "Job executing on host: <192.0.2.7:9618>\n\tSlotName: slot1@wn7\n"
TERMINATED = f"Job terminated.\n\t(1) Normal termination (return value 0)\n{USAGE}{BYTES}"


def event(code, number, local, text):
    return f"{code:03} ({number}.000.000) {local} {text}...\n"


def event_log(starts, zone="Europe/Berlin", dates="%F %T", more=""):
    """Jobs of two hours. Their starts are in UTC."""
    events = []
    for number, text in enumerate(starts):
        start = datetime.fromisoformat(text).replace(tzinfo=UTC)
        end = start + timedelta(hours=2)
        stamp = f"\n\tJob terminated of its own accord at {end:%FT%TZ} with exit-code 0.\n"
        events += [
            (start, 0, number, "Job submitted from host: <192.0.2.1:9618>\n"),
            (start, 1, number, EXECUTING),
            (end, 5, number, TERMINATED + more + stamp),
        ]
    return "".join(
        event(code, number, at.astimezone(ZoneInfo(zone)).strftime(dates), text)
        for at, code, number, text in sorted(events)
    )


def ad(number, **attributes):
    given = {"ClusterId": number, "ProcId": 0, "JobBatchName": "a", "JobStatus": 4, "ExitCode": 0}
    return given | {"NumJobStarts": 1, "RemoteWallClockTime": 60.0} | attributes


def long_form(ads, between="\n"):
    return "".join(
        "".join(f"{name} = {json.dumps(value)}\n" for name, value in given.items()) + between
        for given in ads
    )


def history_file(ads):
    return long_form(ads, "*** Offset = 0 ClusterId = 1 ProcId = 0\n")


@pytest.mark.parametrize("dates", ["%F %T", "%m/%d %T"])
@pytest.mark.parametrize(
    ("zone", "starts"),
    [
        ("Europe/Berlin", ["2026-03-27 10:00", "2026-03-29 00:10", "2026-03-29 01:10"]),
        ("Europe/Berlin", ["2026-10-23 10:00", "2026-10-24 23:30", "2026-10-25 02:10"]),
        ("Europe/Berlin", ["2026-10-24 23:10", "2026-10-24 20:00", "2026-10-25 01:30"]),
        ("America/Chicago", ["2026-10-30 10:00", "2026-11-01 05:30"]),
        ("Australia/Adelaide", ["2026-04-03 10:00", "2026-04-04 15:00"]),
        ("Asia/Kolkata", ["2025-12-31 17:30", "2026-03-29 00:10"]),
    ],
)
def test_a_job_across_a_clock_change_keeps_its_time(tmp_path, zone, starts, dates):
    trials = read(saved(tmp_path, event_log(starts, zone, dates))).trials
    assert list(trials.wall_s) == [7200] * len(starts)
    assert list(trials.order) == sorted(
        datetime.fromisoformat(f"{start}Z").timestamp() for start in starts
    )
    assert (set(trials.node), set(trials.cpu_s)) == ({"wn7"}, {3550})


@pytest.mark.parametrize(
    "starts", [["2026-03-29 00:10"], ["2026-10-24 10:00", "2026-10-25 00:30"]], ids=str
)
def test_a_job_whose_start_may_lie_on_either_side_of_the_change_is_no_timing(tmp_path, starts):
    assert "clock may have" in read(saved(tmp_path, event_log(starts))).trials.failure.iloc[-1]
    counted = f"{RESOURCES}\t   TimeExecute (s)      :     7200                    \n"
    assert read(saved(tmp_path, event_log(starts, more=counted))).trials.wall_s.iloc[-1] == 7200


def test_a_slow_transfer_of_output_is_no_clock_change(tmp_path):
    log = event_log([f"2026-05-0{day} 10:00" for day in (1, 2, 3)])
    log = log.replace("05-02 14:00", "05-02 14:30")
    assert times(read(f"a={saved(tmp_path, log)}")) == {"a": [7200, 9000, 7200]}


def test_a_log_that_grew_counts_each_job_once_wherever_it_was_copied(tmp_path):
    log = event_log(["2026-05-01 10:00", "2026-05-01 11:00", "2026-05-01 14:00"])
    for length in range(200, len(log), 97):
        saved(tmp_path, log[:length], f"{length}.log")
    saved(tmp_path, log, "whole.log")
    measurements = read(tmp_path)
    assert (times(measurements), len(measurements.trials)) == ({"whole": [7200] * 3}, 3)


def test_two_schedds_use_the_same_numbers(tmp_path):
    logs = [event_log([f"2026-05-0{day} 10:00"]) for day in (1, 2)]
    assert times(read(f"a={saved(tmp_path, ''.join(logs))}")) == {"a": [7200, 7200]}


def test_a_job_counts_once_in_its_event_log_and_its_ad(tmp_path):
    start = int(datetime(2026, 5, 1, 10, tzinfo=UTC).timestamp())
    saved(tmp_path, event_log(["2026-05-01 10:00"]), "events.log")
    given = ad(0, QDate=start - 1, CompletionDate=start + 7200, RemoteWallClockTime=7200)
    saved(tmp_path, long_form([given]), "history.txt")
    assert times(read(tmp_path)) == {"a": [7200]}


def test_an_event_log_in_json_is_read(tmp_path):
    events = [
        {"EventTypeNumber": 1, "EventTime": "2026-05-01T10:00:00"},
        {"EventTypeNumber": 5, "EventTime": "2026-05-01T10:01:00", "ReturnValue": 0},
    ]
    log = "".join(json.dumps(e | {"Cluster": 1, "Proc": 0}, indent=1) + "\n" for e in events)
    assert times(read(f"a={saved(tmp_path, log)}")) == {"a": [60]}


def test_a_job_counts_from_when_it_was_given_a_node(tmp_path):
    now = "2026-05-01 10:00:00"
    codes = {1: [0], 2: [0, 12, 9], 3: [0, 7, 12], 4: [0, 1]}
    log = "".join(
        event(code, number, now, EXECUTING if code == 1 else "Job\n")
        for number in codes
        for code in codes[number]
    )
    measurements = read(saved(tmp_path, log))
    assert list(measurements.trials.failure) == ["it was held", "it had not finished"]
    assert "2 jobs" in texts(measurements.notes)["not-started"]


@pytest.mark.parametrize(
    ("right", "damaged"),
    [("(1) Normal", "Nor"), ("2026-05-01 14", "2026-05-41 14"), ("05-01 14", "May 1 14")],
)
def test_an_event_that_cannot_be_read_is_named(tmp_path, right, damaged):
    with pytest.raises(InputError, match="line 6: "):
        read(saved(tmp_path, event_log(["2026-05-01 10:00"]).replace(right, damaged)))


def test_an_event_logs_jobs_with_different_cpus_are_kept_apart(tmp_path):
    for day, cpus in ((1, 1), (2, 8)):
        table = f"{RESOURCES}\t   Cpus                 :        0        {cpus}         {cpus} \n"
        saved(tmp_path, event_log([f"2026-05-0{day} 10:00"], more=table), f"{day}.log")
    assert list(read(f"a={tmp_path}").trials.workload) == ["1 CPU", "8 CPUs"]


@pytest.mark.parametrize("form", [long_form, history_file, json.dumps])
def test_an_ad_is_a_timing_only_if_its_job_ran_and_has_a_time(tmp_path, form):
    never = {"NumJobStarts": 0, "RemoteWallClockTime": 0.0}
    ads = [
        ad(1, JobCurrentStartDate=100, LastRemoteHost="slot1@wn7"),
        ad(2, RemoteWallClockTime=0.0),
        ad(3, RemoteWallClockTime=0.0, JobCurrentStartDate=200, CompletionDate=290),
        ad(4, JobStatus=2),
        *(ad(5 + status, JobStatus=status, **never) for status in (1, 3, 5)),
    ]
    measurements = read(saved(tmp_path, form(ads)))
    trials = measurements.trials
    assert list(trials.failure) == ["", "its time is 0", "", "it had not finished"]
    assert (times(measurements), trials.node[0], trials.order[0]) == ({"a": [60, 90]}, "wn7", 100)


def test_an_ads_expression_is_worked_out(tmp_path):
    ads = long_form([ad(1, RequestCpus=1), ad(2, Cores=4, RequestCpus="?")])
    trials = read(saved(tmp_path, ads.replace('"?"', "2 * Cores"))).trials
    assert list(trials.workload) == ["1 CPU", "8 CPUs"]


@pytest.mark.parametrize(
    ("text", "line"),
    [(long_form([ad(1), ad(2)], ""), 1), (long_form([ad(1)]).replace('"a"', '"a'), 3)],
    ids=["joined", "open quote"],
)
def test_an_ad_that_the_library_would_read_in_part_is_named(tmp_path, text, line):
    with pytest.raises(InputError, match=f"line {line}: "):
        read(saved(tmp_path, text))


def test_other_files_are_read_without_importing_htcondor(tmp_path):
    script = (
        "import sys, heptare; heptare.load(sys.argv[1]); "
        "sys.exit(bool({'htcondor2', 'classad2'} & set(sys.modules)))"
    )
    table = saved(tmp_path, "arm,wall_s\na,1\n")
    assert subprocess.run([sys.executable, "-c", script, table], check=False).returncode == 0


@pytest.mark.parametrize(("counted_s", "wall_s"), [(6600, 6600), (6000, 7200)])
def test_a_jobs_own_count_is_taken_if_its_output_follows_it(tmp_path, counted_s, wall_s):
    counted = f"{RESOURCES}\t   TimeExecute (s)      :     {counted_s}\n"
    transfer = event(40, 0, "2026-05-01 13:50:00", "Started transferring output files\n")
    log = event_log(["2026-05-01 10:00"], more=counted).replace("005 (", f"{transfer}005 (")
    assert times(read(f"a={saved(tmp_path, log)}")) == {"a": [wall_s]}
