"""sacct's tables: fixed width, also amid a job's output, and --parsable. A name is an arm."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime

from heptare.inputs.durations import clock_s
from heptare.inputs.logs.slurm_jobs import failure_of, node_of
from heptare.inputs.source import Run, Source
from heptare.inputs.table.resaved import tool_rows

# What Open XDMoD has sacct print, with no header. Only those that are read are named.
XDMOD = dict.fromkeys(range(26), "") | {
    0: "jobid",
    12: "start",
    13: "end",
    14: "elapsed",
    15: "exitcode",
    16: "state",
    24: "nodelist",
    25: "jobname",
}
XDMOD_LINE = re.compile(r"(?:[^|\n]*\|){14}[\d:-]+\|\d+:\d+\|[A-Z_]+[^|\n]*(?:\|[^|\n]*){9}")
HEADERLESS = re.compile(r"\d[^|\n]*\|(?:[^\n]*\|)?(COMPLETED|FAILED|CANCELLED|TIMEOUT|RUNNING)\b")
HEADER = re.compile(
    r"^(?=[^\n]*\bJobID(?:Raw)?\b)(?:(\w+(?:\|\w+)+)\|?|([\w +]+)\n([- ]*-[- ]*))[ \t]*$",
    re.MULTILINE | re.IGNORECASE,
)
FIX = "run sacct --parsable2 --format=JobID,JobName,State,ExitCode,Elapsed,NodeList"
MOST_TASKS = 10_000

Row = dict[str, str]


def read(source: Source) -> list[Run] | None:
    start = source.text.lstrip()[:65536]
    if "jobid" in source.text.lower() and (headers := list(HEADER.finditer(source.text))):
        ends = [*(header.start() for header in headers[1:]), len(source.text)]
        rows = [r for pair in zip(headers, ends, strict=True) for r in _table(source, *pair)]
    elif resaved := _resaved(source):
        rows = resaved
    elif XDMOD_LINE.match(start):
        rows = list(_parsable(source, list(XDMOD.values()), 0, len(source.text)))
    elif HEADERLESS.match(start):
        raise source.error("this sacct output has no header, so its columns are unknown", FIX)
    else:
        return None
    jobs: list[tuple[Row, list[Row]]] = []
    for row in rows:
        if "." not in row["jobid"] and row.get("jobname") not in ("batch", "extern"):
            jobs.append((row, []))
        elif jobs and jobs[-1][0]["jobid"].startswith(row["jobid"].partition(".")[0].rstrip("+")):
            jobs[-1][1].append(row)
    if any("state" not in job for job, _ in jobs):
        source.note_unknown_outcome("sacct without the column State")
    names = dict(re.findall(r"^JobId=(\d+) JobName=(.*)", source.text, re.MULTILINE))  # scontrol's
    return [run for job, steps in jobs for run in _runs(source, job, steps, names)]


def _resaved(source: Source) -> list[Row] | None:
    """With --delimiter, or by a spreadsheet."""
    found = (tool_rows(source, "jobid", "jobname", name) for name in ("elapsed", "elapsedraw"))
    return next(filter(None, found), None)


def _table(source: Source, header: re.Match[str], end: int) -> Iterator[Row]:
    if header[1]:
        rows = _parsable(source, header[0].strip().lower().split("|"), header.end(), end)
    else:
        rows = _fixed_width(header[2], header[3], source.text[header.end() : end])
    return ({"jobid": row.get("jobidraw", ""), **row} for row in rows)


def _parsable(source: Source, names: list[str], start: int, end: int) -> Iterator[Row]:
    for number, line in enumerate(source.text[start:end].split("\n"), source.line_at(start)):
        if "|" not in line and not line[:1].isdigit():
            continue
        cells = line.strip().split("|")
        surplus = len(cells) - len(names)
        if surplus > 0 and "jobname" in names:  # sacct does not escape a name's own |
            at = names.index("jobname")
            cells[at : at + surplus + 1] = ["|".join(cells[at : at + surplus + 1])]
        if len(cells) != len(names):
            raise source.error(f"it has {len(cells)} fields, and not {len(names)}", FIX, number)
        row = dict(zip(names, map(str.strip, cells), strict=True))
        if row.get("jobid", row.get("jobidraw", ""))[:1].isdigit():
            yield row
        elif any(row.values()):
            source.note("skipped", f"line {number} has no job ID, and was skipped")


def _fixed_width(titles: str, rule: str, body: str) -> Iterator[Row]:
    spans = [slice(*found.span()) for found in re.finditer("-+", rule)]
    for line in body.split("\n"):
        row = {titles[span].strip().lower(): line[span].strip() for span in spans}
        fits = all(not line[span.stop : span.stop + 1].strip() for span in spans)
        if fits and re.fullmatch(r"\d[\w.+,%\[\]-]*", row.get("jobid", row.get("jobidraw", ""))):
            yield {**row, "cut": "yes"} if row.get("jobname", "").endswith("+") else row


def _runs(source: Source, job: Row, steps: list[Row], names: Row) -> list[Run]:
    name = names.get(job["jobid"], job.get("jobname"))
    if "cut" in job and job["jobid"] not in names and not source.name:
        raise source.error(f'the name "{name}" is cut short, so it may stand for several arms', FIX)
    states = [(step["jobid"].partition(".")[2], step["state"]) for step in steps if "state" in step]
    failure = failure_of(job.get("state", "COMPLETED"), job.get("exitcode", ""), states)
    start, end = _moment(job.get("start", "")), _moment(job.get("end", ""))
    wall_s: float | None
    if "elapsedraw" in job or "elapsed" in job:
        wall_s = int(job["elapsedraw"]) if "elapsedraw" in job else clock_s(job["elapsed"])
    elif failure:
        wall_s = None
    elif start is None or end is None:
        raise source.error("this sacct output has no column Elapsed", FIX)
    else:
        wall_s = max(end - start, 0)
        failure = "it ended before it started, as when the clock is set back" * (end < start)
    cpu = ["totalcpu"] if "totalcpu" in job else ["usercpu", "systemcpu"]
    run = {
        "arm": name,
        "node": node_of(job.get("nodelist", "")),
        "wall_s": wall_s,
        "cpu_s": sum(clock_s(job[key]) for key in cpu) or None if all(map(job.get, cpu)) else None,
        "failure": failure,
        **({} if start is None else {"order": start}),
    }
    if job["jobid"].endswith("+"):
        return [run]
    # Tasks that share a row share its time, which is one value however many they are.
    tasks = _tasks(job["jobid"]) if failure else 1
    return [{**run, "id": ("slurm", job["jobid"], wall_s, name)}, *[run] * (tasks - 1)]


def _tasks(job_id: str) -> int:
    """How many an ID such as 41_[9-11,20%4] names."""
    ranges = re.findall(r"[\[,](\d+)(?:-(\d+))?(?::(\d+))?", job_id)
    named = sum(len(range(int(a), int(b or a) + 1, int(step or 1))) for a, b, step in ranges)
    return min(max(named, 1), MOST_TASKS)


def _moment(text: str) -> float | None:
    try:
        return datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp()
    except ValueError:
        return None
