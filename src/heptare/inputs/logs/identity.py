"""What a log says about which run a record belongs to: the types of `Run.id`."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from enum import IntEnum

from heptare.core.messages import count

ZONE_STEP_S = 900
MAX_ZONE_S = 14 * 3600
MAX_LAG_S = 2  # between two daemons that write down one moment


class Stage(IntEnum):
    WAITING = 0
    RUNNING = 1
    ENDED = 2


@dataclass(frozen=True)
class Moment:
    seconds: float  # since 1970
    local: bool = False  # It was read as UTC from a clock in an unknown zone.

    def may_be(self, other: "Moment") -> bool:
        gap_s = abs(self.seconds - other.seconds)
        if self.local == other.local:
            return gap_s == 0
        return gap_s <= MAX_ZONE_S and (gap_s + MAX_LAG_S) % ZONE_STEP_S <= 2 * MAX_LAG_S


@dataclass(frozen=True, eq=False)
class Identity:
    """Two records are of one run if they share a key, and no fact that both give differs.

    A key alone is not enough: schedulers use a job's number again, and so does another cluster.
    """

    keys: tuple[Hashable, ...] = ()
    facts: Mapping[str, object] = field(default_factory=dict)  # None is unknown
    stage: Stage = Stage.ENDED
    detail: float = 0  # Of two records at one stage, the one with more detail holds.
    resources: str = ""  # Runs with different ones are never pooled or compared.
    definition: Hashable = None  # what the fact "name" stands for


@dataclass(frozen=True, eq=False)
class Figures:
    """All that marks a run which has no number and no date. Two runs may have the same."""

    text: str
    telling: bool = False  # They are so many that two runs do not share them by chance.


def resources_of(cpus: int | None, nodes: int | None = None) -> str:
    if not cpus:
        return count(nodes, "node") if nodes else ""
    return count(cpus, "CPU") + (f" on {nodes} nodes" if nodes and nodes > 1 else "")
