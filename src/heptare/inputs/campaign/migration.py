"""All that the records of format 1 need in order to open. Their files are never rewritten.

The readers also hide secrets, which format 1 recorded. They do so for every format.
"""

import msgspec
import numpy as np
from numpy.typing import NDArray

from heptare.core.record_types import AnyRecord
from heptare.core.spec import WHOLE, Campaign


class TrialKeysSinceFormat2(msgspec.Struct, kw_only=True, gc=False):
    """The defaults describe a trial of format 1, so that none has to be parsed twice."""

    pairing: str = WHOLE
    together: bool | None = None


def tried_to_hold_copies(together: bool | None) -> bool:
    """Format 1 let each copy begin as soon as it had launched."""
    return together is not None


def add_missing_keys(record: AnyRecord) -> None:
    """Complete a record other than a trial's with the keys that format 1 may lack."""
    if record["kind"] == "node":
        record.setdefault("job", "")
        record.setdefault("settings", {})
    elif record["kind"] == "unavailable":
        record.setdefault("started", False)
        record.setdefault("blame", [])


def is_sequential(campaign: Campaign) -> bool:
    """Whether the campaign stops as soon as its rounds are enough."""
    return bool(campaign.max_rounds) and not _has_two_stages(campaign)


def in_later_stage(campaign: Campaign, rounds: NDArray[np.int_]) -> NDArray[np.bool_]:
    """Which of these rounds were asked for by the first stage of a campaign of format 1."""
    return (rounds > campaign.rounds) & _has_two_stages(campaign)


def _has_two_stages(campaign: Campaign) -> bool:
    """Format 1 chose its further rounds once, from the first ones, by Stein's method."""
    return bool(campaign.max_rounds) and campaign.format == 1
