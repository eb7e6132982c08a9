"""What a reader must know about the way in which a campaign ran."""

from collections.abc import Iterator

import pandas as pd

from heptare.inputs.files import printable
from heptare.inputs.measurements import Note, Origin
from heptare.node.messages import count, listed
from heptare.node.records import Record
from heptare.node.spec import Campaign


def notes(origin: Origin, unavailable: list[Record]) -> list[Note]:
    return [*_unavailable(unavailable), *_shared(origin), *_apart(origin), *_remedies(origin)]


def _unavailable(records: list[Record]) -> Iterator[Note]:
    hosts: dict[tuple[str, str, str], list[str]] = {}
    for record in records:
        hosts.setdefault((record["arm"], record["cause"], record["fix"]), []).append(
            record["host"] + (f" under {record['kernel']}" if "kernel" in record else "")
        )
    for (arm, cause, fix), names in hosts.items():
        text = f"{arm} could not run on {listed(names)}: {cause}."
        yield Note("unavailable", text, f"Fix: {fix}.")


def _shared(origin: Origin) -> Iterator[Note]:
    campaign = origin.campaign
    facts = [node["facts"] for node in origin.nodes.values()]
    part_of_node = any(each["usable_cpus"] < each["online_cpus"] for each in facts)
    if part_of_node or (campaign.scheduler and not campaign.request.exclusive):
        yield Note(
            "shared-node",
            "The node was shared: heptare did not have all of it, and other jobs may have run too.",
            "They widen the intervals, and a slot count says nothing of the node's whole load.",
        )


def _apart(origin: Origin) -> Iterator[Note]:
    for arm in origin.campaign.arms_apart:
        text = (
            f"{arm} ran in jobs of its own. HTCondor's start of the container is not in its time."
        )
        yield Note("apart", text)


def _remedies(origin: Origin) -> Iterator[Note]:
    texts = (
        f"{record['arm']} ran with {' '.join(remedy['options'])}, because {remedy['cause']}."
        for record in origin.arms
        for remedy in record["remedies"]
    )
    return (Note("remedy", text) for text in dict.fromkeys(texts))


def cvmfs(campaign: Campaign, trials: pd.DataFrame) -> Iterator[Note]:
    revisions: dict[str, set[int]] = {}
    for each in " ".join(trials["revisions"].unique()).split():
        name, _, revision = each.rpartition("@")
        revisions.setdefault(name, set()).add(int(revision))
    for name, seen in (each for each in revisions.items() if len(each[1]) > 1):
        text = f"{name} changed during the campaign, from revision {min(seen)} to {max(seen)}."
        yield Note("cvmfs-revision", text, "If the workload's files changed, repeat the campaign.")
    unknown = [name for name in campaign.cvmfs.repositories if name not in revisions]
    if unknown and len(trials):
        text = f"{listed(unknown)} showed no revision and no count of downloads."
        yield Note("cvmfs-unknown", text, "So it is not known whether the trials were warm.")
    cold = campaign.cvmfs.cache == "cold"
    if cold:
        text = (
            "Each trial had an empty CVMFS cache. Arms with no runtime got it by a mount namespace."
        )
        yield Note("cvmfs-cold", text)
    odd = trials.loc[trials["downloads"] == 0 if cold else trials["downloads"] > 0, "arm"]
    which = listed(
        f"{count(n, 'trial')} of {arm}" for arm, n in odd.astype(str).value_counts().items()
    )
    if which and cold:
        yield Note("cvmfs-cache", f"Nothing came from CVMFS in {which}: they were not cold.")
    elif which:
        advice = "Other jobs' downloads count too. See that the cache holds the workload."
        yield Note("cvmfs-cache", f"CVMFS downloaded during {which}: they were not warm.", advice)


def of_workloads(origin: Origin, trials: pd.DataFrame) -> Iterator[Note]:
    arms: dict[tuple[str, str], dict[str, None]] = {}
    noted = trials.loc[trials["notes"] != "", ["workload", "notes", "arm"]].drop_duplicates()
    for workload, texts, arm in noted.to_numpy():
        for text in texts.split("\n"):
            arms.setdefault((workload, printable(text)), {})[arm] = None
    for (workload, text), names in list(arms.items())[:20]:
        yield Note("workload", f"{workload} in {listed(names)}: {text}.")
    refused = {(each["cause"], each["fix"]) for each in origin.profiles if "cause" in each}
    for cause, fix in sorted(refused):
        yield Note("no-profile", f"CPU profiles are missing: {cause}.", f"Fix: {fix}.")
