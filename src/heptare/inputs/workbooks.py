"""The sheets of an .xlsx or .ods file, each as the text of a table."""

import csv
import datetime
import io
import re
import zipfile
from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum

from heptare.inputs.files import MAX_FILE_BYTES, printable
from heptare.node.errors import InputError

ZIP_MAGIC = b"PK\x03\x04"
MAIN_PARTS = {"xl/workbook.xml", "content.xml"}
Cell = int | float | str | datetime.time | datetime.date | datetime.timedelta


def sheets_of(path: Path, content: bytes, decimal: str | None) -> dict[str, str] | None:
    """None for a file that is no workbook. A line of a sheet's text is the row of that number."""
    if not content.startswith(ZIP_MAGIC):
        return None
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            if MAIN_PARTS.isdisjoint(archive.namelist()):
                return None
            if sum(part.file_size for part in archive.infolist()) > MAX_FILE_BYTES:
                cause = f"{path} is over {MAX_FILE_BYTES >> 20} MB when unpacked, the limit"
                raise InputError(cause, "save its table as CSV")
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
        return {
            printable(sheet.name): _as_text(
                workbook.get_sheet_by_name(sheet.name).to_python(skip_empty_area=False), decimal
            )
            for sheet in workbook.sheets_metadata
            if sheet.typ == SheetTypeEnum.WorkSheet
        }
    except (zipfile.BadZipFile, CalamineError) as error:
        cause = f"{path} is a damaged workbook or zip archive: {error}"
        raise InputError(cause, "copy or save it again") from error


def _as_text(rows: list[list[Cell]], decimal: str | None) -> str:
    text = io.StringIO()
    cells = ([_cell_text(cell, decimal or ".") for cell in row] for row in rows)
    csv.writer(text, delimiter="\t", lineterminator="\n").writerows(cells)
    return text.getvalue()


def _cell_text(cell: Cell, decimal: str) -> str:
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
