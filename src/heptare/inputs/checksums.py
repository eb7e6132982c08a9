"""Marks the trials whose output is not what it should be."""

import pandas as pd

from heptare.inputs.measurements import text_column

COPIES_DIFFER = "its copies gave different outputs"
DIFFERS_FROM_BASELINE = "its output differs from the baseline's"
DIFFERS_FROM_ITSELF = "its output differs from that of other trials with the same image"
# Copies in turns are pinned, and a program may print how many CPUs it has.
ALIKE = ["workload", "kernel", "node", "image", "emulated", "pairing"]


def with_checksums_judged(trials: pd.DataFrame, baseline_arms: list[str]) -> pd.DataFrame:
    """Output depends on the C library and the CPU, so only one image on one node must agree.

    The right checksum is that of most trials: the baseline's where it has this image, else all.
    """
    valid = (trials["checksum"] != "") & (trials["failure"] == "")
    checked = trials.loc[valid, [*ALIKE, "arm", "checksum"]]
    disputed = checked[checked.groupby(ALIKE)["checksum"].transform("nunique") > 1]
    if disputed.empty:
        return trials
    failure = trials["failure"].astype(object)
    for _, group in disputed.groupby(ALIKE):
        trusted = group[group["arm"].isin(baseline_arms)]
        votes = (group if trusted.empty else trusted)["checksum"].value_counts(normalize=True)
        right = votes.index[0] if votes.iloc[0] > 0.5 else ""
        wrong = group.index[group["checksum"] != right]
        failure[wrong] = (
            DIFFERS_FROM_ITSELF if trusted.empty or not right else DIFFERS_FROM_BASELINE
        )
    return trials.assign(failure=text_column(failure))
