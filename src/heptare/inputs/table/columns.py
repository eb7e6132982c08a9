"""Decides what each column of a table is. A wide table has a column for each arm."""

import re
from dataclasses import dataclass, replace

import pandas as pd

from heptare.inputs.metrics import WALL, metric_named
from heptare.inputs.source import Source
from heptare.inputs.table.headers import LABELS, OUTCOMES, Header
from heptare.inputs.table.layout import NUMBER
from heptare.inputs.table.numbers import BLANK, FAILED
from heptare.inputs.table.units import SECONDS, Unit, unit_of
from heptare.node.messages import listed

SAMPLE_ROWS = 200
RATE_WORDS = re.compile(
    r"(?i)\w*score\w*|\bHS(23|06)\b|throughput|bandwidth|\w+/s\b|per (second|hour)"
)


@dataclass(frozen=True)
class Values:
    at: int
    metric: str
    unit: Unit  # of a bare number
    arm: str | None = None  # in a wide table


@dataclass(frozen=True)
class Columns:
    labels: dict[str, int]
    values: list[Values]
    unused: list[str]


def _sample(column: "pd.Series[str]") -> list[str]:
    texts = column.iloc[:SAMPLE_ROWS].tolist()
    return [text for text in texts if not BLANK.fullmatch(text) and not FAILED.fullmatch(text)]


def _is_numeric(column: "pd.Series[str]") -> bool:
    texts = _sample(column)
    return 2 * sum(bool(NUMBER.fullmatch(text)) for text in texts) >= len(texts)


def find_columns(source: Source, headers: list[Header], cells: pd.DataFrame) -> Columns:
    headers = [
        replace(header, stem="run_time")
        if header.stem in ("runtime", "result") and _is_timing(header, headers, cells[at])
        else header
        for at, header in enumerate(headers)
    ]
    labels: dict[str, int] = {}
    for name in LABELS:
        own = [at for at, header in enumerate(headers) if header.label and header.stem == name]
        if len(own) > 1:
            raise source.error(f'two columns are named "{headers[own[0]].text}"', "remove one")
        if own:
            labels.setdefault(LABELS[name], own[0])
    rest = {
        at: header
        for at, header in enumerate(headers)
        if at not in labels.values() and (cells[at] != "").any()
    }
    if "arm" in labels or any(header.is_metric for header in rest.values()):
        values = _long(source, rest, cells, labels)
    else:
        values = _wide(source, rest, cells, labels)
    used = {*labels.values(), *(each.at for each in values)}
    if unused := [f'"{h.text}"' for at, h in rest.items() if at not in used and h.text]:
        advice = "If they change how long a run takes, as its events do, call them workload."
        source.note("skipped", f"these columns are not used: {listed(unused)}", advice)
    return Columns(labels, values, unused)


def _is_timing(header: Header, headers: list[Header], column: "pd.Series[str]") -> bool:
    """A "runtime" is an arm, or a time."""
    others = any(each.is_wall for each in headers if each is not header)
    return not others and bool(_sample(column)) and _is_numeric(column)


def _long(
    source: Source, rest: dict[int, Header], cells: pd.DataFrame, labels: dict[str, int]
) -> list[Values]:
    named = {at: h for at, h in rest.items() if h.metric and not h.is_derived}
    # A bare "time" may be the time of day, and so it gives way.
    if any(h.is_wall and (h.unit or h.stem != "time") for h in named.values()):
        named = {at: h for at, h in named.items() if h.unit or h.stem != "time"}
    named = {at: h for at, h in named.items() if h.is_metric or _is_numeric(cells[at])}
    values: dict[str, Values] = {}
    for at, header in named.items():
        metric = str(header.metric)
        if metric in values:
            both = f'"{rest[values[metric].at].text}" and "{header.text}"'
            raise source.error(f"{both} both hold {metric}", "remove or rename one")
        values[metric] = Values(at, metric, _unit(source, header, cells[at]))
    if not any((kind := metric_named(name)) and kind.better for name in values):
        raise source.error(
            f"it has no column of timings: {listed(h.text for h in rest.values()) or 'no rows'}",
            "name the times wall_s, or end another metric's name with its unit, as in latency_us; "
            "a table with a column for each run must be transposed",
        )
    texts = [h.text for at, h in rest.items() if at not in named and not _is_numeric(cells[at])]
    if "arm" not in labels and texts and not source.name:
        fix = f'if "{texts[0]}" holds the arms, name it arm; else write NAME=FILE'
        raise source.error("it has no column arm", fix)
    return list(values.values())


def _unit(source: Source, header: Header, column: "pd.Series[str]") -> Unit:
    if header.odd_unit:
        raise source.error(f'the unit of "{header.text}" is unknown', "use s, ms, us, ns, min or h")
    if not header.unit and any(text[-1].isdigit() and ":" not in text for text in _sample(column)):
        if rate := RATE_WORDS.search(source.text[:2000].partition(header.text)[0]):
            cause = f'"{rate[0]}" stands above it, so its numbers may not be times'
            raise source.error(
                cause, f'end a header with the unit: "{header.text} (HS23)" or "(s)"'
            )
        advice = 'A header such as "time (ms)" or "docker (MB/s)" gives another unit.'
        source.note("assumed", "its bare numbers are taken as times in seconds", advice)
    return header.unit or Unit("s")


def _wide(
    source: Source, rest: dict[int, Header], cells: pd.DataFrame, labels: dict[str, int]
) -> list[Values]:
    arms = {at: header for at, header in rest.items() if not header.is_derived}
    if arms and (first := min(arms)) == min(rest) and _is_label(source, arms[first], cells[first]):
        if not _is_numeric(cells[first]):
            labels.setdefault("workload", first)
        del arms[first]
    arms = {at: header for at, header in arms.items() if header.text and _is_numeric(cells[at])}
    if outcomes := [label for label in OUTCOMES if label in labels and len(arms) > 1]:
        fix = 'write "failed" in place of the time of a run that failed'
        raise source.error(f"its column {outcomes[0]} may be that of any arm", fix)
    titles = [header.title.casefold() for header in arms.values()]
    if twice := [
        header.title for header in arms.values() if titles.count(header.title.casefold()) > 1
    ]:
        raise source.error(f'two columns are named "{twice[0]}"', "rename one")
    given = next((header for header in arms.values() if header.unit), None)
    shared = (given and given.unit) or _unit_in_cells(cells, list(arms))
    ending = "s" if not shared or shared.ending in SECONDS else shared.ending
    return [
        Values(
            at,
            WALL if ending == "s" else ending,
            header.unit or shared or _unit(source, header, cells[at]),
            header.title,
        )
        for at, header in arms.items()
    ]


def _unit_in_cells(cells: pd.DataFrame, columns: list[int]) -> Unit | None:
    texts = (text for at in columns for text in _sample(cells[at]))
    return next(filter(None, (unit_of(text.rpartition(" ")[2]) for text in texts)), None)


def _is_label(source: Source, header: Header, column: "pd.Series[str]") -> bool:
    """Whether a wide table's first column, whose name says nothing, labels the rows."""
    texts = _sample(column)
    if not header.text or not _is_numeric(column):
        return True
    counts = [int(text) for text in texts if text.isdecimal() and len(text) < 9]
    if len(counts) == len(texts) > 1 and counts[0] <= 1 and counts[0] < counts[1] <= counts[0] + 3:
        fix = "name it slots, round or run; if it is an arm, write its times as 1.0, 2.0"
        raise source.error(f'the column "{header.text}" seems to count something', fix)
    return False
