"""The metrics that a workload reports itself: in lines of its own, or in a tool's JSON."""

from __future__ import annotations

import json
import math
import os
import stat
import statistics
from dataclasses import dataclass, field
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from heptare.core.messages import listed
from heptare.core.spec import Workload
from heptare.node.trial.outputs import Inputs, InvalidTrialError
from heptare.node.trial.slot import Slot
from heptare.node.trial.work_files import files_below

MAX_BYTES = 16 << 20
MAX_NOTES = 8
# By the tool whose results are read.
FIXES = {
    "": 'have it write each metric, as in: echo "NAME 1.5" >>"$HEPTARE_METRICS"',
    "fio": "see that fio is version 3 or later, and that the scratch folder has room",
    "hepscore": "have benchmark leave its results in its working folder, and name only scores "
    "of its own in reference_scores",
}


class UnreportedError(Exception):
    """Why a trial lacks its metrics."""


@dataclass
class Reported:
    values: dict[str, Any] = field(default_factory=dict)
    usage: dict[str, float] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    lost: dict[str, str] = field(default_factory=dict)  # metrics whose operation failed, and why


def read_reported(slot: Slot, workload: Workload, inputs: Inputs | None = None) -> Reported:
    """The declared metrics but those whose operation failed, or an InvalidTrialError."""
    try:
        return _read(slot, workload, inputs)
    except UnreportedError as error:
        raise InvalidTrialError(f"the workload ran, but {error}", FIXES[workload.reads]) from error


def _read(slot: Slot, workload: Workload, inputs: Inputs | None) -> Reported:
    found = Reported()
    try:
        _lines(slot.metrics, found)
        if workload.reads == "fio":
            _fio(_document(slot.work / "fio.json"), found)
        elif workload.reads == "hepscore":
            found.values["score"] = _score(_written_json(slot.work, inputs), workload)
    except (OSError, ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise UnreportedError(f"its results cannot be read ({error!r})") from error
    # Only the operations of heptare's own microbenchmarks are known not to depend on each other.
    may_lose = workload.metrics if workload.built_in else {}
    found.lost = {name: reason for name, reason in found.lost.items() if name in may_lose}
    measured = [name for name in workload.metrics if name not in found.lost]
    if not measured:
        name, reason = next(iter(found.lost.items()))
        cause = f"every operation of the workload failed; in {name}, {reason}"
        raise InvalidTrialError(cause, "see that the arm lets it start processes and write files")
    if missing := [name for name in measured if name not in found.values]:
        raise UnreportedError(f"it reported no {listed(missing, 3)}")
    found.values = {name: _number(name, found.values[name]) for name in measured}
    return found


def _number(name: str, given: Any) -> float:
    try:
        value = float(given)
    except ValueError:
        value = math.nan
    if not 0 <= value < math.inf:
        raise UnreportedError(f"its {name} is not a plain number of 0 or more: {given!r:.40}")
    return value


def _text(path: Path) -> str:
    if not path.is_file() or path.stat().st_size > MAX_BYTES:
        raise UnreportedError(f"it left no {path.name} of at most 16 MB")
    return path.read_text("utf-8-sig", "replace")


def _lines(path: Path, found: Reported) -> None:
    """Read lines of the form NAME VALUE or NAME=VALUE. The last line for a name holds."""
    for line in _text(path).splitlines() if path.exists() else ():
        name, *rest = line.split(maxsplit=1) or [""]
        if name == "note" and rest:
            found.notes = [*found.notes, rest[0][:200]][:MAX_NOTES]
        elif name == "lost:" and rest:
            metric, _, reason = rest[0].partition(" ")
            found.lost.setdefault(metric, reason[:200])
        elif len(words := line.replace("=", " ", 1).replace(":", " ", 1).split(maxsplit=1)) == 2:
            found.values[words[0]] = words[1].strip()


def _document(path: Path) -> Any:
    """Parse the JSON in a file. It may follow other text, since fio prints its notices first."""
    text = _text(path)
    return json.JSONDecoder().raw_decode(text, text.index("{"))[0]


def _fio(report: dict[str, Any], found: Reported) -> None:
    found.usage = {"read_bytes": 0, "written_bytes": 0}
    for job in report["jobs"]:
        metric = f"{job['jobname']}_bytes_per_s"
        if job["error"]:
            found.lost[metric] = f"fio gave error {job['error']} ({os.strerror(job['error'])})"
            continue
        rates = (job[direction]["bw_bytes"] for direction in ("read", "write"))
        found.values[metric] = sum(rates)
        found.usage["read_bytes"] += job["read"]["io_bytes"]
        found.usage["written_bytes"] += job["write"]["io_bytes"]


def _score(files: list[Path], workload: Workload) -> float:
    """Take HEPScore's score, or compute it by its formula from the summary of one workload."""
    documents = {path: _document(path) for path in _named(files, "hepscore*.json")}
    scores = set()
    for path, report in documents.items():
        if "benchmarks" not in report or "status" not in report:  # its settings, say
            continue
        if report["status"] != "success" or not float(report.get("score") or 0) > 0:
            raise UnreportedError(f"{path.name} has no score")
        scores.add(float(report["score"]))
    if len(scores) > 1:
        raise UnreportedError(f"it left {len(scores)} different scores in HEPScore*.json")
    return scores.pop() if scores else _score_of_summary(files, workload)


def _written_json(work: Path, inputs: Inputs | None) -> list[Path]:
    """An old report among the inputs is not this trial's, and nor is a link to one."""
    return [
        Path(path)
        for path, info in files_below(work)
        if path.endswith(".json") and stat.S_ISREG(info.st_mode)
        if not (inputs and inputs.include(info))
    ]


def _named(files: list[Path], pattern: str) -> list[Path]:
    """Match names in upper or lower case, since HEPScore has spelt its name in several ways."""
    return sorted(path for path in files if fnmatch(path.name.lower(), pattern))


def _score_of_summary(files: list[Path], workload: Workload) -> float:
    summaries = map(_document, _named(files, "*_summary.json"))
    if len(reports := [summary["report"] for summary in summaries if "report" in summary]) != 1:
        raise UnreportedError(
            f"it left no HEPScore*.json, and {len(reports)} of *_summary.json where one is needed"
        )
    scores = reports[0].get("wl-scores")
    if reports[0].get("log", "ok") != "ok" or not scores:
        raise UnreportedError("its summary says that it failed")
    references = workload.reference_scores or dict.fromkeys(scores, 1.0)
    if missing := [name for name in references if not float(scores.get(name) or 0) > 0]:
        raise UnreportedError(f"its summary has no score {listed(missing)}, of {listed(scores)}")
    ratios = [float(scores[name]) / reference for name, reference in references.items()]
    return workload.scaling * statistics.geometric_mean(ratios)
