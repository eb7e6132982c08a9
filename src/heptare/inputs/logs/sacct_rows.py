"""Splits sacct's tables into rows. sacct quotes and escapes nothing, so the columns' types help."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

from heptare.core.messages import count
from heptare.inputs.source import Source

FIX = "run sacct --parsable2 --format=JobID,JobName,State,ExitCode,Elapsed,NodeList"
JOB_ID = re.compile(r"\d+(?:_\d*|_\[[\d,:%.-]*\]?|\+\d*)?(?:\.[\w+]*)?\+?")
STATE = re.compile(r"\b(?:COMPLETED|FAILED|CANCELLED|TIMEOUT|RUNNING|PENDING|NODE_FAIL|OUT_OF_ME)")
COUNT = re.compile(r"[\d.]*[KM]?")
ENDING = "$"  # the column after the last delimiter of --parsable
TYPES = {
    ENDING: re.compile(""),
    "jobid": JOB_ID,
    "jobidraw": JOB_ID,
    "state": re.compile(r"[A-Za-z_]*(?: by? ?\d*)? ?\+?", re.IGNORECASE),
    "exitcode": re.compile(r"[\d:]*"),
    "elapsed": re.compile(r"(?:[\d-]+:[\d:.,]+|INVALID)?"),
    "elapsedraw": re.compile(r"\d*"),
    **dict.fromkeys(("alloccpus", "ncpus", "reqcpus", "nnodes", "allocnodes"), COUNT),
}
# These hold only where a row has too many delimiters, to tell which field they belong to.
HINTS = {
    "workdir": re.compile(r"(?:/.*)?", re.DOTALL),
    "submitline": re.compile(r"(?:\S*(?:sbatch|srun|salloc|scrontab)\b.*)?", re.DOTALL),
    **dict.fromkeys(("submit", "eligible", "start", "end"), re.compile(r"\d.*|Unknown|None")),
}
FREE_TEXT = {"jobname", "workdir", "submitline", "comment", "admincomment", "systemcomment"}
FREE_TEXT |= {"constraints", "extra", "stdin", "stdout", "stderr", "container", "wckey"}
WITH_COMMAS = re.compile(r"jobid|nodelist|.*tres.*|flags|licenses|partition")
# The columns that `sacct_text` reads. It does not matter how the others share their text.
READ = {*TYPES, "jobname", "container", "cluster", "submit", "start", "end", "nodelist"}
READ |= {"derivedexitcode", "totalcpu", "usercpu", "systemcpu", "alloctres"}
MAX_ROW_LINES = 200

Cells = dict[str, str]


@dataclass(frozen=True)
class Row:
    line: int | None
    cells: Cells
    cuts: bool = False  # A cell that ends in "+" is cut short.

    @property
    def id(self) -> str:
        """A long list of tasks ends in dots, which mark no step."""
        return (self.cells.get("jobid") or self.cells.get("jobidraw", "")).replace("...", "")


@dataclass(frozen=True)
class Delimited:
    names: list[str]
    delimiter: str

    def is_free(self, name: str) -> bool:
        return name in FREE_TEXT or (self.delimiter == "," and bool(WITH_COMMAS.fullmatch(name)))

    def readings(self, text: str) -> list[Cells]:
        """Every way in which `text` is one row."""
        cells = text.split(self.delimiter)
        if len(cells) > len(self.names):
            return [dict(reading) for reading in sorted(self._shared_out(cells))]
        if len(cells) < len(self.names) or not all(map(_fits, self.names, cells)):
            return []
        return [dict(zip(self.names, map(str.strip, cells), strict=True))]

    def _shared_out(self, cells: list[str]) -> set[tuple[tuple[str, str], ...]]:
        @cache
        def rest(column: int, at: int) -> set[tuple[tuple[str, str], ...]]:
            if column == len(self.names):
                return {()} if at == len(cells) else set()
            name, found = self.names[column], set()
            last = len(cells) - (len(self.names) - column - 1) if self.is_free(name) else at + 1
            for end in range(at + 1, last + 1):
                if not (tails := rest(column + 1, end)):
                    continue
                text = self.delimiter.join(cells[at:end])
                if _fits(name, text) and (name not in HINTS or HINTS[name].fullmatch(text.strip())):
                    head = ((name, text.strip()),) if name in READ else ()
                    found |= {head + tail for tail in tails}
            return found

        return rest(0, 0)

    def begins_row(self, line: str) -> bool:
        """Whether the line has a job's ID where a row has it."""
        cells = line.split(self.delimiter)
        at = self.names.index("jobid" if "jobid" in self.names else "jobidraw")
        return at < len(cells) and bool(JOB_ID.fullmatch(cells[at].strip()))


def _fits(name: str, text: str) -> bool:
    if name in TYPES:
        return bool(TYPES[name].fullmatch(text.strip(" \t")))
    return name in FREE_TEXT or "\n" not in text


def delimited_rows(source: Source, table: Delimited, body: str, first_line: int) -> list[Row]:
    found = list(_records(source, table, body.split("\n"), first_line))
    certain = {readings[0].get("jobname") for _, readings in found if len(readings) == 1}
    rows = []
    for line, readings in found:
        likely = [cells for cells in readings if cells.get("jobname") in certain]
        if len(readings) > 1 and "." in Row(line, readings[0]).id:  # A step's name is no arm.
            likely = readings[:1]
        if len(likely) != 1:
            cause = f'a field holds "{table.delimiter}", and nothing tells which'
            raise source.error(cause, FIX, line)
        rows.append(Row(line, likely[0]))
    return rows


def _records(
    source: Source, table: Delimited, lines: list[str], first_line: int
) -> Iterator[tuple[int, list[Cells]]]:
    at, others = 0, []
    in_last_field = False  # which may go on over further lines
    while at < len(lines):
        line, number = lines[at], first_line + at
        if not line.replace(table.delimiter, "").strip():
            at += 1
            continue
        readings, length = _record(table, lines, at)
        at += length
        if readings:
            in_last_field = table.names[-1] in FREE_TEXT - {"jobname"}
            yield number, readings
        elif _is_damaged_row(table, line, in_last_field=in_last_field):
            raise source.error(_fault(table, line), FIX, number)
        elif not in_last_field:
            others.append(number)
    if others:
        source.note("skipped", f"skipped {count(len(others), 'other line')}, from {others[0]} on")


def _record(table: Delimited, lines: list[str], at: int) -> tuple[list[Cells], int]:
    """The readings of the row that begins at a line, and how many lines it has."""
    text = lines[at]
    if readings := table.readings(text):
        return readings, 1
    if table.names[0] in FREE_TEXT or table.delimiter in text:
        for length, line in enumerate(lines[at + 1 : at + MAX_ROW_LINES], 2):
            if table.readings(line):
                break
            text += f"\n{line}"
            if table.delimiter in line and (readings := table.readings(text)):
                return readings, length
    return [], 1


def _is_damaged_row(table: Delimited, line: str, *, in_last_field: bool) -> bool:
    if table.delimiter not in line:
        return table.begins_row(line) and not in_last_field
    return table.begins_row(line) or bool(STATE.search(line))


def _fault(table: Delimited, line: str) -> str:
    cells = line.split(table.delimiter)
    if len(cells) != len(table.names):
        return f"it has {count(len(cells), 'field')}, and not {len(table.names)}"
    name, cell = next(pair for pair in zip(table.names, cells, strict=True) if not _fits(*pair))
    return f"sacct does not write {cell!r:.40} in the column {name}"


def fixed_width_rows(
    source: Source, names: list[str], rule: str, body: str, first_line: int
) -> Iterator[Row]:
    """A job's own output may stand between and after the rows."""
    spans = [found.span() for found in re.finditer("-+", rule)]
    lines = body.split("\n")
    at = 0
    while at < len(lines):
        # A line break in a field takes one of its places, as any other character does.
        texts = ("\n".join(lines[at : at + length]) for length in range(1, len(names) + 2))
        readings = (_fixed_cells(names, spans, text) for text in texts)
        length, cells = next(((n, c) for n, c in enumerate(readings, 1) if c), (1, None))
        if cells:
            yield Row(first_line + at, cells, cuts=True)
        elif _looks_like_a_row(lines[at]):
            raise source.error("this row does not fit the header's columns", FIX, first_line + at)
        at += length


def _fixed_cells(names: list[str], spans: list[tuple[int, int]], text: str) -> Cells | None:
    """sacct pads to bytes, an editor to characters. A time of ten days widens its column."""
    for encoding in ("utf-8", "latin-1"):
        line, shift, cells = text.encode(encoding, "replace"), 0, {}
        for name, (start, stop) in zip(names, spans, strict=True):
            end = stop + shift
            while name not in FREE_TEXT and line[end : end + 1].strip():
                end += 1
            padded = line[start + shift : end]
            cell = padded.decode(encoding, "replace")
            if encoding == "latin-1":
                cell = text[start + shift : end]
            is_missing = name in TYPES and TYPES[name] is not COUNT and not cell.strip()
            spills = line[end : end + 1] not in (b"", b" ")
            if spills or not _fits(name, cell) or (is_missing and name != "exitcode"):
                break
            cells[name], shift = cell.strip(), end - stop
        else:
            return cells
    return None


def _looks_like_a_row(line: str) -> bool:
    words = line.split()
    if not words or not any(map(JOB_ID.fullmatch, words[:2])):
        return False
    return bool(STATE.search(line) or re.search(r"\s\d+:\d+(\s|$)", line))
