"""How much one analysis takes on."""

import pandas as pd

from heptare.core.errors import InputError

MAX_TRIALS = 2_000_000
MAX_CELLS = 20_000


def check_trial_count(trials: int, where: object) -> None:
    if trials > MAX_TRIALS:
        raise InputError(
            f"with {where} there are over {MAX_TRIALS} trials, the limit",
            "analyze a part at a time, such as one workload",
        )


def check_cell_count(trials: pd.DataFrame, keys: list[str]) -> None:
    if (cells := trials.groupby(keys).ngroups) > MAX_CELLS:
        most = max(keys, key=lambda key: trials[key].nunique())
        raise InputError(
            f"the table would have {cells} rows for each metric, and the limit is {MAX_CELLS}: "
            f"there are {trials[most].nunique()} values of {most}",
            f"check that runs which belong together have the same {most}, or analyze a part",
        )
