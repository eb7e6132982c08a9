"""hyperfine's JSON, schema 1 and 2, and its CSV. A command is an arm."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from statistics import fmean
from typing import Any

from heptare.core.messages import listed
from heptare.inputs.logs.clients import is_client, note_client
from heptare.inputs.logs.identity import Identity
from heptare.inputs.logs.resaved import tool_rows
from heptare.inputs.logs.run import Run
from heptare.inputs.source import Source

# Schema 2's name for each of our metrics, and the unit that it must be in.
MEASUREMENTS = {
    "wall_s": ("time_wall_clock", "second"),
    "cpu_s": ("time_cpu", "second"),
    "max_rss_bytes": ("memory_peak_resident", "byte"),
}
CSV_COLUMNS = (("time_wall_clock_mean", "time_wall_clock_unit"), ("mean", "stddev"))
SECONDS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1, "min": 60, "h": 3600}

Result = dict[str, Any]


@dataclass(frozen=True)
class Benchmark:
    name: str
    command: str  # Schema 1 has the name here too.
    parameters: dict[str, Any]
    runs: list[Run]
    is_summary: bool = False

    @property
    def setting(self) -> str:
        return ", ".join(f"{name}={value}" for name, value in sorted(self.parameters.items()))

    @property
    def definition(self) -> tuple[str, ...]:
        """Its command, and the parameters that do not show in that."""
        values = map(str, self.parameters.values())
        return self.command, *sorted(value for value in values if value not in self.command)


def read(source: Source) -> list[Run] | None:
    tables = (tool_rows(source, "command", *columns) for columns in CSV_COLUMNS)
    if rows := next(filter(None, tables), None):
        exports = [_summaries(source, rows)]
    elif documents := source.documents(_is_export):
        exports = [_benchmarks(source, document) for document in documents]
    else:
        return None
    named = [pair for export in exports for pair in _told_apart(source, export)]
    arms: dict[str, set[str]] = defaultdict(set)
    settings: dict[str, set[str]] = defaultdict(set)
    for arm, benchmark in named:
        arms[benchmark.setting].add(arm)
        settings[arm].add(benchmark.setting)
    runs = []
    for arm, benchmark in named:
        # In a scan of one command the values are the arms, unless they have all one name.
        is_workload = len(arms[benchmark.setting]) > 1 or len(settings[arm]) > 1
        workload = benchmark.setting if is_workload else ""
        runs += [replace(run, arm=arm, workload=workload) for run in _identified(arm, benchmark)]
    return runs


def _is_export(document: dict[str, Any]) -> bool:
    results = document.get("results")
    return isinstance(results, list) and all(
        isinstance(r, dict) and "command" in r for r in results
    )


def _told_apart(source: Source, export: list[Benchmark]) -> list[tuple[str, Benchmark]]:
    """Two results of one call are two benchmarks, whatever -n has named them."""
    seen: Counter[tuple[str, str]] = Counter()
    named = []
    for benchmark in export:
        seen[benchmark.name, benchmark.setting] += 1
        number = seen[benchmark.name, benchmark.setting]
        named.append((f"{benchmark.name} #{number}" if number > 1 else benchmark.name, benchmark))
    if shared := dict.fromkeys(name for (name, _), times in seen.items() if times > 1):
        text = f"several benchmarks are named {listed(shared)}, so the later ones are numbered"
        source.note("same-name", text, "Give each its own name with hyperfine's -n.")
    return named


def _identified(arm: str, benchmark: Benchmark) -> Iterator[Run]:
    """A row of the CSV is a poorer record of the first of the runs whose mean it has."""
    times = [_wall_s(run) for run in benchmark.runs]
    if not times:
        raise ValueError(f"{arm} has no runs")
    key = ("hyperfine", arm, benchmark.setting, f"{fmean(times):.7g}")
    facts = {
        "name": arm,
        "times": None if benchmark.is_summary else hash(tuple(times)),
        "start": benchmark.runs[0].order,
    }
    definition = None if benchmark.is_summary else benchmark.definition
    detail = 0 if benchmark.is_summary else 1
    for at, run in enumerate(benchmark.runs):
        yield replace(run, id=Identity(((key, at),), facts, detail=detail, definition=definition))


def _wall_s(run: Run) -> float:
    if run.wall_s is None:
        raise ValueError("a run has no time")
    return run.wall_s


def _summaries(source: Source, rows: list[dict[str, str]]) -> list[Benchmark]:
    text = "hyperfine's CSV has only means, so there are no intervals"
    source.note("summary", text, "Use --export-json.")
    benchmarks = []
    for row in rows:
        parameters = {
            key.removeprefix("parameter").lstrip("_"): value
            for key, value in row.items()
            if key.startswith("parameter")
        }
        mean = row.get("mean") or row.get("time_wall_clock_mean", "")
        unit = row.get("time_wall_clock_unit", "s")
        try:
            mean_s = float(mean.replace(",", ".")) * SECONDS[unit]  # It never groups thousands.
        except (KeyError, ValueError) as error:
            cause = f"the mean of {row['command']!r:.40} is no time: {mean!r:.40} {unit:.8}"
            raise source.error(cause, "name the file as hyperfine wrote it") from error
        name, runs = row["command"], [Run(metrics={"wall_s": max(mean_s, 0)})]
        benchmarks.append(Benchmark(name, name, parameters, runs, is_summary=True))
    return benchmarks


def _benchmarks(source: Source, export: dict[str, Any]) -> list[Benchmark]:
    benchmarks = [
        Benchmark(
            str(result.get("name") or result["command"]),
            str(result["command"]),
            _parameters(result),
            list(_runs(source, result)),
        )
        for result in export["results"]
    ]
    if start := export.get("metadata", {}).get("start_time"):
        at = datetime.fromisoformat(start).timestamp()
        for run in (run for benchmark in benchmarks for run in benchmark.runs):
            run.order = at  # The runs follow each other, so this is the earliest it can be.
            at += _wall_s(run)
    return benchmarks


def _parameters(result: Result) -> dict[str, Any]:
    given = result.get("parameters") or {}
    return {name: v.get("value", v) if isinstance(v, dict) else v for name, v in given.items()}


def _runs(source: Source, result: Result) -> Iterator[Run]:
    if "measurements" in result:
        wanted = MEASUREMENTS
        if is_client(result["command"]):
            note_client(source, result["command"])
            wanted = {"wall_s": MEASUREMENTS["wall_s"]}
        for run in result["measurements"]:
            given = {ours: (run.get(key), unit) for ours, (key, unit) in wanted.items()}
            metrics = {ours: _value(*pair) for ours, pair in given.items() if pair[0]}
            yield Run(metrics=metrics, failure=_failure(run["exit_code"]))
        return
    if "exit_codes" not in result:
        source.note_unknown_outcome("This export of hyperfine")
    codes = result.get("exit_codes", [0] * len(result["times"]))
    for wall_s, code in zip(result["times"], codes, strict=True):
        # hyperfine takes the shell's start off, which can leave less than nothing.
        yield Run(metrics={"wall_s": max(wall_s, 0)}, failure=_failure(code))


def _value(measurement: dict[str, Any], unit: str) -> Any:
    if measurement["unit"] != unit:
        raise ValueError(f"a value in {measurement['unit']}, not {unit}")
    return measurement["value"]


def _failure(code: int | None) -> str:
    if code is None:
        return "it was killed by a signal"
    return f"it exited with status {code}" if code else ""
