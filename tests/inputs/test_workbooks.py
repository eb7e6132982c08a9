"""Workbooks, as openpyxl and odfpy write them."""

import datetime

import openpyxl
import pandas as pd
import pytest

from heptare.core.errors import InputError
from support.tables import read, saved, times

ROWS = pd.DataFrame({"arm": ["native", "docker"] * 2, "wall_s": [4.406, 4.257, 4.387, 4.273]})
TIMES = {"native": [4.406, 4.387], "docker": [4.257, 4.273]}


def workbook(path, **sheets):
    with pd.ExcelWriter(path) as writer:
        for name, rows in sheets.items():
            rows.to_excel(writer, sheet_name=name, index=False, startrow=2, startcol=1)
    return path


@pytest.mark.parametrize("ending", ["xlsx", "ods"])
@pytest.mark.parametrize("decimal", [None, ","])
def test_a_workbook_gives_what_its_csv_gives_and_both_count_once(tmp_path, ending, decimal):
    about = pd.DataFrame({"Measured in June": ["by the admins"]})
    path = workbook(tmp_path / f"times.{ending}", about=about, runs=ROWS)
    assert times(read(path, decimal=decimal)) == TIMES
    assert times(read(path, saved(tmp_path, ROWS))) == TIMES


def test_a_cell_may_be_a_time_or_a_duration(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["arm", "time"])
    book.active.append(["native", datetime.time(1, 13, 26)])
    book.active.append(["docker", datetime.timedelta(days=1, seconds=61.5)])
    book.save(tmp_path / "times.xlsx")
    assert times(read(tmp_path / "times.xlsx")) == {"native": [4406], "docker": [86461.5]}


def test_a_refusal_names_the_row(tmp_path):
    path = workbook(tmp_path / "times.xlsx", runs=ROWS.assign(wall_s=[1, 2, "soon", 3]))
    with pytest.raises(InputError, match="line 6: 'soon'"):
        read(path)


def test_sheets_without_arms_are_the_arms(tmp_path):
    sheets = {arm: pd.DataFrame({"wall_s": values}) for arm, values in TIMES.items()}
    assert times(read(workbook(tmp_path / "times.xlsx", **sheets))) == TIMES


def test_sheets_with_the_same_arms_are_not_pooled_unasked(tmp_path):
    path = workbook(tmp_path / "times.xlsx", stock=ROWS, hardened=ROWS.assign(wall_s=[5, 6, 7, 8]))
    with pytest.raises(InputError, match="--column sheet="):
        read(path)
    assert list(read(path, columns={"sheet": "kernel"}).trials.kernel.unique()) == [
        "stock",
        "hardened",
    ]


def test_a_workbook_that_is_cut_short_is_refused(tmp_path):
    content = workbook(tmp_path / "times.xlsx", runs=ROWS).read_bytes()
    with pytest.raises(InputError, match="damaged workbook"):
        read(saved(tmp_path, content[:-100], "cut.xlsx"))


def test_a_sheet_can_be_left_out(tmp_path):
    path = workbook(tmp_path / "times.xlsx", runs=ROWS, Summary=ROWS[:2].assign(wall_s=[4.4, 4.3]))
    assert times(read(path, columns={"sheet Summary": "ignore"})) == TIMES


@pytest.mark.parametrize("cell", ["#VALUE!", "=2*800"])
def test_an_error_or_a_formula_without_a_value_is_no_empty_cell(tmp_path, cell):
    book = openpyxl.Workbook()
    for row in (["native", "docker"], [41.5, 42.5], [41.25, cell]):
        book.active.append(row)
    book.save(tmp_path / "times.xlsx")
    with pytest.raises(InputError, match=r"line 3: .* is not a number"):
        read(tmp_path / "times.xlsx")


def test_a_unit_in_a_number_format_is_the_cells_unit(tmp_path):
    book = openpyxl.Workbook()
    for row in (["native", "docker"], [120, 2.5]):
        book.active.append(row)
    book.active["A2"].number_format, book.active["B2"].number_format = '0.0" s"', r"0.0\ \m\i\n"
    book.save(tmp_path / "times.xlsx")
    assert times(read(tmp_path / "times.xlsx")) == {"native": [120], "docker": [150]}
