"""What was around a worker: a container of its own, or the rest of a node that it did not have."""

import sys
from collections.abc import Iterator
from typing import NamedTuple

import pandas as pd

from heptare.core.messages import listed
from heptare.core.record_types import NodeFacts
from heptare.core.spec import FULL, Campaign
from heptare.inputs.doubts import Doubt
from heptare.inputs.measurements import Note

# A job that has these shares of the cores has the whole node, since a site may keep some cores for
# the system. The second is enough where the job asked for a whole node, and was given one.
WHOLE_SHARE, WHOLE_SHARE_IF_ASKED = 0.85, 0.5


class Node(NamedTuple):
    """A node, as the worker of one attempt had it."""

    cpu: str
    kernel_release: str
    usable_cpus: int
    allowed_cpus: int  # in its CPU set
    online_cpus: int
    in_part: bool
    enclosure: str


UNKNOWN_NODE = Node("", "", sys.maxsize, sys.maxsize, 0, in_part=False, enclosure="")


def node_from(facts: NodeFacts, campaign: Campaign) -> Node:
    return Node(
        cpu=facts["cpu"],
        kernel_release=facts["kernel_release"],
        usable_cpus=facts["usable_cpus"],
        allowed_cpus=len(facts.get("cpus", ())) or facts["usable_cpus"],
        online_cpus=facts["online_cpus"],
        in_part=had_part_of_node(facts, campaign),
        enclosure=facts.get("enclosure", ""),
    )


def had_part_of_node(facts: NodeFacts, campaign: Campaign) -> bool:
    """This goes by cores, since a site may give a job one CPU for each core, or for each thread."""
    cores = facts.get("cores", facts["online_cpus"])
    had_cores = min(facts["usable_cpus"], facts.get("allowed_cores", cores))
    asked = campaign.scheduler and campaign.request.exclusive
    return had_cores <= cores * (WHOLE_SHARE_IF_ASKED if asked else WHOLE_SHARE)


def notes(campaign: Campaign, trials: pd.DataFrame) -> Iterator[Note]:
    # An arm that the scheduler starts has its worker in the container on purpose.
    enclosed = (trials["node_enclosure"] != "") & ~trials["arm"].isin(campaign.scheduler_started)
    for enclosure, of_it in trials[enclosed].groupby("node_enclosure"):
        yield Note(
            Doubt.ENCLOSED,
            f"On {listed(of_it['node'].unique())}, heptare itself ran in {enclosure}. So "
            f"{campaign.baseline} paid for isolation too, and every arm was nested in it.",
            "Run heptare on the node itself. Under a scheduler, exempt its jobs from the site's "
            "container (SINGULARITY_JOB, USE_DEFAULT_CONTAINER) and from the arm of any plugin.",
            first=True,
            about=trials.index.isin(of_it.index),
        )
    not_full = trials["node_in_part"] & (trials["load"] == FULL)
    if not_full.any():
        yield Note(
            Doubt.PART_OF_NODE,
            f'slots = "full" filled only a part of {listed(trials["node"][not_full].unique())}, '
            "and some costs grow with the number of containers on a node.",
            "Measure on whole nodes, or give slots a number for a verdict about that many.",
            about=not_full.to_numpy(),
        )
