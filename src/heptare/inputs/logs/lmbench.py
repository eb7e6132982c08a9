"""lmbench's raw results. Each result line, and each row of a table, is a workload."""

import re

from heptare.inputs.source import Run, Source
from heptare.node.messages import listed

NUMBER = r"(\d+(?:\.\d+)?)"
RESULT = re.compile(rf"(\w[^\n]*?): +{NUMBER} (microseconds|nanoseconds|MB/sec|KB/sec)")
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
    for line in map(str.strip, source.text.split("\n")):
        if found := RESULT.fullmatch(line):
            runs.append(_run(*found.groups()))
        elif found := ROW.fullmatch(line):
            kinds = [kind for pattern, kind in TABLES.items() if re.fullmatch(pattern, title)]
            if kinds and not found[3]:
                name = f"{'random ' * (random and title.startswith('stride'))}{title}"
                runs.append(_run(f"{name}, {found[1]} {kinds[0][1]}", found[2], kinds[0][0]))
            else:
                unread.append(title or "one without a title")
        elif line:
            title = re.sub(r'^"| ovr=.*', "", line)
            random = title.startswith("Random") if title.endswith("load latency") else random
    if unread:
        source.note("skipped", f"these tables were not read: {listed(dict.fromkeys(unread))}")
    return runs


def _run(workload: str, value: str, unit: str) -> Run:
    metric, factor = UNITS[unit]
    return {"workload": workload, metric: float(value) * factor}
