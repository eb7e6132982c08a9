"""fio's JSON and json+. A job is a workload, and jobs of one name on one host are its copies."""

import json
from collections.abc import Iterator
from typing import Any

from heptare.inputs.logs.identity import Identity
from heptare.inputs.logs.run import Metrics, Run
from heptare.inputs.source import Source

TOTAL = "All clients"
DIRECTIONS = ("read", "write", "trim", "mixed")
SLACK_MS = 50  # by which a job may outlast its reads and writes

Report = dict[str, Any]
Job = dict[str, Any]


def read(source: Source) -> list[Run] | None:
    reports = source.documents(lambda given: "fio version" in given)
    if not reports:
        return None
    series: list[list[Report]] = []
    for report in reports:
        if series and _same_run(series[-1][-1], report):
            series[-1].append(report)
        else:
            series.append([report])
    return [run for totals in series for run in _runs(totals)]


def _jobs(report: Report) -> list[Job]:
    return list(report["client_stats"] if "client_stats" in report else report["jobs"])


def _same_run(report: Report, following: Report) -> bool:
    """--status-interval prints the totals so far, again and again."""
    if "timestamp" not in report or not _jobs(report) or "elapsed" not in _jobs(report)[0]:
        return False
    before, after = (_jobs(given)[0]["elapsed"] for given in (report, following))
    gap_s = following["timestamp"] - report["timestamp"]
    return bool(after >= before and abs(gap_s - (after - before)) <= 1 and gap_s < after - 1)


def _runs(totals: list[Report]) -> Iterator[Run]:
    """`totals` are one run's reports. A copy made while it ran has the first of them."""
    report = totals[-1]
    marks = {json.dumps(given, sort_keys=True) for given in (totals[0], report)}
    groups: dict[tuple[str, str, int], list[Job]] = {}
    for job in _jobs(report):
        host = "" if job["jobname"] == TOTAL else job.get("hostname", "")
        groups.setdefault((job["jobname"], host, job.get("groupid", 0)), []).append(job)
    settings: dict[tuple[str, str], list[object]] = {}
    for (name, host, group), jobs in groups.items():
        options = report.get("global options", {}) | jobs[0].get("job options", {})
        known = settings.setdefault((name, host), [])
        if options not in known:
            known.append(options)
        workload = f"{name} #{number + 1}" if (number := known.index(options)) else name
        copies = len(jobs)
        if copies == 1 and name != TOTAL:
            # With group_reporting, which the report need not mention, one entry sums up all.
            copies = max(int(options.get("numjobs", 1)), 1)
            if _holds_other_jobs(jobs[0], options, copies):
                workload += " and the rest of its group"
        keys = tuple(("fio", hash(mark), name, host, group) for mark in marks)
        metrics = _metrics_of_one_copy(jobs, copies)
        yield Run(
            id=Identity(keys, detail=jobs[0].get("elapsed", 0)),
            workload=workload or "",
            node=host or "",
            slots=copies,
            order=_start(report, jobs[0]),
            metrics=metrics,
            failure=_failure(jobs, metrics),
        )


def _holds_other_jobs(job: Job, options: dict[str, str], copies: int) -> bool:
    """A group has the name of its first job and the options of its last. Run times add up."""
    parts_ms = [job.get(direction, {}).get("runtime", 0) for direction in DIRECTIONS]
    longest_ms = sum(parts_ms) if "verify" in options else max(parts_ms)
    return longest_ms > 0 and job.get("job_runtime", 0) > (copies + 0.5) * longest_ms + SLACK_MS


def _start(report: Report, job: Job) -> float | None:
    if job.get("job_start"):
        return float(job["job_start"] / 1000)
    return report["timestamp"] - job.get("elapsed", 0) if "timestamp" in report else None


def _metrics_of_one_copy(jobs: list[Job], copies: int) -> Metrics:
    measured = [_metrics(job) for job in jobs]
    return {
        name: sum(metrics[name] for metrics in measured)
        / (len(jobs) if name.endswith("_latency_us") else copies)
        for name in measured[0]
        if all(name in metrics for metrics in measured)
    }


def _failure(jobs: list[Job], metrics: Metrics) -> str:
    if error := max(job.get("error", 0) for job in jobs):
        return f"fio gave error {error}"
    return "" if metrics else "it moved no data"


def _metrics(job: Job) -> dict[str, float]:
    metrics: dict[str, float] = {}
    for direction in DIRECTIONS:
        if not (part := job.get(direction, {})).get("io_bytes"):
            continue
        # Before fio 3, which added io_kbytes, io_bytes held KiB and latencies were microseconds.
        metrics |= {
            f"{direction}_bytes_per_s": part.get("bw_bytes", 1024 * part["bw"]),
            f"{direction}_iops": part["iops"],
            f"{direction}_latency_us": (
                part["clat_ns"]["mean"] / 1000 if "clat_ns" in part else part["clat"]["mean"]
            ),
            f"{direction}_bytes": part["io_bytes"] * (1 if "io_kbytes" in part else 1024),
        }
    return metrics
