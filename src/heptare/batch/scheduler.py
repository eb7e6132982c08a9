"""What heptare needs of a scheduler."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, Protocol

from heptare.batch.jobs import Demand
from heptare.batch.ledger import Group, Receipt
from heptare.core.errors import HeptareError


class NoAnswerError(HeptareError):
    """The scheduler cannot be asked now. That says nothing about its jobs."""


class RefusedError(HeptareError):
    """The scheduler answered, and said no."""


class NoRoomError(RefusedError):
    """The scheduler takes no more jobs for now. It may take fewer, or take them later."""


@dataclass(frozen=True)
class Queued:
    """A job that the scheduler still has. A stuck one will never start without help."""

    id: str
    state: Literal["waiting", "running", "stuck"]
    reason: str = ""
    lacks_node: bool = False  # It waits for a free node, and not for a limit, a time or a job.
    unmade: bool = False  # It is not a job yet, and its ID is that of its whole group.


class Scheduler(Protocol):
    name: str
    starvation_advice: str
    whole_groups: bool  # whether a group is only ever submitted whole

    def check(self) -> None:
        """Refuse a campaign whose text cannot be written into a submit file."""

    def grouped(self, demands: list[Demand]) -> Iterator[list[Demand]]:
        """The jobs that can be submitted together."""

    def write(self, group: Group, demands: list[Demand]) -> None:
        """Write the group's submit file."""

    def command(self, group: Group) -> list[str]:
        """What submits that file by hand."""

    def submit(self, group: Group, indices: list[int], earlier: list[str]) -> Receipt | None:
        """Submit as many as there is room for; None for none. `earlier` are IDs in the queue."""

    def queue(self) -> dict[str, Queued]:
        """The campaign's jobs by name, whoever submitted them, from one query."""

    def nodes(self) -> dict[str, str]:
        """The nodes that the plan allows, each with why it is closed to jobs now, if it is."""

    def remove(self, jobs: list[Queued]) -> None: ...
