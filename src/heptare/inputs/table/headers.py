"""What a column's header says: a label of the trials, a metric, or nothing that heptare knows."""

import re
from dataclasses import dataclass

from heptare.inputs.metrics import WALL
from heptare.inputs.table.units import MICRO, SECONDS, UNITS, Unit

# Where a table has two names for one label, the earlier wins.
_LABELS = {
    "arm": "arm container_runtime container isolation runtime",
    "slots": "slots slot_count n_slots copies concurrency concurrent_jobs parallel_jobs jobs",
    "round": "round block",
    "trial": "trial run repeat repetition rep iteration replicate",
    "copy": "slot copy",
    "node": "node host hostname",
    "node_type": "node_type cpu_model",
    "kernel": "kernel",
    "release": "kernel_release release",
    "boot": "boot boot_id",
    "workload": "workload benchmark test",
    "size": "size",
    "previous_arm": "previous_arm",
    "failure": "failure error",
    "failed": "failed timed_out killed",
    "succeeded": "valid ok success succeeded passed",
    "status": "status state outcome result",
    "exit_code": "exit_code exitcode exit_status exit returncode return_code rc",
}
LABELS = {name: label for label, names in _LABELS.items() for name in names.split()}
OUTCOMES = ("failure", "failed", "succeeded", "status", "exit_code")
WALL_NAME = re.compile(
    r"(mean_|avg_|average_)?"
    r"((wall(_?clock)?|elapsed|real|run|execution|total)_?time|wall(_?clock)?|elapsed|real|duration"
    r"|time|time_wall_clock)"
)
# A table with one of these, and no column of arms, is one arm's. Else each column is an arm.
METRIC_NAME = re.compile(
    r"|total|mean|(cpu|user|sys|system)(_time)?|launch|init|loop|teardown|latency|bandwidth"
    r"|throughput|rate|(max_)?[rp]ss|memory|per_\w+"
)
DERIVED = re.compile(
    r"(?:^|_)(overhead|pct|percent|diff|difference|delta|ratio|speedup|sd|std|stddev|stdev|sigma"
    r"|err|sem|ci|variance|median|unit|notes?|comments?|date|timestamp)(?:_|$)|^(min|max)$"
)


@dataclass(frozen=True)
class Header:
    text: str
    stem: str  # less its unit, in lower case and with _ between words
    unit: Unit | None
    title: str  # less its unit, as it was written
    odd_unit: bool = False  # it names a unit that is not known

    @property
    def label(self) -> str | None:
        return None if self.unit else LABELS.get(self.stem)

    @property
    def is_derived(self) -> bool:
        return "%" in self.text or "\u00b1" in self.text or bool(DERIVED.search(self.stem))

    @property
    def is_wall(self) -> bool:
        timed = not self.unit or self.unit.ending in SECONDS
        return timed and bool(WALL_NAME.fullmatch(self.stem) or (self.unit and not self.stem))

    @property
    def is_metric(self) -> bool:
        return self.is_wall or bool(self.unit and METRIC_NAME.fullmatch(self.stem))

    @property
    def metric(self) -> str | None:
        if self.is_wall:
            return WALL
        return f"{self.stem}_{self.unit.ending}".lstrip("_") if self.unit else None


def _words(text: str) -> list[str]:
    plain = re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z])", " ", text).lower()
    plain = re.sub(f"[{MICRO}]", "u", plain)
    return re.findall(r"[^\W_]+", plain)


def header_of(text: str) -> Header:
    text = " ".join(text.split()).removeprefix("#").strip()
    if found := re.fullmatch(r"(.*?)\s*[(\[](?:in )?(.+)[)\]]", text):
        words = _words(found[2].replace("/s", " per s"))
        rate = Unit("per_s") if words[-2:] in (["per", "s"], ["per", "sec"]) else None
        unit, stem = UNITS.get("_".join(words), rate), "_".join(_words(found[1]))
        if unit or WALL_NAME.fullmatch(stem):
            return Header(text, stem, unit, found[1], odd_unit=not unit)
    words = _words(re.sub(r"(?<=\w)/s\b", " per s", text))
    for length in (3, 2, 1):
        rest, end = words[:-length], "_".join(words[-length:])
        if len(words) >= length and end in UNITS and (rest or end not in ("min", "b", "h")):
            rest = rest[:-1] if rest[-1:] == ["in"] else rest
            title = re.sub(rf"(?i)([\W_]+in)?([\W_]+[^\W_]+){{{length}}}$", "", text)
            return Header(text, "_".join(rest), UNITS[end], title)
    if words[1:2] == ["per"] and words[0] in SECONDS:  # "ns per call"
        return Header(text, "_".join(words[1:]), UNITS[words[0]], text)
    return Header(text, "_".join(words), None, text)
