"""What the intervals rest on, and what they cannot show."""

from collections.abc import Iterator

import pandas as pd

from heptare.analysis.checks.kinds import warning
from heptare.analysis.estimate import ENOUGH_UNITS, LEVEL
from heptare.core.messages import count, listed
from heptare.inputs.doubts import Kind
from heptare.inputs.measurements import Note

TOO_FEW: dict[str, Kind] = {
    "round": "too-few-rounds",
    "node": "too-few-nodes",
    "boot": "too-few-boots",
}
NOUNS = {"arm": "An arm's", "kernel": "A kernel's", "campaign": "A campaign's"}


def too_few(headlines: pd.DataFrame) -> Iterator[Note]:
    few = headlines[headlines["overhead_pct"].notna() & (headlines["replicates"] < ENOUGH_UNITS)]
    for unit, of_unit in few.groupby("replicated_by", sort=False):
        texts = []
        for compares, rows in of_unit.groupby("compares", sort=False):
            least = rows.sort_values("replicates").iloc[0]
            noun = "run" if unit == "round" and pd.isna(least["pairs"]) else str(unit)
            single = least["replicates"] == 1
            texts.append(
                f"{NOUNS[str(compares)]} overhead rests on as little as "
                f"{count(least['replicates'], noun)}, which "
                f"{'gives no interval' if single else 'makes an interval erratic'}."
            )
        yield warning(TOO_FEW[str(unit)], " ".join(texts))


def footing(table: pd.DataFrame) -> Iterator[Note]:
    """Notes what the intervals rest on. `table` is the one that compares the arms."""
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
