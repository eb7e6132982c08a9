"""lmbench's raw results. Each result line, and each row of a table, is a workload."""

import re
from dataclasses import replace
from datetime import UTC, datetime

from heptare.core.messages import listed
from heptare.inputs.logs.identity import Figures
from heptare.inputs.logs.run import Run
from heptare.inputs.source import Source

NUMBER = r"(\d+(?:\.\d+)?)"
RESULT = re.compile(rf"(\w[^\n]*?): +{NUMBER} (microseconds|nanoseconds|MB/sec|KB/sec)")
NO_RESULT = re.compile(r"(\w[^\n]*?): +\S+ (microseconds|nanoseconds|MB/sec|KB/sec)")
HOST = re.compile(r"\[lmbench\S* results for \S+ (\S+)")
DATE = re.compile(r"\[\w{3} (\w{3} +\d+ \d\d:\d\d:\d\d) \S+ (\d{4})\]")
ROW = re.compile(rf"(\d[\d.]*k?)\s+{NUMBER}(?: MB/sec)?((?:\s+\d+)*)")
MARK = re.compile(
    r'^(?:\[lmbench|"(?:mappings|size=\d|stride=\d|\w[^"\n]* bandwidth)[^"\n]*$'
    r"|(?:Simple|Select on|Process|Signal|Protection|Pipe|AF_UNIX|TCP|UDP|Pagefaults)[^\n]*?"
    r": +[\d.]+ (?:microseconds|MB/sec)[ \t]*$)",
    re.MULTILINE,
)
# Our metric, and the factor to it. lmbench's MB has 10^6 bytes.
UNITS = {
    "microseconds": ("latency_us", 1.0),
    "nanoseconds": ("latency_us", 1e-3),
    "MB/sec": ("bytes_per_s", 1e6),
    "KB/sec": ("bytes_per_s", 1e3),
}
# By a table's title: the unit of its values, and what its first column counts.
TABLES = {
    r"mappings": ("microseconds", "MB"),
    r"size=\w+": ("microseconds", "processes"),
    r"stride=\d+": ("nanoseconds", "MB"),
    r".*(bandwidth|bcopy).*": ("MB/sec", "MB"),
}


def read(source: Source) -> list[Run] | None:
    if not MARK.search(source.text[:65536]):
        return None
    runs, unread = [], []
    title, random = "", False
    header = Run()  # the node and the time, which hold for the results below them
    for line in map(str.strip, source.text.split("\n")):
        if found := RESULT.fullmatch(line):
            runs.append(_run(header, *found.groups()))
        elif found := NO_RESULT.fullmatch(line):  # A test that fails can print "-nan".
            run = _run(header, found[1], None, found[2])
            runs.append(replace(run, failure="lmbench gave no number"))
        elif found := HOST.match(line):
            header = Run(node=found[1])
        elif (found := DATE.fullmatch(line)) and header.order is None:
            start = datetime.strptime(f"{found[2]} {found[1]}", "%Y %b %d %H:%M:%S")
            header.order = start.replace(tzinfo=UTC).timestamp()
        elif found := ROW.fullmatch(line):
            kinds = [kind for pattern, kind in TABLES.items() if re.fullmatch(pattern, title)]
            if kinds and not found[3]:
                name = f"random {title}" if random and title.startswith("stride") else title
                unit, counted = kinds[0]
                runs.append(_run(header, f"{name}, {found[1]} {counted}", found[2], unit))
            else:
                unread.append(title or "one without a title")
        elif line:
            title = re.sub(r'^"| ovr=.*', "", line)
            random = title.startswith("Random") if title.endswith("load latency") else random
    if unread:
        source.note("skipped", f"these tables were not read: {listed(dict.fromkeys(unread))}")
    return runs


def _run(header: Run, workload: str, value: str | None, unit: str) -> Run:
    metric, factor = UNITS[unit]
    figure = None if value is None else float(value) * factor
    return replace(
        header, id=Figures(f"{workload} {value}"), workload=workload, metrics={metric: figure}
    )
