"""What the intervals rest on, and what they cannot show."""

from collections.abc import Iterator

import pandas as pd

from heptare.analysis.checks.kinds import warning
from heptare.analysis.estimate import LEVEL
from heptare.analysis.sides import NO_BLOCK, in_baseline
from heptare.inputs.measurements import Note
from heptare.node.messages import count, listed

ENOUGH_UNITS = 5
NOUNS = {"arm": "An arm's", "kernel": "A kernel's", "campaign": "A campaign's"}


def too_few(headlines: pd.DataFrame) -> Iterator[Note]:
    few = headlines[headlines["overhead_pct"].notna() & (headlines["replicates"] < ENOUGH_UNITS)]
    texts = []
    for compares, own in few.groupby("compares", sort=False):
        least = own.sort_values("replicates").iloc[0]
        unit = least["replicated_by"]
        unit = "run" if unit == "round" and pd.isna(least["pairs"]) else unit
        effect = "gives no interval" if least["replicates"] == 1 else "makes an interval erratic"
        texts.append(
            f"{NOUNS[str(compares)]} overhead rests on as little as "
            f"{count(least['replicates'], unit)}, which {effect}."
        )
    if texts:
        yield warning("too-few-rounds", " ".join(texts))


def footing(
    trials: pd.DataFrame, table: pd.DataFrame, references: dict[str, str]
) -> Iterator[Note]:
    """`table` compares the arms."""
    compared = table[table["overhead_pct"].notna()]
    if len(nodes := compared.loc[compared["replicated_by"] == "node", "replicates"]):
        text = f"Means and intervals rest on {nodes.max()} values, one for each node."
        yield Note("nodes", text)
    if unpaired := list(
        compared.loc[compared["pairs"].isna() & (compared["n"] > 1), "arm"].unique()
    ):
        yield Note(
            "unpaired",
            f"With no round in common with the baseline, compared unpaired: {listed(unpaired)}.",
            "A drift of the node can pass for a cost, and the interval does not show that. "
            "In a table, a column round pairs the runs that belong together.",
        )
    is_baseline = in_baseline(trials, references)
    partnered = trials["block"].isin(trials.loc[is_baseline, "block"]) & (
        trials["block"] != NO_BLOCK
    )
    cells = partnered.groupby([trials[name] for name in ("workload", "kernel", "arm", "slots")])
    alone = trials.loc[~is_baseline & ~partnered & cells.transform("any"), "arm"]
    if len(alone):
        yield Note(
            "unmatched",
            f"No trial of the baseline shares round and node with {count(len(alone), 'trial')} "
            f"of {listed(alone.unique())}. They count in the means, and not in the overheads.",
        )


def unseen_spikes(headlines: pd.DataFrame) -> Iterator[Note]:
    judged = headlines[headlines["verdict"].notna()]
    if len(judged):
        trials = int(judged["n"].min())
        chance = 1 - (1 - LEVEL) ** (1 / trials)
        yield Note(
            "rare-runs",
            f"A slow run that hits fewer than {100 * chance:.2g}% of trials could have been "
            f"missed by the {trials} trials behind a headline.",
        )
