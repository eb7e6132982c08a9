"""What a reader must know beside the figures."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from heptare.analysis.estimate import paired_difference
from heptare.analysis.pairs import BLOCK
from heptare.inputs.measurements import Measurements
from heptare.node.messages import count

CONTROL_LEVEL = 0.01


@dataclass(frozen=True)
class Note:
    kind: str
    text: str
    advice: str = ""
    first: bool = False  # casts doubt on every figure, so it stands above them


def notes(measurements: Measurements, baseline: str) -> list[Note]:
    return [
        *_control(measurements),
        *_emulated(measurements),
        *_incomplete(measurements),
        *_unavailable(measurements),
        *_invalid(measurements.trials),
        *_crowded(measurements),
        *_nodes(measurements.trials),
        *_shared(measurements),
        *_apart(measurements),
        *_remedies(measurements),
        *_userland(measurements.trials, baseline),
        *_speculation(measurements.trials, baseline),
    ]


def _control(measurements: Measurements) -> Iterator[Note]:
    """One test, pooled over all blocks."""
    campaign, trials = measurements.campaign, measurements.trials
    valid = trials[trials["failure"] == ""].set_index(["workload", "kernel", *BLOCK])
    if valid.empty:
        return
    control, baseline = (
        valid.loc[valid["arm"] == arm, "wall_s"] for arm in (campaign.control, campaign.baseline)
    )
    ratios = np.log((control / baseline).dropna().to_numpy(float))
    estimate = paired_difference(ratios, np.zeros_like(ratios))
    if estimate.p_value() < CONTROL_LEVEL:
        yield Note(
            "control-differs",
            f"{campaign.control} is {campaign.baseline} under another name, yet differs from it by "
            f"{100 * np.expm1(estimate.value):+.2f}% (p = {estimate.p_value():.1g}).",
            "Distrust overheads of that size, and repeat the campaign on a quiet node.",
            first=True,
        )


def _emulated(measurements: Measurements) -> Iterator[Note]:
    if hosts := [host for host, record in measurements.nodes.items() if record["emulated"]]:
        text = f"The CPU of {', '.join(hosts)} is emulated, so there are no verdicts."
        yield Note("emulated", text, "Measure on hardware.", first=True)


def _incomplete(measurements: Measurements) -> Iterator[Note]:
    planned = measurements.planned_blocks
    if measurements.finished_blocks < planned:
        text = f"Only {measurements.finished_blocks} of {planned} blocks are finished."
        yield Note("incomplete", text, "`heptare status` says where the rest stand.")
    if measurements.more_may_follow:
        yield Note(
            "first-stage", "precision_pct may need further rounds.", "`heptare resume` adds them."
        )
    if uncounted := measurements.uncounted_trials:
        text = f"{count(uncounted, 'trial')} of unfinished or repeated blocks: kept, not counted."
        yield Note("uncounted", text)
    for text in measurements.damage:
        yield Note("damaged", f"{text}.")


def _unavailable(measurements: Measurements) -> Iterator[Note]:
    hosts: dict[tuple[str, str, str], list[str]] = {}
    for record in measurements.unavailable:
        hosts.setdefault((record["arm"], record["cause"], record["fix"]), []).append(record["host"])
    for (arm, cause, fix), names in hosts.items():
        text = f"{arm} could not run on {', '.join(names)}: {cause}."
        yield Note("unavailable", text, f"Fix: {fix}.")


def _invalid(trials: pd.DataFrame) -> Iterator[Note]:
    totals = trials["arm"].value_counts().to_dict()
    for (arm, failure), group in trials[trials["failure"] != ""].groupby(["arm", "failure"]):
        log = group["log"].iloc[0]
        yield Note(
            "failed-trials",
            f"{len(group)} of {count(totals[arm], 'trial')} of {arm} invalid: {failure}.",
            "An arm with an invalid trial is never within." + (f" See {log}." if log else ""),
        )


def _crowded(measurements: Measurements) -> Iterator[Note]:
    trials = measurements.trials
    per_slot = {each.name: each.cpus_per_slot for each in measurements.campaign.workloads}
    cpus = {host: node["facts"]["usable_cpus"] for host, node in measurements.nodes.items()}
    crowded = trials[trials["slots"] * trials["workload"].map(per_slot) > trials["node"].map(cpus)]
    if not crowded.empty:
        yield Note(
            "more-slots-than-cpus",
            f"From {count(crowded['slots'].min(), 'slot')} on, the copies outnumbered the CPUs.",
            "Those rows show a crowded node, where a copy's launch also slows the others.",
        )


def _nodes(trials: pd.DataFrame) -> Iterator[Note]:
    if (nodes := trials["node"].nunique()) > 1:
        yield Note(
            "nodes",
            f"Means and intervals rest on {nodes} values, one for each node.",
            "So few make the intervals erratic: name five or more nodes, or just one."
            * (nodes < 5),
        )


def _shared(measurements: Measurements) -> Iterator[Note]:
    campaign = measurements.campaign
    facts = [node["facts"] for node in measurements.nodes.values()]
    part_of_node = any(each["usable_cpus"] < each["online_cpus"] for each in facts)
    if part_of_node or (campaign.scheduler and not campaign.request.exclusive):
        yield Note(
            "shared-node",
            "The node was shared: heptare did not have all of it, and other jobs may have run too.",
            "They widen the intervals, and a slot count says nothing of the node's whole load.",
        )


def _apart(measurements: Measurements) -> Iterator[Note]:
    for arm in measurements.campaign.arms_apart:
        yield Note(
            "unpaired",
            f"{arm} ran in jobs of its own, so it is compared unpaired, and a drift can pass for "
            "its cost. HTCondor's start of the container is not in its time.",
            "It gets no verdict where the nodes have several CPU models.",
        )


def _remedies(measurements: Measurements) -> Iterator[Note]:
    texts = (
        f"{record['arm']} ran with {' '.join(remedy['options'])}, because {remedy['cause']}."
        for record in measurements.arms
        for remedy in record["remedies"]
    )
    return (Note("remedy", text) for text in dict.fromkeys(texts))


def _userland(trials: pd.DataFrame, baseline: str) -> Iterator[Note]:
    images = trials.groupby("arm", sort=False)["image"].first()
    for arm, image in images[images != images.get(baseline)].items():
        yield Note(
            "other-image",
            f"{arm} has another image than {baseline} ({image}): its overhead is that of "
            "isolation and userland together.",
        )


def _speculation(trials: pd.DataFrame, baseline: str) -> Iterator[Note]:
    valid = trials[trials["failure"] == ""]
    usual = set(valid.loc[valid["arm"] == baseline, "speculation"])
    odd = valid[~valid["speculation"].isin(usual)] if usual else valid.iloc[:0]
    for arm, flags in odd.groupby("arm")["speculation"].first().items():
        yield Note(
            "speculation",
            f"{arm} ran with other speculation flags ({flags}) than {baseline} ({min(usual)}).",
            "A seccomp filter can switch these mitigations on, which slows pure computation.",
        )
