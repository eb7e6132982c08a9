"""hyperfine's JSON, schema 1 and 2, and its CSV. A command is an arm."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from heptare.inputs.source import Run, Source
from heptare.inputs.table.resaved import tool_rows

# Schema 2's name for each of our metrics, and the unit that it must be in.
MEASUREMENTS = {
    "wall_s": ("time_wall_clock", "second"),
    "cpu_s": ("time_cpu", "second"),
    "max_rss_bytes": ("memory_peak_resident", "byte"),
}

Result = dict[str, Any]


def read(source: Source) -> list[Run] | None:
    if rows := tool_rows(source, "command", "mean", "stddev"):
        results = _summaries(source, rows)
    elif exports := source.documents(_is_export):
        results = [result for export in exports for result in export["results"]]
    else:
        return None
    # In a scan of one command the values are the arms. In one of several, they are workloads.
    settings = [
        ", ".join(f"{name}={value}" for name, value in result.get("parameters", {}).items())
        for result in results
    ]
    commands = Counter(
        setting for setting, _ in set(zip(settings, map(_name, results), strict=True))
    )
    return [
        {"arm": _name(result), "workload": setting if commands[setting] > 1 else "", **run}
        for result, setting in zip(results, settings, strict=True)
        for run in _runs(source, result)
    ]


def _is_export(document: dict[str, Any]) -> bool:
    results = document.get("results")
    return isinstance(results, list) and all(
        isinstance(r, dict) and "command" in r for r in results
    )


def _name(result: Result) -> str:
    return str(result.get("name") or result["command"])


def _summaries(source: Source, rows: list[dict[str, str]]) -> list[Result]:
    text = "hyperfine's CSV has only means, so there are no intervals"
    source.note("summary", text, "Use --export-json.")
    return [
        {
            "command": row["command"],
            "times": [float(row["mean"].replace(",", "."))],  # it never groups thousands
            "parameters": {
                key.removeprefix("parameter").lstrip("_"): value
                for key, value in row.items()
                if key.startswith("parameter")
            },
        }
        for row in rows
    ]


def _runs(source: Source, result: Result) -> Iterator[Run]:
    if "measurements" in result:
        for run in result["measurements"]:
            given = {ours: (run.get(key), unit) for ours, (key, unit) in MEASUREMENTS.items()}
            metrics = {ours: _value(*each) for ours, each in given.items() if each[0]}
            yield {"wall_s": metrics["wall_s"], **metrics, "failure": _failure(run["exit_code"])}
        return
    if "exit_codes" not in result:
        source.note_unknown_outcome("This export of hyperfine")
    codes = result.get("exit_codes", [0] * len(result["times"]))
    for wall_s, code in zip(result["times"], codes, strict=True):
        # hyperfine takes the shell's start off, which can leave less than nothing.
        yield {"wall_s": max(wall_s, 0), "failure": _failure(code)}


def _value(measurement: dict[str, Any], unit: str) -> Any:
    if measurement["unit"] != unit:
        raise ValueError(f"a value in {measurement['unit']}, not {unit}")
    return measurement["value"]


def _failure(code: int | None) -> str:
    if code is None:
        return "it was killed by a signal"
    return f"it exited with status {code}" if code else ""
