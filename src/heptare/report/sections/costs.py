"""Where each arm's cost comes from, and what it means for a long job."""

from collections.abc import Iterator

import pandas as pd

from heptare.analysis.comparison import PROJECTED
from heptare.analysis.projection import lacking_for_a_line, with_marked_events
from heptare.analysis.result import Result
from heptare.analysis.rows import Label, Row, rows_of
from heptare.core.messages import count
from heptare.inputs.metrics import WALL
from heptare.report import grouping
from heptare.report.document import Cells, Heading, Paragraph, Part, Plot, table
from heptare.report.figures import JUDGEMENT, amount, interval, judgement, percent, with_margin

SHORT_JOB_S = 600  # below this, a container's launch is a visible share of the time
FIXED = {"launch_s": "launch", "init_s": "init", "teardown_s": "teardown", "fixed_s": "fixed cost"}
NO_MARK = " This workload marks no end of its init, so all of its own time counts as event loop."

ByArm = dict[str, dict[str, Row]]  # and then by metric


def parts(result: Result) -> Iterator[Part]:
    metrics = result.comparison.metrics
    starting = result.measurements.starting
    phased = [
        name for name, has in metrics.items() if WALL in has and {"loop_s", PROJECTED} & set(has)
    ]
    arms = grouping.without_parts(
        result.arms[result.arms["workload"].isin(set(phased) - starting)], result
    )
    for where, part in grouping.split(arms, ["workload", *grouping.WHERE]):
        rows = grouping.at_fullest(part)
        by_arm: ByArm = {
            str(arm): {row["metric"]: row for row in rows_of(group, Row)}
            for arm, group in rows[rows["difference"].notna()].groupby("arm", sort=False)
        }
        place = grouping.phrase(f"at {count(rows['slots'].iloc[0], 'slot')}", where)
        if with_loop := {arm: found for arm, found in by_arm.items() if "loop_s" in found}:
            yield Heading(f"Where the cost comes from, {place}")
            yield from _phases(with_loop, rows["versus"].iloc[0])
        workload = rows["workload"].iloc[0]
        if by_arm and result.comparison.headlines[workload] == [PROJECTED]:
            yield from _for_the_job(result, part, where)
        elif with_loop and not any(workload in slope.family for slope in result.slopes):
            baseline = rows[(rows["metric"] == WALL) & (rows["arm"] == rows["versus"])]
            yield from _extrapolated(result, with_loop, baseline["mean"].iloc[0])
    yield Plot("phases")


def _phases(by_arm: ByArm, baseline: str) -> Iterator[Part]:
    phases = [name for name in FIXED if any(name in metrics for metrics in by_arm.values())]
    yield Paragraph(
        f"A job pays the fixed cost once: launch, init and teardown, in ms more than {baseline}. "
        "Only its event loop grows with its length. +/- is the 95% interval."
        + ("" if "init_s" in phases else NO_MARK)
    )
    figures = [*(f"{FIXED[name]} ms" for name in phases), "event loop %"]
    lines = [_phase_line(arm, metrics, phases) for arm, metrics in by_arm.items()]
    yield table(["arm"], figures, [], lines)


def _phase_line(arm: str, metrics: dict[str, Row], phases: list[str]) -> Cells:
    def in_ms(row: Row) -> str:
        return with_margin(
            row["difference"] * 1e3, (row["difference_high"] - row["difference"]) * 1e3
        )

    loop = metrics["loop_s"]
    half = percent(loop["ci_high_pct"] - loop["overhead_pct"]).replace("+", " +/-")
    fixed = [in_ms(metrics[name]) if name in metrics else "" for name in phases]
    return [arm, *fixed, percent(loop["overhead_pct"]) + half]


def _how_projected(result: Result, rows: pd.DataFrame) -> str:
    workload, metrics = rows["workload"].iloc[0], set(rows["metric"])
    for slope in (slope for slope in result.slopes if slope.long == workload):
        return (
            f"Along the line from {slope.short} to {slope.long}, round by round. A cost that is "
            "paid once does not tilt that line. Launch and teardown are added once, unless they "
            "clearly grow with the size."
        )
    if any(w.name == workload and w.payload_image for w in result.measurements.workloads):
        return (
            "The payload's events after the first are stretched to that length, or without marks "
            "all of its own time. The rest, with the pilot's Apptainer, is added once."
        )
    if workload in with_marked_events(result.trials, result.comparison.references):
        return (
            "The events after the first are stretched to that length. Launch, init, the first "
            "event and teardown are added once."
        )
    if "steady_s" in metrics:
        return (
            "The baseline's marked events were too short, or some of its trials marked none. So "
            "its whole loop is stretched to that length. Give the job more events."
        )
    if "init_s" in metrics:
        stretched = "All that follows the workload's ready mark is"
    else:
        stretched = "The workload marks no end of its init, so all of its own time is"
    return (
        f"{stretched} stretched to that length, and the rest is added once. If some of that "
        "happens only once in a job, mark the events or add a second size."
    )


def _for_the_job(result: Result, rows: pd.DataFrame, where: str) -> Iterator[Part]:
    hours = result.comparison.design.job_hours
    yield Heading(grouping.phrase(f"What that means for a job of {hours:g} h", where))
    yield Paragraph(
        f"{_how_projected(result, rows)} The verdict says whether the whole interval is within or "
        f"over the budget of {result.comparison.budget_pct:g}%."
    )
    projected = rows[(rows["metric"] == PROJECTED) & (rows["arm"] != rows["versus"])]
    projected = projected.fillna({"pairing": ""})
    labels: list[Label] = (
        ["arm", "pairing"] if grouping.varying(projected, ["pairing"]) else ["arm"]
    )
    groups = (
        [
            [
                "" if at else str(slots),
                *(grouping.label(row, name) for name in labels),
                *judgement(row, result),
            ]
            for at, row in enumerate(rows_of(cell, Row))
        ]
        for slots, cell in projected.groupby("slots", sort=False)
    )
    yield table(["slots", *labels], JUDGEMENT, ["verdict"], *groups)


def _extrapolated(result: Result, by_arm: ByArm, trial_s: float) -> Iterator[Part]:
    design = result.comparison.design
    short = ""
    if trial_s < SHORT_JOB_S:
        short = (
            f"These jobs lasted {amount(trial_s, 's')}, so the fixed cost weighs far more in the "
            "verdicts above than it would in a job of hours. "
        )
    projected = {arm: metrics[PROJECTED] for arm, metrics in by_arm.items() if PROJECTED in metrics}
    if not (hours := design.job_hours):
        advice = "Set job_hours in the plan, or pass --job-hours, to see what it means for one."
        if short:
            yield Paragraph(short + advice)
        return
    if not projected:
        yield Paragraph(f"{short}The event loop is too short to be stretched to {hours:g} h.")
        return
    yield Heading(f"What that means for a job of {hours:g} h")
    yield Paragraph(
        f"{short}Here the event loop is stretched to {hours:g} h. That is an extrapolation, so it "
        f"gets no verdict: {lacking_for_a_line(result.trials)}."
    )
    lines: list[Cells] = [
        [
            arm,
            f"{100 * by_arm[arm]['fixed_s']['difference'] / (hours * 3600):+z.4f}%",
            percent(row["overhead_pct"]),
            interval(row["ci_low_pct"], row["ci_high_pct"]),
        ]
        for arm, row in projected.items()
    ]
    yield table(["arm"], ["from the fixed cost", "with the event loop", "95% interval"], [], lines)
    control = projected.get(design.control or "")
    if control and control["versus"] == design.baseline:
        noise_pct = max(-control["ci_low_pct"], control["ci_high_pct"])
        if noise_pct > result.comparison.budget_pct:
            yield Paragraph(
                f"{design.control} costs nothing, yet its interval reaches {noise_pct:.1f}%. So "
                "this run cannot tell a smaller cost or gain in the event loop from noise. That "
                "takes longer jobs, more rounds or a quieter node."
            )
