"""How the steps, segments and attempts in a spool become one row for each job."""

import pytest

import heptare
from support.spools import job, write_spool

UNANSWERED = {"cluster": "", "name": "", "limit_s": 0}
HTCONDOR = {"scheduler": "htcondor", "slot": "slot1_1@wn"}


def part(began_s, wall_s, **keys):
    """Records of job 1."""
    return job(began_s, "native", wall_s, job="1", **keys)


def rows(tmp_path, parts, *columns):
    jobs = heptare.load(write_spool(tmp_path / "wn.jsonl", parts))
    return jobs[["wall_s", "outcome", *columns]].to_numpy().tolist()


def test_the_shell_of_salloc_stands_for_its_job(tmp_path):
    parts = [part(0, 100, step="4294967290"), part(10, 30, step="0", exit_code=1)]
    assert rows(tmp_path, parts) == [[100, "done"]]


@pytest.mark.parametrize(
    ("parts", "wall_s"),
    [
        ([part(0, 100), part(10, 30, step="0", **UNANSWERED)], 100),
        ([part(0, 100, **UNANSWERED), part(10, 30, step="0", attempt=2)], 100),
        ([part(0, 7, step="0"), part(10, 30, step="1", **UNANSWERED)], 37),
        ([part(0, 5, signal=15), part(10, 100, **UNANSWERED)], 100),
        ([part(0, 5, signal=15, **UNANSWERED), part(10, 100, attempt=1)], 100),
    ],
)
def test_a_step_that_got_no_answer_from_the_controller_stays_with_its_job(tmp_path, parts, wall_s):
    assert rows(tmp_path, parts, "name", "limit_s") == [[wall_s, "done", "sim", 86400]]


def test_a_job_that_goes_on_from_checkpoints_has_the_time_of_all_that_was_kept(tmp_path):
    saved = {"exit_code": 85, "checkpoint": True, **HTCONDOR}
    parts = [part(0, 10, segment="a", **saved), part(20, 10, segment="b", **saved)]
    assert rows(tmp_path, parts)[0][1] == "running"
    parts += [part(40, 5, segment="evicted", signal=15, **HTCONDOR)]
    parts += [part(60, 7, segment="c", attempt=1, **HTCONDOR)]
    assert rows(tmp_path, parts) == [[27, "done"]]


def test_an_arm_whose_job_went_back_to_the_queue_is_never_within(tmp_path, site):
    arms = ("native", "apptainer")
    jobs = [job(at, arms[at % 2], 1000 + at % 5, attempt=1) for at in range(200)]
    table = heptare.overhead(write_spool(tmp_path / "wn.jsonl", jobs))
    assert table.loc[table["headline"], "verdict"].item() == "within"
    jobs.append(job(-5, "apptainer", 1, job="1", launch_failed=True, exit_code=125))
    said = " ".join(
        site.heptare("analyze", write_spool(tmp_path / "wn.jsonl", jobs)).stdout.split()
    )
    assert "it could not start some jobs" in said
    assert "1 job ran only after apptainer had failed to start" in said
