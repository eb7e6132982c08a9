"""A ROOT file with four TTrees: the paired trials, their metrics, the headlines and the table."""

import tempfile
from pathlib import Path
from typing import Any

import awkward as ak
import numpy as np
import pandas as pd
import uproot

from heptare.analysis.paired_trials import paired_trials
from heptare.analysis.result import Result
from heptare.analysis.rows import public
from heptare.report.summary import Summary

BASKET_ENTRIES = 100_000


def render(result: Result | Summary) -> bytes:
    further = result.trees if isinstance(result, Summary) else _of_trials(result)
    trees = further | {"table": result.table.astype({"slots": str})}
    with tempfile.TemporaryDirectory() as folder:
        with uproot.recreate(path := Path(folder, "heptare.root")) as file:
            for name, frame in trees.items():
                _write_tree(file, name, frame)
        return path.read_bytes()


def _of_trials(result: Result) -> dict[str, pd.DataFrame]:
    metrics = {
        name: m for by_name in result.comparison.metrics.values() for name, m in by_name.items()
    }
    directions = [(name, metric.unit, metric.better or "") for name, metric in metrics.items()]
    return {
        "trials": paired_trials(result.trials, result.comparison),
        "metrics": pd.DataFrame(directions, columns=["metric", "unit", "better"]),
        "headlines": public(result.headlines).astype({"slots": int}),
    }


def _write_tree(file: Any, name: str, frame: pd.DataFrame) -> None:
    branches = {column: _branch(frame[column]) for column in frame}
    types = {k: v.dtype if isinstance(v, np.ndarray) else "string" for k, v in branches.items()}
    tree = file.mktree(name, types)
    for start in range(0, len(frame), BASKET_ENTRIES):
        tree.extend(
            {key: values[start : start + BASKET_ENTRIES] for key, values in branches.items()}
        )


def _branch(column: "pd.Series[Any]") -> Any:
    """A count that does not apply is -1."""
    if pd.api.types.is_integer_dtype(column):
        return column.fillna(-1).to_numpy(np.int32)
    if pd.api.types.is_numeric_dtype(column):
        return column.to_numpy()
    codes, texts = pd.factorize(column)
    return ak.to_packed(ak.Array([*map(str, texts), ""])[codes])
