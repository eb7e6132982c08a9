"""What sacct can print, written out as its source does, since it needs a database to run."""

import json

import pytest

from heptare.core.errors import InputError
from support.tables import analyzed, read, saved, texts, times

HEAD = "JobID|JobName|State|ExitCode|Elapsed"
WIDTHS = {"JobID": -12, "ExitCode": 8}


def fixed_width(*rows):
    widths = [WIDTHS.get(name, 10) for name in rows[0].split("|")]

    def cell(text, width):
        if len(text) > abs(width) and ":" not in text:  # sacct never cuts a time.
            text = text[: abs(width) - 1] + "+"
        padding = " " * (abs(width) - len(text.encode()))
        return (padding + text if width > 0 else text + padding) + " "

    lines = ["".join(map(cell, row.split("|"), widths)) for row in rows]
    lines.insert(1, "".join("-" * abs(width) + " " for width in widths))
    return "\n".join(lines) + "\n"


def parsable(*rows):
    return "\n".join(rows) + "\n"


def job(number, name="a", state="COMPLETED", elapsed=60, start=1_700_000_000, **more):
    time = {"elapsed": elapsed, "start": start}
    return {"job_id": number, "name": name, "state": {"current": [state]}, "time": time, **more}


def dump(*jobs):
    return json.dumps({"jobs": jobs})


def outcome(*inputs):
    measurements = read(*inputs)
    return times(measurements), (measurements.trials.failure != "").sum()


@pytest.mark.parametrize("form", [parsable, fixed_width])
@pytest.mark.parametrize("first", [1, 10, 99, 999, 10_000])
def test_a_killed_step_spoils_its_task_wherever_the_ids_are_cut(tmp_path, form, first):
    rows = []
    for task, state in enumerate(["COMPLETED", "COMPLETED", "CANCELLED", "COMPLETED"], first):
        steps = [("", "a", "COMPLETED"), (".batch", "batch", "COMPLETED")]
        steps += [(".extern", "extern", "CANCELLED"), (".0", "exec", state)]
        rows += [f"61200450_{task}{step}|{name}|{end}|0:0|00:01:00" for step, name, end in steps]
    assert outcome(saved(tmp_path, form(HEAD, *rows))) == ({"a": [60] * 3}, 1)


def test_tasks_without_steps_are_all_jobs_though_their_ids_are_cut_alike(tmp_path):
    rows = [f"61200450_{task}|a|COMPLETED|0:0|00:01:00" for task in (100, 1000, 1001)]
    saved(tmp_path, fixed_width(HEAD, *rows[:2]), "monday")
    saved(tmp_path, fixed_width(HEAD, *rows), "tuesday")
    assert outcome(tmp_path) == ({"a": [60] * 3}, 0)


def test_fixed_width_keeps_long_times_wide_letters_and_line_breaks(tmp_path):
    table = fixed_width(
        "JobID|JobName|Comment|Elapsed|State",
        "1|a||10-00:00:00|COMPLETED",
        "2|größe||00:01:00|COMPLETED",
        "3|batch|x\ny|00:02:00|COMPLETED",
    )
    expected = {"a": [864000], "größe": [60], "batch": [120]}
    assert outcome(saved(tmp_path, f"job output\n{table}3 files written\n")) == (expected, 0)


@pytest.mark.parametrize("delimiter", ["|", "^|^", "||", ",", ";", "\t", "@@", " | "])
@pytest.mark.parametrize("ending", ["", "delimiter"])
def test_fields_may_hold_the_delimiter_and_line_breaks(tmp_path, delimiter, ending):
    rows = [
        ["JobID", "JobName", "WorkDir", "Constraints", "State", "Elapsed", "SubmitLine"],
        ["1", "a", "/w", "", "COMPLETED", "00:01:00", "sbatch x"],
        ["2", "a", "/w/p~q", "amd~intel", "COMPLETED", "00:02:00", "srun sh -c x\ny ~ z\n7"],
        ["3", "b~c", "/w", "", "COMPLETED", "00:03:00", "sbatch x"],
        ["4", "a", "/w\n/x", "", "COMPLETED", "00:04:00", "sbatch x"],
    ]
    text = parsable(*("~".join([*row, ""] if ending else row) for row in rows))
    found, invalid = outcome(saved(tmp_path, text.replace("~", delimiter)))
    assert (list(found.values()), invalid) == ([[60, 120, 240], [180]], 0)


def test_a_bar_beside_the_name_goes_to_the_other_field_if_other_rows_know_the_name(tmp_path):
    rows = ["JobID|JobName|Comment|Elapsed", "1|a|x|y|00:01:00"]
    with pytest.raises(InputError, match=r"line 2: .* nothing tells which"):
        read(saved(tmp_path, parsable(*rows)))
    assert times(read(saved(tmp_path, parsable(*rows, "2|a||00:02:00")))) == {"a": [60, 120]}


@pytest.mark.parametrize(
    ("form", "damaged"),
    [
        (parsable, "2|a|COMPL\n3|a|COMPLETED|0:0|00:01:00\n"),
        (parsable, "|a|FAILED|1:0|00:01:00\n"),
        (parsable, "2|a|COMPLETED|0:0|soon\n"),
        (parsable, "2|a|COMPLETED|0:0|00:61:00\n"),
        (parsable, "2|a|COMPLETED|0:0|01:20"),
        (parsable, "2.0|sim|FAILED|1:0|00:01:00\n"),
        (fixed_width, "2                     a  COMPLETED      0:0   01:20"),
        (fixed_width, "2 a FAILED 1:0 00:01:00\n"),
    ],
)
def test_a_row_that_cannot_be_read_is_named(tmp_path, form, damaged):
    whole = form(HEAD, "1|a|COMPLETED|0:0|00:01:00")
    with pytest.raises(InputError, match=f"line {len(whole.splitlines()) + 1}: "):
        read(saved(tmp_path, whole + damaged))


@pytest.mark.parametrize(
    "table",
    [
        "jobid|container|result|wall_s\n1|a|pass|60\n2|b|pass|90\n",
        "JobID|arm|State|Elapsed\n1|a|COMPLETED|60\n2|b|COMPLETED|90\n",
        "jobid|container|elapsed\n1|a|60\n2|b|90\n",
        "jobid  runtime  time\n-----  -------  ----\n1      a        60\n2      b        90\n",
    ],
)
def test_another_table_with_job_ids_is_left_to_the_table_reader(tmp_path, table):
    assert times(read(saved(tmp_path, table))) == {"a": [60], "b": [90]}


@pytest.mark.parametrize(
    "table",
    [
        "JobID  State      Elapsed\n1      COMPLETED  00:01:00\n1.0    COMPLETED  00:00:59\n",
        'JobID,State,Elapsed\n1,"COMPLETED",00:01:00\n1.0,"COMPLETED",00:00:59\n',
        "\x1b[01;31mJobID\x1b[m|Elapsed\n1|00:01:00\n1.0|00:00:59\n",
    ],
    ids=["column -t", "quoted", "grep"],
)
def test_steps_stay_steps_after_another_tool_has_had_the_table(tmp_path, table):
    assert times(read(f"a={saved(tmp_path, table)}")) == {"a": [60]}


def test_jobs_of_one_name_in_different_containers_are_different_arms(tmp_path):
    table = parsable("JobID|JobName|Container|Elapsed", "1|sim||00:01:00", "2|sim|/el9|00:01:30")
    assert times(read(saved(tmp_path, table))) == {"sim": [60], "sim in /el9": [90]}


def test_the_parts_of_a_heterogeneous_job_are_one_run_in_every_form(tmp_path):
    parts = [(10, 0, "COMPLETED", 50), (10, 1, "COMPLETED", 55)]
    parts += [(12, 0, "COMPLETED", 5), (12, 1, "FAILED", 5)]
    rows = [f"{whole}+{at}|{'ab'[at]}|{end}|0:0|00:00:{s:02}" for whole, at, end, s in parts]
    jobs = [
        job(whole + at, "ab"[at], end, s, het={"job_id": whole, "job_offset": {"number": at}})
        for whole, at, end, s in parts
    ]
    forms = [parsable(HEAD, *rows), fixed_width(HEAD, *rows), dump(*jobs)]
    paths = [saved(tmp_path, text, str(at)) for at, text in enumerate(forms)]
    assert [outcome(path) for path in (*paths, tmp_path)] == [({"a": [55]}, 1)] * 4


@pytest.mark.parametrize(
    ("step", "invalid"),
    [
        ({"name": "extract", "id": "1.0"}, 1),
        ({"name": "extern", "id": "1.0"}, 1),
        ({"name": "extern", "id": "1.extern"}, 0),
        ({"name": "extern", "id": {"job_id": 1, "step_id": "extern"}}, 0),
    ],
)
def test_only_its_id_makes_a_step_the_extern_one(tmp_path, step, invalid):
    steps = [{"step": step, "state": ["CANCELLED"]}]
    assert outcome(saved(tmp_path, dump(job(1, steps=steps))))[1] == invalid


def test_a_failed_step_shows_in_the_derived_exit_code(tmp_path):
    table = parsable(f"{HEAD}|DerivedExitCode", "1|a|COMPLETED|0:0|00:01:00|3:0")
    assert outcome(saved(tmp_path, table)) == ({}, 1)


@pytest.mark.parametrize("form", [parsable, fixed_width, dump])
def test_a_job_that_never_started_is_no_trial_and_one_that_runs_is_no_timing(tmp_path, form):
    jobs = [(1, "a", "COMPLETED", 50), (2, "a", "PENDING", 0), (3, "a", "CANCELLED by 7", 0)]
    jobs += [(4, "a", "RUNNING", 9), (5, "a", "COMPLETED", 0), (6, "b", "PENDING", 0)]
    rows = [f"{number}|{name}|{state}|0:0|00:00:{s:02}" for number, name, state, s in jobs]
    text = dump(*(job(*given) for given in jobs)) if form is dump else form(HEAD, *rows)
    measurements = read(saved(tmp_path, text))
    assert list(measurements.trials.failure) == ["", "it was still RUNNING", "its time is 0"]
    notes = texts(measurements.notes)
    assert "3 jobs" in notes["not-started"]
    assert notes["arm-not-started"] == "No job of b had started."
    assert "1 job of a" in notes["still-running"]


@pytest.mark.parametrize("names", ["123", "321"])
def test_a_later_dump_replaces_what_waited_or_ran(tmp_path, names):
    dumps = [
        ["7_[1-2]|a|PENDING|0:0|00:00:00", "8|a|RUNNING|0:0|00:00:10"],
        ["7_1|a|RUNNING|0:0|00:00:10", "7_[2]|a|PENDING|0:0|00:00:00"],
        [f"{number}|a|COMPLETED|0:0|00:01:00" for number in ("7_1", "7_2", "8")],
    ]
    for name, rows in zip(names, dumps, strict=True):
        saved(tmp_path, parsable(HEAD, *rows), name)
    assert outcome(tmp_path) == ({"a": [60] * 3}, 0)
    assert set(texts(read(tmp_path).notes)) == {"repeated"}


def test_a_dump_of_jobs_that_wait_is_refused_only_if_there_is_no_other(tmp_path):
    waiting = saved(tmp_path, parsable(HEAD, "2|b|PENDING|0:0|00:00:00"), "waiting")
    with pytest.raises(InputError, match=r"no job in .* had started"):
        read(waiting)
    ended = saved(tmp_path, parsable(HEAD, "1|a|COMPLETED|0:0|00:01:00"), "ended")
    assert "arm-not-started" in texts(read(waiting, ended).notes)


def test_a_task_counts_once_in_json_and_in_text_with_another_zone(tmp_path):
    saved(tmp_path, dump(job(45, array={"job_id": 41, "task_id": 3}, nodes="wn1")), "a.json")
    saved(tmp_path, parsable(f"{HEAD}|Start", "41_3|a|COMPLETED|0:0|00:01:00|2023-11-14T23:13:20"))
    trials = read(tmp_path).trials
    assert (list(trials.node), list(trials.order)) == (["wn1"], [1_700_000_000])


def test_a_failure_that_only_one_dump_shows_holds(tmp_path):
    row = "1|a|COMPLETED|0:0|00:01:00"
    saved(tmp_path, parsable(HEAD, row, "2|a|COMPLETED|0:0|00:02:00"), "jobs")
    saved(tmp_path, parsable(HEAD, row, "1.0|sim|FAILED|1:0|00:01:00"), "steps")
    assert outcome(tmp_path) == ({"a": [120]}, 1)


@pytest.mark.parametrize(
    ("column", "values"),
    [
        ("Cluster", ["east", "west"]),
        ("NodeList", ["wn1", "wn2"]),
        ("Start", ["2026-01-01T10:00:00", "2026-01-01T11:00:00"]),
    ],
)
def test_two_jobs_with_one_number_and_time_count_twice(tmp_path, column, values):
    rows = [f"1|a|COMPLETED|0:0|00:01:00|{value}" for value in values]
    assert outcome(saved(tmp_path, parsable(f"{HEAD}|{column}", *rows))) == ({"a": [60, 60]}, 0)


@pytest.mark.parametrize(
    ("column", "small", "large"),
    [("AllocCPUS", 8, 16), ("NNodes", 1, 2), ("AllocTRES", "cpu=8,node=1", "cpu=8,node=2")],
)
def test_jobs_with_different_resources_are_not_compared(tmp_path, column, small, large):
    for number, (arm, given) in enumerate([("native", small), ("docker", large)]):
        row = f"{number}|{arm}|COMPLETED|0:0|00:01:00|{given}"
        saved(tmp_path, parsable(f"{HEAD}|{column}", row), arm)
    result = analyzed(tmp_path)
    assert result.trials.workload.nunique() == 2
    assert result.table[result.table.arm == "docker"].overhead_pct.isna().all()


def test_an_attempt_that_was_requeued_has_run(tmp_path):
    requeued = job(4, nodes="wn1") | {"state": {"current": ["PENDING", "REQUEUED"]}}
    assert outcome(saved(tmp_path, dump(job(3), requeued))) == ({"a": [60]}, 1)


def test_a_failed_step_shows_in_squeues_json_too(tmp_path):
    def queued(number, worst):
        given = {"job_id": number, "name": "a", "job_state": ["COMPLETED"], "nodes": "wn1"}
        code = {"return_code": {"set": True, "number": worst}}
        return given | {"start_time": 1000, "end_time": 1060, "derived_exit_code": code}

    assert outcome(saved(tmp_path, dump(queued(3, 0), queued(4, 1)))) == ({"a": [60]}, 1)
