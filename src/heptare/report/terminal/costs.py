"""Where each arm's cost comes from, and what it means for a long job."""

from collections.abc import Iterator

import pandas as pd
from rich.console import RenderableType

from heptare.analysis.result import Result
from heptare.analysis.table import POOLED
from heptare.node.messages import count
from heptare.report.terminal.figures import difference_ms, percent, percent_interval, seconds
from heptare.report.terminal.layout import Cells, Row, section, table

SHORT_JOB_S = 600  # below this, a container's launch is a visible share of the time
FIXED = {"launch_s": "launch", "init_s": "init", "teardown_s": "teardown", "fixed_s": "fixed cost"}

NO_MARK = "This workload marks no end of its init, so all of its own time counts as event loop."

ByArm = dict[str, dict[str, Row]]  # and then by metric


def parts(result: Result, rows: pd.DataFrame) -> Iterator[RenderableType]:
    fullest = max(slots for slots in rows["slots"] if slots != POOLED)
    rows = rows[rows["slots"] == fullest]
    by_arm: ByArm = {
        str(arm): {row["metric"]: row for row in group.to_dict("records")}
        for arm, group in rows[rows["difference"].notna()].groupby("arm", sort=False)
    }
    if not by_arm:
        return
    yield section(
        f"Where the cost comes from, at {count(fullest, 'slot')}",
        "A job pays the fixed cost once: launch, init and teardown, in ms more than "
        f"{result.comparison.baseline}. Only its event loop grows with its length. "
        "+/- is the 95% interval."
        + ("" if any("init_s" in m for m in by_arm.values()) else f" {NO_MARK}"),
    )
    phases = [name for name in FIXED if any(name in metrics for metrics in by_arm.values())]
    headers = ["arm", *(f">{FIXED[name]} ms" for name in phases), ">event loop %"]
    yield table(headers, (_phase_line(arm, metrics, phases) for arm, metrics in by_arm.items()))
    baseline = rows[(rows["metric"] == "wall_s") & (rows["arm"] == result.comparison.baseline)]
    yield from _long_job(result, by_arm, baseline["mean"].iloc[0])


def _phase_line(arm: str, metrics: dict[str, Row], phases: list[str]) -> Cells:
    loop = metrics["loop_s"]
    half = percent(loop["ci_high_pct"] - loop["overhead_pct"]).replace("+", " +/-")
    fixed = [difference_ms(metrics[name]) if name in metrics else "" for name in phases]
    return [arm, *fixed, percent(loop["overhead_pct"]) + half]


def _long_job(result: Result, by_arm: ByArm, trial_s: float) -> Iterator[RenderableType]:
    campaign = result.measurements.campaign
    short = (
        f"These jobs lasted {seconds(trial_s)}, so the fixed cost weighs far more in the verdicts "
        "above than it would in a job of hours. "
        if trial_s < SHORT_JOB_S
        else ""
    )
    projected = {arm: metrics for arm, metrics in by_arm.items() if "projected_s" in metrics}
    hours = campaign.job_hours
    if not hours or not projected:
        if hours:
            yield f"{short}The event loop is too short to be stretched to {hours:g} h."
        elif short:
            yield f"{short}Set job_hours in the plan to see what it means for one."
        return
    yield section(
        f"What that means for a job of {hours:g} h",
        f"{short}Here the event loop is stretched to {hours:g} h. That is an extrapolation, so it "
        "gets no verdict.",
    )
    yield table(
        ["arm", ">from the fixed cost", ">with the event loop", ">95% interval"],
        (
            [
                arm,
                f"{100 * metrics['fixed_s']['difference'] / (hours * 3600):+z.4f}%",
                percent(metrics["projected_s"]["overhead_pct"]),
                percent_interval(metrics["projected_s"]),
            ]
            for arm, metrics in projected.items()
        ),
    )
    control = projected.get(campaign.control or "", {}).get("projected_s")
    if control and control["versus"] == campaign.baseline:
        noise_pct = max(-control["ci_low_pct"], control["ci_high_pct"])
        if noise_pct > result.comparison.budget_pct:
            yield (
                f"{campaign.control} costs nothing, yet its interval reaches {noise_pct:.1f}%. So "
                "this run cannot tell a smaller cost or gain in the event loop from noise. That "
                "takes longer jobs, more rounds or a quieter node."
            )
