"""The sheets of an .xlsx or .ods file, each as the text of a table."""

import csv
import datetime
import io
import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook

from heptare.core.errors import InputError
from heptare.inputs.files import MAX_FILE_BYTES, printable
from heptare.inputs.table.units import unit_of

ZIP_MAGIC = b"PK\x03\x04"
XLSX_PART, ODS_PART = "xl/workbook.xml", "content.xml"
Sheet = tuple[str, Iterable[Iterable[str]]]  # its name, and the texts of its rows


def sheets_of(path: Path, content: bytes, decimal: str | None) -> dict[str, str] | None:
    """None for a file that is no workbook. A line of a sheet's text is the row of that number."""
    if not content.startswith(ZIP_MAGIC):
        return None
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            parts = {part.filename: part.file_size for part in archive.infolist()}
        if XLSX_PART not in parts and ODS_PART not in parts:
            return None
        if sum(parts.values()) > MAX_FILE_BYTES:
            cause = f"{path} is over {MAX_FILE_BYTES >> 20} MB when unpacked, the limit"
            raise InputError(cause, "save its table as CSV")
        sheets = _xlsx if XLSX_PART in parts else _ods
        with warnings.catch_warnings(action="ignore"):  # They are about styles and charts.
            return {
                printable(name): _as_text(rows) for name, rows in sheets(content, decimal or ".")
            }
    except (zipfile.BadZipFile, CalamineError, KeyError, ValueError, SyntaxError) as error:
        cause = f"{path} is a damaged workbook or zip archive: {error}"
        raise InputError(cause, "copy or save it again") from error


def _xlsx(content: bytes, decimal: str) -> Iterator[Sheet]:
    """calamine reads these too, but it shows an error as an empty cell, and no number formats."""
    import openpyxl  # It takes a quarter of a second.

    results, formulas = (
        openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=computed).worksheets
        for computed in (True, False)
    )
    for sheet, typed in zip(results, formulas, strict=True):
        sheet.reset_dimensions()  # Some programs store a size that leaves rows out.
        typed.reset_dimensions()
        rows = zip(sheet.iter_rows(), typed.iter_rows(values_only=True), strict=True)
        yield (
            sheet.title,
            ([_shown(*cell, decimal) for cell in zip(*row, strict=True)] for row in rows),
        )


def _shown(cell: Any, typed: object, decimal: str) -> str:
    """A formula that was never computed stays as it was typed. A number's format may add a unit."""
    if cell.value is None:
        return _cell_text(typed or "", decimal) if cell.data_type not in ("s", "str") else ""
    text = _cell_text(cell.value, decimal)
    if cell.data_type == "n":
        literal = "".join(re.findall(r'(?<=")[^"]*(?=")|(?<=\\).', cell.number_format)).strip()
        return f"{text} {literal}" if literal and unit_of(literal) else text
    return text


def _ods(content: bytes, decimal: str) -> Iterator[Sheet]:
    workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
    for name in workbook.sheet_names:
        rows = workbook.get_sheet_by_name(name).to_python(skip_empty_area=False)
        yield name, ([_cell_text(cell, decimal) for cell in row] for row in rows)


def _as_text(rows: Iterable[Iterable[str]]) -> str:
    text = io.StringIO()
    csv.writer(text, delimiter="\t", lineterminator="\n").writerows(rows)
    return text.getvalue()


def _cell_text(cell: object, decimal: str) -> str:
    if isinstance(cell, datetime.time):
        return cell.isoformat()
    if isinstance(cell, datetime.timedelta):
        minutes, seconds = divmod(round(cell.total_seconds(), 3), 60)
        return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:06.3f}"
    if isinstance(cell, float):
        # A fourth decimal keeps 4.406 from looking as if it might be 4406.
        number = re.sub(r"^(\d{1,3}\.\d{3})$", r"\g<1>0", f"{cell:.15g}")
        return number.replace(".", decimal)
    return " ".join(str(cell).split())
