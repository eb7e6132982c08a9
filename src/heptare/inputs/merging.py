"""Several inputs as one, without pooling what differs."""

from dataclasses import replace

import pandas as pd

from heptare.core.errors import InputError
from heptare.inputs.measurements import Design, Measurements, Origin, joined, text_column
from heptare.inputs.metrics import WALL


def merged(parts: list[Measurements], *, by_input: bool) -> Measurements:
    origins = [origin for part in parts for origin in part.origins]
    if not by_input:
        _check_alike(origins)
    metrics = {name: metric for part in parts for name, metric in part.metrics.items()}
    notes = [
        replace(note, text=f"{part.origins[0].input}: {note.text}")
        if part.origins and len(parts) > 1
        else note
        for part in parts
        for note in part.notes
    ]
    trials = _with_sizes_as_workloads(joined([part.trials for part in parts]))
    return Measurements(
        trials,
        {name: metrics[name] for name in sorted(metrics, key=WALL.__ne__) if name in trials},
        _design([part.design for part in parts]),
        notes,
        origins,
    )


def _design(designs: list[Design]) -> Design:
    """The first campaign's settings hold."""
    return replace(
        designs[0],
        arms=list(dict.fromkeys(arm for design in designs for arm in design.arms)),
        fleet=next((design.fleet for design in designs if design.fleet), []),
        scheduler_started=sorted({arm for design in designs for arm in design.scheduler_started}),
        kernels=list(dict.fromkeys(name for design in designs for name in design.kernels)),
        parts=[name for design in designs for name in design.parts],
        same_kernels=[pair for design in designs for pair in design.same_kernels],
        cannot_run={kernel: why for design in designs for kernel, why in design.cannot_run.items()},
        starting=sorted({name for design in designs for name in design.starting}),
        time_boxed=sorted({name for design in designs for name in design.time_boxed}),
    )


def definitions(origin: Origin) -> dict[str, object]:
    """What each name stands for in a campaign."""
    campaign = origin.campaign
    return {
        **{f'arm "{arm.name}"': arm for arm in campaign.arms},
        **{f'kernel "{k.name}"': sorted(s.label for s in k.settings) for k in campaign.kernels},
        **{f'metric "{n}"': kind for w in campaign.workloads for n, kind in w.metrics.items()},
        "the guest": campaign.guest and campaign.guest.emulated,
        "the CVMFS cache": campaign.cvmfs.cache,
        **{
            f'workload "{workload.name}"' + (f" ({workload.size})" if workload.size else ""): (
                workload.built_in if workload.software else workload.command,
                workload.env,
                workload.cpus_per_slot,
                workload.cold,
                workload.reference_scores,
                workload.scaling,
                workload.payload_image,
            )
            for workload in campaign.workloads
        },
    }


def _check_alike(origins: list[Origin]) -> None:
    first: dict[str, tuple[Origin, object]] = {}
    for origin in origins:
        for name, definition in definitions(origin).items():
            other, known = first.setdefault(name, (origin, definition))
            if known != definition:
                raise InputError(
                    f"{name} is not the same in {other.input} and {origin.input}, so their trials "
                    "cannot be pooled",
                    "analyze them one by one, or set them side by side with --compare campaign",
                )


def _with_sizes_as_workloads(trials: pd.DataFrame) -> pd.DataFrame:
    """A workload that comes in several sizes becomes a family of workloads."""
    kinds = trials.groupby(["workload", "size", "family"])
    labels = kinds.size().index.to_frame(index=False).astype(str)
    several = labels.groupby("workload")["size"].transform("nunique") > 1
    if not several.any():
        return trials
    name = labels["workload"].mask(labels["workload"] == "", "job")
    workload = labels["workload"].mask(several, name + " (" + labels["size"] + ")")
    family = labels["family"].mask(several & (labels["family"] == ""), name)
    rows = kinds.ngroup().to_numpy()
    return trials.assign(
        workload=text_column(workload.to_numpy()[rows]), family=text_column(family.to_numpy()[rows])
    )
