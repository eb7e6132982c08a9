"""Reads a campaign's folder."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd

from heptare.core.errors import InputError
from heptare.core.messages import count
from heptare.core.spec import Campaign
from heptare.inputs.campaign import kernel_notes, surroundings
from heptare.inputs.campaign import notes as campaign_notes
from heptare.inputs.campaign.checksums import other_outputs, with_checksums_judged
from heptare.inputs.campaign.copies import campaign_in, distinct_record_files
from heptare.inputs.campaign.empty_starts import with_empty_starts
from heptare.inputs.campaign.own_commands import own_commands
from heptare.inputs.campaign.protections import with_protections
from heptare.inputs.campaign.record_files import Records, read_files
from heptare.inputs.doubts import Doubt
from heptare.inputs.files import printable
from heptare.inputs.measurements import (
    Design,
    Measurements,
    Note,
    Origin,
    constant_column,
    with_doubts,
)
from heptare.plan.blocks import planned_count, undecided
from heptare.plan.edits import plan_edit
from heptare.plan.heading import title_and_site

# These metrics say nothing about a workload that runs for a set time.
OF_SET_LENGTH = {"wall_s", "init_s", "loop_s", "cpu_s", "energy_j"}


def read_measurements(folder: Path, label: str = "", copies: Sequence[Path] = ()) -> Measurements:
    """Read a campaign. `copies` are other folders of it, which may hold further blocks."""
    folders = [folder, *copies]
    campaign = campaign_in(folders)
    if campaign.doctor:
        raise InputError(
            f"{folder} holds a doctor's findings, and no timings", f"run `heptare doctor {folder}`"
        )
    records = read_files(campaign, distinct_record_files(folders))
    trials = records.trials

    # The scheduler starts and stops such an arm's container out of the stopwatch's sight.
    for unseen in {"launch_s", "teardown_s"} & set(trials):
        trials[unseen] = trials[unseen].mask(trials["arm"].isin(campaign.scheduler_started))
    if boxed := [workload.name for workload in campaign.workloads if workload.time_boxed]:
        for unmeaning in OF_SET_LENGTH & set(trials):
            trials[unmeaning] = trials[unmeaning].mask(trials["workload"].isin(boxed))
    trials = _in_plan_order(trials, campaign)
    trials["input"] = constant_column(label, len(trials))
    nodes = {
        record["host"] + (f" ({record['kernel']})" if "kernel" in record else ""): record
        for record in records.nodes.values()
    }
    planned = planned_count(folders, campaign)
    origin = Origin(
        input=label,
        campaign=campaign,
        nodes=nodes,
        arms=list(records.arms.values()),
        finished_blocks=len(records.blocks),
        planned_blocks=planned,
        cpu_samples=list(records.cpu_samples.values()),
        unavailable=list(records.unavailable.values()),
    )
    trials = with_checksums_judged(trials, campaign)
    trials = with_protections(trials, origin.arms)
    trials = with_empty_starts(trials, origin.arms)
    notes = [
        *_progress(folders, origin, records),
        *campaign_notes.missing_blocks(folders, origin, records.blocks, trials),
        *campaign_notes.notes(origin, trials),
        *surroundings.notes(campaign, trials),
        *other_outputs(trials, campaign),
        *own_commands(trials, campaign),
        *kernel_notes.notes(origin, trials),
        *campaign_notes.cvmfs(campaign, trials),
        *campaign_notes.of_workloads(origin, trials),
    ]
    title, site = map(printable, title_and_site(folder, campaign))
    return Measurements(
        with_doubts(trials, notes),
        records.metrics,
        Design(
            title=title,
            site=site,
            arms=[arm.name for arm in campaign.arms],
            baseline=campaign.baseline,
            control=campaign.control,
            budget_pct=campaign.budget_pct,
            job_hours=campaign.job_hours,
            fleet=campaign.fleet,
            scheduler_started=campaign.scheduler_started,
            kernels=[kernel.name for kernel in campaign.kernels],
            parts=[kernel.name for kernel in campaign.kernels if kernel.part_of],
            same_kernels=kernel_notes.same_kernels(origin),
            cannot_run=kernel_notes.cannot_run(origin.unavailable),
            starting=[workload.name for workload in campaign.workloads if workload.only_starts],
            time_boxed=boxed,
        ),
        notes,
        [origin],
    )


def _in_plan_order(trials: pd.DataFrame, campaign: Campaign) -> pd.DataFrame:
    planned = {
        "workload": [workload.name for workload in campaign.workloads],
        "kernel": [kernel.name for kernel in campaign.kernels],
        "arm": [arm.name for arm in campaign.arms],
    }
    for column, names in planned.items():
        present = list(trials[column].cat.categories)
        ordered = dict.fromkeys([*(name for name in names if name in present), *present])
        trials[column] = trials[column].cat.reorder_categories(pd.Index(list(ordered), dtype=str))
    return trials


def _progress(folders: list[Path], origin: Origin, records: Records) -> Iterator[Note]:
    for edit in filter(None, (plan_edit(folder, origin.campaign) for folder in folders)):
        yield Note(Doubt.EDITED_PLAN, f"{edit.cause}.", f"Fix: {edit.fix}.", first=True)
    if all(undecided(folder, origin.campaign) for folder in folders):
        text = "The plan's range may call for further rounds."
        yield Note("first-stage", text, "`heptare resume` adds them.")
    if uncounted := records.trials_seen - len(records.trials):
        text = f"{count(uncounted, 'trial')} of unfinished or repeated blocks: kept, not counted."
        yield Note("uncounted", text)
    yield from (Note("damaged", f"{text}.") for text in records.damage)
