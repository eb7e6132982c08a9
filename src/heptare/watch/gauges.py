"""The findings as gauges for Prometheus."""

from collections.abc import Iterator

from heptare.report import textfile
from heptare.report.textfile import Gauge
from heptare.watch.findings import Finding, State

JUDGED = (State.SLOW, State.SUSPECT, State.STEADY)


def gauges(findings: list[Finding]) -> Iterator[Gauge]:
    slow = [finding for finding in findings if finding.state == State.SLOW]
    judged = [finding for finding in findings if finding.state in JUDGED]
    yield Gauge(
        "heptare_watch_state_info",
        f"Where each node stands: {', '.join(State)}.",
        [(_names(f) | {"state": f.state}, 1) for f in findings],
    )
    yield Gauge(
        "heptare_watch_slowdown_ratio",
        "How much slower a node is than its normal, or than its kind. 0.1 is 10% slower.",
        [(_names(f) | {"state": f.state}, f.slowdown_pct / 100) for f in judged],
    )
    yield Gauge(
        "heptare_watch_slow_since_timestamp_seconds",
        "When a slow node was first measured as slow.",
        [(_names(f), f.since.timestamp()) for f in slow if f.since],
    )
    yield Gauge(
        "heptare_watch_change_info",
        "What changed on a slow node when it became slow.",
        [
            (_names(f) | {"what": change.what, "before": change.before, "after": change.after}, 1)
            for f in slow
            for change in dict.fromkeys(f.changes)
        ],
    )
    yield textfile.measured([(_names(f), f.measured.timestamp()) for f in findings if f.measured])


def _names(finding: Finding) -> dict[str, object]:
    return {"node": finding.node, "node_type": finding.kind}
