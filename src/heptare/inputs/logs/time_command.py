"""GNU `time -v`, whose command is the arm, and a shell's own `time`. Runs may be appended."""

import re

from heptare.inputs.durations import clock_s
from heptare.inputs.source import Run, Source

# It follows the command's own output, which need not end its line.
START = re.compile(
    r"(?:Command (terminated by signal \d+|exited with non-zero status \d+|stopped by signal \d+)"
    r'\s+)?Command being timed: "?'
)
FIELD = re.compile(r"^[ \t]*(\w[^\n]*?):[ \t]+(\S+)[ \t]*$", re.MULTILINE)
SHELL_TIME = r"[ \t]+(?:(\d+)m)?(\d+[.,]\d+)s?[ \t]*"
SHELL = re.compile(rf"^real{SHELL_TIME}\nuser{SHELL_TIME}\nsys{SHELL_TIME}$", re.MULTILINE)


def read_verbose(source: Source) -> list[Run] | None:
    if "Command being timed: " not in source.text:
        return None
    _, *parts = START.split(source.text)
    return [_run(ending, report) for ending, report in zip(parts[::2], parts[1::2], strict=True)]


def _run(ending: str | None, report: str) -> Run:
    command, *rest = re.split(r'"?\s*\n\s*(?=User time \(seconds\))', report, maxsplit=1)
    fields: dict[str, str] = {}
    for name, value in FIELD.findall("".join(rest)):
        fields.setdefault(name.partition(" (")[0], value)  # the next command's output follows
    if "Exit status" not in fields:
        return {
            "arm": command.split('"\n')[0],
            "wall_s": None,
            "failure": "its report is cut short",
        }
    status = int(fields["Exit status"])
    # After a signal the exit status reads 0.
    failure = f"it exited with status {status}" if status else ""
    if ending and "signal" in ending:
        failure = f"it was {ending}"
    return {
        "arm": command,
        "wall_s": clock_s(fields["Elapsed"]),
        "cpu_s": sum(_number(fields[name]) for name in ("User time", "System time")),
        "max_rss_bytes": 1024 * int(fields["Maximum resident set size"]),
        "failure": failure,
    }


def read_shell(source: Source) -> list[Run] | None:
    if "\nsys" not in source.text or not (reports := SHELL.findall(source.text)):
        return None
    source.note_unknown_outcome("A shell's time")
    runs: list[Run] = []
    for parts in reports:
        wall_s, user_s, system_s = (
            60 * int(minutes or 0) + _number(seconds)
            for minutes, seconds in zip(parts[::2], parts[1::2], strict=True)
        )
        runs.append({"wall_s": wall_s, "cpu_s": user_s + system_s})
    return runs


def _number(text: str) -> float:
    return float(text.replace(",", "."))
