"""GNU time, whose command is the arm with -v, and a shell's own `time`. Runs may be appended."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

from heptare.inputs.durations import clock_s
from heptare.inputs.logs.clients import is_client, note_client
from heptare.inputs.logs.identity import Figures
from heptare.inputs.logs.run import Metrics, Run
from heptare.inputs.source import Source

# A report follows the command's own output, which need not end its line.
ENDING = (
    r"(?:Command (?P<ending>(?:terminated|stopped) by signal \d+|exited with non-zero status \d+)"
    r"\s+)?"
)
VERBOSE = re.compile(rf'{ENDING}Command being timed: "?')
FIELD = re.compile(r"^[ \t]*(\w[^\n]*?):[ \t]+(\S+)[ \t]*$", re.MULTILINE)
DEFAULT = re.compile(
    rf"{ENDING}(?<!\d)(?P<user>\d+[.,]\d+)user +(?P<system>\d+[.,]\d+)system +"
    r"(?P<elapsed>[\d:.,]+)elapsed +\S+CPU +\(\S+ +(?P<rss>\d+)maxresident\)k"
    r"(?:\s+\d+inputs\+[^\n]*swaps)?"
)
# Where bash 5.3 rounds a fraction up to 1, it prints the character after "9": 8.:0 is 9.00.
SHELL_TIME = re.compile(r"(?:(\d+)h ?)?(?:(\d+)m ?)?(\d+)(?:[.,](:?)(\d*))?s?")
SHELL_VALUE = r"[ \t]+((?:\d+[hm] ?)*\d+(?:[.,]:?\d+|[.,]:)?s?)[ \t]*"
SHELL = re.compile(
    rf"{ENDING}real{SHELL_VALUE}\n\s*user{SHELL_VALUE}\n\s*sys{SHELL_VALUE}$", re.MULTILINE
)
# Each of these is a part of a report, and must lie in one that was read.
PART = re.compile(
    r"Elapsed \(wall clock\)|\delapsed |\duser +\d"
    r"|^[ \t]*(?:real|user|sys)[ \t]+-?\d[\d.,:hms ]*\S?$"
    r"|^Command (?:terminated by signal|exited with non-zero status) \d",
    re.MULTILINE,
)
FIX = "let each run write its own report, as with: /usr/bin/time -v -a -o FILE COMMAND"
CUT_SHORT = "its report is cut short"
MIN_TELLING_DIGITS = 24


@dataclass(frozen=True)
class Report:
    start: int
    end: int
    run: Run


def read_verbose(source: Source) -> list[Run] | None:
    return _runs(source) if "Command being timed: " in source.text else None


def read_shell(source: Source) -> list[Run] | None:
    """Reads a shell's `time`, and GNU time without -v."""
    is_default = "maxresident)k" in source.text and DEFAULT.search(source.text)
    is_shell = "real" in source.text and "sys" in source.text and SHELL.search(source.text)
    return _runs(source) if is_default or is_shell else None


def _runs(source: Source) -> list[Run]:
    gnu = [*_verbose_reports(source), *map(_default_report, DEFAULT.finditer(source.text))]
    shell = list(map(_shell_report, SHELL.finditer(source.text)))
    reports = sorted([*gnu, *shell], key=lambda report: report.start)
    cut_short = _cut_short(source, reports)
    # `time /usr/bin/time COMMAND` reports one run twice.
    gnu_ends = {report.end for report in gnu}
    outer = {
        report.start
        for before, report in pairwise(reports)
        if before.end in gnu_ends and report.end not in gnu_ends and _wraps(source, report, before)
    }
    if len(shell) > len(outer):
        source.note_unknown_outcome("A shell's time")
    runs = []
    for report in (report for report in reports if report.start not in outer):
        figures = " ".join(re.findall(r"\w+", source.text[report.start : report.end]))
        telling = sum(map(str.isdigit, figures)) >= MIN_TELLING_DIGITS
        is_whole = report.run.wall_s is not None or report is not reports[-1]
        runs.append(replace(report.run, id=Figures(figures, telling) if is_whole else None))
    return runs + cut_short


def _wraps(source: Source, outer: Report, inner: Report) -> bool:
    inner_s, outer_s = inner.run.wall_s, outer.run.wall_s
    adjacent = not source.text[inner.end : outer.start].strip()
    return adjacent and inner_s is not None and outer_s is not None and abs(outer_s - inner_s) < 1


def _cut_short(source: Source, reports: list[Report]) -> list[Run]:
    """A report at the end that is not whole. Pieces anywhere else are refused."""
    ends = [0, *(report.end for report in reports)]
    starts = [*(report.start for report in reports), len(source.text)]
    for start, end in zip(ends, starts, strict=True):
        if not (found := PART.search(source.text, start, end)):
            continue
        if start == ends[-1] and source.text.count("\n", found.start(), end) < 3:
            return [Run(metrics={"wall_s": None}, failure=CUT_SHORT)]
        line = source.text[found.start() :].partition("\n")[0].strip()
        cause = f"{line!r:.60} is part of a report that is damaged, or mixed with another"
        raise source.error(cause, FIX, source.line_at(found.start()))
    return []


def _verbose_reports(source: Source) -> Iterator[Report]:
    heads = list(VERBOSE.finditer(source.text))
    ends = [*(head.start() for head in heads[1:]), len(source.text)]
    for head, end in zip(heads, ends, strict=False):
        text = source.text[head.end() : end]
        if last := re.search(r"^[ \t]*Exit status: \d+", text, re.MULTILINE):
            text = text[: last.end()]
        if text.count("Elapsed (wall clock)") > 1:
            cause = "this report is mixed with another"
            raise source.error(cause, FIX, source.line_at(head.end()))
        try:
            run = _verbose_run(source, head["ending"], text)
        except (KeyError, ValueError) as error:
            cause = f"a line of this report is missing or damaged: {error}"
            raise source.error(cause, FIX, source.line_at(head.end())) from error
        yield Report(head.start(), head.end() + len(text), run)


def _verbose_run(source: Source, ending: str | None, report: str) -> Run:
    command, *rest = re.split(r'"?\s*\n\s*(?=User time \(seconds\))', report, maxsplit=1)
    fields = {name.partition(" (")[0]: value for name, value in FIELD.findall("".join(rest))}
    if "Exit status" not in fields:
        arm = command.split('"\n')[0]
        return Run(arm=arm, metrics={"wall_s": None}, failure=CUT_SHORT)
    # After a signal the exit status reads 0.
    status = int(fields["Exit status"])
    failure = _failure(ending) or (f"it exited with status {status}" if status else "")
    metrics: Metrics = {"wall_s": clock_s(fields["Elapsed"])}
    if is_client(command):
        note_client(source, command)
    else:
        metrics["cpu_s"] = _number(fields["User time"]) + _number(fields["System time"])
        metrics["max_rss_bytes"] = 1024 * int(fields["Maximum resident set size"]) or None
    return Run(arm=command, metrics=metrics, failure=failure)


def _default_report(found: re.Match[str]) -> Report:
    metrics: Metrics = {
        "wall_s": clock_s(found["elapsed"]),
        "cpu_s": _number(found["user"]) + _number(found["system"]),
        "max_rss_bytes": 1024 * int(found["rss"]) or None,
    }
    return Report(*found.span(), Run(metrics=metrics, failure=_failure(found["ending"])))


def _shell_report(found: re.Match[str]) -> Report:
    wall_s, user_s, system_s = map(_shell_s, found.groups()[1:])
    metrics: Metrics = {"wall_s": wall_s, "cpu_s": user_s + system_s}
    return Report(*found.span(), Run(metrics=metrics, failure=_failure(found["ending"])))


def _shell_s(text: str) -> float:
    hours, minutes, seconds, carry, fraction = SHELL_TIME.findall(text)[0]
    whole_s = 3600 * int(hours or 0) + 60 * int(minutes or 0) + int(seconds)
    return float(whole_s + 1) if carry else float(f"{whole_s}.{fraction}")


def _failure(ending: str | None) -> str:
    if not ending:
        return ""
    return f"it was {ending}" if "signal" in ending else f"it {ending.replace('non-zero ', '')}"


def _number(text: str) -> float:
    return float(text.replace(",", "."))
