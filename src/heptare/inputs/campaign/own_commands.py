"""Arms that ran another command than the baseline. That may simply do less work."""

import shlex
from collections.abc import Iterator

import pandas as pd

from heptare.core.commands import command_in
from heptare.core.redaction import REDACTOR
from heptare.core.spec import Campaign
from heptare.inputs.doubts import Doubt
from heptare.inputs.files import printable
from heptare.inputs.measurements import Note
from heptare.node.trial.outputs import EMPTY_CHECKSUM


def own_commands(trials: pd.DataFrame, campaign: Campaign) -> Iterator[Note]:
    if not any(arm.command for arm in campaign.arms):
        return
    (baseline,) = (arm for arm in campaign.arms if arm.name == campaign.baseline)
    for workload in campaign.workloads:
        usual = command_in(baseline, workload)
        of_workload = trials["workload"] == workload.name
        right = _outputs(trials[of_workload & (trials["arm"] == baseline.name)])
        for arm in campaign.arms:
            of_arm = of_workload & (trials["arm"] == arm.name)
            if (command := command_in(arm, workload)) == usual or not of_arm.any():
                continue
            text = f"{arm.name} ran `{_shown(command)}`, and {baseline.name} ran `{_shown(usual)}`."
            if (outputs := _outputs(trials[of_arm])) and outputs <= right - {"", EMPTY_CHECKSUM}:
                yield Note("own-command", f"{text} Their outputs are equal.")
            else:
                yield Note(
                    Doubt.OTHER_COMMAND,
                    f"{text} Nothing shows that they did the same work.",
                    "Name an `output` of the workload that both write alike.",
                    about=of_arm.to_numpy(),
                )


def _outputs(trials: pd.DataFrame) -> set[str]:
    return set(trials.loc[trials["failure"] == "", "checksum"].unique())


def _shown(command: list[str]) -> str:
    return printable(shlex.join(REDACTOR.data(command)))
