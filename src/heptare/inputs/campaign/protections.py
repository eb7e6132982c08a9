"""The protections that heptare had to switch off, whose cost an arm's figures leave out."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from heptare.core.record_types import ArmRecord, Remedy
from heptare.inputs.measurements import text_column


def left_out_by(remedy: Remedy) -> str:
    """Format 1 recorded only the options, of which one switched a protection off."""
    return remedy.get("without", "SELinux" if "label=disable" in remedy["options"] else "")


def joined(texts: Iterable[str]) -> str:
    """Merge lists such as "SELinux, keyring" into one."""
    return ", ".join(dict.fromkeys(name for text in texts for name in text.split(", ") if name))


def with_protections(trials: pd.DataFrame, records: list[ArmRecord]) -> pd.DataFrame:
    """Fill the column `without`, by what each arm needed on each node."""
    lacking: dict[tuple[str, str], str] = {}
    for record in records:
        key = record["arm"], record["host"]
        lacking[key] = joined([lacking.get(key, ""), *map(left_out_by, record["remedies"])])
    if not any(lacking.values()):
        return trials
    places = pd.MultiIndex.from_tuples(list(lacking)).get_indexer(
        pd.MultiIndex.from_frame(trials[["arm", "node"]])
    )
    # A trial with no such record has the place -1.
    return trials.assign(without=text_column(np.array([*lacking.values(), ""], object))[places])
