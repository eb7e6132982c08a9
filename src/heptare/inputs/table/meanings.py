"""Decides what each column is: a label, an outcome, a metric, an arm's times, or not known."""

import itertools
import re
import statistics
from dataclasses import dataclass, field, replace

from heptare.core.errors import InputError
from heptare.inputs.measurements import BASELINE_NAMES
from heptare.inputs.metrics import metric_named
from heptare.inputs.table.cells import Column
from heptare.inputs.table.choices import IGNORE, SUCCESS_IS, option
from heptare.inputs.table.headers import LABELS, SECTION, Header, header_of
from heptare.inputs.table.labels import SUCCEEDED, SUCCESS, succeeded
from heptare.inputs.table.numbers import BLANK, FAILED, NUMBER, number_and_unit
from heptare.inputs.table.units import unit_of
from heptare.node.runtimes import RUNTIMES

SAMPLE_TEXTS = 200
# These tell one run from another, and say nothing else about it.
IDENTIFIER = re.compile(
    r"(^|_)((job|run|task|uu)?id|pid|hash|date|datetime|timestamp|started|ended|finished)$"
    r"|^(|no|nr|index|row|job|start|end|submit)$|(start|end|submit|completion)_?time$"
)
DATE = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:.*)?|\d\d?([./])\d\d?\2\d{4}( \d\d?:.*)?")
# These are results of a run, as its time is. They do not explain it.
OTHER_RESULT = re.compile(
    r"(^|_)(mem|memory|(max)?[rp]ss|vmem|energy|power|temp|temperature|faults|switches|rchar|wchar)"
    r"(_|$)|^(total_?)?(cpu|user|sys|system|launch|init|teardown)(_?time)?$"
)
UNIT_CELL = re.compile(r"(?i)s|[mun]s|sec\w*|min\w*|hours?|[^\W\d]+(/| per )\w+|HS\d\d")
ARM_WORDS = {*RUNTIMES, *BASELINE_NAMES, "singularity", "rkt", "vm", "kvm", "container"}
MAX_ARM_RATIO = 5  # Beyond this, a column with an unknown name is more likely no arm.


@dataclass
class Meanings:
    labels: dict[str, Column] = field(default_factory=dict)
    outcomes: list[tuple[str, Column]] = field(default_factory=list)
    identifiers: list[Column] = field(default_factory=list)
    values: list[Column] = field(default_factory=list)  # metrics, or in a wide table arms
    unknown: list[Column] = field(default_factory=list)
    is_wide: bool = False


def question(column: Column, cause: str, *meanings: str) -> InputError:
    options = " or ".join(option(column.header.text, meaning) for meaning in (*meanings, IGNORE))
    return column.source.error(cause, f"say what it is, with {options}")


def sample(column: Column) -> list[str]:
    texts = column.texts[:SAMPLE_TEXTS]
    return [text for text in texts if not BLANK.fullmatch(text) and not FAILED.fullmatch(text)]


def is_numeric(column: Column) -> bool:
    texts = sample(column)
    return 2 * sum(bool(NUMBER.fullmatch(text)) for text in texts) >= len(texts)


def meanings_of(columns: list[Column]) -> Meanings:
    told = (_as_told(column) for column in columns)
    columns = [c for c in told if c and (any(c.texts) or c.header.stem in ARM_WORDS)]
    has_wall = any(column.header.is_wall and is_numeric(column) for column in columns)
    found, rest = Meanings(), []
    places = list(LABELS)
    for column in sorted(
        columns, key=lambda c: places.index(c.header.stem) if c.header.label else 0
    ):
        header, label = column.header, column.header.label or _label_by_cells(column)
        may_be_time = header.stem in ("runtime", "result", "value") and not has_wall
        if may_be_time and not header.unit and sample(column) and is_numeric(column):
            rest.append(column.with_header(stem="time"))
        elif label in SUCCEEDED:
            found.outcomes.append((label, column))
        elif label and label not in found.labels:
            found.labels[label] = column
        elif label and found.labels[label].header.stem == header.stem:
            raise column.source.error(f'two columns are named "{header.text}"', "remove one")
        elif _is_identifier(column, has_wall=has_wall):
            found.identifiers.append(column)
        elif not header.is_derived and not (_is_other_result(column) and not header.unit):
            rest.append(column)
    _check_statuses(found)
    found.is_wide = "arm" not in found.labels and not any(c.header.is_metric for c in rest)
    found.values = _arms(rest, found, columns[0]) if found.is_wide else _metrics(rest, found)
    used = [*found.values, *found.labels.values()]
    found.unknown = [c for c in rest if not any(c.codes is other.codes for other in used)]
    return found


def _check_statuses(found: Meanings) -> None:
    for label, column in found.outcomes:
        words = [text for text in column.texts if text and not FAILED.search(text)]
        if label == "status" and words and not succeeded(label, column).any():
            cause = f'no word under "{column.header.text}" is known to mean that a run succeeded'
            raise question(column, cause, SUCCESS_IS + words[0])


def _as_told(column: Column) -> Column | None:
    """Gives the column the header that --column asks for. A unit alone leaves it its name."""
    header = column.header
    meaning = column.source.columns.meaning_of(header.text)
    if meaning is None:
        return column
    if meaning == IGNORE:
        return None
    told = header_of("status" if meaning.startswith(SUCCESS_IS) else meaning)
    if unit := unit_of(meaning):
        stem = header.stem if unit.ending != "per_s" or not header.is_wall else "rate"
        told = Header(header.text, stem, unit, header.title)
    return replace(column, header=replace(told, text=header.text))


def _label_by_cells(column: Column) -> str | None:
    texts = [text for text in column.texts[:SAMPLE_TEXTS] if text]
    if texts and all(UNIT_CELL.fullmatch(text) and unit_of(text) for text in texts):
        return "unit"
    good = [bool(re.fullmatch(SUCCESS, text, re.IGNORECASE)) for text in texts]
    failed = (FAILED.search(text) and " " not in text for text in texts)
    is_outcome = any(good) and all(map(any, zip(good, failed, strict=True)))
    return "status" if is_outcome else None


def _is_identifier(column: Column, *, has_wall: bool) -> bool:
    header, texts = column.header, sample(column)
    if header.unit or (header.is_wall and not has_wall):
        return False
    if header.stem in ("", "job") and not is_numeric(column):
        return bool(texts) and all(map(DATE.fullmatch, texts))
    return bool(IDENTIFIER.search(header.stem) or (texts and all(map(DATE.fullmatch, texts))))


def _is_other_result(column: Column) -> bool:
    return bool(OTHER_RESULT.search(column.header.stem)) and is_numeric(column)


def _metrics(rest: list[Column], found: Meanings) -> list[Column]:
    columns = [_with_unit_of_cells(column) for column in rest]
    named = [c for c in columns if c.header.metric and (c.header.is_metric or is_numeric(c))]
    # A bare "time" may be the time of day, and so it gives way.
    bare = [c for c in named if c.header.stem == "time" and not c.header.unit]
    if sum(column.header.is_wall for column in named) > len(bare) > 0:
        named = [column for column in named if column is not bare[0]]
        found.identifiers.append(bare[0])
    by_metric: dict[str, Column] = {}
    for column in named:
        if (other := by_metric.setdefault(str(column.header.metric), column)) is not column:
            both = f'"{other.header.text}" and "{column.header.text}"'
            raise question(column, f"{both} both hold {column.header.metric}")
    if not any((metric := metric_named(name)) and metric.better for name in by_metric):
        for column in filter(is_numeric, columns):
            cause = f'it has no column of timings, and "{column.header.text}" has no known unit'
            raise question(column, cause, "wall_s", "events/s")
        return []
    texts = [c for c in columns if not is_numeric(c) and len(c.texts) > 1]
    texts = [column for column in texts if column.header.text != SECTION]
    if "arm" not in found.labels and texts and not texts[0].source.name:
        raise question(texts[0], "it has no column arm", "arm")
    return named


def _with_unit_of_cells(column: Column) -> Column:
    """A column such as throughput takes its unit from cells such as 500 MB/s."""
    header = column.header
    if header.unit or header.is_wall or not (texts := sample(column)) or not is_numeric(column):
        return column
    units = [unit_of(word) if word else None for _, word in map(number_and_unit, texts)]
    is_rate = all(unit and unit.ending.endswith("per_s") for unit in units)
    return column.with_header(unit=units[0]) if is_rate else column


def _arms(rest: list[Column], found: Meanings, first: Column) -> list[Column]:
    if rest and rest[0].codes is first.codes and not is_numeric(first):
        found.labels.setdefault("workload", first)
    arms = [column for column in rest if is_numeric(column)]
    titles = [column.header.title.casefold() for column in arms]
    known = [column for column in arms if column.header.stem in ARM_WORDS]
    for column in arms:
        header = column.header
        if titles.count(header.title.casefold()) > 1:
            raise column.source.error(f'two columns are named "{header.title}"', "rename one")
        if header.unit or header.stem in ARM_WORDS:
            continue
        if cause := _why_no_arm(column, (known or arms)[-1]):
            raise question(column, f'the column "{header.text}" {cause}', "run", "slots", "s")
    for label, column in found.outcomes:
        if len(arms) > 1 and not succeeded(label, column).all():
            fix = 'write "failed" in place of the time of a run that failed'
            raise column.source.error(f'its column "{column.header.text}" may be any arm\'s', fix)
    return arms


def _why_no_arm(column: Column, other: Column) -> str | None:
    texts = sample(column)
    if len(texts) > 1 and all(text.isdecimal() and len(text) < 18 for text in texts):
        steps = {int(later) - int(text) for text, later in itertools.pairwise(texts)}
        if min(steps) > 0 and (int(texts[0]) <= 1 or (len(steps) == 1 and len(texts) > 3)):
            return "seems to count something"
    if len(texts) <= 1 < len(sample(other)) - 1 and not FAILED.search(" ".join(column.texts)):
        return "is the same in every row, unlike an arm's times"
    sizes = [_typical(column), _typical(other)]
    names_an_arm = ARM_WORDS & set(column.header.stem.split("_"))
    if not names_an_arm and max(sizes) > MAX_ARM_RATIO * min(sizes):
        return f'is far from "{other.header.text}", so it may be no arm'
    return None


def _typical(column: Column) -> float:
    """The rough median of the column's numbers, without regard to units."""
    numbers = (re.match(r"\d+([.,]\d+)?", text) for text in sample(column))
    return statistics.median([float(n[0].replace(",", ".")) for n in numbers if n] or [0])
