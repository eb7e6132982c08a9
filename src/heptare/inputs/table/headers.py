"""What a column's header says: a label of the trials, a metric, or nothing that heptare knows."""

import functools
import re
from dataclasses import dataclass

from heptare.inputs.metrics import WALL
from heptare.inputs.table.units import SECONDS, Unit, simple_unit, time_unit, unit_of, words_of

# Where a table has two names for one label, the earlier wins.
_LABELS = {
    "arm": "arm container_runtime container isolation runtime",
    "slots": "slots slot_count n_slots copies concurrency concurrent_jobs parallel_jobs jobs",
    "round": "round block",
    "trial": "trial run repeat repetition rep iteration replicate",
    "copy": "slot copy",
    "node": "node host hostname node_name host_name nodelist node_list machine",
    "node_type": "node_type cpu_model cpu_type processor",
    "kernel": "kernel",
    "release": "kernel_release release",
    "boot": "boot boot_id",
    "workload": "workload benchmark test",
    "size": "size",
    "previous_arm": "previous_arm",
    "unit": "unit units",
    "failure": "failure error",
    "failed": "failed timed_out killed",
    "succeeded": "valid ok success succeeded passed",
    "status": "status state outcome result",
    "exit_code": "exit_code exitcode exit_status exit returncode return_code rc",
}
LABELS = {name: label for label, names in _LABELS.items() for name in names.split()}
# The labels that say under which conditions a run was made. Rows that differ in one are not alike.
CONDITIONS = ["workload", "size", "kernel", "release", "slots", "node_type", "node"]
SECTION = "section"  # --column takes the parts of a divided table for a column of this name
WALL_NAME = re.compile(
    r"(mean_|avg_|average_)?((wall(_?clock)?|elapsed|real|run|execution|total)_?time"
    r"|wall(_?clock)?|elapsed|real|duration|time|time_wall_clock)"
)
# A table with one of these, and no column of arms, is one arm's. Else each column is an arm.
METRIC_NAME = re.compile(
    r"|total|mean|(cpu|user|sys|system)(_time)?|launch|init|loop|teardown|latency|bandwidth"
    r"|throughput|rate|(max_)?[rp]ss|memory|per_\w+"
)
DERIVED = re.compile(
    r"%|\u00b1|(^|_)(overhead|pct|percent|diff|difference|delta|ratio|speedup|sd|std|stddev|stdev"
    r"|sigma|err|sem|ci|variance|median)(_|$)|^(min|max)$"
)
TIME_WORD = re.compile(r"time|lat(ency)?(_|$)|duration|wall|elapsed|delay|(^|_)per_")
COUNTED = re.compile(r"events?|evts?|ops|jobs|calls|req(uest)?s?|iter(ation)?s|samples|files")
RATE_NAME = re.compile(r"(?i)\w*score\w*|\bHS(23|06)\b|throughput|bandwidth|\brate\b|/\w|\bper\b")


@dataclass(frozen=True)
class Header:
    text: str
    stem: str  # without its unit, in lower case and with _ between words
    unit: Unit | None
    title: str  # without its unit, as it was written
    odd_unit: bool = False  # It names a unit that is not known, or that its name contradicts.

    @property
    def label(self) -> str | None:
        return None if self.unit else LABELS.get(self.stem)

    @property
    def has_brackets(self) -> bool:
        return self.text[-1:] in ")]"

    @property
    def is_derived(self) -> bool:
        return bool(DERIVED.search(self.stem) or re.search("[%\u00b1]", self.text))

    @property
    def is_wall(self) -> bool:
        timed = not self.unit or self.unit.ending in SECONDS
        return timed and bool(WALL_NAME.fullmatch(self.stem) or (self.unit and not self.stem))

    @property
    def is_surely_time(self) -> bool:
        """A unit of time is not enough: widgets_h may as well be widgets an hour."""
        return self.is_metric or self.has_brackets or bool(TIME_WORD.search(self.stem))

    @property
    def is_metric(self) -> bool:
        named = METRIC_NAME.fullmatch(self.stem) or COUNTED.fullmatch(self.stem)
        return self.is_wall or bool(self.unit and named)

    @property
    def metric(self) -> str | None:
        if self.is_wall:
            return WALL
        return f"{self.stem}_{self.unit.ending}".lstrip("_") if self.unit else None


@functools.lru_cache(4096)
def header_of(text: str) -> Header:
    text = " ".join(text[:200].split()).removeprefix("#").strip()
    if found := re.fullmatch(r"(.*?)\s*[(\[](?:in )?(.+)[)\]]", text):
        title, stem, unit = found[1], "_".join(words_of(found[1])).lower(), unit_of(found[2])
        if unit or WALL_NAME.fullmatch(stem) or RATE_NAME.search(found[2]):
            return Header(text, stem, unit, title, odd_unit=not unit or _contradicts(stem, unit))
    words, unit = _split_off_unit(words_of(text))
    stem = "_".join(words).lower().removesuffix("_in")
    in_text = re.match(r"(?i)[\W_]*" + r"[\W_]*".join(stem.split("_")), text)
    title = in_text[0] if unit and stem and in_text else text
    return Header(text, stem, unit, title, odd_unit=bool(unit and _contradicts(stem, unit)))


def _split_off_unit(words: list[str]) -> tuple[list[str], Unit | None]:
    if "per" in words:
        at = words.index("per")
        start = at - 1 if at and simple_unit(words[at - 1]) else at
        if unit := unit_of(" ".join(words[start:])):
            return [*words[:start], *(words[at:] if unit.ending in SECONDS else [])], unit
    for length in (3, 2, 1):
        name, end = words[:-length], " ".join(words[-length:])
        # Alone, or after an arm's name, these are more often something else than a unit.
        unclear = ("m", "d") if name else ("m", "d", "h", "b", "min", "day", "week")
        if len(words) >= length and end not in unclear and (unit := simple_unit(end)):
            # A "/" cannot stand in a column's name in many tools, so mb_s and events_s are rates.
            if name and time_unit(end) and (rate := unit_of(f"{name[-1]} per {end}")):
                if rate.ending == "bytes_per_s":
                    return name[:-1], rate
                if COUNTED.fullmatch(name[-1]):
                    return name[:-1] if end == "s" and not name[:-1] else name, rate
            return name, unit
    return words, None


def _contradicts(stem: str, unit: Unit) -> bool:
    """The name contradicts the unit in "throughput (h)", which may be events an hour."""
    last = stem.rpartition("_")[2]
    is_rate = last in ("rate", "throughput", "speed", "per", "score", "bw", "bandwidth") or bool(
        COUNTED.fullmatch(last)
    )
    return unit.ending in SECONDS and is_rate and not re.search(r"(^|_)(per|time)_", stem)
