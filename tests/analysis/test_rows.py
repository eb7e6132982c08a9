import math

from heptare.analysis.rows import Gap, PublicRow, Row, as_table, columns_of, public, rows_of
from heptare.inputs.doubts import Doubt

ROWS = [
    {"arm": "docker", "slots": 4, "pairs": 7, "verdict": "over", "withheld_by": Doubt.EMULATED},
    {"arm": "podman", "slots": "all", "headline": True, "withheld_by": Gap.NOT_MEASURED},
]


def test_a_row_comes_back_from_its_table_with_the_same_values_and_types():
    for given, found in zip(ROWS, rows_of(as_table(ROWS, Row), Row), strict=True):
        assert {key: (found[key], type(found[key])) for key in given} == {
            key: (value, type(value)) for key, value in given.items()
        }


def test_what_a_row_lacks_comes_back_as_its_type_says():
    (row,) = rows_of(as_table([{"arm": "docker"}], Row), Row)
    assert list(row) == columns_of(Row)
    assert math.isnan(row["overhead_pct"])
    assert (row["node"], row["emulated"]) == ("", False)
    assert [row[key] for key in ("verdict", "pairs", "withheld_by", "doubts")] == [None] * 4


def test_users_get_only_the_public_columns():
    assert list(public(as_table(ROWS, Row))) == columns_of(PublicRow)
