"""HEPScore's JSON report, alone or within the benchmark suite's. Its runtime is the arm."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from heptare.inputs.logs.identity import Identity
from heptare.inputs.logs.run import Run
from heptare.inputs.source import Source

Report = dict[str, Any]


def read(source: Source) -> list[Run] | None:
    alone = source.documents(lambda given: "benchmarks" in given and "settings" in given)
    suites = source.documents(lambda given: "hepscore" in given.get("profiles", ()))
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
        cpu = host.get("HW", {}).get("CPU", {}).get("CPU_Model") or ""
        node = host.get("hostname") or _host(report)
        runs += [replace(run, node=node, node_type=cpu) for run in _runs(report)]
    return runs or None


def _runs(report: Report) -> Iterator[Run]:
    settings = report["settings"]
    arm = settings.get("container_exec") or ""
    score = float(report.get("score") or 0)
    good = report.get("status") == "success" and report["benchmarks"] and score > 0
    environment = report.get("environment", {})
    # The report is the same alone and within the suite's.
    mark = hash(json.dumps([report["benchmarks"], environment, arm, score], sort_keys=True))
    suite_name = settings.get("name") or report.get("app_info", {}).get("name", "HEPScore")
    yield Run(
        id=Identity((("hepscore", mark),)),
        node=_host(report),
        order=_start(environment.get("start_at") or environment.get("date")),
        arm=arm,
        workload=suite_name or "",
        metrics={"score": score if good else None},
        failure="" if good else "HEPScore gave no score",
    )
    for name, benchmark in report["benchmarks"].items():
        for key, run in benchmark.items():
            if not re.fullmatch(r"run\d+", key):
                continue
            outcome = run.get("report") or {}
            good = outcome.get("wl-scores") and outcome.get("log", "ok") == "ok"
            yield Run(
                id=Identity((("hepscore", mark, name, key),)),
                node=_host(report),
                order=_start(run.get("start_at")),
                arm=arm,
                workload=name,
                slots=int(benchmark.get("run_info", {}).get("copies", 1)),
                metrics={"wall_s": run["duration"] if good else run.get("duration")},
                failure="" if good else "the workload gave no score",
            )


def _host(report: Report) -> str:
    """Some releases give all of `uname -a`."""
    words = str(report.get("environment", {}).get("system", "")).split()
    return words[1] if len(words) > 2 else ""


def _start(text: str | None) -> float | None:
    """It is in local time, whose zone the report does not give."""
    try:
        return datetime.strptime(text or "", "%c").replace(tzinfo=UTC).timestamp()
    except ValueError:
        return None
