"""Writes gauges as a file for the textfile collector of Prometheus's node_exporter."""

import math
import os
import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from prometheus_client import CollectorRegistry, Metric, generate_latest

from heptare.core.errors import HeptareError
from heptare.core.redaction import REDACTOR
from heptare.core.whole_files import IRREPLACEABLE, is_stream, replacing, write_whole

READABLE_BY_ALL = 0o644

Sample = tuple[Mapping[str, object], float]  # its labels, and its value


@dataclass(frozen=True)
class Gauge:
    name: str
    help: str  # node_exporter needs the same text in all files that have this name.
    samples: list[Sample]  # A NaN is left out, and so is a label that is empty or None.


def measured(samples: list[Sample]) -> Gauge:
    """The gauge by which the alert rules tell that figures are stale.

    A file's own age cannot show that, since cron may write old figures again and again.
    """
    text = "When the newest trial behind these figures ran."
    return Gauge("heptare_measured_timestamp_seconds", text, samples)


def text_of(gauges: Iterable[Gauge], export: str = "") -> bytes:
    """`export` becomes a label of every series."""
    text = "When heptare wrote these figures."
    written = Gauge("heptare_written_timestamp_seconds", text, [({}, int(time.time()))])
    registry = CollectorRegistry()
    registry.register(_Collector([*gauges, written], export))
    return generate_latest(registry)


def write(path: Path, gauges: Iterable[Gauge], closed: int = 0) -> None:
    """Replace the file in one step. `closed` are permission bits that it must lack.

    node_exporter merges the files of its folder, and drops a series that two of them have. So each
    series gets the file's name as its label `export`. node_exporter has an account of its own, so
    anybody may read a new file, whatever the umask. An existing file keeps its owner and mode.
    """
    if is_stream(path):
        write_whole(path, text_of(gauges))
        return
    content = text_of(gauges, export=path.name.removesuffix(".prom"))
    try:
        with replacing(path, closed) as draft:
            draft.write_bytes(content)
            if not path.exists():
                draft.chmod(READABLE_BY_ALL & ~closed)
    except OSError as error:
        error.filename = str(path)
        if error.errno not in IRREPLACEABLE:
            raise
        # Other reports are then written in place, but a scrape could read half of this one.
        folder = os.path.dirname(os.path.realpath(path))
        raise HeptareError(
            f"cannot put a new {path} in place in one step: {error.strerror}",
            f"let this account write to the folder {folder}, and own any such file there",
        ) from error


@dataclass(frozen=True, eq=False)
class _Collector:
    gauges: list[Gauge]
    export: str

    def collect(self) -> Iterator[Metric]:
        for gauge in self.gauges:
            family = Metric(gauge.name, gauge.help, "gauge")
            for labels, value in gauge.samples:
                if not math.isnan(value):
                    family.add_sample(gauge.name, _texts({**labels, "export": self.export}), value)
            if family.samples:
                yield family


def _texts(labels: Mapping[str, object]) -> dict[str, str]:
    """A file's name may hold bytes that are not UTF-8, for which Prometheus refuses a scrape."""
    return {
        name: REDACTOR.text(str(value)).encode(errors="backslashreplace").decode()
        for name, value in labels.items()
        if value not in ("", None)
    }
