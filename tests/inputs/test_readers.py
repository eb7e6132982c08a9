"""Every reader has a sample that was made up for this project, and a new one is easy to add."""

import contextlib
import runpy

import pytest

from heptare.core.errors import InputError
from heptare.inputs import recognition
from heptare.inputs.source import Source
from support.site import CHECKOUT
from support.tables import analyzed, only, read, saved

SAMPLES = CHECKOUT / "tests/samples"
NEW_READER = """
from heptare.inputs.logs.run import Run


def read(source):
    title, *lines = source.text.splitlines()
    if title != "egg timer":
        return None
    return [Run(arm=arm, metrics={"wall_s": float(time)}) for arm, time in map(str.split, lines)]
"""
# The trials of each file in samples/logs. A label that is left out is not checked.
TRIALS = {
    "docker_resulttime.log": [
        {"arm": "docker", "slots": 2, "wall_s": 610, "failure": ""},
        {"arm": "docker", "slots": 2, "failure": "a copy started and never ended"},
    ],
    "lmbench.txt": [
        {"workload": "Simple syscall", "node": "wn001", "latency_us": 0.125},
        {"workload": "Process fork+exit", "failure": "lmbench gave no number"},
        {"workload": "Pipe bandwidth", "bytes_per_s": 1.5e9},
        {"workload": "random stride=16, 8.00000 MB", "latency_us": 0.04},
    ],
    "prmon.txt": [{"wall_s": 61, "cpu_s": 59, "max_rss_bytes": 2_048_000, "rchar_bytes": 9000}],
    "prmon.json": [{"wall_s": 90, "cpu_s": 88, "node_type": "Example 9000"}],
    "hepscore.json": [
        {"arm": "apptainer", "workload": "ExampleScore", "node": "wn001", "score": 812.5},
        {"workload": "example-sim-bmk", "slots": 4, "wall_s": 1200, "failure": ""},
        {"workload": "example-sim-bmk", "failure": "the workload gave no score"},
    ],
    "sacct.json": [
        {"arm": "native", "node": "wn001", "wall_s": 600, "cpu_s": 590.5, "failure": ""},
        {"arm": "podman", "failure": "one of its steps ended as OUT_OF_MEMORY"},
    ],
}


def reader_of(path):
    """The reader that gets the file, unless that refuses it."""
    source = Source(path, path.read_text())
    with contextlib.suppress(InputError):
        return next((reader for _, reader in recognition.READERS if reader(source)), None)


def test_every_reader_has_a_sample():
    used = {reader_of(path) for name in ("logs", "faults") for path in (SAMPLES / name).iterdir()}
    lacking = [kind for kind, reader in recognition.READERS if reader not in used]
    assert not lacking, "make one up in tests/samples/logs, and add its trials to TRIALS"


@pytest.mark.parametrize("path", sorted((SAMPLES / "logs").iterdir()), ids=lambda path: path.name)
def test_a_sample_gives_its_trials(path):
    trials = read(path).trials.to_dict("records")
    for trial, expected in zip(trials, TRIALS[path.name], strict=True):
        assert {name: trial[name] for name in expected} == pytest.approx(expected)


def test_a_new_reader_takes_one_file_and_one_line(tmp_path, monkeypatch):
    egg_timer = runpy.run_path(str(saved(tmp_path, NEW_READER, "egg_timer.py")))
    line = ("egg timer", egg_timer["read"])
    monkeypatch.setattr(recognition, "READERS", [line, *recognition.READERS])

    log = saved(tmp_path, "egg timer\nnative 99\nnative 101\ndocker 109\ndocker 111\n", "eggs.log")
    assert only(analyzed(log).table, arm="docker").overhead_pct == pytest.approx(10)
    with pytest.raises(InputError, match="it looks like egg timer output"):
        read(saved(tmp_path, "egg timer\nnative soon\n", "damaged.log"))
