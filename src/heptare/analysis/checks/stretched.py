"""Whether a projection stretches the same part of the job in an arm as in its baseline."""

from collections.abc import Iterator

import pandas as pd

from heptare.analysis.comparison import Comparison
from heptare.analysis.projection import Slope
from heptare.core.commands import command_in
from heptare.core.messages import listed
from heptare.core.spec import HOST_IMAGE, Arm, Workload
from heptare.inputs.doubts import Doubt
from heptare.inputs.measurements import Note, Origin


def unlike_parts(
    trials: pd.DataFrame, arms: Comparison, slopes: list[Slope], origins: list[Origin]
) -> Iterator[Note]:
    """A line through two sizes rests on no marks, and leaves out all that is paid once."""
    on_a_line = {name for slope in slopes for name in slope.family}
    for workload in sorted(arms.projected - on_a_line):
        of_workload = (trials["workload"] == workload) & (trials["failure"] == "")
        valid = trials.loc[of_workload, ["arm", "isolation", "marked_events"]]
        baseline = arms.references[workload]
        counts = {
            str(arm): set(of_arm.unique()) for arm, of_arm in valid.groupby("arm")["marked_events"]
        }
        usual = counts.get(baseline, {0})
        if usual != {0}:
            if others := [arm for arm, marked in counts.items() if not marked <= usual]:
                yield Note(
                    Doubt.OTHER_MARKS,
                    f"{listed(others)} did not mark as many events of {workload} as {baseline}.",
                    "Mark each event, or the same batches, with one byte in every arm.",
                    about=(of_workload & trials["arm"].isin(others)).to_numpy(),
                )
        elif others := _spared(valid, workload, baseline, origins):
            yield Note(
                Doubt.STRETCHED_START,
                f"{workload} marks no events, so what {baseline} pays once is stretched too. "
                f"{listed(others)} may not pay that, and would then look cheap.",
                "Mark the events on HEPTARE_EVENT_FD.",
                about=(of_workload & trials["arm"].isin(others)).to_numpy(),
            )


def _spared(valid: pd.DataFrame, name: str, baseline: str, origins: list[Origin]) -> list[str]:
    """The arms that may be spared a cost that the baseline has as its program starts."""
    isolations = valid.loc[valid["arm"] == baseline, "isolation"].unique()
    has_own_kernel = any("kernel" in isolation.split() for isolation in isolations)
    spared: dict[str, None] = {}
    for campaign in (origin.campaign for origin in origins):
        by_name = {arm.name: arm for arm in campaign.arms}
        workload = next((known for known in campaign.workloads if known.name == name), None)
        if workload and baseline in by_name:
            for arm in campaign.arms:
                if _may_be_spared(arm, by_name[baseline], workload, has_own_kernel):
                    spared[arm.name] = None
    return list(spared)


def _may_be_spared(arm: Arm, baseline: Arm, workload: Workload, has_own_kernel: bool) -> bool:
    """No arm starts the same command sooner than one that reads the node's files directly."""
    if command_in(arm, workload) != command_in(baseline, workload):
        return True
    reads_directly = baseline.image == HOST_IMAGE and not (
        baseline.holds_software or baseline.software_from or has_own_kernel
    )
    return not reads_directly and _way_of_reading(arm) != _way_of_reading(baseline)


def _way_of_reading(arm: Arm) -> tuple[object, ...]:
    chosen = (arm.runtime, arm.engine, arm.platform, arm.sharing, arm.start, arm.options)
    return (*chosen, arm.image, arm.delivery, arm.software_from)
