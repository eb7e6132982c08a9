"""CSV as people save and type it."""

import gzip

import pytest

from heptare.core.errors import InputError
from heptare.inputs import files, limits
from support.tables import analyzed, only, read, saved, texts, times

CLEAN = "arm,round,wall_s\nnative,1,4406.5\ndocker,1,4257\nnative,2,4387\ndocker,2,4273.25\n"
TIMES = {"native": [4406.5, 4387], "docker": [4257, 4273.25]}
SAVED_AS = {
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", "   "),
    "a BOM and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "gzip": gzip.compress(CLEAN.encode()),
    "a title and empty rows": "Run times, June,\n,,\n\n" + CLEAN.replace("\n", "\n,,\n\n"),
    "Excel's sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "other case": CLEAN.replace("arm,round,wall_s", "Arm, ROUND, Wall time (s)").replace(
        "docker,2", "Docker,2"
    ),
    "quotes": "\n".join('"' + line.replace(",", '","') + '"' for line in CLEAN.splitlines()),
    "durations": CLEAN.replace("4406.5", "1:13:26.5").replace("4257", "1:10:57"),
    "units": CLEAN.replace("4406.5", "4406500 ms").replace("4257", "70m57s"),
    "thousands": CLEAN.replace("4406.5", '"4,406.5"').replace("4257", '"4,257"'),
    "totals and remarks": CLEAN + "Total,,17323.75\n# the node was idle\n",
    "the header again": CLEAN.replace("native,2", "arm,round,wall_s\nnative,2"),
    "a column per arm": "run,native,docker\n1,4406.5,4257\n2,4387,4273.25\n",
    "a column per arm and nothing else": "native;docker\n4406,5;4257\n4387;4273,25\n",
    "a paper's derived column": "round,native (s),docker (s),overhead %\n"
    "1,4406.5,4257,-3.4\n2,4387,4273.25,-2.6\n",
    "summary rows": "run,native,docker\n1,4406.5,4257\n2,4387,4273.25\nSTDEV.S,14,11\nCount,2,2\n",
    "Markdown with short rules and emphasis": "| run | **native** | `docker` |\n|-|:-:|--:|\n"
    "| 1 | 4406.5 | 4257 |\n| 2 | 4387 | 4273.25 |\n| **mean** | 4396.8 | 4265.1 |\n",
    "UTF-16 with the big end first": b"\xfe\xff" + CLEAN.encode("utf-16-be"),
    "a code fence": f"```csv\n{CLEAN}```\n",
    "a total under dates": "date,arm,round,wall_s,status\n1.6.2026,native,1,4406.5,OK.\n"
    "1.6.2026,docker,1,4257,ok\n2.6.2026,native,2,4387,ok\n2.6.2026,docker,2,4273.25,ok\n"
    "Total,,6,17323.75,\n",
    "a footnote": CLEAN + "\nMeasured in June by the site's admins\n",
    "facts above the header": "Site,Somewhere\nEvents,100\n\n" + CLEAN,
    "the index of pandas": ",native,docker\n0,4406.5,4257\n1,4387,4273.25\n",
    "a job's ID beside the arms": "Job ID,native,docker\n8811,4406.5,4257\n8819,4387,4273.25\n",
    "dates beside the arms": "when,native,docker\n2026-06-01,4406.5,4257\n2026-06-02,4387,4273.25",
    "a unit in each row": "arm,value,unit\nnative,4406.5,s\ndocker,70.95,min\nnative,4387000,ms\n"
    "docker,4273.25,sec\n",
    "spelt-out durations": "arm,time\nnative,1h 13m 26.5s\ndocker,PT1H10M57S\nnative,0d 73m 7s\n"
    'docker,"0 days, 1:11:13.25"\n',
    "a comment of several lines": CLEAN.replace("wall_s", "wall_s,comment").replace(
        "4257", '4257,"warm\nday"'
    ),
    "a trial that was pasted twice": CLEAN + "docker,2,4273.25\n",
    "Markdown": "| native | docker |\n|---|---|\n| 4406.5 | 4257 |\n| 4387 | 4273.25 |\n",
}
REFUSED = {
    'arm,wall_s\nnative,"4,406"\ndocker,"4,257"\n': "line 2: '4,406' .* may be 4.406 or 4406",
    "slots;native;docker\n1;4.406;4.257\n": "may be 4.406 or 4406",
    "arm,wall_s\nnative,1:13\n": "may be hours and minutes, or minutes and seconds",
    "arm,time\nnative,1:10:00\ndocker,1:15\n": "may be hours and minutes",
    "HEPScore23\nnode,native,docker\nwn1,1900,1750\n": "may not be times",
    "day,arm,round,wall_s\nMon,a,1,4\nTue,a,1,5\n": 'differ in "day"',
    "arm,wall_s\nnative,4406,5\n": "line 2: this row has more than the header's 2 fields",
    "arm,wall_s\nnative,4\ndocker,-3\n": "line 3: '-3' .* is below zero",
    "arm,wall_s\nnative,4\ndocker,soon\n": "line 3: 'soon' .* is not a number",
    "arm,wall_s\nnative,4\ndocker,inf\n": "is not a number",
    "arm,wall_s\nnative,4\n,5\n": 'line 3: "arm" is empty',
    "arm,slots,wall_s\nnative,0,4\n": "is not a number of slots",
    "arm,wall_s,wall_s\nnative,4,5\n": "both hold wall_s",
    "arm,wall (ticks)\nnative,4\n": "unit of .* is unknown",
    "n,native,docker\n1,4.1,5.2\n2,4.3,5.1\n": "seems to count something",
    "tool,wall_s\nnative,4\ndocker,5\n": "--column tool=arm",
    'arm,wall_s\n"native,4\n': "never closed",
    'arm,wall_s,comment\nnative,4,"big\ndocker,5,\nnative,4,19" rack\n': "line 2: a quote",
    "run,native,docker\n1,41,52\n2,43,51\nmoyenne,42,51.5\n": "line 4: 'moyenne' ",
    "arm,wall_s\nnative,4\nwith the hardened kernel\nnative,5\n": "line 3: this row may say",
    "arm,wall_s\nnative,4\ndocker,5\ndocker crashed twice\n": "line 4: this row may say",
    "native,4\ndocker,5\narm,wall_s\nnative,4\n": "line 1: this looks like a run",
    "Auftrag,native,docker\n8812,41.0,52\n8890,43,51\n": "--column Auftrag=ignore",
    "native,docker,events\n41,52,50\n43,51,50\n42,50,50\n": "the same in every row",
    "native,podman_ns\n41,52\n43,51\n": "may end in a unit",
    "native (events/Stunde),docker\n41,52\n": "the unit of .* is unknown",
    "arm,throughput (h)\nnative,41\n": "the unit of .* is unknown",
    "arm,Dauer\nnative,41\n": "--column Dauer=wall_s",
    "arm,time\nnative,71 min\ndocker,72\n": "some have none",
    "arm,wall_s,events\nnative,40,100\ndocker,39,90\n": "another number in each arm",
    "arm,wall_s,comment\nnative,40,\ndocker,39,was killed\n": "line 3: 'was killed' .* failed",
    "native,docker,status\n41,52,ok\n43,5,failed\n": "may be any arm's",
    "arm,metric,value\nnative,throughput,41\n": "may not be times",
    "arm,score_min\nnative,41\n": "the unit of .* is unknown",
    "arm,wall_s,status\nnative,41,erfolgreich\n": "--column status=status:erfolgreich",
    "arm,wall_s,comment\nnative,41,\nnative,43,\nnative,42,average\n": "line 4: .* sums up",
    "native,docker\n41,52\n43,51\n44,54\n\n42.7,52.3\n": "line 6: this row is the mean",
    "": "is empty",
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_each_way_of_saving_gives_the_same_times(tmp_path, form):
    assert times(read(saved(tmp_path, SAVED_AS[form]))) == TIMES


@pytest.mark.parametrize("content", REFUSED)
def test_what_is_wrong_or_ambiguous_is_named(tmp_path, content):
    with pytest.raises(InputError, match=REFUSED[content]):
        read(saved(tmp_path, content))


def test_the_user_settles_a_decimal_mark(tmp_path):
    path = saved(tmp_path, 'arm,wall_s\nnative,"4,406"\n')
    assert [times(read(path, decimal=mark))["native"] for mark in ".,"] == [[4406], [4.406]]


def test_a_row_that_is_left_out_is_named(tmp_path):
    assert (
        "line 6 and 7"
        in texts(read(saved(tmp_path, SAVED_AS["totals and remarks"])).notes)["skipped"]
    )


@pytest.mark.parametrize(
    "row", ["docker,,ok", "docker,failed,ok", "docker,1,no", "docker,1.5,TIMEOUT"]
)
def test_a_run_that_failed_is_no_timing_and_counts_against_its_arm(tmp_path, row):
    path = saved(tmp_path, f"arm,wall_s,status\nnative,4.1,ok\ndocker,4.2,ok\n{row}\n")
    docker = only(analyzed(path).table, arm="docker")
    assert (docker.n, docker.invalid, docker["mean"]) == (1, 1, 4.2)


def test_rows_of_one_round_are_copies_and_not_samples(tmp_path):
    rows = "".join(
        f"{arm},2,1,{time_s}\n" for arm, time_s in zip("aabb", (9, 11, 10, 12), strict=True)
    )
    row = only(analyzed(saved(tmp_path, "arm,slots,round,wall_s\n" + rows)).table, arm="b")
    assert (row.n, row.pairs, row.overhead_pct) == (1, 1, pytest.approx(10))


def test_all_runs_of_a_round_count_on_both_sides(tmp_path):
    rows = "a,1,1,9\na,1,2,11\nb,1,1,11\nb,1,2,11\n"
    row = only(analyzed(saved(tmp_path, "arm,round,run,wall_s\n" + rows)).table, arm="b")
    assert (row.replicates, row.overhead_pct) == (1, pytest.approx(10))


def test_for_a_rate_the_overhead_is_the_extra_time(tmp_path):
    table = analyzed(saved(tmp_path, "arm,read (MB/s)\nnative,500\ndocker,400\n")).table
    assert only(table, arm="docker").overhead_pct == pytest.approx(25)


def test_files_of_one_arm_each_are_named_by_the_user_or_by_their_own_names(tmp_path):
    first, second = (saved(tmp_path, f"wall_s\n{t}\n", f"logs/{t}.csv") for t in (4, 5))
    assert times(read(f"a=b={first}", f"docker={second}")) == {"a=b": [4], "docker": [5]}
    saved(tmp_path, "event,energy\n7,13.6\n8,2.76\n", "logs/physics.csv")
    assert times(read(first.parent, first)) == {"4": [4], "5": [5]}


def test_input_past_a_limit_is_refused(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="over 64 levels"):
        read(saved(tmp_path, '{"a":' * 100_000))
    with pytest.raises(InputError, match="over 16 folders"):
        read(saved(tmp_path, CLEAN, "/".join("d" * 20)).parents[19])
    with pytest.raises(InputError, match="201 columns"):
        read(saved(tmp_path, "arm,wall_s" + ",x" * 199 + "\nnative,1\n"))
    monkeypatch.setattr(limits, "MAX_CELLS", 1)
    with pytest.raises(InputError, match="2 values of arm"):
        analyzed(saved(tmp_path, CLEAN))
    monkeypatch.setattr(limits, "MAX_TRIALS", 3)
    with pytest.raises(InputError, match="over 3 trials"):
        read(saved(tmp_path, CLEAN))
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 1 << 20)
    with pytest.raises(InputError, match="over 1 MB"):
        read(saved(tmp_path, gzip.compress(b"0" * (2 << 20))))


def test_a_header_or_far_longer_times_settle_hours_against_minutes(tmp_path):
    assert times(read(saved(tmp_path, "arm,time (h:mm)\nnative,1:13\n"))) == {"native": [4380]}
    assert times(read(saved(tmp_path, "arm,time\na,1:01:10\na,59:30\n"))) == {"a": [3670, 3570]}


@pytest.mark.parametrize(
    ("header", "metric", "value"),
    [
        ("events/sec", "events_per_s", 7200),
        ("events per hour", "events_per_s", 2),
        ("Jobs pro h", "jobs_per_s", 2),
        ("Events/min", "events_per_s", 120),
        ("evts_h", "evts_per_s", 2),
        ("jobs/day", "jobs_per_s", 7200 / 86400),
        ("events/s/core", "events_per_s", 7200),
        ("throughput [evt/h]", "throughput_per_s", 2),
        ("rate (1/min)", "rate_per_s", 120),
        ("rate (h^-1)", "rate_per_s", 2),
        ("rate (kHz)", "rate_per_s", 7.2e6),
        ("events per 10 min", "events_per_s", 12),
        ("read (GB/s)", "read_bytes_per_s", 7.2e12),
        ("read (Gb/s)", "read_bytes_per_s", 9e11),
        ("read Mbit/s", "read_bytes_per_s", 9e8),
        ("read_mbps", "read_bytes_per_s", 9e8),
        ("read_mb_s", "read_bytes_per_s", 7.2e9),
        ("read (KiB/min)", "read_bytes_per_s", 120 * 1024),
        ("ns per call", "per_call_ns", 7200),
        ("s/event", "per_event_s", 7200),
        ("time per event (ms)", "time_per_event_ms", 7200),
        ("latency (\u00b5s)", "latency_us", 7200),
        ("Time in minutes", "wall_s", 432000),
        ("HS23", "score", 7200),
    ],
)
def test_a_unit_is_read_by_its_grammar(tmp_path, header, metric, value):
    measurements = read(saved(tmp_path, f"arm,{header}\nnative,7200\n"))
    assert times(measurements, metric) == {"native": [pytest.approx(value)]}


def test_a_rate_in_the_cells_is_no_time(tmp_path):
    for text in (
        "native,docker\n30 events/min,1440 events/h\n",
        "arm,speed\nnative,30 evt/min\ndocker,0.4 evt/s\n",
        "arm,metric,value\nnative,events/s,30\ndocker,events/s,24\n",
        "arm,value,unit\nnative,30,events/min\ndocker,0.4,events/s\n",
    ):
        table = analyzed(saved(tmp_path, text)).table
        assert only(table, arm="docker").overhead_pct == pytest.approx(25), text


@pytest.mark.parametrize("name", ["all", "n", "max", "sum"])
def test_an_arm_or_workload_may_have_the_name_of_a_summary(tmp_path, name):
    text = f"arm,wall_s\nnative,4\nnative,5\n{name},6\n{name},7\n"
    assert times(read(saved(tmp_path, text))) == {"native": [4, 5], name: [6, 7]}
    text = f"workload,arm,round,wall_s\nsim,a,1,4\n{name},a,1,5\n"
    assert times(read(saved(tmp_path, text))) == {"a": [4, 5]}
