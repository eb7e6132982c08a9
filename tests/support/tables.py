"""Timings in files, through the readers and the analysis, without starting a process."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from heptare.analysis.result import analyze
from heptare.analysis.setting import Choices
from heptare.inputs.files import parse_input
from heptare.inputs.reading import read_inputs

SHARED = Path(__file__).parents[3] / "shared"
NOT_IN_A_CLONE = "a plain clone lacks"
AWKWARD_ARM = "<b>=1+1 & 50%_$x"


def shared(relative):
    """Other projects' files, which their licences keep out of this one."""
    path = SHARED / relative
    return path if path.exists() else pytest.skip(f"{NOT_IN_A_CLONE} {path}")


def read(*inputs, **options):
    return read_inputs(list(map(parse_input, inputs)), **options)


def analyzed(*inputs, **choices):
    return analyze(read(*inputs, by_input=choices.get("compare") == "campaign"), Choices(**choices))


def only(table, **labels):
    found = table[np.all([table[name] == value for name, value in labels.items()], axis=0)]
    assert len(found) == 1, found
    return found.iloc[0]


def grid(**levels):
    return pd.MultiIndex.from_product(levels.values(), names=list(levels)).to_frame(index=False)


def noise(rows, size=0.002, seed=1):
    return 1 + size * np.random.default_rng(seed).normal(size=len(rows))


def saved(folder, content, name="times.csv"):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    content = content.to_csv(index=False) if isinstance(content, pd.DataFrame) else content
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def times(measurements, metric="wall_s"):
    """The valid ones, by arm."""
    valid = measurements.trials[measurements.trials.failure == ""]
    return {arm: list(own) for arm, own in valid.groupby("arm", sort=False)[metric]}


def texts(notes):
    return {note.kind: note.text for note in notes}


def best_at_64_slots(costs):
    """A node that thrashes at 128 slots. `costs` has Apptainer's factor at each slot count."""
    rows = grid(slots=[32, 64, 128], round=range(6), arm=["native", "apptainer"])
    cost = rows.slots.map(costs).where(rows.arm != "native", 1)
    return rows.assign(wall_s=rows.slots.map({32: 900, 64: 1000, 128: 2500}) * cost * noise(rows))
