"""Only what a trial has written gets a checksum, and nothing that it leaves can hang the worker."""

import hashlib
import subprocess
import sys

import pytest

from heptare.core.spec import Workload
from heptare.node.trial.outputs import EMPTY_CHECKSUM, Inputs, InvalidTrialError, checksum
from heptare.node.trial.reported import read_reported
from heptare.node.trial.slot import Slot
from heptare.node.trial.slot_logs import SlotLogs
from support.site import shell_workload
from support.tables import saved

RESULT = "42\n"
SOCKET = f"{sys.executable} -c \"import socket; socket.socket(socket.AF_UNIX).bind('new')\""


@pytest.fixture
def trial(tmp_path):
    """Runs a script in a slot whose inputs are `out` and `data`, and gives the checksum."""
    for name in ("inputs/out", "inputs/data", "outside"):
        saved(tmp_path, RESULT, name)
    subprocess.run(["touch", "-d", "yesterday", tmp_path / "outside"], check=True)

    def run(script, *outputs, keeps_inodes=True):
        slot = Slot(tmp_path / "0")
        slot.make(tmp_path / "inputs")
        inputs = Inputs(slot, list(outputs), keeps_inodes=keeps_inodes)
        try:
            subprocess.run(["sh", "-ec", script], cwd=slot.work, check=True)
            return checksum(slot, list(outputs), inputs, SlotLogs(slot, compared=True))
        finally:
            inputs.close()

    return run


@pytest.mark.parametrize(
    ("script", "output", "cause"),
    [
        ("true", "out", "an unchanged copy from the inputs"),
        ("cat out; chmod 600 out; true >> out", "out", "an unchanged copy from the inputs"),
        ("touch out", "out", "with only a new time"),
        ("ln -s data new", "new", "an unchanged copy from the inputs"),
        ("ln data new", "new", "an unchanged copy from the inputs"),
        ("mv data new", "new", "an unchanged copy from the inputs"),
        ("ln -s . here", "here/data", "an unchanged copy from the inputs"),
        ("ln -s ../../outside new", "new", "it is a link to /"),
        ("ln ../../outside new", "new", "a link to an older file"),
        ("ln -s /dev/zero new", "new", "it is a link to /dev/zero"),
        ("true", "new", "no such file"),
        ("mkfifo new", "new", "a named pipe"),
        ("mkfifo pipe; ln -s pipe new", "new", "a named pipe"),
        ("mkdir new", "new", "a folder"),
        (SOCKET, "new", "a socket"),
        ("ln -s new new", "new", "Too many levels"),
        ("truncate -s 1T new", "new", "mostly one hole"),
        ("rm ../stdout.log; mkfifo ../stdout.log", "-", "a named pipe"),
    ],
)
def test_what_the_trial_did_not_write_makes_it_invalid(trial, script, output, cause):
    with pytest.raises(InvalidTrialError, match=cause):
        trial(script, output)


@pytest.mark.parametrize(
    ("script", "output"),
    [
        ("echo 42 > out", "out"),
        ("sort -o out out", "out"),
        ("rm out; echo 42 > out", "out"),
        ("cat out > next; mv next out", "out"),
        ("echo 42 > real; ln -s real new", "new"),
        ("cp -p data new", "new"),
        ("tar cf all data; rm data; tar xf all; touch -d 2001-01-01 data", "data"),
    ],
)
def test_an_output_that_is_really_written_counts_even_if_it_was_an_input(trial, script, output):
    assert trial(script, output) == hashlib.sha256(RESULT.encode()).hexdigest()


def test_an_input_is_known_on_its_way_back_from_the_disk_of_a_vm(trial):
    with pytest.raises(InvalidTrialError, match="an unchanged copy"):
        trial("cp -p out back; mv back out", "out", keeps_inodes=False)


def test_outputs_that_are_all_empty_have_one_known_checksum(trial):
    assert trial(": > out; : > new", "out", "new", "-") == EMPTY_CHECKSUM


def test_an_old_report_among_the_inputs_is_no_score(tmp_path):
    saved(tmp_path, '{"report": {"wl-scores": {"gen": 3}}}', "inputs/gen_summary.json")
    slot, metrics = Slot(tmp_path / "0"), {"score": {"unit": "", "better": "higher"}}
    slot.make(tmp_path / "inputs")
    workload = Workload("hepscore", ["job"], metrics=metrics, reads="hepscore")
    with pytest.raises(InvalidTrialError, match="0 of"):
        read_reported(slot, workload, Inputs(slot, [], keeps_inodes=True))


def test_a_container_that_cannot_see_the_program_does_not_pass_on_a_stale_output(podman, site):
    program = site.write("tools/simulate", "#!/bin/sh\necho 42 > result\n", 0o755)
    site.write("result", RESULT)
    workload = shell_workload(f"{program}; true", inputs="result", output="result")
    said = site.run(f"rounds = 1\n{workload}[arms.native]\n[arms.podman]", status=1).stderr
    assert 'arm "podman" starts, but the workload fails' in said
    assert "did not write its output result: it is an unchanged copy from the inputs" in said
    assert f"fix: list {program.parent} in the workload's binds" in said


def test_a_stale_output_in_a_timed_trial_is_invalid_and_has_no_checksum(site):
    site.write("result", RESULT)
    runs = site.folder / "runs"
    script = f"echo >> {runs}; [ $(wc -l < {runs}) = 3 ] || echo 42 > result"
    workload = shell_workload(script, inputs="result", output="result")
    site.run(f'rounds = 3\ncontrol = false\npairing = "whole"\n{workload}[arms.native]', status=1)
    trials = site.records("trial")
    assert [len(trial["checksums"]) for trial in trials] == [1, 0, 1]
    assert "did not write its output" in trials[1]["failure"]
