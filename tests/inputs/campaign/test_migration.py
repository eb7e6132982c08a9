"""The records of format 1 open, and mean what they meant then."""

import json
import shutil
from pathlib import Path

import msgspec
import pytest

from heptare.core.record_types import NodeRecord, UnavailableRecord
from heptare.core.records import record_files
from heptare.core.spec import read_campaign
from heptare.inputs.campaign.migration import add_missing_keys
from heptare.inputs.campaign.reader import read_measurements
from heptare.inputs.campaign.record_files import read_files

SAMPLES = Path(__file__).parents[2] / "samples"


def test_trials_of_format_1_were_whole_and_their_copies_were_not_held():
    trials = read_measurements(SAMPLES / "format-1").trials
    assert set(trials["pairing"]) == {"whole"}
    assert not trials["held"].any()
    assert trials["unseen_share"].isna().all()


def test_trials_of_format_2_were_held():
    assert read_measurements(SAMPLES / "format-2").trials["held"].all()


def test_other_records_of_format_1_get_every_declared_key():
    folder = SAMPLES / "format-1"
    records = read_files(read_campaign(folder), record_files(folder))
    (node,), (unavailable,) = records.nodes.values(), records.unavailable.values()
    assert msgspec.convert(node, NodeRecord)["settings"] == {}
    assert msgspec.convert(unavailable, UnavailableRecord)["started"] is False


def test_a_key_that_is_there_keeps_its_value():
    record = {"kind": "unavailable", "started": True, "blame": ["lockdown"]}
    add_missing_keys(record)
    assert record == {"kind": "unavailable", "started": True, "blame": ["lockdown"]}


@pytest.mark.parametrize(
    ("version", "max_rounds", "later_rounds", "sequential"),
    [(1, 9, {"2", "3"}, False), (1, None, set(), False), (2, 9, set(), True)],
)
def test_only_format_1_ran_a_range_of_rounds_in_two_stages(
    tmp_path, version, max_rounds, later_rounds, sequential
):
    folder = shutil.copytree(SAMPLES / f"format-{version}", tmp_path / "campaign")
    path = folder / "campaign.json"
    path.write_text(
        json.dumps(json.loads(path.read_text()) | {"rounds": 1, "max_rounds": max_rounds})
    )
    trials = read_files(read_campaign(folder), record_files(folder)).trials
    assert set(trials.loc[trials["later_stage"], "round"]) == later_rounds
    assert set(trials["sequential"]) == {sequential}
