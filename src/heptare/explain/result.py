"""Reads the folder of an explanation, and makes its report."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from heptare.analysis.result import Result, analyze
from heptare.core.errors import HeptareError
from heptare.core.messages import listed
from heptare.core.spec import Campaign, read_campaign
from heptare.explain.measuring import COSTS_FOLDER, FOUND, UNIT_COSTS, read_explanation
from heptare.explain.prediction import Traced, predictions
from heptare.explain.report import summary
from heptare.inputs.campaign.reader import read_measurements
from heptare.inputs.measurements import Note
from heptare.node.runtimes import RUNTIMES
from heptare.report.summary import Summary

KEPT_NOTES = (
    "emulated",
    "enclosed",
    "unavailable",
    "incomplete",
    "other-image",
    "speculation",
    "shared-node",
    "workload",  # It says why a unit cost is missing.
)
MIN_FOUND = 0.8  # of the sampled files that the baseline finds. A job may have removed some.
NOTABLE = 0.001  # A call is notable if it makes up this share of a workload's calls.


def explained(folder: Path) -> Summary:
    stored = read_explanation(folder)
    units = _analyzed(folder / COSTS_FOLDER)
    measured = None
    if stored.measured_in == COSTS_FOLDER:
        measured = units
    elif stored.measured_in:
        measured = _analyzed(folder / stored.measured_in)
    notes = [*units.warnings, *(note for note in units.notes if note.kind in KEPT_NOTES)]
    if measured and measured is not units and (unlike := list(_unlike(units, measured))):
        text = f"The campaign ran on another {listed(unlike)}, so its times are left out."
        notes.append(Note("other-node", text, "Explain it on one of its nodes.", first=True))
        measured = None
    if measured and measured is not units:
        notes += [replace(n, text=f"In the campaign: {n.text}") for n in measured.warnings]
    campaign = read_campaign(folder / COSTS_FOLDER)
    notes += [*_detours(stored.jobs, campaign), *_other_jobs(stored.jobs, units, campaign)]
    rows, causes = predictions(stored.jobs, units, UNIT_COSTS, measured, campaign.arms)
    if rows.empty:
        raise HeptareError("no arm but the baseline has unit costs", "see the messages above")
    return summary(stored.jobs, rows, causes, notes, str(folder))


def _detours(traces: list[Traced], campaign: Campaign) -> Iterator[Note]:
    lacking = {name for name, runtime in RUNTIMES.items() if runtime.may_lack_syscalls}
    arms = [arm.name for arm in campaign.arms if arm.runtime in lacking]
    if not arms:
        return
    for traced in traces:
        if often := [
            name for name, n in traced.not_in_gvisor.items() if n > NOTABLE * traced.calls
        ]:
            text = (
                f"{traced.workload} often calls {listed(often)}, which gVisor may lack. The job "
                f"then takes another way, so the prediction for {listed(arms)} may be far too low."
            )
            yield Note("detour", text, "Go by the measured time.", first=True)


def _other_jobs(traces: list[Traced], units: Result, campaign: Campaign) -> Iterator[Note]:
    """The arms in which a job would not do what it did when it was traced."""
    (baseline,) = (arm for arm in campaign.arms if arm.name == campaign.baseline)
    if arms := [arm.name for arm in campaign.arms if arm.command != baseline.command]:
        text = (
            f"The prediction for {listed(arms)} is for the command that {baseline.name} runs, "
            "which is another."
        )
        yield Note("detour", text, "Go by the measured time.", first=True)
    for traced in traces if FOUND in units.trials else ():
        replays = units.trials[units.trials["workload"] == traced.replay]
        lacking = replays[FOUND] < MIN_FOUND * replays[FOUND].max()
        if arms := list(replays.loc[lacking, "arm"].unique()):
            text = (
                f"Many files that {traced.workload} used in {baseline.name} are not at that path "
                f"in {listed(arms)}. They are priced like the others, or like the work folder's."
            )
            yield Note("detour", text, "Go by the measured time.", first=True)


def _analyzed(folder: Path) -> Result:
    measurements = read_measurements(folder, str(folder))
    if measurements.trials.empty:
        raise HeptareError(f"{folder} has no finished block", f"run `heptare resume {folder}`")
    return analyze(measurements)


def _unlike(units: Result, measured: Result) -> Iterator[str]:
    for column, what in (("node_type", "CPU"), ("release", "release"), ("kernel", "kernel")):
        if set(units.trials[column]) != set(measured.trials[column]):
            yield what
