"""The exit status of `analyze --fail-on over`. As with diff, 1 is a finding and 2 is trouble."""

import contextlib
import sys
from collections.abc import Iterator

import pandas as pd

from heptare.analysis.gate import slowdowns
from heptare.core.errors import HeptareError, InputError, from_os_error
from heptare.core.messages import say

SLOWDOWN_STATUS = 1
MAX_SHOWN = 20


@contextlib.contextmanager
def keeping_status_for_slowdowns() -> Iterator[None]:
    """Failed work, such as a full disk, has that status too, and must not pass for a slowdown."""
    try:
        yield
    except (HeptareError, OSError) as caught:
        error = from_os_error(caught) if isinstance(caught, OSError) else caught
        raise InputError(error.cause, error.fix) from caught


def exit_if_over(rows: pd.DataFrame) -> None:
    if found := list(slowdowns(rows)):
        more = [f"and {len(found) - MAX_SHOWN} more"] if len(found) > MAX_SHOWN else []
        say("\n  ".join(["fail-on: over the budget", *found[:MAX_SHOWN], *more]))
        sys.exit(SLOWDOWN_STATUS)
