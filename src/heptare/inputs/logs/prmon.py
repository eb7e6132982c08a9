"""prmon's samples, and its JSON summary. One file is one run."""

import re
from collections.abc import Hashable
from dataclasses import replace
from typing import Any

from heptare.inputs.logs.identity import Identity
from heptare.inputs.logs.run import Metrics, Run
from heptare.inputs.source import Source

COUNTERS = ("utime", "stime", "rss", "pss", "vmem", "rchar")
TOP_CHARS = 4096

Sample = dict[str, Any]


def read(source: Source) -> list[Run] | None:
    top = source.text[:TOP_CHARS].lower()
    if "wtime" in top and (header := _header(top)):
        runs = [_sampled(samples) for samples in _samples(source, header)]
    elif "wtime" in source.text:
        runs = [_summed_up(given) for given in source.documents(lambda d: {"Max", "Avg"} <= {*d})]
    else:
        runs = []
    if not runs:
        return None
    source.note_unknown_outcome("prmon, whose times are those of its last sample,")
    return runs


def _cells(line: str) -> list[str]:
    """A spreadsheet may have saved it. Read as a table, its "Time" would pass for a duration."""
    return re.findall(r'[^\s,;"]+', line.lower())


def _header(top: str) -> list[str] | None:
    rows = map(_cells, top.split("\n"))
    return next((cells for cells in rows if {"time", "wtime"} <= set(cells)), None)


def _samples(source: Source, names: list[str]) -> list[list[Sample]]:
    runs: list[list[Sample]] = []
    lines = source.text.rstrip().split("\n")
    for number, line in enumerate(lines, 1):
        if not (cells := _cells(line)):
            continue
        if cells == names:
            runs.append([])
        elif not runs or (number == len(lines) and len(cells) < len(names)):
            source.note("skipped", f"line {number} is no whole sample, and was skipped")
        else:
            try:
                sample = dict(zip(names, map(float, cells), strict=True))
            except ValueError as error:
                fix = "name the file as prmon wrote it"
                raise source.error("this is no sample of prmon's", fix, number) from error
            if runs[-1] and 0 < sample["wtime"] < runs[-1][-1]["wtime"]:  # Two runs were joined.
                runs.append([])
            runs[-1].append(sample)
    return runs


def _sampled(samples: list[Sample]) -> Run:
    """Takes each counter's peak, since those of a process that has ended read zero."""
    if not samples:
        return _run({})
    first = samples[0]
    peak = {name: max(sample[name] for sample in samples) for name in first}
    beginning = tuple(sorted(first.items()))  # A copy made while it ran has this too.
    keys = (_key(peak), ("prmon", beginning))
    identity = Identity(keys, {"beginning": beginning}, detail=peak["wtime"])
    return replace(_run(peak), id=identity, order=first["time"] - first["wtime"])


def _summed_up(summary: dict[str, Any]) -> Run:
    peak = summary["Max"]
    facts = {"summary": (peak, summary["Avg"], summary.get("HW"))}
    run = _run(peak)
    run.node_type = summary.get("HW", {}).get("cpu", {}).get("ModelName") or ""
    if run.failure:  # All runs that it missed look the same.
        return run
    return replace(run, id=Identity((_key(peak),), facts, detail=peak["wtime"]))


def _key(peak: Sample) -> Hashable:
    """What a run's two files share."""
    return ("prmon", *map(peak.get, ("wtime", "utime", "pss", "rchar")))


def _run(peak: Sample) -> Run:
    """prmon writes 0 for what it did not see."""
    counters = [peak[name] for name in COUNTERS if name in peak]
    if not peak.get("wtime") or (counters and not any(counters)):
        return Run(metrics={"wall_s": None}, failure="prmon took no sample")
    metrics: Metrics = {
        "wall_s": peak["wtime"],
        "cpu_s": peak.get("utime", 0) + peak.get("stime", 0) or None,
        "max_rss_bytes": 1024 * peak.get("rss", 0) or None,
        "max_pss_bytes": 1024 * peak.get("pss", 0) or None,
        "rchar_bytes": peak.get("rchar") or None,
    }
    return Run(metrics=metrics)
