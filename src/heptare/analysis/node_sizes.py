"""Tells apart nodes of one CPU model whose sockets or SMT differ.

One slot count is another load on each of them, so a cost on the small ones would be lost among the
large. Each size becomes a node type of its own, such as "EPYC 7452 with 64 CPUs".
"""

import re

import pandas as pd

from heptare.analysis.sides import codes
from heptare.inputs.measurements import text_column

UNNAMED = "nodes"  # stands for a CPU model that the input does not give
SIZED = re.compile(r"(?P<model>.+)(?P<size> with (\d+ CPUs|up to \d+ slots))")


def with_sized_types(trials: pd.DataFrame) -> pd.DataFrame:
    """A campaign knows its nodes' CPUs. In a table or log, the most slots that a node ran tell."""
    of_campaign = trials["image"] != ""
    sizes = trials["node_cpus"].where(of_campaign, trials["slots"])
    if sizes.min() == sizes.max():
        return trials
    # A kernel with nosmt leaves a node fewer CPUs. So sizes are compared under one kernel, and a
    # node is named for the largest that it had.
    node = codes(trials.assign(of_campaign=of_campaign), "node_type", "node", "of_campaign")
    side_by_side = codes(trials, "node_type", "input", "kernel", "workload")
    most = sizes.groupby([side_by_side, node]).transform("max")
    differs = most.groupby(side_by_side).transform("nunique") > 1
    if not differs.any():
        return trials

    sizes = sizes.groupby(node).transform("max")
    kinds = pd.DataFrame({"model": trials["node_type"], "size": sizes, "in_cpus": of_campaign})
    mixed = set(trials.loc[differs, "node_type"].unique())
    groups = kinds.groupby(["model", "size", "in_cpus"], sort=False)
    names = [
        _name(model, size, in_cpus=in_cpus) if model in mixed else model
        for model, size, in_cpus in groups.size().index
    ]
    sized = text_column(pd.Series(names, dtype=object))[groups.ngroup().to_numpy()]
    return trials.assign(node_type=sized)


def _name(model: str, size: int, *, in_cpus: bool) -> str:
    words = f"{size} CPUs" if in_cpus else f"up to {size} slots"
    return f"{model or UNNAMED} with {words}"


def model_and_size(node_type: str) -> tuple[str, str]:
    """Takes a node type's name apart again. Either part may be empty."""
    if not (found := SIZED.fullmatch(node_type)):
        return node_type, ""
    return "" if found["model"] == UNNAMED else found["model"], found["size"]
