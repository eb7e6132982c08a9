"""Copies of one campaign are read as the union of their blocks."""

import itertools
import json
import shutil

import pytest

from heptare.core.errors import InputError
from heptare.inputs.files import Input
from heptare.inputs.reading import read_inputs
from support.made_up import MadeUp
from support.services import output_of

BLOCK = {"native": 1, "arm": 2}


def read(*folders):
    found = read_inputs([Input(folder) for folder in folders])
    times = found.trials[found.trials["arm"] == "arm"].set_index("round")["wall_s"]
    assert times.index.is_unique
    return times.to_dict(), {note.kind for note in found.notes}


def test_a_half_copy_and_a_gzipped_one_add_nothing_and_take_nothing_in_any_order(tmp_path):
    whole = tmp_path / "whole"
    path = MadeUp(whole, ["native", "arm"], rounds=4).attempt([BLOCK] * 4)
    half, packed = (shutil.copytree(whole, tmp_path / name) for name in ("half", "packed"))
    (half / "records" / path.name).write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    output_of("gzip", "-r", packed)
    assert len(read(half)[0]) < 4
    for folders in [*itertools.permutations([half, packed, whole], 2), [tmp_path]]:
        assert read(*folders) == read(whole)


def test_copies_that_were_resumed_apart_give_each_block_once(tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    made = MadeUp(first, ["native", "arm"], rounds=3)
    made.attempt([BLOCK])
    shutil.copytree(first, second)
    made.attempt([{"native": 1, "arm": 3}] * 2, first_round=2)
    made.folder = second
    (second / "rounds.json").write_text(json.dumps({"job": {"1": 5}}))
    made.attempt([{"native": 1, "arm": 4}] * 2, first_round=3)
    times, notes = read(first, second)
    assert times == {"1": 2, "2": 3, "3": 3, "4": 4}
    assert "incomplete" in notes  # One copy plans a fifth round.
    assert read(second, first) == (times, notes)


def test_folders_with_one_id_and_different_plans_are_refused(tmp_path):
    MadeUp(tmp_path / "a", ["native", "arm"]).attempt([BLOCK])
    path = shutil.copytree(tmp_path / "a", tmp_path / "b") / "campaign.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"budget_pct": 50}))
    with pytest.raises(InputError, match="one at a time"):
        read(tmp_path / "a", tmp_path / "b")
