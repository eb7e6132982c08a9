"""Judges the trials' outputs by their checksums."""

from collections.abc import Iterator

import pandas as pd

from heptare.core.messages import listed
from heptare.core.spec import Campaign
from heptare.inputs.doubts import Doubt
from heptare.inputs.measurements import Note, text_column

COPIES_DIFFER = "its copies gave different outputs"
DIFFERS_FROM_BASELINE = "its output differs from the baseline's"
DIFFERS_FROM_ITSELF = "its output differs from that of other trials with the same image"
# Copies in turns are pinned, and a program may print how many CPUs it has.
ALIKE = ["workload", "kernel", "node", "image", "emulated", "pairing", "by_itself"]


def with_checksums_judged(trials: pd.DataFrame, campaign: Campaign) -> pd.DataFrame:
    """Output depends on the C library and the CPU, so only in one image on one node is a
    difference a failure.

    The right checksum is that of most trials: the baseline's where it has this image, else all.
    """
    valid = (trials["checksum"] != "") & (trials["failure"] == "")
    checked = trials.loc[valid, [*ALIKE[:-1], "arm", "checksum"]]
    may_differ = checked["arm"].isin(_may_differ(campaign))
    checked = checked.assign(by_itself=checked["arm"].cat.codes.where(may_differ, -1))
    disputed = checked[checked.groupby(ALIKE)["checksum"].transform("nunique") > 1]
    if disputed.empty:
        return trials
    failure = trials["failure"].astype(object)
    for _, group in disputed.groupby(ALIKE):
        trusted = group[group["arm"].isin([campaign.baseline, campaign.control])]
        votes = (group if trusted.empty else trusted)["checksum"].value_counts(normalize=True)
        right = votes.index[0] if votes.iloc[0] > 0.5 else ""
        wrong = group.index[group["checksum"] != right]
        failure[wrong] = (
            DIFFERS_FROM_ITSELF if trusted.empty or not right else DIFFERS_FROM_BASELINE
        )
    return trials.assign(failure=text_column(failure))


def other_outputs(trials: pd.DataFrame, campaign: Campaign) -> Iterator[Note]:
    """The arms whose valid trials gave an output that the baseline never gave."""
    valid = (trials["checksum"] != "") & (trials["failure"] == "")
    seen = trials.loc[valid, ["workload", "arm", "checksum"]].drop_duplicates().astype(str)
    right = seen[seen["arm"] == campaign.baseline].groupby("workload")["checksum"].agg(set)
    differing = {
        (workload, arm): None
        for workload, arm, checksum in seen.to_numpy()
        if workload in right and checksum not in right[workload]
    }
    allowed = _may_differ(campaign)
    if arms := list(dict.fromkeys(arm for _, arm in differing if arm in allowed)):
        text = f"The output of {listed(arms)} differs from the baseline's, as the plan allows."
        yield Note("may-differ", text)
    if wrong := [pair for pair in differing if pair[1] not in allowed]:
        yield Note(
            Doubt.OTHER_OUTPUT,
            f"The output of {listed(dict.fromkeys(arm for _, arm in wrong))} differs from the "
            "baseline's, so it may not have done the same work.",
            "If its image or CPU explains that, give the arm output_may_differ = true.",
            about=trials["arm"].isin([arm for _, arm in wrong]).to_numpy(),
        )


def _may_differ(campaign: Campaign) -> list[str]:
    return [arm.name for arm in campaign.arms if arm.output_may_differ]
