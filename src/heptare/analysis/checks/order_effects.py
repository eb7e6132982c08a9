"""What the order of the trials gives away: a control that differs, drift and carry-over."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import stdtr

from heptare.analysis.checks.kinds import LEVEL, warning
from heptare.analysis.checks.residuals import Grouping, change
from heptare.analysis.estimate import Samples, paired_difference
from heptare.analysis.sides import NO_BLOCK, codes, with_their_like, with_their_sizes
from heptare.core.messages import listed
from heptare.inputs.doubts import Doubt
from heptare.inputs.measurements import Design, Note

MIN_DRIFT = 0.01
MIN_CARRY_OVER = 0.1  # of the budget
CONVERGED = 1e-6  # of the squares: what a further pass over the means may still remove


def control(times: pd.DataFrame, design: Design) -> Iterator[Note]:
    """Tests the control against the baseline once, pooled over all blocks."""
    paired = times[times["block"] != NO_BLOCK]
    twin, baseline = (
        paired[paired["arm"] == arm].groupby("block")["y"].mean()
        for arm in (design.control, design.baseline)
    )
    ratios = (twin - baseline).dropna().to_numpy(float)
    estimate = paired_difference(ratios, np.zeros_like(ratios))
    if estimate.p_value() < LEVEL:
        yield warning(
            Doubt.CONTROL_DIFFERS,
            f"{design.control} is {design.baseline} under another name, yet differs from it by "
            f"{100 * np.expm1(estimate.value):+.2f}% (p = {estimate.p_value():.1g}).",
        )


def drift(trials: pd.DataFrame, times: pd.DataFrame) -> Iterator[Note]:
    """Looks for a trend over each node's blocks, or over each arm's runs if it has no blocks."""
    times = times[times["order"].notna()]
    paired = (times["block"] != NO_BLOCK).to_numpy()
    points = times.assign(
        y=Grouping(times["cell"].to_numpy()).centred(times["y"].to_numpy()),
        trial=times.index,
        unpaired_arm=np.where(paired, -1, codes(times, "arm")),
        point=np.where(paired, times["block"], -1 - np.arange(len(times))),
    )
    means = points.groupby("point")[["y", "order"]].mean()
    points = points.drop_duplicates("point").set_index("point").assign(**dict(means))
    line = ["series", "workload", "kernel", "node", "unpaired_arm"]
    lines, cells = codes(points, *line), codes(points, *line, "slots")
    x, y = (Grouping(cells).centred(points[name].to_numpy()) for name in ("order", "y"))
    sums = pd.DataFrame({"xx": x * x, "xy": x * y, "yy": y * y}).groupby(lines).sum()
    by_line = points.assign(cell=cells).groupby(lines)
    freedom = by_line.size() - by_line["cell"].nunique() - 1
    slope = (sums["xy"] / sums["xx"].where(sums["xx"] > 0)).where(freedom > 1)
    error = np.sqrt((sums["yy"] - slope * sums["xy"]).clip(lower=1e-30) / freedom / sums["xx"])
    total = slope * (by_line["order"].max() - by_line["order"].min())
    p = 2 * stdtr(freedom, -(slope / error).abs())
    found = total[(p * slope.count() < LEVEL) & (total.abs() >= MIN_DRIFT)]
    if len(found):
        first = by_line[["workload", "node", "arm", "unpaired_arm"]].first()
        worst = first.assign(by=found).loc[found.abs().sort_values(ascending=False).index]
        texts = (_drifted(*row) for row in worst.to_numpy())
        # What moved the times of one arm may have moved those of the others on that node.
        drifting = trials.index.isin(points.loc[np.isin(lines, found.index), "trial"])
        about = with_their_like(trials, drifting, "workload", "kernel", "node")
        yield warning(Doubt.DRIFT, f"The times drifted: {listed(texts, 3)}.", about)


def _drifted(workload: str, node: str, arm: str, unpaired_arm: int, by: float) -> str:
    what = " ".join(filter(None, [arm if unpaired_arm >= 0 else "", workload])) or "the runs"
    return f"{what}{f' on {node}' if node else ''} ended {change(by)}"


def carry_over(trials: pd.DataFrame, times: pd.DataFrame, budget_pct: float) -> list[Note]:
    """Tests each arm as a predecessor in each workload, beside the effects of block and arm."""
    times = times[(times["block"] != NO_BLOCK) & (times["previous_arm"] != "")]
    tests = []
    for workload, of_workload in times.groupby("workload"):
        groups = Grouping(codes(of_workload, "block")), Grouping(codes(of_workload, "cell"))
        layouts = int(codes(of_workload, "series", "kernel", "node", "slots").max()) + 1
        freedom = len(of_workload) - sum(len(grouping.sizes) for grouping in groups) + layouts - 1
        y = _within(of_workload["y"].to_numpy(), groups)
        for arm in of_workload["previous_arm"].unique() if freedom > 1 else ():
            x = _within((of_workload["previous_arm"] == arm).to_numpy(float), groups)
            if x @ x > 1e-6:
                tests.append((*_tested(x, y, freedom), str(workload), arm))
    found: dict[str, Note] = {}
    for p, effect, workload, arm in sorted(tests):
        if p * len(tests) < LEVEL and 100 * abs(effect) >= MIN_CARRY_OVER * budget_pct:
            what = f"Trials of {workload}" if workload else "Trials"
            text = f"{what} that came after {arm} were {change(effect)} (p = {p:.1g})."
            about = with_their_sizes(trials, trials["workload"] == workload)
            found.setdefault(workload, warning(Doubt.CARRY_OVER, text, about))
    return list(found.values())


def _within(values: Samples, groups: tuple[Grouping, Grouping]) -> Samples:
    """Subtracts the means of both groupings. One pass is exact unless trials are missing."""
    for _ in range(3):
        values = groups[1].centred(groups[0].centred(values))
        if groups[0].explained_squares(values) <= CONVERGED * (values @ values):
            break
    return values


def _tested(x: Samples, y: Samples, freedom: int) -> tuple[float, float]:
    """Returns p and the slope. Arms differ in noise, so White's error is used if it is larger."""
    slope = float(x @ y / (x @ x))
    squares = (y - slope * x) ** 2
    variance = max(squares.sum() / (x @ x), len(x) * (x * x) @ squares / (x @ x) ** 2) / freedom
    return float(2 * stdtr(freedom, -abs(slope) / np.sqrt(max(variance, 1e-30)))), slope
