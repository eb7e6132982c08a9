"""prmon's samples, and its JSON summary. One file is one run."""

from typing import Any

from heptare.inputs.source import Run, Source


def read(source: Source) -> list[Run] | None:
    names = source.text.lstrip()[:4096].partition("\n")[0].split()
    if names[:1] == ["Time"] and "wtime" in names:
        peaks = _peaks(source, names)
    elif "wtime" in source.text:
        peaks = [each["Max"] for each in source.documents(lambda d: "Max" in d and "Avg" in d)]
    else:
        peaks = []
    if not peaks:
        return None
    source.note_unknown_outcome("prmon, whose times are those of its last sample,")
    return [_run(source, each) for each in peaks]


def _peaks(source: Source, names: list[str]) -> list[dict[str, float]]:
    """Not the last row, in which the counters of a process that has ended read zero."""
    runs: list[dict[str, float]] = []
    for number, line in enumerate(source.text.split("\n"), 1):
        cells = line.split()
        if cells == names:
            runs.append({})
        elif len(cells) == len(names):
            for name, cell in zip(names, cells, strict=True):
                runs[-1][name] = max(runs[-1].get(name, 0), float(cell))
        elif cells:
            source.note("skipped", f"line {number} is cut short, and was skipped")
    return runs


def _run(source: Source, peak: dict[str, Any]) -> Run:
    if not peak:
        return {"wall_s": None, "failure": "prmon took no sample"}
    kib = {"max_rss_bytes": "rss", "max_pss_bytes": "pss"}
    return {
        "id": ("prmon", source.path.parent, *map(peak.get, ("wtime", "utime", "pss", "rchar"))),
        "wall_s": peak["wtime"],
        "cpu_s": peak["utime"] + peak["stime"] if "utime" in peak else None,
        **{ours: 1024 * peak[key] for ours, key in kib.items() if key in peak},
        "rchar_bytes": peak.get("rchar"),
    }
