"""Sets aside the rows of a table that are no runs, and makes one trial of its copies' rows."""

import numpy as np
import pandas as pd

from heptare.inputs.measurements import text_column
from heptare.inputs.source import Source
from heptare.inputs.table.layout import NUMBER, Layout, comments, matching
from heptare.node.messages import count, listed

SUMMARY = (
    r"(grand |sub)?(totals?|sum|mean|geo ?mean|average|avg|median|min(imum)?|max(imum)?|all|count|n"
    r"|st(an)?d?(ard)?[. ]*(dev(iation)?|err(or)?)([.][sp])?|std|sd|sigma|sem|var(iance)?"
    r"|(overhead|ratio|diff(erence)?)( ?\(?%\)?)?)[.:]?"
)


def run_rows(
    source: Source, cells: pd.DataFrame, layout: Layout, labels: list[int]
) -> pd.DataFrame:
    """`labels` are the positions of the columns that hold no values."""
    filled = pd.Series(np.sum([cells[at] != "" for at in cells], axis=0), cells.index)
    rule = np.all([matching(cells[at], r"|:?[-=]{2,}:?") for at in labels or [0]], axis=0)
    rule &= np.any([matching(cells[at], r":?[-=]{3,}:?") for at in labels or [0]], axis=0)
    again = pd.Series(True, cells.index)
    for at, header in enumerate(layout.headers):
        again &= cells[at].isin([header.text, f"\ufeff{header.text}", f"# {header.text}"])
    cells = cells[(filled > 0) & ~rule & ~again]

    first = cells.iloc[:, 0]
    alone = (filled == 1)[cells.index] & (first != "") & (cells.shape[1] > 1)
    texts = set(first[alone]) - set(first[~alone]) if alone.any() else set()
    remarks = alone & first.isin([text for text in texts if not NUMBER.fullmatch(text)])
    if 0 not in labels:  # "failed" may stand where a value would
        remarks &= matching(first, r".*\s.*")
    summaries = np.any([matching(cells[at], SUMMARY) for at in labels or [0]], axis=0)
    skipped = remarks | comments(cells) | summaries
    if skipped.any():
        lines = cells.index[skipped]
        source.note(
            "skipped",
            f"skipped {count(len(lines), 'row')} of remarks or totals: line {listed(lines)}",
        )
    runs: pd.DataFrame = cells[~skipped]
    return runs


def copies_averaged(
    source: Source, runs: pd.DataFrame, metrics: list[str], unused: list[str]
) -> pd.DataFrame:
    """Rows that agree in all labels, their round or trial included, ran together."""
    keys = [name for name in runs if name not in (*metrics, "failure", "order", "copy")]
    if not {"round", "trial"} & set(keys):
        if "copy" in runs and runs["copy"].nunique() > 1:
            raise source.error(
                "its rows are single slots, and nothing says which of them ran together",
                'add a column "round"',
            )
        return runs
    groups = runs.groupby(keys, sort=False)
    if groups.ngroups == len(runs):
        return runs
    if (
        unused
        and "copy" not in runs
        and (groups["order"].transform("size") > runs.get("slots", 1)).any()
    ):
        raise source.error(
            f"more rows than slots have the same {listed(keys)}, and differ in {listed(unused)}",
            'if they ran at once, give their number as "slots"; else give each its own round',
        )
    trials = groups[[*metrics, "order"]].mean()
    reasons = runs["failure"].astype(object).where(runs["failure"] != "")
    trials["failure"] = text_column(reasons.groupby(groups.ngroup()).first())
    source.note(
        "copies",
        f"rows with the same {listed(keys)} are copies of one trial, so {len(runs)} rows are "
        f"averaged into {count(len(trials), 'trial')}",
    )
    return trials.reset_index()
