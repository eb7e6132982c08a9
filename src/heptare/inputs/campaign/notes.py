"""What a reader must know about the way in which a campaign ran."""

import re
from collections.abc import Container, Iterator
from pathlib import Path

import pandas as pd

from heptare.core.messages import count, listed
from heptare.core.record_types import UnavailableRecord
from heptare.core.spec import Campaign
from heptare.inputs.campaign.surroundings import had_part_of_node
from heptare.inputs.campaign.unlike_jobs import unlike_jobs
from heptare.inputs.doubts import Doubt
from heptare.inputs.files import printable
from heptare.inputs.measurements import Note, Origin
from heptare.plan.blocks import planned_blocks


def missing_blocks(
    folders: list[Path], origin: Origin, finished: Container[str], trials: pd.DataFrame
) -> Iterator[Note]:
    """Fast nodes finish first, and a slow arm is what runs into a job's time limit."""
    campaign = origin.campaign
    if origin.finished_blocks < origin.planned_blocks:
        waiting = {
            (block.kernel, arm)
            for folder in folders
            for block in planned_blocks(folder, campaign)
            if block.id not in finished
            for arm in block.arms
        }
        text = f"Only {origin.finished_blocks} of {origin.planned_blocks} blocks are finished."
        about = pd.MultiIndex.from_frame(trials[["kernel", "arm"]]).isin(waiting)
        advice = "`heptare status` says where the rest stand."
        yield Note(Doubt.INCOMPLETE, text, advice, about=about)
    elif (ran := trials["node"].nunique()) < (named := len(set(campaign.request.nodes))):
        text = f"The plan names {count(named, 'node')}, and the trials ran on {ran}."
        yield Note(Doubt.NOT_EVERYWHERE, text, "Submit the plan again.")


def notes(origin: Origin, trials: pd.DataFrame) -> list[Note]:
    return [
        *_unavailable(origin.unavailable, trials),
        *_shared(origin),
        *_scheduler_started(origin, trials),
        *_remedies(origin),
        *unlike_jobs(origin),
    ]


def _unavailable(records: list[UnavailableRecord], trials: pd.DataFrame) -> Iterator[Note]:
    """An arm is cleared only if it never got to start, and has since run on that node."""
    alike: dict[tuple[str, str, str], list[UnavailableRecord]] = {}
    for record in records:
        alike.setdefault((record["arm"], record["cause"], record["fix"]), []).append(record)
    for (arm, cause, fix), found in alike.items():
        of_arm = trials.loc[trials["arm"] == arm, ["kernel", "node"]]
        ran = set(of_arm.drop_duplicates().itertuples(index=False, name=None))
        places, kernels = [], set()
        for record in found:
            kernel = record.get("kernel", "")
            places.append(record["host"] + (f" under {kernel}" if kernel else ""))
            if record["started"] or (kernel, record["host"]) not in ran:
                kernels.add(kernel)
        yield Note(
            Doubt.UNAVAILABLE,
            f"{arm} could not run on {listed(places)}: {cause}.",
            f"Fix: {fix}.",
            about=((trials["arm"] == arm) & trials["kernel"].isin(kernels)).to_numpy(),
        )


def _shared(origin: Origin) -> Iterator[Note]:
    campaign = origin.campaign
    nodes = [record["facts"] for record in origin.nodes.values()]
    part_of_node = any(had_part_of_node(facts, campaign) for facts in nodes)
    if part_of_node or (campaign.scheduler and not campaign.request.exclusive):
        yield Note(
            Doubt.SHARED_NODE,
            "The node was shared: heptare did not have all of it, and other jobs may have run too.",
            "They widen the intervals, and a slot count says nothing of the node's whole load.",
        )


def _scheduler_started(origin: Origin, trials: pd.DataFrame) -> Iterator[Note]:
    for arm in origin.campaign.scheduler_started:
        text = (
            f"{arm} ran in jobs of its own. HTCondor's start of the container is not in its time."
        )
        yield Note(Doubt.APART, text, about=(trials["arm"] == arm).to_numpy())


def _remedies(origin: Origin) -> Iterator[Note]:
    texts = (
        f"{record['arm']} ran with {' '.join(remedy['options'])}, because {remedy['cause']}."
        for record in origin.arms
        for remedy in record["remedies"]
    )
    return (Note("remedy", text) for text in dict.fromkeys(texts))


def cvmfs(campaign: Campaign, trials: pd.DataFrame) -> Iterator[Note]:
    revisions: dict[str, set[int]] = {}
    for entry in " ".join(trials["revisions"].unique()).split():
        name, _, revision = entry.rpartition("@")
        revisions.setdefault(name, set()).add(int(revision))
    changed = {name: seen for name, seen in revisions.items() if len(seen) > 1}
    for name, seen in changed.items():
        text = f"{name} changed during the campaign, from revision {min(seen)} to {max(seen)}."
        advice = "If the workload's files changed, repeat the campaign."
        yield Note(Doubt.CVMFS_REVISION, text, advice)
    unknown = [name for name in campaign.cvmfs.repositories if name not in revisions]
    if unknown and len(trials):
        text = f"{listed(unknown)} showed no revision and no count of downloads."
        yield Note(Doubt.CVMFS_UNKNOWN, text, "So it is not known whether the trials were warm.")
    cold = campaign.cvmfs.cache == "cold"
    if cold:
        text = (
            "Each trial had an empty CVMFS cache. Arms with no runtime got it by a mount namespace."
        )
        yield Note("cvmfs-cold", text)
    odd = (trials["downloads"] == 0 if cold else trials["downloads"] > 0).to_numpy()
    arms = trials.loc[odd, "arm"].astype(str).value_counts()
    which = listed(f"{count(n, 'trial')} of {arm}" for arm, n in arms.items())
    if which and cold:
        text = f"Nothing came from CVMFS in {which}: they were not cold."
        yield Note(Doubt.CVMFS_CACHE, text, about=odd)
    elif which:
        text = f"CVMFS downloaded during {which}: they were not warm."
        advice = "Other jobs' downloads count too. See that the cache holds the workload."
        yield Note(Doubt.CVMFS_CACHE, text, advice, about=odd)


def of_workloads(origin: Origin, trials: pd.DataFrame) -> Iterator[Note]:
    arms: dict[tuple[str, str], dict[str, None]] = {}
    noted = trials.loc[trials["notes"] != "", ["workload", "notes", "arm"]].drop_duplicates()
    for workload, texts, arm in noted.to_numpy():
        for text in texts.split("\n"):
            arms.setdefault((workload, printable(text)), {})[arm] = None
    for (workload, text), names in list(arms.items())[:20]:
        yield Note("workload", f"{workload} in {listed(names)}: {text}.")
    cold = [workload.name for workload in origin.campaign.workloads if workload.cold]
    if (warm := trials["workload"].isin(cold) & (trials["notes"] != "")).any():
        text = f'With cache = "cold", {listed(trials.loc[warm, "arm"].unique())} had a note.'
        advice = "What stayed in the cache may hide a cost. Root can empty all of it."
        yield Note(Doubt.PARTLY_COLD, text, advice, about=warm.to_numpy())
    yield from _noted_by_one_side(origin.campaign, arms, trials)
    refused = {
        (record["cause"], record["fix"]) for record in origin.cpu_samples if "cause" in record
    }
    for cause, fix in sorted(refused):
        yield Note("no-profile", f"CPU profiles are missing: {cause}.", f"Fix: {fix}.")


def _noted_by_one_side(
    campaign: Campaign, arms: dict[tuple[str, str], dict[str, None]], trials: pd.DataFrame
) -> Iterator[Note]:
    """A workload that says something only in one arm may have taken another way there.

    `arms` are by workload and note. The built-in microbenchmarks have checks of their own.
    """
    skipped = {workload.name for workload in campaign.workloads if workload.time_boxed}
    by_wording: dict[tuple[str, str], set[str]] = {}
    for (workload, text), names in arms.items():
        by_wording.setdefault((workload, re.sub(r"\d+", "", text)), set()).update(names)
    odd = {
        arm
        for (workload, _), names in by_wording.items()
        if workload not in skipped and campaign.baseline not in names
        for arm in names
    }
    if odd:
        text = f"The workload noted something in {listed(sorted(odd))}, and not in the baseline."
        yield Note(Doubt.OTHER_NOTES, text, about=trials["arm"].isin(odd).to_numpy())
