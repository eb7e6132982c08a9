"""HEPScore's JSON report, alone or within the benchmark suite's. Its runtime is the arm."""

import re
from collections.abc import Iterator
from typing import Any

from heptare.inputs.source import Run, Source

Report = dict[str, Any]


def read(source: Source) -> list[Run] | None:
    alone = source.documents(lambda each: "benchmarks" in each and "settings" in each)
    suites = source.documents(lambda each: "hepscore" in each.get("profiles", ()))
    runs = [run for report in alone for run in _runs(report)]
    for suite in suites:
        report, host = suite["profiles"]["hepscore"], suite.get("host", {})
        asked = suite.get("suite", {}).get("flags", {}).get("run_mode")
        used = report["settings"].get("container_exec")
        if asked and used and asked != used and not source.name:
            text = (
                f"the suite asked for {asked} and HEPScore says that it used {used}, the arm here"
            )
            source.note("assumed", text, "NAME=FILE gives another.")
        cpu = host.get("HW", {}).get("CPU", {}).get("CPU_Model")
        runs += [run | {"node": host.get("hostname"), "node_type": cpu} for run in _runs(report)]
    return runs or None


def _runs(report: Report) -> Iterator[Run]:
    settings = report["settings"]
    arm = settings.get("container_exec")
    score = float(report.get("score") or 0)
    good = report.get("status") == "success" and report["benchmarks"] and score > 0
    yield {
        "arm": arm,
        "workload": settings.get("name") or report.get("app_info", {}).get("name", "HEPScore"),
        "score": score if good else None,
        "failure": "" if good else "HEPScore gave no score",
    }
    for name, benchmark in report["benchmarks"].items():
        for run in (run for key, run in benchmark.items() if re.fullmatch(r"run\d+", key)):
            outcome = run.get("report") or {}
            good = outcome.get("wl-scores") and outcome.get("log", "ok") == "ok"
            yield {
                "arm": arm,
                "workload": name,
                "slots": int(benchmark.get("run_info", {}).get("copies", 1)),
                "wall_s": run["duration"] if good else run.get("duration"),
                "failure": "" if good else "the workload gave no score",
            }
