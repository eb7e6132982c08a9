"""Which arms took turns, and why the others did not."""

from collections.abc import Iterator

import pandas as pd

from heptare.analysis.result import Result
from heptare.core.messages import listed
from heptare.core.spec import TURNS
from heptare.report.document import Paragraph, Part


def parts(result: Result) -> Iterator[Part]:
    trials = result.trials
    found = trials.loc[trials["held"], ["workload", "arm", "pairing", "pairing_reason"]]
    found = found.drop_duplicates().sort_values(["pairing", "arm"], key=_by_name_or_plan)
    alike = len(found[["pairing", "pairing_reason"]].drop_duplicates()) == 1
    texts = []
    for (pairing, reason), part in found.groupby(["pairing", "pairing_reason"], sort=False):
        arms, workloads = part["arm"].unique(), part["workload"].unique()
        who = "All arms" if len(arms) > 1 and alike else listed(arms, 20)
        if len(workloads) < found["workload"].nunique():
            who += f" in {listed(workloads)}"
        if pairing == TURNS:
            texts.append(f"{who} took turns on the same CPUs, which cancels the node's noise.")
        else:
            separately = " each" if len(arms) > 1 and str(reason).startswith("it") else ""
            texts.append(f"{who}{separately} got whole trials: {reason}.")
    if texts:
        yield Paragraph(" ".join(texts))


def _by_name_or_plan(column: pd.Series) -> pd.Series:
    """Turns come before whole trials, and the arms keep the plan's order."""
    return column.astype(str) if column.name == "pairing" else column
