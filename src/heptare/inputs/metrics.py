"""A metric's unit and direction, which its name tells."""

import functools
import re
from dataclasses import dataclass
from typing import Literal

WALL = "wall_s"


@dataclass(frozen=True)
class Metric:
    unit: str
    better: Literal["lower", "higher"] | None = "lower"  # None for an amount, which has no overhead
    reported: bool = False  # by the workload itself, and so its answer


# The first that matches the end of a name holds.
ENDINGS = {
    r"bytes_per_s": Metric("bytes/s", "higher"),
    r"per_s|iops": Metric("1/s", "higher"),
    r"score": Metric("score", "higher"),
    r"[rp]ss_bytes|memory_bytes": Metric("bytes"),
    r"bytes": Metric("bytes", None),
    r"s": Metric("s"),
    r"ms": Metric("ms"),
    r"us": Metric("us"),
    r"ns": Metric("ns"),
}


@functools.lru_cache(1024)
def metric_named(name: str) -> Metric | None:
    matches = (metric for end, metric in ENDINGS.items() if re.search(rf"(^|_)({end})$", name))
    return next(matches, None)
