"""sacct's tables: fixed width, also amid a job's output, and --parsable. A name is an arm."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime

from heptare.inputs.durations import clock_s
from heptare.inputs.logs.identity import Moment
from heptare.inputs.logs.resaved import tool_rows
from heptare.inputs.logs.run import Run
from heptare.inputs.logs.sacct_rows import (
    ENDING,
    FIX,
    FREE_TEXT,
    JOB_ID,
    READ,
    Cells,
    Delimited,
    Row,
    delimited_rows,
    fixed_width_rows,
)
from heptare.inputs.logs.sacct_steps import is_extern, jobs_with_steps
from heptare.inputs.logs.slurm_jobs import Job, Step, runs_of
from heptare.inputs.source import Source

# What Open XDMoD has sacct print, with no header. Only those that are read are named.
XDMOD = dict.fromkeys(range(26), "") | {
    0: "jobid",
    2: "cluster",
    10: "submit",
    12: "start",
    13: "end",
    14: "elapsed",
    15: "exitcode",
    16: "state",
    17: "nnodes",
    18: "ncpus",
    24: "nodelist",
    25: "jobname",
}
XDMOD_LINE = re.compile(r"(?:[^|\n]*\|){14}[\d:-]+\|\d+:\d+\|[A-Z_]+[^|\n]*(?:\|[^|\n]*){9}")
HEADERLESS = re.compile(r"\d[^|\n]*\|(?:[^\n]*\|)?(COMPLETED|FAILED|CANCELLED|TIMEOUT|RUNNING)\b")
HEADER = re.compile(r"^[^\n]*?\bJobID(?:Raw)?\b[^\n]*(?:\n+( *-[- ]*)$)?", re.MULTILINE | re.I)
OTHER_COLUMNS = re.compile(
    r"(ave|max|min|req|alloc|tres|planned|resv|consumedenergy|cputime|timelimit|qos|reserv)\w*"
    r"|account|associd|blockid|dbindex|eligible|exclusive|failednode|flags|[gu]id|group|layout"
    r"|licenses|mcslabel|ntasks|oversubscribe|partition|priority|reason|restarts|segmentsize"
    r"|(original)?sluid|suspended|user|wckeyid"
)
TABLE_COLUMNS = {"arm", "runtime", "isolation", "wall_s"}  # They mark a table of heptare's kind.
COLOUR = re.compile(r"\x1b\[[\d;]*[mK]")
MAX_HEADER_CHARS = 4096


def read(source: Source) -> list[Run] | None:
    if "\x1b[" in source.text:  # as grep colours what it finds
        source = replace(source, text=COLOUR.sub("", source.text))
    tables = _tables(source)
    if tables is None:
        return None
    names = dict(re.findall(r"^JobId=(\d+) JobName=(.*)", source.text, re.MULTILINE))  # scontrol's
    if any(rows and "state" not in rows[0].cells for rows in tables):
        source.note_unknown_outcome("sacct without the column State")
    return runs_of([job for rows in tables for job in _jobs(source, rows, names)])


def _tables(source: Source) -> list[list[Row]] | None:
    if "jobid" in source.text.lower() or "job id" in source.text[:MAX_HEADER_CHARS].lower():
        headers = [found for found in HEADER.finditer(source.text) if _names(found)]
        if headers and not _is_quoted(source, headers[0]):
            ends = [*(header.start() for header in headers[1:]), len(source.text)]
            return [_table(source, *pair) for pair in zip(headers, ends, strict=True)]
        if resaved := _resaved(source):
            return [resaved]
    start = source.text.lstrip()[:65536]
    if XDMOD_LINE.match(start):
        return [delimited_rows(source, Delimited(list(XDMOD.values()), "|"), source.text, 1)]
    if HEADERLESS.match(start):
        raise source.error("this sacct output has no header, so its columns are unknown", FIX)
    return None


def _names(header: re.Match[str]) -> list[str]:
    """The columns, if the line is a header of sacct's. Other tables have job IDs too."""
    line = header[0].partition("\n")[0].strip()
    if len(line) > MAX_HEADER_CHARS:
        return []
    names = re.findall(r"\w+", line.lower())
    if header[1]:
        well_formed = names == line.lower().split() and len(names) == len(header[1].split())
    else:
        delimiter = _delimiter(header)
        cells = [cell.strip() for cell in line.lower().split(delimiter)] if delimiter else []
        well_formed = cells in (names, [*names, ""]) and '"' not in delimiter
        if well_formed and "jobname" not in names and _has_plain_seconds(header, names):
            return []
    return names if well_formed and _are_sacct_columns(names, spelled="JobID" in line) else []


def _has_plain_seconds(header: re.Match[str], names: list[str]) -> bool:
    """sacct never writes Elapsed as a plain number, so such a table is another tool's."""
    below = header.string[header.end() : header.end() + MAX_HEADER_CHARS].strip()
    first = dict(zip(names, below.partition("\n")[0].split(_delimiter(header)), strict=False))
    return bool(re.fullmatch(r"[\d.]+ ?[a-z]*", first.get("elapsed", "").strip()))


def _delimiter(header: re.Match[str]) -> str:
    """Spaces do not count as a delimiter, since many fields hold some."""
    found = re.search(r"\w(\W+)\w", header[0])
    return found[1].strip(" ") if found else ""


def _are_sacct_columns(names: list[str], *, spelled: bool) -> bool:
    if TABLE_COLUMNS & set(names):
        return False
    known = [n for n in names if n in READ or n in FREE_TEXT or OTHER_COLUMNS.fullmatch(n)]
    timed = bool({"elapsed", "elapsedraw", "end"} & set(names))
    if len(known) == len(names):
        return spelled or timed
    # A later release has further columns, and a user may add some.
    return timed and ("jobname" in names or (spelled and 3 * len(known) > 2 * len(names)))


def _is_quoted(source: Source, header: re.Match[str]) -> bool:
    """Whether a spreadsheet has saved it."""
    delimiter = "" if header[1] else _delimiter(header)
    names = _names(header)
    timed = "elapsed" in names or "elapsedraw" in names
    quoted = f'{delimiter}"' in source.text or '\n"' in source.text
    return delimiter in (",", ";", "\t") and quoted and "jobid" in names and timed


def _resaved(source: Source) -> list[Row] | None:
    """The rows of a table that a spreadsheet or `column -t` has written again."""
    found = (tool_rows(source, "jobid", name) for name in ("elapsed", "elapsedraw"))
    if not (rows := next(filter(None, found), None)):
        return None
    has_plain_seconds = "jobname" not in rows[0] and ":" not in rows[0].get("elapsed", ":")
    if has_plain_seconds or not _are_sacct_columns(list(filter(None, rows[0])), spelled=False):
        return None
    for cells in rows:
        if not JOB_ID.fullmatch(cells["jobid"]):
            raise source.error(f"{cells['jobid']!r:.40} is no job ID", FIX)
    return [Row(None, cells) for cells in rows]


def _table(source: Source, header: re.Match[str], end: int) -> list[Row]:
    names, body = _names(header), source.text[header.end() : end]
    line = source.line_at(header.end())
    if header[1]:
        rows = list(fixed_width_rows(source, names, header[1], body, line))
    else:
        delimiter = _delimiter(header)
        if header[0].rstrip(" ").endswith(delimiter):
            names.append(ENDING)
        rows = delimited_rows(source, Delimited(names, delimiter), body, line)
    if len(rows) > 1 and (elapsed := rows[-1].cells.get("elapsed")) and body.endswith(elapsed):
        before, last = (row.cells["elapsed"].count(":") for row in rows[-2:])
        if last < before:  # What is left of 01:20:22 would read as 80 seconds.
            raise source.error("the file ends in the middle of a time", FIX, rows[-1].line)
    return rows


def _jobs(source: Source, rows: list[Row], names: dict[str, str]) -> Iterator[Job]:
    alike: Counter[tuple[str, ...]] = Counter()
    for row, steps in jobs_with_steps(source, rows):
        name = names.get(row.id, row.cells.get("jobname", ""))
        if row.cuts and name.endswith("+") and row.id not in names and not source.name:
            cause = f'the name "{name}" is cut short, so it may stand for several arms'
            raise source.error(cause, FIX, row.line)
        copy = 0
        if row.id.endswith("+"):
            look = row.id, name, row.cells.get("elapsed", row.cells.get("elapsedraw", ""))
            alike[look] += 1
            copy = alike[look]
        if not {"elapsed", "elapsedraw"} & set(row.cells) and {"start", "end"} - set(row.cells):
            raise source.error("this sacct output has no column Elapsed", FIX)
        try:
            yield _job(row, steps, name, copy)
        except ValueError as error:
            raise source.error(f"job {row.id}: {error}", FIX, row.line) from error


def _job(row: Row, step_rows: list[Row], name: str, copy: int) -> Job:
    cells = row.cells
    steps = [
        Step(step.cells.get("state", "COMPLETED"), step.cells.get("exitcode", ""))
        for step in step_rows
        if not is_extern(step)
    ]
    if cells.get("derivedexitcode", "").strip("0:"):  # the highest of its steps
        steps.append(Step("COMPLETED", cells["derivedexitcode"]))
    cpu = ["totalcpu"] if "totalcpu" in cells else ["usercpu", "systemcpu"]
    raw_id = cells.get("jobidraw", "")
    return Job(
        id=row.id,
        raw_id="" if raw_id.endswith("+") else raw_id,
        copy=copy,
        cluster=cells.get("cluster", ""),
        name=name,
        container=cells.get("container", ""),
        state=cells.get("state", "COMPLETED"),
        exit_code=cells.get("exitcode", ""),
        steps=steps,
        submit=_moment(cells.get("submit", "")),
        start=_moment(cells.get("start", "")),
        wall_s=_wall_s(cells),
        cpu_s=sum(clock_s(cells[key]) for key in cpu) if all(map(cells.get, cpu)) else None,
        nodes=cells.get("nodelist", ""),
        cpu_count=_count(cells, "cpu", "alloccpus", "ncpus") or _count(cells, "", "reqcpus"),
        node_count=_count(cells, "node", "allocnodes", "nnodes") or _count(cells, "", "reqnodes"),
    )


def _wall_s(cells: Cells) -> float | None:
    if cells.get("elapsedraw"):
        return int(cells["elapsedraw"])
    if "elapsed" in cells or "elapsedraw" in cells:
        return None if cells.get("elapsed", "") in ("", "INVALID") else clock_s(cells["elapsed"])
    if cells["start"] in ("None", "Unknown"):
        return 0
    if cells["end"] in ("None", "Unknown"):
        return None
    start, end = _moment(cells["start"]), _moment(cells["end"])
    if not start or not end:
        raise ValueError("it has no Elapsed, and its Start or End is no date")
    suspended_s = clock_s(cells["suspended"]) if cells.get("suspended") else 0
    return end.seconds - start.seconds - suspended_s


def _count(cells: Cells, resource: str, *columns: str) -> int | None:
    """From a column of its own, or from AllocTRES. sacct writes 2048 as 2K."""
    given = [cells.get(name, "") for name in columns]
    given += re.findall(rf"(?:^|,){resource}=([\d.]+K?)(?:,|$)", cells.get("alloctres", ""))
    for text in given:
        if found := re.fullmatch(r"(\d+(?:\.\d+)?)(K?)", text):
            return round(float(found[1]) * (1024 if found[2] else 1))
    return None


def _moment(text: str) -> Moment | None:
    """SLURM_TIME_FORMAT=%s gives seconds since 1970."""
    if re.fullmatch(r"\d{9,10}", text):
        return Moment(float(text))
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        return None
    if moment.tzinfo:
        return Moment(moment.timestamp())
    return Moment(moment.replace(tzinfo=UTC).timestamp(), local=True)
