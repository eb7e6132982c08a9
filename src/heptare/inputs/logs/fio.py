"""fio's JSON and json+. A job is a workload, and jobs of one name on one host are its copies."""

from collections.abc import Iterator
from statistics import fmean
from typing import Any

from heptare.inputs.source import Run, Source

TOTAL = "All clients"

Job = dict[str, Any]


def read(source: Source) -> list[Run] | None:
    reports = source.documents(lambda each: "fio version" in each)
    if not reports:
        return None
    last = [
        report
        for report, following in zip(reports, [*reports[1:], None], strict=True)
        if not (following and _same_run(report, following))
    ]
    return [run for report in last for run in _runs(report)]


def _jobs(report: dict[str, Any]) -> list[Job]:
    return list(report["client_stats"] if "client_stats" in report else report["jobs"])


def _same_run(report: dict[str, Any], following: dict[str, Any]) -> bool:
    """--status-interval prints the totals so far, again and again."""
    if "timestamp" not in report or not _jobs(report) or "elapsed" not in _jobs(report)[0]:
        return False
    before, after = (_jobs(each)[0]["elapsed"] for each in (report, following))
    gap_s = following["timestamp"] - report["timestamp"]
    return bool(after >= before and abs(gap_s - (after - before)) <= 1 and gap_s < after - 1)


def _runs(report: dict[str, Any]) -> Iterator[Run]:
    copies: dict[tuple[str, str], list[Job]] = {}
    for job in _jobs(report):
        host = "" if job["jobname"] == TOTAL else job.get("hostname", "")
        copies.setdefault((job["jobname"], host), []).append(job)
    for (name, host), jobs in copies.items():
        each = [_metrics(job) for job in jobs]
        shared = [key for key in each[0] if all(key in metrics for metrics in each)]
        error = max(job.get("error", 0) for job in jobs)
        yield {
            "workload": name,
            "node": host,
            "slots": len(jobs),
            "failure": f"fio gave error {error}" if error else "it moved no data" * (not shared),
            **{key: fmean(metrics[key] for metrics in each) for key in shared},
        }


def _metrics(job: Job) -> dict[str, float]:
    metrics: dict[str, float] = {}
    for direction in ("read", "write", "trim", "mixed"):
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
