"""What a reader hands to the analysis."""

from dataclasses import dataclass

import pandas as pd

from heptare.node.records import Record
from heptare.node.spec import Campaign

# The columns of `Measurements.trials`, before one column per metric.
TRIAL_COLUMNS = [
    "workload",
    "kernel",  # "" where the plan names none
    "arm",
    "slots",
    "load",  # the slot count as the plan gave it: "full" is another number on each kind of node
    "round",
    "node",
    "image",
    "previous_arm",
    "failure",  # "" for a valid trial
    "log",
    "checksum",
    "isolation",
    "speculation",
]


@dataclass(frozen=True)
class Measurements:
    trials: pd.DataFrame  # one row per trial of a finished block; a trial's copies are averaged
    units: dict[str, str]  # by metric
    campaign: Campaign
    nodes: dict[str, Record]  # by host: its latest "node" record
    arms: list[Record]  # the latest "arm" record of each arm on each host
    unavailable: list[Record]  # likewise
    finished_blocks: int
    planned_blocks: int
    more_may_follow: bool
    uncounted_trials: int  # of blocks that were interrupted, or ran twice
    damage: list[str]  # lines that could not be read
