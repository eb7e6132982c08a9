"""The analysis of the scheduler plugins' records."""

import gzip
import json
import os

import numpy as np
import pandas as pd
import pytest
import uproot

import heptare
from heptare.inputs.files import Input
from heptare.production.estimate import share_difference_pct
from heptare.production.real_jobs import read_real_jobs
from heptare.production.report import summary
from heptare.production.result import analyze_real_jobs
from heptare.report import FORMATS, render
from support.spools import SAMPLE, SURVEY, job, write_spool
from survey_coverage import HOLDS, coverage

ARMS = ("native", "apptainer")


def steady(number, **keys):
    """Two arms that cost the same, in turns, with 1% of noise."""
    times = np.random.default_rng(1).normal(1000, 10, number)
    return [job(at, ARMS[at % 2], times[at], **keys) for at in range(number)]


def headline(tmp_path, jobs):
    table = heptare.overhead(write_spool(tmp_path / "slurm/wn.jsonl", jobs))
    (row,) = table[table["headline"]].to_dict("records")
    return row


@pytest.mark.parametrize("case", HOLDS)
@pytest.mark.full
def test_the_interval_covers_a_known_overhead_among_unlike_skewed_jobs(case):
    assert 0.92 <= coverage(HOLDS[case], 300) <= 0.99


def test_the_difference_of_two_shares_has_newcombes_published_interval():
    assert share_difference_pct((56, 70), (48, 80)) == pytest.approx((20, 5.24, 33.39), abs=0.01)


def test_an_arm_that_drew_more_long_jobs_is_not_blamed_for_them(tmp_path):
    long = [job(500 + at, ARMS[at > 9], 9000 + at % 7, name="long") for at in range(100)]
    row = headline(tmp_path, steady(100) + long)
    assert (row["verdict"], row["overhead_pct"]) == ("within", pytest.approx(0, abs=0.3))


def test_the_verdict_comes_at_the_count_that_was_set_and_stays(tmp_path):
    early = headline(tmp_path, steady(199))
    assert pd.isna(early["verdict"])
    assert (early["withheld"], early["ci_high_pct"] < 2) == ("199 of 200 jobs", True)
    unfinished = [job(-1, "apptainer", 0, ended=False), *steady(250)]
    assert headline(tmp_path, unfinished)["withheld"] == "1 job still running"
    final = headline(tmp_path, steady(200))
    later = [job(1000 + at, "apptainer", 5000) for at in range(50)]
    assert final["verdict"] == "within"
    assert headline(tmp_path, steady(200) + later)["ci_high_pct"] == final["ci_high_pct"]


def test_it_says_how_many_jobs_the_budget_takes(tmp_path):
    times = np.random.default_rng(2).normal(1000, 200, 200)
    row = headline(tmp_path, [job(at, ARMS[at % 2], time) for at, time in enumerate(times)])
    assert row["verdict"] == "undecided"
    assert row["jobs_needed"] == pytest.approx(4 * (2.8 * 20 / 2) ** 2, rel=0.2)


@pytest.mark.parametrize(
    ("keys", "number", "withheld"),
    [
        ({"exit_code": 1}, 2, None),
        ({"exit_code": 1}, 12, "more of its jobs failed"),
        ({"time_limit": True}, 12, "more of its jobs failed"),
        ({"launch_failed": True}, 1, "it could not start some jobs"),
        ({"ended": False, "boot_id": "before"}, 12, "more of its jobs failed"),
    ],
)
def test_an_arm_that_loses_jobs_is_never_within(tmp_path, keys, number, withheld):
    row = headline(
        tmp_path, [job(-1 - n, "apptainer", 1000, **keys) for n in range(number)] + steady(200)
    )
    assert row["verdict"] == ("undecided" if withheld else "within")
    assert withheld is None or row["withheld"] == withheld


def test_pilots_get_failure_rates_and_do_not_water_down_the_overhead(tmp_path):
    slowed = [job(at, ARMS[at % 2], (1000 + at % 5) * (1 + at % 2 / 10)) for at in range(100)]
    named = [job(-1 - at, ARMS[at % 2], 50000, name="pilot7", exit_code=at % 2) for at in range(50)]
    unnamed = [job(200 + at, ARMS[at % 2], 86000, name="agent") for at in range(100)]
    table = heptare.overhead(write_spool(tmp_path / "wn.jsonl", slowed + named + unnamed))
    assert table.loc[table["headline"], "overhead_pct"].item() == pytest.approx(10, abs=0.1)
    pilots = table[table["workload"].str.endswith("pilots")].set_index(["metric", "arm"])
    assert pilots.loc["failed_pct", "mean"].to_dict() == {"native": 0, "apptainer": 100 / 3}
    assert pilots["overhead_pct"].isna().all()
    assert any("Jobs named agent" in note["text"] for note in table.attrs["notes"])


def test_a_job_counts_once_whatever_its_tasks_steps_attempts_and_copies(tmp_path):
    tasks = [job(1, "native", 10 + at, step="0", task=at, tasks=8, exit_code=1) for at in range(8)]
    evicted = job(1, "native", 5, signal=15)
    again = [*job(1, "native", 60, attempt=1), *(r | {"attempt": 1} for own in tasks for r in own)]
    steps = [job(2, "native", 7, step=str(step)) for step in range(3)]
    path = write_spool(tmp_path / "a/wn.jsonl", [evicted, again, *steps])
    (tmp_path / "a/wn.jsonl.1.gz").write_bytes(gzip.compress(path.read_bytes()))
    jobs = heptare.load(tmp_path / "a")
    assert jobs[["wall_s", "tasks", "outcome"]].to_numpy().tolist() == [
        [60, 9, "done"],
        [21, 3, "done"],
    ]


def test_arms_that_users_chose_get_no_overhead(tmp_path, site):
    path = write_spool(tmp_path / "wn.jsonl", steady(40, survey=None))
    table = heptare.overhead(heptare.load(path))
    assert table["overhead_pct"].isna().all()
    assert table.loc[table["metric"] == "launch_s", "n"].tolist() == [20, 20]
    done = site.heptare("analyze", path, "--gate", status=1)
    assert "No job was given its arm at random" in done.stdout
    with pytest.raises(heptare.InputError, match="--by does not apply"):
        heptare.overhead(path, by="node")
    with pytest.raises(heptare.InputError, match="holds records of real jobs, and"):
        heptare.load(path, site.write("times.csv", "arm,wall_s\na,1\n"))


def test_what_a_user_puts_into_htcondors_folder_cannot_pass_for_anothers(tmp_path, ordinary_user):
    folder, uid = tmp_path / "htcondor", ordinary_user.pw_uid
    own = job(1, "native", 5, scheduler="htcondor", user=uid)
    forged = [job(2, "native", 5, user=uid), job(3, "native", 5, scheduler="htcondor", user=4242)]
    path = write_spool(folder / "wn.jsonl", [*forged, own])
    text = path.read_text()
    path.write_text(text[:70] + text + '{"format":9,"kind":"task","scheduler":[[[\n' + "x" * 10**5)
    os.chown(path, uid, -1)
    folder.chmod(0o1777)
    (folder / "link.jsonl").symlink_to(write_spool(tmp_path / ".secret", steady(3)))
    os.mkfifo(folder / "pipe.jsonl")
    jobs = heptare.load(tmp_path)
    assert jobs[["job", "recorded_by"]].to_numpy().tolist() == [["1", "user"]]
    assert jobs.attrs["notes"][0]["kind"] == "damaged"


def test_a_name_stays_text_in_every_format(tmp_path):
    name = "=<b>1 & $x_%"
    survey = SURVEY | {"jobs": 20, "shares": {"native": 1, name: 1}}
    jobs = [job(at, ("native", name)[at % 2], 100 + at % 3, survey=survey) for at in range(20)]
    report = summary(
        analyze_real_jobs(read_real_jobs([Input(write_spool(tmp_path / "a.jsonl", jobs))]))
    )
    made = {form: render(report, form) for form in FORMATS}
    assert b"=&lt;b&gt;1 &amp; $x_%" in made["html"]
    assert rb"1 \& \$x\_\%" in made["latex"]
    assert f",'{name},".encode() in made["csv"]
    assert json.loads(made["json"])["surveys"][0]["over"]
    (tmp_path / "r.root").write_bytes(made["root"])
    with uproot.open(tmp_path / "r.root") as file:
        assert file["jobs"]["arm"].array(library="np")[1] == name


def test_the_stored_spool_opens_whole():
    jobs = heptare.load(SAMPLE)
    assert jobs[["scheduler", "arm", "chosen_by", "outcome", "tasks"]].to_numpy().tolist() == [
        ["slurm", "apptainer", "user", "done", 3],
        ["slurm", "native", "survey", "failed", 1],
        ["htcondor", "podman", "user", "done", 1],
    ]
    assert jobs[["wall_s", "launch_s", "teardown_s", "cpu_s", "max_rss_bytes"]].gt(0).all(axis=None)
    assert not jobs.attrs["notes"]


def test_a_step_in_another_arm_does_not_change_what_the_jobs_arm_showed(tmp_path):
    script, step = job(1, "apptainer", 9, survey=None), job(1, "native", 1, survey=None, step="0")
    script[1]["self_reported"]["isolation"] = ["mnt", "rootfs"]
    step[1]["self_reported"]["isolation"] = []
    (row,) = heptare.load(write_spool(tmp_path / "a.jsonl", [script, step])).itertuples()
    assert (row.arm, row.tasks, row.isolation, row.other_arms) == (
        "apptainer",
        1,
        "mnt rootfs",
        True,
    )
