"""Real output of other tools, against answers that were worked out without heptare."""

import csv
import re

import pytest

from heptare import report
from heptare.core.errors import InputError
from heptare.inputs.measurements import TRIAL_COLUMNS
from support.tables import analyzed, only, read, shared, texts


def answers(folder):
    """Each file's trials, with each quantity and its value."""
    with shared("real-files/EXPECTED.tsv").open() as file:
        rows = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    own = [row for row in rows if row["file"].startswith(folder)]
    assert own
    for row in own:
        path = shared(f"real-files/{row['file']}")
        if path.name == "job-ad-long-never-ran.txt":
            with pytest.raises(InputError, match=r"no job in .* had started"):
                read(path)
            continue
        yield path, read(path).trials, row["quantity"], row["value"]


def near(text):
    return pytest.approx(float(text), rel=1e-6)


def valid(trials):
    return trials[trials.failure == ""]


def test_hyperfine():
    for path, trials, quantity, value in answers("hyperfine"):
        arms = list(trials.arm.unique())
        if found := re.fullmatch(r"results\[(\d)\] (.*)", quantity):
            own = trials[trials.arm == arms[int(found[1])]]
            figures = {"runs": len(own), "failed runs": len(own) - len(valid(own))}
            if value == "unknown":
                assert "unknown-outcome" in texts(read(path).notes)
            else:
                assert figures.get(found[2], own.wall_s.mean()) == near(value)
        elif quantity == "rows":
            assert len(trials) == int(value)
        else:
            table = analyzed(path).table
            row = table[(table.metric == "wall_s") & (table.arm == arms[1])].iloc[0]
            assert (row.versus, round(row.overhead_pct, 4)) == (arms[0], float(value))


def test_fio():
    names = {"iops": "iops", "mean completion latency": "latency_us", "bytes": "bytes"}
    checked = 0
    for path, trials, quantity, value in answers("fio"):
        if found := re.fullmatch(r"\S+ \((.*)\) (read|write) (.*)", quantity):
            trial = only(trials, workload=found[1])
            copies = 1 if "latency" in found[3] else trial.slots  # The entry is a whole group's.
            assert copies * trial[f"{found[2]}_{names[found[3]]}"] == near(value)
            checked += 1
        elif quantity.startswith("entries"):
            grouped = path.name.startswith(("fio-2.17", "fio-3.38"))
            assert (len(trials) if grouped else trials.slots.sum()) == int(value)
    assert checked == 15


def test_lmbench():
    for _, trials, quantity, value in answers("lmbench"):
        if quantity.startswith("lat_syscall"):
            assert not trials.workload.str.match("Simple|Select|Process").any()
        else:
            workload = quantity.replace(" latency at", ",")
            assert only(trials, workload=workload).latency_us == near(value)


def test_hepscore():
    for path, trials, quantity, value in answers("hepscore"):
        if quantity.endswith("mean duration"):
            assert trials[trials.workload == quantity.split()[0]].wall_s.mean() == near(value)
        elif quantity == "score":
            assert trials.score.max() == near(value)
        elif quantity == "usable runs":
            assert len(valid(trials)) == int(value)
        else:
            assert all(word in texts(read(path).notes)["assumed"] for word in value.split(" / "))


def test_slurm():
    for path, trials, quantity, value in answers("slurm"):
        if value == "PENDING":
            assert (len(trials), "not-started" in texts(read(path).notes)) == (1, True)
        elif quantity.endswith(" state"):
            assert valid(trials).empty
            assert trials.failure.str.contains(value).any()
        elif quantity.endswith(" elapsed"):
            assert float(value) in set(trials.wall_s)
        elif quantity == "jobs":
            assert len(trials) == int(value)
        elif quantity.startswith("jobs "):
            state = quantity.split()[1]
            failure = "" if state == "COMPLETED" else f"it ended as {state}"
            assert (trials.failure == failure).sum() == int(value)
        elif quantity.startswith("sum of elapsed"):
            assert valid(trials).wall_s.sum() == near(value)


def test_slurms_cpu_times_and_array_ranges():
    steps = read(shared("real-files/slurm/sacct-parsable2-steps.txt")).trials
    assert near(39993 + 1373.824) in list(steps.cpu_s.round(3))
    arrays = read(shared("real-files/slurm/sacct-parsable2-noheader-array-ids.txt")).trials
    assert len(arrays) == sum(int(each[3]) for each in answers("slurm/sacct-parsable2-noheader-a"))


def test_htcondor():
    usable, walls = {}, {}
    for path, trials, quantity, value in answers("htcondor"):
        usable.setdefault(path, 0)
        if quantity.endswith("outcome"):
            usable[path] += value == "return value 0"
            assert value == "return value 0" or trials.failure.str.contains(value.split()[-1]).any()
        elif quantity.endswith("wall of last attempt"):
            walls.setdefault(path, []).append(float(value))
    for path, number in usable.items():
        trials = read(path).trials
        assert len(valid(trials)) == number
        assert path not in walls or sorted(trials.wall_s.dropna()) == sorted(walls[path])


def test_prmon_and_gnu_time():
    metrics = {"wall": "wall_s", "cpu": "cpu_s", "rchar": "rchar_bytes"}
    metrics |= {"peak pss": "max_pss_bytes", "peak rss": "max_rss_bytes"}
    for _, trials, quantity, value in (*answers("prmon"), *answers("time")):
        if quantity != "samples":
            assert trials[metrics[quantity]].item() == float(value) * 1024 ** ("peak" in quantity)


@pytest.mark.full
def test_a_folder_of_them_all_is_read_at_once_and_names_what_it_skips():
    result = analyzed(shared("real-files"))
    assert "lscpu-arm-nested.txt" in " ".join(note.text for note in result.notes)
    assert {"wall_s", "read_iops", "latency_us", "score"} <= set(result.trials) - set(TRIAL_COLUMNS)
    assert b"it ended as NODE" in report.render(result, "md")
