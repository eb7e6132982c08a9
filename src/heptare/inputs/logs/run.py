"""One run, as every reader of a log returns it."""

from dataclasses import dataclass, field

from heptare.inputs.logs.identity import Figures, Identity
from heptare.inputs.metrics import WALL

NO_IDENTITY = Identity()

Metrics = dict[str, float | None]  # None is a value that the log lacks.


@dataclass(kw_only=True)
class Run:
    """It becomes one trial. A label that the log does not give stays empty."""

    id: Identity | Figures | None = None  # tells whether two logs hold the same run
    arm: str = ""
    workload: str = ""
    size: str = ""
    kernel: str = ""
    node: str = ""
    node_type: str = ""
    slots: int = 1
    order: float | None = None  # its start, in seconds since 1970
    failure: str = ""  # why it is an invalid trial
    metrics: Metrics = field(default_factory=dict)  # A name's ending gives the unit, as in wall_s.
    # A reader leaves these two alone. They are filled in for a whole file.
    input: str = ""
    doubts: str = ""

    @property
    def identity(self) -> Identity:
        return self.id if isinstance(self.id, Identity) else NO_IDENTITY

    @property
    def wall_s(self) -> float | None:
        return self.metrics.get(WALL)
