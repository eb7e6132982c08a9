import json
import os
import threading

import pandas as pd
import pytest

from heptare.core.errors import InputError
from heptare.inputs.campaign import record_files
from support.made_up import MadeUp, trial


def giving(checksum, **fields):
    return trial(1.0, checksums=[checksum], **fields)


def test_a_block_counts_once_from_the_first_attempt_that_finished_it(tmp_path):
    made = MadeUp(tmp_path, ["native", "arm"])
    made.attempt([{"native": 1, "arm": 9}], finished=False)
    made.attempt([{"native": 1, "arm": 2}])
    made.attempt([{"native": 1, "arm": 7}])
    assert (made.row("arm").n, made.row("arm")["mean"]) == (1, 2)
    assert made.notes()["uncounted"].startswith("4 trials")


@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
def test_several_processes_read_what_one_does(tmp_path, monkeypatch):
    made = MadeUp(tmp_path, ["native", "arm"])
    for number in (1, 2, 1, 3):
        path = made.attempt([{"native": 1, "arm": made.attempts + 2}], first_round=number)
    alone = made.result()
    monkeypatch.setattr(record_files, "BYTES_A_PROCESS", 1)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(4))
    monkeypatch.setattr(threading, "active_count", lambda: 1)
    assert len(record_files._shares(sorted(path.parent.iterdir()), 4)) > 2
    pd.testing.assert_frame_equal(made.result().table, alone.table)
    assert (made.result().notes, made.row("arm")["mean"]) == (alone.notes, pytest.approx(10 / 3))
    path.write_text(json.dumps({"format": 99, "kind": "trial"}))
    with pytest.raises(InputError, match="upgrade heptare"):
        made.result()


def test_a_torn_last_line_is_reported_and_skipped(tmp_path):
    made = MadeUp(tmp_path, ["native", "arm"])
    path = made.attempt([{"native": 1, "arm": 2}] * 2)
    path.write_bytes(path.read_bytes()[:-20])
    assert made.row("arm").n == 1
    assert "line 7" in made.notes()["damaged"]


def test_a_copy_of_a_record_file_changes_nothing(tmp_path):
    made = MadeUp(tmp_path, ["native", "arm"])
    path = made.attempt([{"native": 1, "arm": 2}] * 2)
    path.with_name("copy.jsonl").write_bytes(path.read_bytes())
    assert made.row("arm").n == 2


def test_a_later_format_is_refused_and_not_misread(tmp_path):
    made = MadeUp(tmp_path, ["native"])
    made.attempt([{"native": 1}]).write_text(json.dumps({"format": 99, "kind": "trial"}) + "\n")
    with pytest.raises(InputError, match="upgrade heptare"):
        made.result()


def test_the_baseline_decides_the_right_output_even_when_outvoted(tmp_path):
    made = MadeUp(tmp_path, ["native", "a", "b"])
    made.attempt([{"native": giving("x"), "a": giving("y"), "b": giving("y")}] * 2)
    assert [made.row(arm).n for arm in ("native", "a", "b")] == [2, 0, 0]
    assert pd.isna(made.row("a").overhead_pct)


def test_another_image_need_only_agree_with_itself_and_is_labelled(tmp_path):
    made = MadeUp(tmp_path, ["native", "el9"])
    made.attempt([{"native": giving("x"), "el9": giving(c, image="el9.sif")} for c in "yyz"])
    assert (made.row("el9").n, made.row("el9").invalid) == (2, 1)
    assert "isolation and userland" in made.notes()["other-image"]


def test_each_node_has_its_own_right_output(tmp_path):
    made = MadeUp(tmp_path, ["native", "arm"])
    for number, checksum in enumerate("xy", 1):
        block = {"native": giving(checksum), "arm": giving(checksum)}
        made.attempt([block], host=f"wn{number}", first_round=number)
    assert made.row("arm").n == 2


def test_copies_that_disagree_make_their_trial_invalid(tmp_path):
    made = MadeUp(tmp_path, ["native", "arm"])
    made.attempt([{"native": giving("x"), "arm": trial(1.0, checksums=["x", "y"])}])
    assert made.row("arm").invalid == 1
