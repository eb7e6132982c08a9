"""What the real writer writes, the real readers read."""

import json
import statistics
import tempfile
import typing
from pathlib import Path

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec import inspect

from heptare.core import record_types
from heptare.core.records import TEXT_KEYS, RecordWriter, read_records, records_of
from heptare.core.spec import Arm, Campaign, Workload
from heptare.inputs.campaign import finished_blocks
from heptare.inputs.campaign.record_files import read_files

SEEDED = settings(derandomize=True, database=None, deadline=None, max_examples=20)
IDENTITY = {"campaign": "c", "attempt": "1", "host": "wn1", "boot_id": "b", "emulated": False}
CAMPAIGN = Campaign(
    id="c",
    seed=1,
    workloads=[Workload(name="sim", command=["sim"])],
    arms=[Arm(name="native", runtime="native")],
    baseline="native",
    control=None,
    slots=[1],
    rounds=1,
    budget_pct=2.0,
)
# These characters could break a line or its JSON, and cannot spell a secret.
TEXTS = st.text('ab {}"\\\n\r\u2028é😀', max_size=6)
NUMBERS = st.floats(0, 1e12)


def values_of(kind):
    """A strategy for a declared type, so that a new key is tested as soon as it is declared."""
    match kind:
        case inspect.TypedDictType(fields=fields):
            required = {field.name: values_of(field.type) for field in fields if field.required}
            optional = {field.name: values_of(field.type) for field in fields if not field.required}
            return st.fixed_dictionaries(required, optional=optional)
        case inspect.UnionType(types=types):
            return st.one_of(*map(values_of, types))
        case inspect.LiteralType(values=values):
            return st.sampled_from(values)
        case inspect.ListType(item_type=item):
            return st.lists(values_of(item), max_size=2)
        case inspect.TupleType(item_types=items):
            return st.tuples(*map(values_of, items)).map(list)
        case inspect.DictType(value_type=value):
            return st.dictionaries(TEXTS, values_of(value), max_size=2)
    return {
        inspect.StrType: TEXTS,
        inspect.IntType: st.integers(0, 10_000),
        inspect.FloatType: NUMBERS,
        inspect.BoolType: st.booleans(),
        inspect.NoneType: st.none(),
    }[type(kind)]


def written(folder, bodies):
    (folder / "campaign.json").touch()
    writer = RecordWriter(folder, IDENTITY)
    records = [record | writer.header() for record in bodies]
    for record in records:
        writer.write(record)
    writer.close()
    return writer.path, records


@pytest.mark.parametrize("declared", typing.get_args(record_types.AnyRecord))
@SEEDED
@given(data=st.data())
def test_every_kind_of_record_comes_back_as_it_was_written(declared, data):
    record = data.draw(values_of(inspect.type_info(declared)))
    with tempfile.TemporaryDirectory() as folder:
        path, records = written(Path(folder), [record])
        assert list(read_records(path, pytest.fail)) == records
        assert list(records_of(Path(folder), record["kind"])) == records
        assert list(json.loads(path.read_bytes()))[:2] == ["format", "kind"]


@st.composite
def trials(draw):
    """Any trial of CAMPAIGN's first block."""
    trial = draw(values_of(inspect.type_info(record_types.TrialRecord)))
    times = st.lists(NUMBERS, min_size=1, max_size=4)
    times_by_name = draw(st.dictionaries(st.sampled_from(["wall_s", "cpu_s", "score"]), times))
    trial["metrics"] = {
        name: {"unit": "s", "better": "lower", "values": values}
        for name, values in times_by_name.items()
    }
    if "means" in trial:
        trial["means"] = {name: statistics.fmean(values) for name, values in times_by_name.items()}
    if "unseen" in trial:
        unseen = values_of(inspect.type_info(record_types.Unseen))
        trial["unseen"] = {"run": draw(unseen), "loop": draw(unseen)}
    return trial | {"block": "1/sim/1", "workload": "sim", "arm": "native", "checksums": []}


@SEEDED
@given(st.lists(trials(), min_size=1, max_size=3))
def test_each_trial_of_a_finished_block_becomes_one_row_with_its_labels_and_means(block):
    finished = {"kind": "finished", "block": "1/sim/1", "trials": len(block)}
    with tempfile.TemporaryDirectory() as folder:
        path, _ = written(Path(folder), [*block, finished])
        records = read_files(CAMPAIGN, [path])
    assert (records.damage, records.blocks) == ([], {"1/sim/1": len(block)})
    for trial, row in zip(block, records.trials.to_dict("records"), strict=True):
        for key in ("kernel", "load", "size", "image", "previous_arm", "failure", "log", "pairing"):
            assert row[key] == (trial.get(key) or "")
        slots = trial.get("baseline_slots") or trial["slots"]
        assert (row["slots"], row["round"]) == (slots, str(trial["round"]))
        assert row["own_slots"] == (trial["slots"] if trial.get("baseline_slots") else 0)
        assert row["notes"] == "\n".join(trial.get("notes", []))
        for name, metric in trial["metrics"].items():
            assert row[name] == pytest.approx(statistics.fmean(metric["values"]))


def assert_is_view(view, declared, where):
    """A view may leave keys out, and allow None or a default for what an old record lacks."""
    match view, declared:
        case inspect.RawType(), _:
            return
        case inspect.UnionType(types=(kind, inspect.NoneType())), inspect.UnionType():
            assert_is_view(kind, declared.types[0], where)
        case inspect.UnionType(types=(kind, inspect.NoneType())), _:
            assert_is_view(kind, declared, where)
        case inspect.StructType(), inspect.TypedDictType():
            by_name = {field.name: field for field in declared.fields}
            for field in view.fields:
                assert field.name in by_name, f"{where}.{field.name} is not declared"
                assert by_name[field.name].required or not field.required, f"{where}.{field.name}"
                assert_is_view(field.type, by_name[field.name].type, f"{where}.{field.name}")
        case inspect.StructType(), inspect.DictType():
            for field in view.fields:
                assert_is_view(field.type, declared.value_type, f"{where}.{field.name}")
        case inspect.DictType(), inspect.DictType():
            assert_is_view(view.value_type, declared.value_type, where)
        case inspect.ListType() | inspect.VarTupleType(), inspect.ListType():
            assert_is_view(view.item_type, declared.item_type, where)
        case inspect.DateTimeType(), _:
            assert isinstance(declared, inspect.StrType), where
        case _:
            assert type(view) is type(declared), where


@pytest.mark.parametrize(
    ("view", "declared"),
    [
        (finished_blocks.Trial, record_types.TrialRecord),
        (finished_blocks.Finished, record_types.FinishedRecord),
    ],
)
def test_a_fast_view_has_only_declared_keys_with_their_declared_types(view, declared):
    assert_is_view(inspect.type_info(view), inspect.type_info(declared), view.__name__)


def test_a_view_with_a_misspelt_key_is_noticed():
    misspelt = msgspec.defstruct("Finished", [("took", float, 0.0)])
    declared = inspect.type_info(record_types.FinishedRecord)
    with pytest.raises(AssertionError, match="took is not declared"):
        assert_is_view(inspect.type_info(misspelt), declared, "Finished")


def test_every_key_that_is_searched_for_secrets_is_declared():
    kinds = typing.get_args(record_types.AnyRecord)
    assert set(TEXT_KEYS) <= {key for kind in kinds for key in kind.__annotations__}
