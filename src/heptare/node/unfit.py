"""Tells a job's script that the fault is this node's, so that the job can move to another."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from heptare.core.errors import HeptareError, InputError, from_os_error


class UnfitNodeError(HeptareError):
    """The worker cannot set itself up on this node. It may on another."""

    exit_status = 75  # EX_TEMPFAIL. The files in jobs/slurm/ and jobs/htcondor/ look for it.


@contextlib.contextmanager
def blaming_node(scheduler: str | None) -> Iterator[None]:
    try:
        yield
    except (HeptareError, OSError) as caught:
        if not scheduler or isinstance(caught, InputError):
            raise
        error = from_os_error(caught) if isinstance(caught, OSError) else caught
        raise UnfitNodeError(error.cause, error.fix) from caught
